//! The directory of runs: making, finding, listing, forking and removing them.

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tempfile::TempDir;
use windlass_core::{Event, Origin, Purpose, Record, RunId, State, Stop};

use crate::journal::{self, FILE_NAME};
use crate::{Error, Journal, outputs};

/// How much of a journal's end is read to find its last record.
const TAIL_BYTES: u64 = 1 << 20;

/// A directory that holds one private directory for each run.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
    _temporary: Option<Arc<TempDir>>,
}

/// A run at a glance.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// Its name.
    pub id: RunId,
    /// Its task, or why its journal can't be read.
    pub task: String,
    /// Its first model.
    pub model: String,
    /// When it last changed.
    pub updated: SystemTime,
    /// How it ended, if it has.
    pub stop: Option<Stop>,
    /// Whether a process is working on it now.
    pub running: bool,
    /// The directory that it began in, if its host recorded one.
    pub workspace: Option<PathBuf>,
}

impl Store {
    /// The runs under `root`, which is made when first needed.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), _temporary: None }
    }

    /// Runs that vanish when the last clone of this is dropped.
    pub(crate) fn temporary() -> Result<Self, Error> {
        let dir =
            TempDir::with_prefix("windlass-").map_err(Error::writing(&std::env::temp_dir()))?;
        Ok(Self { root: dir.path().to_owned(), _temporary: Some(Arc::new(dir)) })
    }

    /// A random name for a run.
    pub fn new_id() -> RunId {
        // The hasher's keys come from the system, so processes that start together still differ.
        let random =
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), SystemTime::now());
        RunId::new(format!("{:012x}", random >> 16))
    }

    /// The directory of a run.
    pub fn dir(&self, run: &RunId) -> PathBuf {
        self.root.join(run.as_str())
    }

    /// The run that `name` means: an id, the start of one, or `last`.
    pub fn find(&self, name: &str) -> Result<RunId, Error> {
        let runs = self.newest_first()?.into_iter().map(|(id, _)| id);
        let (exact, runs): (Vec<_>, Vec<_>) = runs.partition(|id| id.as_str() == name);
        let runs = runs.into_iter().filter(|id| !id.is_child());
        let mut matches: Vec<RunId> = match name {
            _ if !exact.is_empty() => exact,
            "last" => runs.take(1).collect(),
            _ => runs
                .filter(|id| !name.is_empty() && id.as_str().starts_with(name))
                .take(5)
                .collect(),
        };
        if matches.len() > 1 {
            let names: Vec<&str> = matches.iter().map(RunId::as_str).collect();
            return Err(Error::AmbiguousRun(name.into(), names.join(", ")));
        }
        matches.pop().ok_or_else(|| Error::NoSuchRun(name.into()))
    }

    /// All runs but those of sub-agents, the latest first. Only each journal's ends are read.
    pub fn list(&self) -> Result<Vec<Listing>, Error> {
        let runs = self.newest_first()?.into_iter().filter(|(id, _)| !id.is_child());
        Ok(runs.map(|(id, updated)| self.glance(id, updated)).collect())
    }

    /// One run, as [`list`](Self::list) gives it.
    pub fn listing(&self, run: &RunId) -> Result<Listing, Error> {
        let path = self.dir(run).join(FILE_NAME);
        let updated = path.metadata().and_then(|about| about.modified());
        Ok(self.glance(run.clone(), updated.map_err(Error::reading(&path))?))
    }

    fn glance(&self, id: RunId, updated: SystemTime) -> Listing {
        let path = self.dir(&id).join(FILE_NAME);
        let (task, model) = ("(its journal can't be read)".into(), String::new());
        let mut listing =
            Listing { id, task, model, updated, stop: None, running: false, workspace: None };
        let _ = glance(&path, &mut listing);
        listing
    }

    /// A run's records. This changes nothing, and works while the run does.
    pub fn read(&self, run: &RunId) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        journal::read(&self.dir(run).join(FILE_NAME), |record| {
            records.push(record);
            true
        })?;
        Ok(records)
    }

    /// A run as far as it has come. As [`read`](Self::read), this takes no lock.
    pub fn state(&self, run: &RunId) -> Result<State, Error> {
        let mut state = State::default();
        self.read(run)?.iter().for_each(|record| state.apply(record));
        Ok(state)
    }

    /// Takes a run over, to [`resume`](crate::Agent::resume) it.
    pub fn open(&self, run: &RunId) -> Result<Journal, Error> {
        Journal::open(&self.dir(run))
    }

    /// Makes a new run from the history of `run` up to `step`, ready to be resumed.
    pub fn fork(&self, run: &RunId, step: u32) -> Result<Journal, Error> {
        let mut records = self.read(run)?;
        let step_of = |record: &Record| match &record.event {
            Event::Started { .. } => Some(0),
            Event::Replied { purpose: Purpose::Step, step, .. } => Some(*step),
            Event::CallStarted { call, .. }
            | Event::Observed { call, .. }
            | Event::Condensed { call, .. } => Some(call.step),
            _ => None,
        };
        let Some(last) = records.iter().rposition(|record| step_of(record) == Some(step)) else {
            let steps = records.iter().filter_map(step_of).max().unwrap_or(0);
            return Err(Error::NoSuchStep { run: run.clone(), step, steps });
        };
        records.truncate(last + 1);
        let id = Self::new_id();
        if let Event::Started { run: name, origin, .. } = &mut records[0].event {
            (*name, *origin) = (id.clone(), Some(Origin::Fork { run: run.clone(), step }));
        }
        let journal = self.create(&id, &records)?;
        outputs::copy(&self.dir(run), journal.dir(), step)
            .map_err(Error::writing(journal.dir()))?;
        Ok(journal)
    }

    /// Deletes a run and its sub-agents' runs, unless it is running.
    pub fn remove(&self, run: &RunId) -> Result<(), Error> {
        let path = self.dir(run).join(FILE_NAME);
        let file = File::open(&path).map_err(Error::reading(&path))?;
        file.try_lock().map_err(|_| Error::Locked(path))?;
        let prefix = format!("{run}-");
        let children = self.newest_first()?.into_iter().map(|(id, _)| id);
        let children = children.filter(|id| id.as_str().starts_with(&prefix));
        children
            .chain([run.clone()])
            .map(|id| self.dir(&id))
            .try_for_each(|dir| fs::remove_dir_all(&dir).map_err(Error::writing(&dir)))
    }

    /// Whether it holds this run.
    pub fn has(&self, run: &RunId) -> bool {
        self.dir(run).join(FILE_NAME).exists()
    }

    pub(crate) fn create(&self, run: &RunId, records: &[Record]) -> Result<Journal, Error> {
        let dir = self.dir(run);
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).map_err(Error::writing(&dir))?;
        Journal::create(&dir, records)
    }

    fn newest_first(&self) -> Result<Vec<(RunId, SystemTime)>, Error> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(vec![]),
            entries => entries.map_err(Error::reading(&self.root))?,
        };
        let runs = entries.flatten().filter_map(|entry| {
            let updated = entry.path().join(FILE_NAME).metadata().ok()?.modified().ok()?;
            Some((RunId::new(entry.file_name().to_str()?), updated))
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by_key(|(_, updated)| std::cmp::Reverse(*updated));
        Ok(runs)
    }
}

fn glance(path: &Path, listing: &mut Listing) -> std::io::Result<()> {
    let mut file = File::open(path)?;
    listing.running = file.try_lock_shared().is_err();
    file.unlock()?;
    let mut bytes = Vec::new();
    BufReader::new(&file).take(journal::MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?;
    if let Event::Started { task, setup, .. } = serde_json::from_slice::<Record>(&bytes)?.event {
        listing.workspace = setup.host["workspace"].as_str().map(PathBuf::from);
        (listing.task, listing.model) = (task, setup.model.name);
    }
    bytes.clear();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    for line in bytes.trim_ascii_end().rsplit(|byte| *byte == b'\n') {
        match serde_json::from_slice::<Record>(line)?.event {
            Event::Rewound { .. } | Event::Notice { .. } => continue,
            Event::Stopped(stop) => listing.stop = Some(stop),
            _ => {}
        }
        break;
    }
    Ok(())
}
