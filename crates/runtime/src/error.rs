//! What can keep a run from starting or from being recorded.

use std::io;
use std::path::{Path, PathBuf};

use windlass_core::{FORMAT_VERSION, RunId};

/// A failure of the harness itself. A failing model or tool is not one: those end in a
/// [`Stop`](windlass_core::Stop) or an observation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    /// An answer's schema can't be used.
    #[error("it is not a usable JSON Schema: {0}")]
    Schema(String),
    #[error("two tools are named `{0}`; rename one")]
    DuplicateTool(String),
    #[error("`{0}` can't name a tool; use 1 to 64 letters, digits, `_` or `-`")]
    ToolName(String),
    #[error("`{0}` can't name a new run; use letters and digits, and a name that is not taken")]
    RunName(RunId),
    #[error("no run matches `{0}`; `windlass runs` lists them")]
    NoSuchRun(String),
    #[error("`{0}` matches several runs ({1}); give more of the id")]
    AmbiguousRun(String, String),
    #[error("run {run} has no step {step}; it has {steps}")]
    NoSuchStep { run: RunId, step: u32, steps: u32 },
    #[error("{0}")]
    Isolation(String),
    #[error("run {0} is not waiting for approval")]
    NotAsking(RunId),
    #[error("{} is in use by another process; wait for it to end, or fork the run", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged at line {line} ({why}), and was left as it is; restore that line, or cut the file before it", .path.display())]
    Damaged { path: PathBuf, line: usize, why: String },
    #[error("{} has journal format version {version}, newer than the {FORMAT_VERSION} that this Windlass reads; upgrade Windlass", .path.display())]
    NewerFormat { path: PathBuf, version: u64 },
    #[error("{} has an event at line {line} that this Windlass does not know; upgrade Windlass", .path.display())]
    UnknownEvent { path: PathBuf, line: usize },
    #[error("could not write {}: {cause}; what was recorded is kept, so mend that (is the disk full?) and resume", .path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("could not read {}: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }
}
