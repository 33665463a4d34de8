//! Tests of shell through the binary.
