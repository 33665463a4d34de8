//! Kept jobs as the user sees them, from any process.

use std::time::SystemTime;

use windlass_core::RunId;
use windlass_runtime::Store;

use super::job::Job;
use super::log::{LogPosition, LogTail};
use super::record::JobDir;

/// A command that a run started with `keep`, so that it goes on without Windlass.
pub struct KeptJob {
    run: RunId,
    job: Job,
}

/// Why a kept job could not be found or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeptJobError {
    /// No job has this id.
    #[error("no kept job is named `{0}`; `windlass jobs` lists them")]
    Unknown(String),
    /// The name fits these ids.
    #[error("`{0}` could be any of {ids}; give the whole id", ids = .1.join(", "))]
    Ambiguous(String, Vec<String>),
    /// The job of this id did not end.
    #[error("job {0} did not end: the process that watched over it is gone or stuck")]
    StillRunning(String),
    /// The runs could not be read.
    #[error(transparent)]
    Store(#[from] windlass_runtime::Error),
}

impl KeptJob {
    /// All that the runs in `store` have kept, ended ones too, oldest first.
    pub fn all(store: &Store) -> Result<Vec<Self>, KeptJobError> {
        let of = |run: RunId| {
            let kept = JobDir::all_in(&store.dir(&run)).into_iter();
            let kept = kept.filter(|(_, record)| record.is_kept);
            kept.map(move |(dir, record)| Self {
                run: run.clone(),
                job: Job::new(dir, record, None),
            })
        };
        let mut all: Vec<_> = store.list()?.into_iter().flat_map(|run| of(run.id)).collect();
        all.sort_by_key(Self::started);
        Ok(all)
    }

    /// The job that `name` means: `RUN:N`, or only `RUN` or `N` where that is clear. The start of a
    /// run's id is enough, and a job that is running comes before those that have ended.
    pub fn find(store: &Store, name: &str) -> Result<Self, KeptJobError> {
        let mut found = Self::all(store)?;
        found.retain(|kept| {
            let is_number = |number: &str| number == kept.job.number().to_string();
            let is_run = |run: &str| !run.is_empty() && kept.run.as_str().starts_with(run);
            match name.split_once(':') {
                Some((run, number)) => is_run(run) && is_number(number),
                // So that the number of a job is not taken for the start of another's run.
                None if name.len() < 4 => is_number(name),
                None => is_run(name),
            }
        });
        if found.iter().any(Self::is_running) {
            found.retain(Self::is_running);
        }
        match found.len() {
            0 | 1 => found.pop().ok_or_else(|| KeptJobError::Unknown(name.into())),
            _ => Err(KeptJobError::Ambiguous(name.into(), found.iter().map(Self::id).collect())),
        }
    }

    /// Its run and its number there, as `RUN:N`.
    pub fn id(&self) -> String {
        format!("{}:{}", self.run, self.job.number())
    }

    /// The run that started it.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// The command, with secrets masked.
    pub fn command(&self) -> String {
        self.job.record().command
    }

    /// When it started.
    pub fn started(&self) -> SystemTime {
        self.job.record().started
    }

    /// Whether any of its processes is left.
    pub fn is_running(&self) -> bool {
        self.job.ending().is_none()
    }

    /// How it is, as the rest of a sentence: "is running on port 8000", or "was stopped".
    pub fn state(&self) -> String {
        self.job.state()
    }

    /// The TCP ports on which it listens.
    pub fn ports(&self) -> Vec<u16> {
        self.job.ports()
    }

    /// What it has printed, as clean text: at least the last 8 MiB. Secrets are not masked.
    pub fn log(&self) -> String {
        let mut log = LogTail::new(&self.job.dir.path, LogPosition::default());
        log.poll().unwrap_or_default().into()
    }

    /// Sends TERM to all its processes, and KILL to those that are left after 5 seconds.
    pub async fn stop(&self) -> Result<(), KeptJobError> {
        self.job.stop().await;
        if self.is_running() { Err(KeptJobError::StillRunning(self.id())) } else { Ok(()) }
    }
}
