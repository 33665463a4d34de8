//! Tests of approvals through the binary.
