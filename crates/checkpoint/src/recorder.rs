//! The one writer of a run's snapshots, which also tells the run's changes from other people's.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use crate::Error;
use crate::log::{self, Author, Line, Log, Snapshot, Window};
use crate::packs::Packs;
use crate::scan::{Difference, Scan};
use crate::scope::Scope;
use crate::tree::{Name, Node, Tree};

/// How long after its last sign of life a killed run may still have changed files.
const DYING: Duration = Duration::from_secs(1);
/// How long to wait for the last recorder of the same run, which was told to stop.
const HANDOVER: Duration = Duration::from_secs(10);

pub(crate) struct Recorder {
    pub(crate) dir: PathBuf,
    pub(crate) log: Log,
    pub(crate) tree: Tree,
    pub(crate) window: Option<Window>,
    /// Whether the log holds anything that a rewind could use.
    pub(crate) has_history: bool,
    scope: Scope,
    packs: Packs,
    adopted: Tree,
    has_snapshot: bool,
    /// Set when the open window is a dead process's: the last time at which it may have written.
    died: Option<SystemTime>,
    _lock: Lock,
}

struct Lock(File);

impl Lock {
    fn take(run_dir: &Path) -> Result<Self, Error> {
        let (file, asked) = (File::open(run_dir).map_err(Error::at(run_dir))?, Instant::now());
        loop {
            match file.try_lock() {
                Err(fs::TryLockError::WouldBlock) if asked.elapsed() < HANDOVER => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(error) => return Err(Error::at(run_dir)(error.into())),
                Ok(()) => return Ok(Self(file)),
            }
        }
    }
}

impl Drop for Lock {
    /// Closing is not enough while a forked child still has the file open.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Recorder {
    /// Takes over a run's snapshots. If it has none, they will be of `workspace`.
    pub(crate) fn open(run_dir: &Path, workspace: &Path) -> Result<Self, Error> {
        let (_lock, dir) = (Lock::take(run_dir)?, log::dir_in(run_dir));
        let (log, packs) = (Log::new(&dir, workspace.to_owned()), Packs::new(&dir));
        let (tree, adopted, scope, window, died) = Default::default();
        let (has_history, has_snapshot) = (false, false);
        let mut this = Self {
            dir: dir.clone(),
            log,
            tree,
            window,
            has_history,
            scope,
            packs,
            adopted,
            has_snapshot,
            died,
            _lock,
        };
        match Log::read(&dir, |line| this.apply(line))? {
            Some(log) => this.log = log,
            None => {
                let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
                made.map_err(Error::at(&dir))?;
            }
        }
        this.died = this.window.map(|_| this.log.last_alive() + DYING);
        Ok(this)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Scope(scope) => self.scope = scope,
            Line::Begin(window) => (self.window, self.has_history) = (Some(window), true),
            Line::Snapshot(Snapshot { own, others, .. }) => {
                (self.window, self.died, self.has_snapshot) = (None, None, true);
                for (name, entry) in own.into_iter().chain(others) {
                    self.packs.note(&entry.0);
                    self.tree.set(name, entry);
                }
            }
        }
    }

    pub(crate) fn write(&mut self, line: Line) -> Result<(), Error> {
        self.packs.flush().and_then(|()| self.log.append(&line)).map_err(Error::at(&self.dir))?;
        self.apply(line);
        Ok(())
    }

    /// Records the scope, so that a rewind looks at the workspace as the run did.
    pub(crate) fn set_scope(&mut self, scope: Scope) -> Result<(), Error> {
        if scope == self.scope { Ok(()) } else { self.write(Line::Scope(scope)) }
    }

    /// Says that `by` is about to change files.
    pub(crate) fn begin(&mut self, by: Author, background: bool) -> Result<(), Error> {
        let since = self.window.map_or_else(SystemTime::now, |open| open.since);
        self.write(Line::Begin(Window { by, since, background }))
    }

    /// Takes a snapshot, which ends the open window.
    pub(crate) fn snapshot(&mut self, cancel: &AtomicBool) -> Result<(), Error> {
        let Self { log, scope, tree: last, adopted, packs, .. } = self;
        let (workspace, started) = (&log.workspace, Instant::now());
        let scan = Scan { workspace, scope, last, adopted, packs, cancel, started, bytes: 0 };
        let mut snapshot = Snapshot { late: self.died.is_some(), ..Snapshot::default() };
        for difference in scan.run()? {
            let list =
                if self.is_own(&difference) { &mut snapshot.own } else { &mut snapshot.others };
            list.push((difference.name, difference.entry));
        }
        self.adopted = Tree::default();
        if self.has_snapshot && self.window.is_none() && snapshot.others.is_empty() {
            return Ok(());
        }
        self.write(Line::Snapshot(snapshot))
    }

    fn is_own(&self, Difference { entry, when, .. }: &Difference) -> bool {
        let Some(window) = self.window else { return false };
        // Other things in a directory move its time on, so only a file's own time proves it late.
        let is_dated = matches!(entry.0, Node::File(..) | Node::Link(_));
        let too_late = is_dated && self.died.is_some_and(|died| when.earliest > died);
        (window.background || when.latest >= window.since) && !too_late
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.packs.sync().and_then(|()| self.log.sync()).map_err(Error::at(&self.dir))
    }

    /// Starts from the files that the last run in this workspace saved, if it is still there.
    pub(crate) fn adopt(&mut self, shared: &Path) {
        if self.has_snapshot {
            return;
        }
        let (from, mut tree) = (self.pointer(shared), Tree::default());
        let Ok(from) = fs::read_link(from) else { return };
        let read = Log::read(&from, |line| {
            if let Line::Snapshot(Snapshot { own, others, .. }) = line {
                own.into_iter().chain(others).for_each(|(name, entry)| tree.set(name, entry));
            }
        });
        if read.is_ok() {
            self.packs.adopt(&from, &mut tree);
            self.adopted = tree;
        }
    }

    /// Offers these snapshots to the next run. That only saves work, so a failure is no error.
    pub(crate) fn offer(&self, shared: &Path) {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(shared);
        let _ = fs::remove_file(self.pointer(shared));
        let _ = self.dir.canonicalize().and_then(|dir| symlink(dir, self.pointer(shared)));
    }

    fn pointer(&self, shared: &Path) -> PathBuf {
        shared.join(&blake3::hash(Name::of(&self.log.workspace).bytes()).to_hex()[..32])
    }
}
