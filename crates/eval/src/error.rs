//! What can keep an evaluation from starting or from being recorded.

use std::io;
use std::path::{Path, PathBuf};

/// A failure of the evaluation itself. A wrong answer or an outage is an
/// [`Outcome`](crate::Outcome) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("{}:{line}: {problem}", .file.display())]
    Mistake { file: PathBuf, line: usize, problem: String },
    #[error("{}: {problem}", .path.display())]
    Unusable { path: PathBuf, problem: String },
    #[error("no case matches {0}; `--list` shows the cases")]
    NoMatch(String),
    #[error("{}: {cause}", .path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Run(#[from] windlass_runtime::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn unusable(path: &Path, problem: impl Into<String>) -> Self {
        Self::Unusable { path: path.to_owned(), problem: problem.into() }
    }
}
