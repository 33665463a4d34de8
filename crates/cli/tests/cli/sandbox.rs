//! Tests of sandbox through the binary.
