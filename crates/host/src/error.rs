//! What can keep a session from opening, or from doing what it was asked.

use std::path::PathBuf;

use windlass_core::RunId;

/// A wrong setting or request, or a failure of the harness itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("set HOME or WINDLASS_HOME")]
    NoHome,
    #[error("the workspace {} is not a directory; name one with -C", .0.display())]
    NoWorkspace(PathBuf),
    #[error("{} has no .windlass/config.toml", .0.display())]
    NoProjectConfig(PathBuf),
    #[error("{}: {why}", .path.display())]
    File { path: PathBuf, why: String },
    #[error("{} must be a plain file of at most 1 MiB", .0.display())]
    NotPlain(PathBuf),
    #[error("{}:{line}: {why}", .path.display())]
    Config { path: PathBuf, line: usize, why: String },
    #[error("{name}: {why}")]
    Setting { name: String, why: String },
    #[error("{what} needs the feature `{feature}`, which this build lacks")]
    Feature { what: &'static str, feature: &'static str },
    #[error("this run was started by a program or by another run; resume that instead")]
    NotResumable,
    #[error("`last` means the latest run in {}, which has none. The latest of all is {run}, in {}; name it, or go there", .here.display(), .there.display())]
    LastIsElsewhere { here: PathBuf, run: RunId, there: PathBuf },
    #[error(
        "starting the MCP servers and opening the databases took all of the time; raise --timeout"
    )]
    SlowStart,
    #[error("{0}")]
    Refused(String),
    #[error("the conversation has no message yet")]
    NotStarted,
    #[error("the message was not sent: only a run's first message can bring earlier ones")]
    AlreadyStarted,
    #[error("the run is unfinished; carry it on first")]
    Unfinished,
    #[error("run {0} is working; steer it, interrupt it, or wait for its stop")]
    Working(RunId),
    #[error("run {0} is not working; send it a message")]
    NotWorking(RunId),
    #[error(
        "{0} runs are working, which is all that there is room for; try again when one has stopped"
    )]
    Full(usize),
    #[error("the session is closed")]
    Closed,
    #[error(
        "the message was not sent: it has about {tokens} tokens, and the model's window has {window}. Save the text as a file, and name that."
    )]
    TooLong { tokens: u64, window: u64 },
    #[error("run {0} has no copy of the workspace: it was not isolated, or its copy is gone")]
    NoCopy(RunId),
    #[error("a run can't move into or out of isolation, or to another workspace; start a new one")]
    IsolationIsFixed,
    #[error("checkpoints are turned off")]
    NoCheckpoints,
    #[error(transparent)]
    Model(#[from] windlass_models::BuildError),
    #[error(transparent)]
    Rule(#[from] windlass_approvals::BadRule),
    #[error(transparent)]
    Tools(#[from] windlass_tools::Error),
    #[cfg(feature = "sql")]
    #[error(transparent)]
    Sql(#[from] windlass_connectors::SqlError),
    #[error(transparent)]
    Run(#[from] windlass_runtime::Error),
    #[error(transparent)]
    Checkpoint(#[from] windlass_checkpoint::Error),
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>, why: impl ToString) -> Self {
        Self::File { path: path.into(), why: why.to_string() }
    }

    pub(crate) fn setting(name: impl ToString, why: impl ToString) -> Self {
        Self::Setting { name: name.to_string(), why: why.to_string() }
    }
}

/// Does work on many files on a thread, whose panic becomes an error.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|why| Error::Refused(why.to_string()))?
}
