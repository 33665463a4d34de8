//! The append-only file of a run's snapshots. Each holds only what differs from the one before.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::scope::Scope;
use crate::tree::{Entry, Name};

/// The format that this release writes, and the newest that it reads.
const VERSION: u32 = 1;
const FILE_NAME: &str = "log.jsonl";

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

/// A time in which files may be changed on Windlass's behalf. The next snapshot ends it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub(crate) by: Author,
    pub(crate) since: SystemTime,
    /// Whether a background command may be running.
    pub(crate) background: bool,
}

pub(crate) type Changes = Vec<(Name, Entry)>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// What the open window's author changed.
    pub(crate) own: Changes,
    /// What anyone else changed. In the first snapshot, that is everything.
    pub(crate) others: Changes,
    /// Whether it was taken only after the process that opened the window had died.
    pub(crate) late: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Line {
    /// What the snapshots from here on look at.
    Scope(Scope),
    Begin(Window),
    Snapshot(Snapshot),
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
            let line = serde_json::from_slice(line).map_err(|error| damaged(number, &error))?;
            if let Line::Snapshot(Snapshot { own, others, .. }) = &line
                && !own.iter().chain(others).all(|(name, _)| name.stays_inside())
            {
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
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                let file =
                    OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)?;
                file.set_len(self.len).map(|()| file)?
            }
        };
        file.write_all(&bytes)?;
        self.len += bytes.len() as u64;
        self.file = Some(file);
        Ok(())
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }

    /// Leaves a sign of life, from which [`last_alive`](Self::last_alive) can date a crash.
    pub(crate) fn touch(&self) {
        if let Some(file) = &self.file {
            let _ = file.set_modified(SystemTime::now());
        }
    }

    pub(crate) fn last_alive(&self) -> SystemTime {
        self.path.metadata().and_then(|meta| meta.modified()).unwrap_or_else(|_| SystemTime::now())
    }
}
