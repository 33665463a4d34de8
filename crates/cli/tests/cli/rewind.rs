//! Tests of rewind through the binary.
