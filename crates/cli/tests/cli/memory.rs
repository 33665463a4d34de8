//! Tests of memory through the binary.
