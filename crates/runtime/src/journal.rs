//! The append-only file of a run's records.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use windlass_core::{Context, Event, FORMAT_VERSION, Record, State};

use crate::Error;

pub(crate) const FILE_NAME: &str = "journal.jsonl";
/// A process that was just killed may hold its lock for a moment longer.
const LOCK_TRIES: u32 = 20;
/// No longer line is written, so none is read.
pub(crate) const MAX_LINE_BYTES: u64 = 256 << 20;
const TOO_LONG: &str = "a line may have 256 MiB, and this one has more";

type Lock = fn(&File) -> Result<(), TryLockError>;

/// A journal that is open for writing, with the state and the context that it folds to.
///
/// It is locked against a second writer until it is dropped.
pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    records: u64,
    /// Whether the directories that lead to the file are known to be on disk.
    is_rooted: bool,
    work_ms: u64,
    state: State,
    context: Context,
}

impl Journal {
    /// Makes a journal of `records` in `dir`. It appears whole or not at all.
    pub(crate) fn create(dir: &Path, records: &[Record]) -> Result<Self, Error> {
        let (draft, path) = (dir.join("journal.draft"), dir.join(FILE_NAME));
        let _ = std::fs::remove_file(&draft);
        let file = File::options().append(true).create_new(true).mode(0o600).open(&draft);
        let mut journal =
            Self::locked(file.map_err(Error::writing(&path))?, path.clone(), File::try_lock)?;
        records.iter().try_for_each(|record| journal.append(record))?;
        std::fs::rename(&draft, &path).map_err(Error::writing(&path))?;
        Ok(journal)
    }

    /// Opens the journal in `dir`, and repairs a last line that a crash tore.
    pub(crate) fn open(dir: &Path) -> Result<Self, Error> {
        Self::open_with(dir, File::try_lock)
    }

    /// The same, for writers that take turns by a lock of their own. Others are still kept out.
    pub(crate) fn share(dir: &Path) -> Result<Self, Error> {
        Self::open_with(dir, File::try_lock_shared)
    }

    fn open_with(dir: &Path, lock: Lock) -> Result<Self, Error> {
        let path = dir.join(FILE_NAME);
        let file = File::options().read(true).append(true).open(&path);
        let mut journal = Self::locked(file.map_err(Error::writing(&path))?, path.clone(), lock)?;
        let end = read(&path, |record| {
            let follows = journal.state.admits(&record.event);
            journal.fold(&record);
            follows
        })?;
        journal.length = end.length + u64::from(end.lacks_newline);
        let ending: &[u8] = if end.lacks_newline { b"\n" } else { b"" };
        let repair = journal.file.set_len(end.length).and_then(|()| journal.file.write_all(ending));
        repair.map_err(Error::writing(&path))?;
        Ok(journal)
    }

    fn locked(file: File, path: PathBuf, lock: Lock) -> Result<Self, Error> {
        for _ in 0..LOCK_TRIES {
            match lock(&file) {
                Ok(()) => {
                    let (state, context) = Default::default();
                    return Ok(Self {
                        path,
                        file,
                        length: 0,
                        records: 0,
                        is_rooted: false,
                        work_ms: 0,
                        state,
                        context,
                    });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => return Err(Error::Write { path, cause }),
            }
        }
        Err(Error::Locked(path))
    }

    /// The run as far as it has come.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// What the model would see next.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Puts on disk what happened to a run while it was not working, such as a rewind.
    #[doc(hidden)]
    pub fn note(&mut self, event: Event) -> Result<(), Error> {
        self.append(&Record::new(event, crate::clock::wall_ms(), self.work_ms))?;
        self.sync()
    }

    pub(crate) fn records(&self) -> u64 {
        self.records
    }

    pub(crate) fn work_ms(&self) -> u64 {
        self.work_ms
    }

    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Writes a record, which then survives the death of the process, and folds it in.
    pub(crate) fn append(&mut self, record: &Record) -> Result<(), Error> {
        self.append_all(std::slice::from_ref(record))
    }

    /// The same for several records, in one write.
    pub(crate) fn append_all(&mut self, records: &[Record]) -> Result<(), Error> {
        let mut lines = vec![];
        for record in records {
            let start = lines.len();
            serde_json::to_writer(&mut lines, record)
                .map_err(|error| Error::writing(&self.path)(error.into()))?;
            lines.push(b'\n');
            if (lines.len() - start) as u64 > MAX_LINE_BYTES {
                return Err(Error::writing(&self.path)(std::io::Error::other(TOO_LONG)));
            }
        }
        if let Err(cause) = self.file.write_all(&lines) {
            // If this fails too, the next `open` finds a torn line and repairs it.
            let _ = self.file.set_len(self.length);
            return Err(Error::writing(&self.path)(cause));
        }
        self.length += lines.len() as u64;
        records.iter().for_each(|record| self.fold(record));
        Ok(())
    }

    /// Makes all records so far survive the loss of power too.
    pub(crate) fn sync(&mut self) -> Result<(), Error> {
        self.file.sync_data().map_err(Error::writing(&self.path))?;
        if !std::mem::replace(&mut self.is_rooted, true) {
            // Some file systems can't sync a directory, and there is nothing else to try.
            let dirs = self.path.ancestors().skip(1).take(2).flat_map(File::open);
            dirs.for_each(|dir| drop(dir.sync_all()));
        }
        Ok(())
    }

    fn fold(&mut self, record: &Record) {
        (self.work_ms, self.records) = (record.work_ms, self.records + 1);
        self.state.apply(record);
        self.context.apply(&record.event);
    }
}

/// Where the sound part of a journal ends.
pub(crate) struct End {
    length: u64,
    lacks_newline: bool,
}

/// Hands each record to `visit`, which says whether it can follow the ones before.
/// A torn last line is passed over; any other damage is an error.
pub(crate) fn read(path: &Path, mut visit: impl FnMut(Record) -> bool) -> Result<End, Error> {
    let mut reader =
        BufReader::with_capacity(1 << 16, File::open(path).map_err(Error::reading(path))?);
    let damaged =
        |line, why: &str| Error::Damaged { path: path.to_owned(), line, why: why.to_owned() };
    let mut end = End { length: 0, lacks_newline: false };
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        let mut bounded = reader.by_ref().take(MAX_LINE_BYTES + 1);
        bounded.read_until(b'\n', &mut bytes).map_err(Error::reading(path))?;
        if bytes.len() as u64 > MAX_LINE_BYTES {
            return Err(damaged(line, TOO_LONG));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let whole = bytes.ends_with(b"\n");
        if line == 1 {
            let version = serde_json::from_slice::<Value>(json)
                .ok()
                .and_then(|first| first["version"].as_u64());
            if let Some(version) = version.filter(|version| *version > FORMAT_VERSION.into()) {
                return Err(Error::NewerFormat { path: path.to_owned(), version });
            }
        }
        match serde_json::from_slice::<Record>(json) {
            Ok(record) if (line == 1) != matches!(record.event, Event::Started { .. }) => {
                return Err(damaged(line, "the first event, and no other, must be `started`"));
            }
            Ok(record) => {
                if !visit(record) {
                    return Err(damaged(line, "a line before it is missing or out of place"));
                }
            }
            Err(error) if error.to_string().starts_with("unknown variant") => {
                return Err(Error::UnknownEvent { path: path.to_owned(), line });
            }
            Err(_) if line > 1 && !whole => break,
            Err(_) if line > 1 && json.is_empty() => {}
            Err(error) => {
                return Err(damaged(line, &windlass_core::text::one_line(&error.to_string(), 120)));
            }
        }
        end = End { length: end.length + bytes.len() as u64, lacks_newline: !whole };
    }
    Ok(end)
}
