//! Tests of providers through the binary.
