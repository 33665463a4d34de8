//! Tests of connectors through the binary.
