//! What a file tool has to work with.

use std::sync::Arc;

use windlass_runtime::CallContext;

use super::bounds::{Bounds, Place};

/// An admitted call.
pub(super) struct Job {
    pub(super) bounds: Arc<Bounds>,
    pub(super) place: Place,
    pub(super) context: CallContext,
}
