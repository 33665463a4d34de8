//! What can go wrong with checkpoints.

use std::io;
use std::path::{Path, PathBuf};

/// Why a snapshot, a diff or a rewind failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The run itself can't be opened.
    #[error(transparent)]
    Run(#[from] windlass_runtime::Error),
    /// A file can't be read or written.
    #[error("can't use {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// The snapshots are not as they were written.
    #[error("the checkpoints in {} are damaged ({}); no file was changed", .0.display(), .1)]
    Damaged(PathBuf, String),
    /// A later release wrote the snapshots.
    #[error("the checkpoints in {} have format {}, which needs a newer Windlass", .0.display(), .1)]
    TooNew(PathBuf, u32),
    /// The run was resumed in another workspace.
    #[error("this run's checkpoints are of {}; resume it there to keep them going", .0.display())]
    OtherWorkspace(PathBuf),
    /// The first number is not a step of the run, which has as many as the second.
    #[error("the run has no step {0}; choose one from 0 to {1}")]
    NoSuchStep(u32, u32),
    /// There is no rewind to undo.
    #[error("this run has not been rewound, so there is nothing to undo")]
    NothingToUndo,
    /// The plan no longer fits the files.
    #[error("files changed after they were listed, so nothing was rewound; run the command again")]
    Stale,
    /// A rewind stopped part of the way.
    #[error(
        "can't restore {}: {}. The rewind is partly done: fix that and repeat it, or undo it",
        .0.display(), .1
    )]
    Unfinished(PathBuf, io::Error),
    /// The run ended before it needed the snapshot.
    #[error("the snapshot was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io(path.to_owned(), error)
    }
}
