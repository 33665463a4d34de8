//! Tests of files through the binary.
