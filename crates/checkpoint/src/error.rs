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
    /// The first number is not an attempt of the run, which has made as many as the second.
    #[error("the run has no attempt {0}; choose one from 1 to {1}")]
    NoSuchAttempt(u32, usize),
    /// There is no rewind to undo.
    #[error("this run has not been rewound, so there is nothing to undo")]
    NothingToUndo,
    /// No message has changes that still stand.
    #[error("there is no change to undo")]
    NoChange,
    /// Every rewind has been taken back.
    #[error("there is nothing to redo")]
    NothingToRedo,
    /// A diff or a rewind was limited to a path that the run did not change.
    #[error("the run changed nothing at {}", .0.display())]
    NoSuchPath(PathBuf),
    /// The whole patch would not fit in memory.
    #[error("the diff is over {0} MiB; ask for one step, or name the paths that you need")]
    DiffTooLarge(usize),
    /// The workspace's top directory holds more than [`Bounds::entries`](crate::Bounds::entries).
    #[error("{} holds too many files for snapshots", .0.display())]
    TooManyFiles(PathBuf),
    /// The plan no longer fits the files.
    #[error("files changed after they were listed, so nothing was rewound; run the command again")]
    Stale,
    /// A rewind failed, and what it had done was taken back.
    #[error("can't restore {}: {}. No file was changed", .0.display(), .1)]
    Abandoned(PathBuf, io::Error),
    /// A rewind stopped part of the way, and can't be taken back yet.
    #[error(
        "can't restore {}: {}. The rewind is partly done: fix that and repeat it",
        .0.display(), .1
    )]
    Unfinished(PathBuf, io::Error),
    /// The disk is too full for a copy of the workspace.
    #[error(
        "a copy of the workspace needs {needed} MiB, and the disk of {} has {free} MiB free; make \
         room, or set WINDLASS_HOME to another disk", .dir.display()
    )]
    #[expect(missing_docs, reason = "the message describes them")]
    NoRoom { dir: PathBuf, needed: u64, free: u64 },
    /// This many paths can't be merged.
    #[error("paths in conflict: {0}. No file was changed")]
    Conflicts(usize),
    /// No merge stands that could be undone.
    #[error("this run's changes have not been applied, so there is nothing to undo")]
    NotApplied,
    /// The merge no longer fits this file.
    #[error("{} changed during the merge, so no file was changed; try again", .0.display())]
    ChangedMeanwhile(PathBuf),
    /// The run ended before it needed the snapshot.
    #[error("the snapshot was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io(path.to_owned(), error)
    }
}
