//! The parallel walk over a tree's files, and the glob that narrows it.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use windlass_core::text;
use windlass_runtime::ToolError;

use super::bounds::Bounds;
use super::failures::{check_length, cut_short, invalid};
use super::file_call::FileCall;
use crate::{counted, lock};

/// Version control's own directories.
const SKIPPED: [&str; 4] = [".git", ".hg", ".svn", ".jj"];
const MAX_FILES: usize = 500_000;

/// A walk over the files and links under `start`. It follows no link.
pub(super) struct Walk<'a> {
    bounds: &'a Bounds,
    /// The call that it is for, whose end ends it.
    call: Option<&'a FileCall>,
    start: &'a Path,
    /// The glob, and whether it picks files or (after a `!`) leaves them out.
    glob: Option<(GlobMatcher, bool)>,
    deadline: Instant,
}

/// How a walk went.
#[derive(Default)]
pub(super) struct Walked {
    files: AtomicUsize,
    /// What could not be read, and why.
    failures: Mutex<BTreeSet<String>>,
    cut: AtomicBool,
    hidden: AtomicUsize,
    pub(super) ignored_too: bool,
}

impl Walked {
    /// What the model must know so as not to take a part for the whole.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![];
        if self.ignored_too && self.files() > 0 {
            notes.push("These files are all ignored by git.".into());
        }
        let failures = lock(&self.failures);
        if let Some(first) = failures.first() {
            let (count, first) = (counted(failures.len(), "path"), text::one_line(first, 120));
            notes.push(format!("{count} could not be read, such as {first}."));
        }
        if let count @ 1.. = self.hidden.load(Relaxed) {
            notes.push(format!("Left out as private: {}.", counted(count, "path")));
        }
        if self.cut.load(Relaxed) {
            notes.push("Incomplete: the tree is too big. Give a narrower path.".into());
        }
        notes
    }

    /// Whether files may be missing that the call asked for.
    pub(super) fn is_partial(&self) -> bool {
        self.cut.load(Relaxed) || !lock(&self.failures).is_empty()
    }

    pub(super) fn files(&self) -> usize {
        self.files.load(Relaxed)
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(call: &'a FileCall, start: &'a Path, time: Duration) -> Self {
        Self { call: Some(call), ..Self::outside_call(&call.bounds, start, time) }
    }

    pub(super) fn outside_call(bounds: &'a Bounds, start: &'a Path, time: Duration) -> Self {
        Self { bounds, call: None, start, glob: None, deadline: Instant::now() + time }
    }

    fn is_cancelled(&self) -> bool {
        self.call.is_some_and(|call| call.context.is_cancelled())
    }

    pub(super) fn glob(mut self, glob: Option<&str>) -> Result<Self, ToolError> {
        let Some(glob) = glob.map(str::trim).filter(|glob| !glob.is_empty()) else {
            return Ok(self);
        };
        check_length("glob", glob)?;
        let (glob, picks) = glob.strip_prefix('!').map_or((glob, true), |rest| (rest, false));
        let glob = glob.trim_start_matches("./");
        let depth = if glob.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let below = if glob.ends_with('/') { "**" } else { "" };
        let built =
            GlobBuilder::new(&format!("{depth}{glob}{below}")).literal_separator(true).build();
        let wrong = |error: globset::Error| {
            invalid(format!("`{glob}` is not a glob such as src/**/*.py: {}.", error.kind()))
        };
        self.glob = Some((built.map_err(wrong)?.compile_matcher(), picks));
        Ok(self)
    }

    /// Whether to give up, because the run is ending or the time is up.
    pub(super) fn is_over(&self) -> bool {
        self.is_cancelled() || Instant::now() > self.deadline
    }

    /// Gives each file to a visitor, which may fail to read it. Each thread has its own.
    ///
    /// If ignore files rule out every file, the caller must have meant those, and gets them.
    pub(super) fn run<V>(&self, visitor: impl Fn() -> V) -> Result<Walked, ToolError>
    where
        V: FnMut(&DirEntry) -> io::Result<()> + Send,
    {
        if let Some(call) = self.call {
            fs::metadata(self.start).map_err(|error| call.place.failure(error))?;
        }
        let mut walked = self.pass(false, &visitor);
        if walked.files() == 0 && !self.is_over() {
            walked = self.pass(true, &visitor);
        }
        if self.is_cancelled() {
            return Err(cut_short());
        }
        walked.cut.fetch_or(self.is_over(), Relaxed);
        Ok(walked)
    }

    fn pass<V>(&self, ignored_too: bool, visitor: impl Fn() -> V) -> Walked
    where
        V: FnMut(&DirEntry) -> io::Result<()> + Send,
    {
        let walked = Walked { ignored_too, ..Walked::default() };
        let run = |builder: &mut WalkBuilder| {
            builder.hidden(false).build_parallel().run(|| {
                let (walked, mut visit) = (&walked, visitor());
                Box::new(move |entry| self.step(entry, walked, &mut visit))
            });
        };
        let unfiltered = |dir: &Path| run(WalkBuilder::new(dir).standard_filters(false));
        if ignored_too || self.start.ancestors().any(has_endless_rules) {
            unfiltered(self.start);
            return walked;
        }
        let (put_off, odd_dirs) = mpsc::channel();
        let is_ordinary = move |entry: &DirEntry| {
            let odd = is_dir(entry) && has_endless_rules(entry.path());
            !(odd && put_off.send(entry.path().to_owned()).is_ok())
        };
        // Inside a repository, the rules of the directories above its root must not count.
        let in_repository = self.start.ancestors().any(|dir| dir.join(".git").exists());
        run(WalkBuilder::new(self.start).require_git(in_repository).filter_entry(is_ordinary));
        odd_dirs.try_iter().for_each(|dir| unfiltered(&dir));
        walked
    }

    fn step(
        &self,
        entry: Result<DirEntry, ignore::Error>,
        walked: &Walked,
        mut visit: impl FnMut(&DirEntry) -> io::Result<()>,
    ) -> WalkState {
        if self.is_over() || walked.files() >= MAX_FILES {
            walked.cut.store(true, Relaxed);
            return WalkState::Quit;
        }
        let failure = match entry {
            // The other errors are lines of an ignore file that are no glob.
            Err(error) => error.is_io().then(|| error.to_string()),
            Ok(entry) if self.is_version_control(&entry) => return WalkState::Skip,
            // The start was admitted, and may be a saved output among hidden runs.
            Ok(entry) if entry.depth() > 0 && self.bounds.hidden.is_hidden(entry.path()) => {
                walked.hidden.fetch_add(usize::from(is_dir(&entry) || self.picks(&entry)), Relaxed);
                return WalkState::Skip;
            }
            Ok(entry) if is_dir(&entry) || !self.picks(&entry) => None,
            Ok(entry) => {
                walked.files.fetch_add(1, Relaxed);
                let named = |error| format!("{}: {error}", self.bounds.name(entry.path()));
                visit(&entry).err().map(named)
            }
        };
        if let Some(failure) = failure {
            lock(&walked.failures).insert(failure);
        }
        WalkState::Continue
    }

    fn is_version_control(&self, entry: &DirEntry) -> bool {
        SKIPPED.iter().any(|name| entry.file_name() == *name) && entry.path() != self.start
    }

    /// Models write a glob from the workspace as often as from `path`, so both count.
    fn picks(&self, entry: &DirEntry) -> bool {
        let Some((glob, picks)) = self.glob.as_ref().filter(|_| entry.depth() > 0) else {
            return true;
        };
        let bases = [self.start, &self.bounds.root, Path::new("")];
        let mut relative = bases.iter().filter_map(|base| entry.path().strip_prefix(base).ok());
        relative.any(|path| glob.is_match(path)) == *picks
    }
}

fn is_dir(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// Whether an ignore file in `dir` is a pipe, a device or huge. The walker would read all of it.
fn has_endless_rules(dir: &Path) -> bool {
    let is_endless =
        |file: fs::Metadata| !file.is_dir() && (!file.is_file() || file.len() >= 1 << 20);
    [".gitignore", ".ignore"].iter().any(|name| fs::metadata(dir.join(name)).is_ok_and(is_endless))
}
