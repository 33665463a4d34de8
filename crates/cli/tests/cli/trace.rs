//! Tests of trace through the binary.
