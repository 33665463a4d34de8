//! What can go wrong outside a tool call.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to use a workspace, a picture or the memory.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    /// A file or directory could not be read.
    #[error("can't read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    /// A file could not be written.
    #[error("can't write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    /// A file is not a picture that models take.
    #[error("can't use {} as a picture: {why}", path.display())]
    Image { path: PathBuf, why: String },
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }
}
