//! The one writer of a run's snapshots, which also tells the run's changes from other people's.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use crate::log::{self, Author, Changes, Intent, Line, Log, Mark, Snapshot, Window};
use crate::packs::{Packs, start_writing};
use crate::restore::Restorer;
use crate::scan::{Difference, Scan};
use crate::scope::Scope;
use crate::tree::{Class, Name, Node, Tree};
use crate::watcher::Watcher;
use crate::{Error, losses, reflog};

/// How long to wait for the last recorder of the same run, which was told to stop.
const HANDOVER: Duration = Duration::from_secs(10);

/// Why a snapshot is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    /// Before or after a call. An open window stays open.
    Call,
    /// To save a path that was not covered. What comes into view is nobody's change.
    Pin,
    /// To end the window.
    End,
}

/// What a snapshot found of the run's own changes.
pub(crate) struct Findings {
    /// Whether anything differs, other than caches and installed packages.
    pub(crate) changed: bool,
    /// The same whenever the workspace is, apart from those.
    pub(crate) digest: u64,
    /// What was done to things that were not saved.
    pub(crate) harm: Option<String>,
}

pub(crate) struct Recorder {
    pub(crate) dir: PathBuf,
    pub(crate) log: Log,
    pub(crate) tree: Tree,
    /// How many entries of the tree lie directly in each directory.
    sizes: HashMap<Name, isize>,
    /// A digest of the tree's paths and contents, without what is generated.
    pub(crate) digest: u64,
    pub(crate) window: Option<Window>,
    /// Whether the log holds anything that a rewind could use.
    pub(crate) has_history: bool,
    /// Set whenever a snapshot records something that it could not save.
    pub(crate) met_unsaved: bool,
    /// The rewind that a dead process left half done, and that opening the log took back.
    pub(crate) rolled_back: Option<Intent>,
    pub(crate) watcher: Watcher,
    /// The arguments of the open window's calls.
    pub(crate) arguments: String,
    scope: Scope,
    packs: Packs,
    adopted: Tree,
    pinned: HashSet<Name>,
    intent: Option<Intent>,
    first_window: Option<SystemTime>,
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
        let mut this = Self {
            dir: dir.clone(),
            log: Log::new(&dir, workspace.to_owned()),
            tree: Tree::default(),
            sizes: HashMap::new(),
            digest: 0,
            window: None,
            has_history: false,
            met_unsaved: false,
            rolled_back: None,
            watcher: Watcher::off(),
            arguments: String::new(),
            scope: Scope::default(),
            packs: Packs::new(&dir),
            adopted: Tree::default(),
            pinned: HashSet::new(),
            intent: None,
            first_window: None,
            has_snapshot: false,
            died: None,
            _lock,
        };
        match Log::read(&dir, |line| this.apply(line))? {
            Some(log) => this.log = log,
            None => {
                let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
                made.map_err(Error::at(&dir))?;
            }
        }
        this.died = this.window.map(|_| this.log.last_possible_write());
        if let Some(intent) = this.intent.clone() {
            this.roll_back(&intent)?;
            this.rolled_back = Some(intent);
        }
        Ok(this)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Scope(scope) => self.scope = scope,
            Line::Begin(window) => {
                (self.window, self.has_history) = (Some(window), true);
                self.first_window.get_or_insert(window.since);
            }
            Line::Snapshot(Snapshot { own, others, open, .. }) => {
                (self.window, self.died) = (self.window.filter(|_| open), None);
                self.has_snapshot = true;
                [own, others].into_iter().for_each(|changes| self.update(changes));
            }
            Line::Intent(intent) => self.intent = Some(intent),
            Line::Outcome { done } => {
                let intent = self.intent.take().filter(|_| done);
                self.update(intent.unwrap_or_default().goal);
            }
        }
    }

    fn update(&mut self, changes: Changes) {
        for (name, entry) in changes {
            entry.node.blob().into_iter().for_each(|blob| self.packs.note(blob, false));
            self.met_unsaved |= entry.node.is_unsaved() || matches!(entry.node, Node::ClosedDir(_));
            for side in self.tree.0.get(&name).into_iter().chain([&entry]) {
                if side.class != Class::Generated && side.node != Node::Absent {
                    self.digest ^=
                        BuildHasherDefault::<DefaultHasher>::new().hash_one((&name, &side.node));
                }
            }
            let (parent, before) = (name.parent(), self.tree.0.len());
            self.tree.set(name, entry);
            *self.sizes.entry(parent).or_default() += self.tree.0.len() as isize - before as isize;
        }
    }

    fn write(&mut self, line: Line) -> Result<(), Error> {
        self.packs.flush().and_then(|()| self.log.append(&line)).map_err(Error::at(&self.dir))?;
        self.packs.commit();
        self.apply(line);
        Ok(())
    }

    /// Records the scope, so that a rewind looks at the workspace as the run did.
    pub(crate) fn set_scope(&mut self, scope: Scope) -> Result<(), Error> {
        if scope == self.scope { Ok(()) } else { self.write(Line::Scope(scope)) }
    }

    /// Says that `step` is about to change files.
    pub(crate) fn begin(&mut self, step: u32, background: bool) -> Result<(), Error> {
        let since = self.window.map_or_else(SystemTime::now, |open| open.since);
        let reflog = self.window.and_then(|open| open.reflog);
        let reflog = reflog.or_else(|| Some(reflog::len(&self.log.workspace)));
        self.write(Line::Begin(Window { by: Author::Step(step), since, background, reflog }))
    }

    /// Has snapshots save this path, wherever it lies and whatever its size.
    pub(crate) fn pin(&mut self, name: &Name, cancel: &AtomicBool) -> Result<(), Error> {
        self.pinned.extend(name.ancestors().chain([name.clone()]));
        if !self.tree.at(name).is_unsaved() {
            return Ok(());
        }
        self.watcher.mark(&name.parent());
        self.snapshot(Occasion::Pin, cancel).map(drop)
    }

    /// Takes a snapshot. After a failure all is as before it, and it can be tried again.
    pub(crate) fn snapshot(
        &mut self,
        why: Occasion,
        cancel: &AtomicBool,
    ) -> Result<Findings, Error> {
        let taken = self.scan(cancel).and_then(|differences| self.record(differences, why));
        taken.inspect_err(|_| {
            self.packs.abandon();
            self.watcher.mark_all();
        })
    }

    fn scan(&mut self, cancel: &AtomicBool) -> Result<Vec<Difference>, Error> {
        let Self { log, scope, tree: last, sizes, adopted, pinned, packs, watcher, .. } = self;
        let (workspace, dirty) = (&log.workspace, watcher.take_dirty());
        let is_partial = dirty.is_some();
        let scan =
            Scan { workspace, scope, last, sizes, adopted, pinned, dirty, packs, watcher, cancel };
        let differences = scan.run()?;
        // The kernel names only the link through which a file was written.
        let is_rewritten = |d: &Difference| d.is_shared && last.at(&d.name) != d.entry.node;
        if is_partial && differences.iter().any(is_rewritten) {
            watcher.mark_all();
            return self.scan(cancel);
        }
        Ok(differences)
    }

    fn record(&mut self, differences: Vec<Difference>, why: Occasion) -> Result<Findings, Error> {
        let late = self.died.is_some();
        let open = self.window.is_some() && why != Occasion::End && !late;
        if self.has_snapshot && differences.is_empty() && open == self.window.is_some() {
            return Ok(Findings { changed: false, digest: self.digest, harm: None });
        }
        let (own, others): (Vec<_>, Vec<_>) = differences.into_iter().partition(|difference| {
            let came_into_view =
                why == Occasion::Pin && self.tree.at(&difference.name).is_unsaved();
            !came_into_view && self.is_own(difference)
        });
        let is_change = |d: &&Difference| self.tree.at(&d.name) != d.entry.node;
        let changes: Vec<&Difference> = own.iter().filter(is_change).collect();
        let changed = changes.iter().any(|change| {
            let class = self.tree.0.get(&change.name).unwrap_or(&change.entry).class;
            class != Class::Generated || self.pinned.contains(&change.name)
        });
        let (harm, marks) = (losses::harm(&self.tree, &own), self.marks(&changes));
        let [own, others] =
            [own, others].map(|all| all.into_iter().map(|d| (d.name, d.entry)).collect());
        let at = self.window.map(|_| SystemTime::now());
        let is_first = !self.has_snapshot;
        self.write(Line::Snapshot(Snapshot { own, others, late, open, at, marks }))?;
        if is_first && let Ok(log) = File::open(self.dir.join(log::FILE_NAME)) {
            // It lists every file, and the journal's next sync could wait behind it.
            start_writing(&log, 0);
        }
        self.adopted = Tree::default();
        if !open {
            self.arguments.clear();
        }
        Ok(Findings { changed, digest: self.digest, harm })
    }

    fn is_own(&self, Difference { entry, when, .. }: &Difference) -> bool {
        let Some(window) = self.window else { return false };
        // Other things in a directory move its time on, so only a file's own time proves it late.
        let is_dated = matches!(entry.node, Node::File(..) | Node::Link(_));
        let too_late = is_dated && self.died.is_some_and(|died| when.earliest > died);
        (window.background || when.latest >= window.since) && !too_late
    }

    fn marks(&self, changes: &[&Difference]) -> Vec<(Name, Mark)> {
        let earlier = changes.iter().filter_map(|change| self.tree.0.get(&change.name));
        let saved: HashSet<u64> =
            earlier.filter(|e| e.node.gap().is_none()).map(|e| e.inode).collect();
        let mark = |Difference { name, entry, created, is_shared, .. }: &Difference| {
            let is_old =
                created.zip(self.first_window).is_some_and(|(made, run)| made.latest < run);
            if is_old && entry.node.blob().is_some() && !is_shared && !saved.contains(&entry.inode)
            {
                Some(Mark::MovedIn)
            } else {
                let mark = if self.pinned.contains(name) { Mark::Edited } else { Mark::Named };
                mentions(&self.arguments, name).then_some(mark)
            }
        };
        changes.iter().filter_map(|change| Some((change.name.clone(), mark(change)?))).collect()
    }

    /// Changes the files as `intent` says, all of them or none.
    pub(crate) fn rewind(&mut self, intent: &Intent) -> Result<(), Error> {
        self.write(Line::Intent(intent.clone()))?;
        self.sync()?;
        let restored = Restorer::new(&self.log.workspace, &self.dir).carry_out(intent, &self.tree);
        let restored = restored.map_err(|(path, error)| Error::Abandoned(path, error));
        match restored.and_then(|()| self.write(Line::Outcome { done: true })) {
            Ok(()) => self.sync(),
            Err(error) => self.roll_back(intent).and(Err(error)),
        }
    }

    fn roll_back(&mut self, intent: &Intent) -> Result<(), Error> {
        let restored = Restorer::new(&self.log.workspace, &self.dir).roll_back(intent, &self.tree);
        restored.map_err(|(path, error)| Error::Unfinished(path, error))?;
        self.write(Line::Outcome { done: false })
    }

    pub(crate) fn sync_contents(&mut self) -> Result<(), Error> {
        self.packs.sync().map_err(Error::at(&self.dir))
    }

    pub(crate) fn sync(&mut self) -> Result<(), Error> {
        self.sync_contents()?;
        self.log.sync().map_err(Error::at(&self.dir))
    }

    /// Starts from the files that the last run in this workspace saved, if it is still there.
    pub(crate) fn adopt(&mut self, shared: &Path, cancel: &AtomicBool) {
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
            self.packs.adopt(&from, &mut tree, cancel);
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

/// Whether the last part of `name` is a word of `text`.
fn mentions(text: &str, name: &Name) -> bool {
    let Ok(word) = str::from_utf8(name.file_name()) else { return false };
    let goes_on = |c: char| c.is_alphanumeric() || "._-".contains(c);
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(goes_on) && !text[at + word.len()..].starts_with(goes_on)
    })
}
