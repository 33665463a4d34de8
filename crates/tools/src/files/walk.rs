//! The parallel walk over a tree's files, and the glob that narrows it.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use windlass_runtime::ToolError;

use super::{Job, invalid};
use crate::counted;

/// Version control's own directories.
const SKIPPED: [&str; 4] = [".git", ".hg", ".svn", ".jj"];
const MAX_FILES: usize = 500_000;

/// A walk over the files and links under `start`. It follows no link.
pub(super) struct Walk<'a> {
    job: &'a Job,
    start: &'a Path,
    /// The glob, and whether it picks files or (after a `!`) leaves them out.
    glob: Option<(GlobMatcher, bool)>,
    deadline: Instant,
}

/// How a walk went.
#[derive(Default)]
pub(super) struct Walked {
    files: AtomicUsize,
    unreadable: AtomicUsize,
    cut: AtomicBool,
    ignored_too: bool,
}

impl Walked {
    /// What the model must know so as not to take a part for the whole.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![];
        if self.ignored_too && self.files() > 0 {
            notes.push("These files are all ignored by git.".into());
        }
        if let count @ 1.. = self.unreadable.load(Relaxed) {
            notes.push(format!("{} could not be read.", counted(count, "path")));
        }
        if self.cut.load(Relaxed) {
            notes.push("Incomplete: the tree is too big. Give a narrower path.".into());
        }
        notes
    }

    pub(super) fn files(&self) -> usize {
        self.files.load(Relaxed)
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(job: &'a Job, start: &'a Path, time: Duration) -> Self {
        Self { job, start, glob: None, deadline: Instant::now() + time }
    }

    pub(super) fn glob(mut self, glob: Option<&str>) -> Result<Self, ToolError> {
        let Some(glob) = glob.map(str::trim).filter(|glob| !glob.is_empty()) else {
            return Ok(self);
        };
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
        self.job.context.is_cancelled() || Instant::now() > self.deadline
    }

    /// Gives each file to a visitor, which says whether it could read it. Each thread has its own.
    ///
    /// If ignore files rule out every file, the caller must have meant those, and gets them.
    pub(super) fn run<V>(&self, visitor: impl Fn() -> V) -> Result<Walked, ToolError>
    where
        V: FnMut(&DirEntry) -> bool + Send,
    {
        fs::metadata(self.start).map_err(|error| self.job.place.failure(error))?;
        let mut walked = self.pass(false, &visitor);
        if walked.files() == 0 && !self.is_over() {
            walked = self.pass(true, &visitor);
        }
        if self.job.context.is_cancelled() {
            return Err(invalid("the call was cut short."));
        }
        walked.cut.fetch_or(self.is_over(), Relaxed);
        Ok(walked)
    }

    fn pass<V>(&self, ignored_too: bool, visitor: impl Fn() -> V) -> Walked
    where
        V: FnMut(&DirEntry) -> bool + Send,
    {
        let walked = Walked { ignored_too, ..Walked::default() };
        // Inside a repository, the rules of the directories above its root must not count.
        let in_repository = self.start.ancestors().any(|dir| dir.join(".git").exists());
        let filtered = !ignored_too;
        let mut builder = WalkBuilder::new(self.start);
        builder.standard_filters(filtered).hidden(false).require_git(in_repository);
        builder.build_parallel().run(|| {
            let (walked, mut visit) = (&walked, visitor());
            Box::new(move |entry| {
                if self.is_over() || walked.files() >= MAX_FILES {
                    walked.cut.store(true, Relaxed);
                    return WalkState::Quit;
                }
                let Ok(entry) = entry else {
                    walked.unreadable.fetch_add(1, Relaxed);
                    return WalkState::Continue;
                };
                let skipped = entry.depth() > 0 && SKIPPED.iter().any(|n| entry.file_name() == *n);
                if skipped || self.job.bounds.hides(entry.path()) && entry.depth() > 0 {
                    return WalkState::Skip;
                }
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                if !is_dir && self.picks(&entry) {
                    walked.files.fetch_add(1, Relaxed);
                    walked.unreadable.fetch_add(usize::from(!visit(&entry)), Relaxed);
                }
                WalkState::Continue
            })
        });
        walked
    }

    /// Models write a glob from the workspace as often as from `path`, so both count.
    fn picks(&self, entry: &DirEntry) -> bool {
        let Some((glob, picks)) = self.glob.as_ref().filter(|_| entry.depth() > 0) else {
            return true;
        };
        let bases = [self.start, &self.job.bounds.root, Path::new("")];
        let mut relative = bases.iter().filter_map(|base| entry.path().strip_prefix(base).ok());
        relative.any(|path| glob.is_match(path)) == *picks
    }
}
