//! What a file tool has to work with.

use std::path::Path;
use std::sync::Arc;

use windlass_runtime::{CallContext, Secrets};

use super::bounds::{Bounds, Place};
use crate::disk;

const ENV_FILE_BYTES: usize = 1 << 20;

/// An admitted call.
pub(super) struct FileCall {
    pub(super) bounds: Arc<Bounds>,
    pub(super) place: Place,
    pub(super) context: CallContext,
    /// The states of the files for which a person consented to this change, one to a line.
    pub(super) shown: Option<String>,
}

impl FileCall {
    /// Learns the secrets of a `.env` file that the call is about to open, wherever it lies.
    pub(super) fn learn_secrets(&self, path: &Path) {
        if Secrets::is_env_file(path)
            && !self.bounds.hidden.is_revealed(path)
            && let Ok(bytes) = disk::head(path, ENV_FILE_BYTES)
        {
            self.context.secrets().learn_env_file(&windlass_text::decode(&bytes, None).text);
        }
    }
}
