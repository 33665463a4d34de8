//! The append-only file of a run's snapshots. Each holds only what differs from the one before.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::scope::Scope;
use crate::tree::{Entry, Name};

/// The format that this release writes, and the newest that it reads.
const VERSION: u32 = 2;
pub(crate) const FILE_NAME: &str = "log.jsonl";
/// How long after its last sign of life a killed run may still have changed files.
pub(crate) const DYING: Duration = Duration::from_secs(1);

/// Where a run keeps its snapshots.
pub(crate) fn dir_in(run_dir: &Path) -> PathBuf {
    run_dir.join("checkpoints")
}

/// Who changes files on Windlass's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Author {
    Step(u32),
    /// A rewind, made when the run had this many steps.
    Rewind(u32),
}

/// A time in which files may be changed on Windlass's behalf. A snapshot ends it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) by: Author,
    pub(crate) since: SystemTime,
    /// Whether a background command may be running.
    pub(crate) background: bool,
    /// How long git's record of the moves of `HEAD` was.
    #[serde(default)]
    pub(crate) reflog: Option<u64>,
}

pub(crate) type Changes = Vec<(Name, Entry)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    /// What the open window's author changed.
    pub(crate) own: Changes,
    /// What anyone else changed. In the first snapshot, that is everything.
    pub(crate) others: Changes,
    /// Whether it was taken only after the process that opened the window had died.
    pub(crate) late: bool,
    /// Whether the window stays open.
    pub(crate) open: bool,
    pub(crate) at: Option<SystemTime>,
    pub(crate) marks: Vec<(Name, Mark)>,
}

/// What else is known about one of the run's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    /// A file tool was given this path.
    Edited,
    /// The file's name is in a call's arguments.
    Named,
    /// The file is older than the run, and was moved here from where snapshots do not look.
    MovedIn,
}

/// All that a rewind is about to do, so that a half-done one can be taken back.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Intent {
    /// How many steps the run had.
    pub(crate) after: u32,
    pub(crate) goal: Changes,
    /// What is renamed, from and to. That alone brings about the goals at and below the second.
    pub(crate) moves: Vec<(Name, Name)>,
    /// The rewind that it takes back, counted from 0.
    pub(crate) reverses: Option<usize>,
    /// Whether it leaves out some paths, which another try could take back.
    pub(crate) partial: bool,
    /// The steps whose changes it takes back or, with `redo`, brings back.
    pub(crate) steps: Vec<u32>,
    pub(crate) redo: bool,
    /// Whether it takes back a failed attempt. That is no rewind of the user's, to undo or redo.
    pub(crate) by_harness: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    /// What the snapshots from here on look at.
    Scope(Scope),
    Begin(Window),
    Snapshot(Snapshot),
    Intent(Intent),
    /// The last intent was carried out whole or, if `done` is false, left no trace.
    Outcome {
        done: bool,
    },
}

impl Line {
    fn stays_inside(&self) -> bool {
        let inside = |changes: &Changes| changes.iter().all(|(name, _)| name.stays_inside());
        match self {
            Self::Snapshot(Snapshot { own, others, .. }) => inside(own) && inside(others),
            Self::Intent(Intent { goal, moves, .. }) => {
                inside(goal) && moves.iter().all(|(a, b)| a.stays_inside() && b.stays_inside())
            }
            _ => true,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    workspace: Name,
}

pub(crate) struct Log {
    path: PathBuf,
    pub(crate) workspace: PathBuf,
    /// The length of the whole lines. What follows them was torn by a crash.
    len: u64,
    file: Option<File>,
}

impl Log {
    /// A log that is not yet on disk.
    pub(crate) fn new(dir: &Path, workspace: PathBuf) -> Self {
        Self { path: dir.join(FILE_NAME), workspace, len: 0, file: None }
    }

    /// Hands over each line of the log in `dir`, if there is one. This changes nothing.
    pub(crate) fn read(dir: &Path, mut each: impl FnMut(Line)) -> Result<Option<Self>, Error> {
        let path = dir.join(FILE_NAME);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::at(&path))?,
        };
        let Some(end) = bytes.iter().rposition(|byte| *byte == b'\n') else { return Ok(None) };
        let damaged = |number: usize, why: &dyn std::fmt::Display| {
            Error::Damaged(path.clone(), format!("line {number}: {why}"))
        };
        let mut lines = bytes[..end].split(|byte| *byte == b'\n');
        let header: Header = serde_json::from_slice(lines.next().unwrap_or_default())
            .map_err(|error| damaged(1, &error))?;
        if header.version > VERSION {
            return Err(Error::TooNew(path, header.version));
        }
        for (number, line) in (2..).zip(lines) {
            let line: Line =
                serde_json::from_slice(line).map_err(|error| damaged(number, &error))?;
            if !line.stays_inside() {
                return Err(damaged(number, &"a path leads out of the workspace"));
            }
            each(line);
        }
        let workspace = header.workspace.path().to_owned();
        Ok(Some(Self { path, workspace, len: end as u64 + 1, file: None }))
    }

    pub(crate) fn append(&mut self, line: &Line) -> io::Result<()> {
        let mut bytes = vec![];
        if self.len == 0 {
            let header = Header { version: VERSION, workspace: Name::of(&self.workspace) };
            serde_json::to_writer(&mut bytes, &header)?;
            bytes.push(b'\n');
        }
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        file.write_all_at(&bytes, self.len)?;
        self.len += bytes.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    /// Opens it for writing, without a torn end. An older log's lines are all valid in this
    /// format, so only the number at the start of its header changes.
    fn open(&self) -> io::Result<File> {
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&self.path)?;
        file.set_len(self.len)?;
        file.write_all_at(format!("{{\"version\":{VERSION}").as_bytes(), 0).map(|()| file)
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }

    /// Leaves a sign of life, from which a crash can be dated.
    pub(crate) fn touch(&self) {
        if let Some(file) = &self.file {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    /// The last time at which a run that left a window open may have changed files.
    pub(crate) fn last_possible_write(&self) -> SystemTime {
        let alive = self.path.metadata().and_then(|meta| meta.modified());
        alive.unwrap_or_else(|_| SystemTime::now()) + DYING
    }
}
