//! The largest picture that providers accept.

/// 5 MB once in base64.
pub(super) const MAX_BYTES: usize = 3_750_000;
pub(super) const MAX_SIDE: usize = 8000;
