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
    /// A fact can't be kept, for this reason.
    #[error("the fact was not stored: {0}")]
    Fact(String),
    /// No fact has this id.
    #[error("no fact has the id `{0}`; list the memory to see the ids")]
    NoSuchFact(String),
    /// Several facts' ids start with this.
    #[error("several facts have an id that starts with `{0}`; give more of it")]
    AmbiguousFact(String),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}
