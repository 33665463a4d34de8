//! What is on disk about a job, apart from its output.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use windlass_core::{RunId, text};
use windlass_runtime::RunInfo;

use super::log::LogPosition;
use crate::options::Place;

pub(super) const DIR_NAME: &str = "jobs";
const RECORD: &str = "job.json";

/// How a job ended. `service.sh` writes these too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Exited(u32),
    /// By the model, or by the user.
    Stopped,
    WithSession,
    /// Its shell had exited earlier, or what waited for it was killed.
    Unknown,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "has ended with exit code {code}"),
            Self::Stopped => f.write_str("was stopped"),
            Self::WithSession => f.write_str(
                "is no longer running: it was killed when Windlass exited or restarted its tools",
            ),
            Self::Unknown => f.write_str("has ended, and its exit code is unknown"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobRecord {
    pub(super) command: String,
    pub(super) started: SystemTime,
    /// The run, or its sub-agent, that started it.
    pub(super) owner: RunId,
    pub(super) is_sandboxed: bool,
    pub(super) is_kept: bool,
    /// For a kept job, that of `service.sh`.
    pub(super) pid: Option<u32>,
    /// How far the model has read.
    pub(super) read: LogPosition,
    /// Whether it has read only what came with the start.
    pub(super) is_fresh: bool,
    /// The runs that have heard of its end.
    pub(super) told: BTreeSet<RunId>,
}

impl JobRecord {
    pub(super) fn new(command: &str, run: &RunInfo, place: Place) -> Self {
        let (is_kept, pid, read, told) = Default::default();
        let (command, started, owner) = (command.into(), SystemTime::now(), run.id.clone());
        Self {
            command,
            started,
            owner,
            is_sandboxed: place == Place::Sandbox,
            is_kept,
            pid,
            read,
            is_fresh: true,
            told,
        }
    }
}

/// A command in a sentence.
pub(crate) fn quoted(command: &str) -> String {
    format!("`{}`", text::revealed(&text::one_line(command, 160)))
}

#[derive(Clone)]
pub(super) struct JobDir {
    pub(super) path: PathBuf,
    pub(super) number: u32,
}

impl JobDir {
    /// Takes the next number in `jobs`.
    pub(super) fn create(jobs: &Path) -> io::Result<Self> {
        fs::create_dir_all(jobs)?;
        let mut number = 0;
        loop {
            number += 1;
            let path = jobs.join(number.to_string());
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.and_then(|()| Ok(Self { path: path.canonicalize()?, number })),
            }
        }
    }

    pub(super) fn all_in(run_dir: &Path) -> Vec<(Self, JobRecord)> {
        let entries = fs::read_dir(run_dir.join(DIR_NAME)).into_iter().flatten().flatten();
        let load = |entry: fs::DirEntry| {
            let dir =
                Self { number: entry.file_name().to_str()?.parse().ok()?, path: entry.path() };
            let record = serde_json::from_slice(&fs::read(dir.path.join(RECORD)).ok()?).ok()?;
            Some((dir, record))
        };
        entries.filter_map(load).collect()
    }

    pub(super) fn save(&self, record: &JobRecord) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        file.write_all(&serde_json::to_vec(record)?)?;
        file.persist(self.path.join(RECORD)).map(drop).map_err(Into::into)
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }

    /// The file into which its ending goes. It can be made only once.
    pub(super) fn create_status(&self) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(0o600).open(self.path.join("status"))
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        let status = fs::read_to_string(self.path.join("status")).ok()?;
        serde_json::from_str(status.lines().last()?).ok()
    }
}
