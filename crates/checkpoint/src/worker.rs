//! The thread that takes one run's snapshots, so that the loop seldom waits for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use windlass_runtime::{RunInfo, Store};

use crate::log::Author;
use crate::recorder::Recorder;
use crate::scope::Scope;
use crate::tree::Name;
use crate::{Bounds, Error};

/// How often a run that may be changing files leaves a sign of life.
const PULSE: Duration = Duration::from_millis(200);
/// A snapshot this quick is simply taken again before each step's changes.
const QUICK: Duration = Duration::from_millis(3);
/// A slower one is taken again once it is this many times as old as it took.
const STALE: u32 = 100;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) workspace: PathBuf,
    pub(crate) excluded: Vec<PathBuf>,
    pub(crate) shared: Option<PathBuf>,
    pub(crate) bounds: Bounds,
    pub(crate) warn: Arc<dyn Fn(&str) + Send + Sync>,
}

pub(crate) enum Job {
    /// Nothing is running: a good time for a snapshot, if one is due.
    Lull,
    /// A person was waited for, and may have edited files meanwhile.
    Waited,
    Background,
    Begin(Option<u32>, oneshot::Sender<()>),
    /// The sender is dropped when all is done.
    Close(oneshot::Sender<()>),
}

impl Settings {
    pub(crate) fn give_up(&self, error: &dyn std::error::Error) {
        (self.warn)(&format!("changes from here on can't be rewound: {error}"));
    }

    fn scope(&self, runs: &Path) -> Scope {
        let paths = self.excluded.iter().chain(&self.shared).map(PathBuf::as_path).chain([runs]);
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let excluded = paths.filter_map(real).map(|path| Name::of(&path)).collect();
        Scope { bounds: self.bounds, excluded }
    }
}

/// The life of a run's thread.
pub(crate) fn serve(
    settings: &Settings,
    run: &RunInfo,
    inbox: &Receiver<Job>,
    cancel: &AtomicBool,
) -> Result<(), Error> {
    // Nothing may slow the first request.
    let Ok(first @ (Job::Lull | Job::Waited | Job::Begin(..))) = inbox.recv() else {
        return Ok(());
    };
    let workspace = settings.workspace.canonicalize().map_err(Error::at(&settings.workspace))?;
    let recorder = Recorder::open(&run.dir, &workspace)?;
    if recorder.log.workspace != workspace {
        return Err(Error::OtherWorkspace(recorder.log.workspace));
    }
    let (taken, step, background, left_out, warned) = Default::default();
    let mut worker =
        Worker { settings, run, cancel, recorder, taken, step, background, left_out, warned };
    let outcome = worker.work(first, inbox);
    if !worker.recorder.has_history {
        // A run that never changed anything keeps no copy of the workspace.
        let _ = std::fs::remove_dir_all(&worker.recorder.dir);
    }
    drop(worker);
    outcome.map(drop)
}

struct Worker<'a> {
    settings: &'a Settings,
    run: &'a RunInfo,
    cancel: &'a AtomicBool,
    recorder: Recorder,
    /// When the last snapshot ended and how long it took, if it can be trusted.
    taken: Option<(Instant, Duration)>,
    /// The step whose window this thread has open.
    step: Option<u32>,
    background: bool,
    left_out: usize,
    warned: bool,
}

impl Worker<'_> {
    fn runs_dir(&self) -> &Path {
        self.run.dir.parent().unwrap_or(&self.run.dir)
    }

    /// Works until the run ends, and returns whoever waits for that.
    fn work(
        &mut self,
        first: Job,
        inbox: &Receiver<Job>,
    ) -> Result<Option<oneshot::Sender<()>>, Error> {
        self.settings.shared.iter().for_each(|shared| self.recorder.adopt(shared));
        self.recorder.set_scope(self.settings.scope(self.runs_dir()))?;
        let mut job = Ok(first);
        loop {
            match job {
                Ok(Job::Lull) => self.lull()?,
                Ok(Job::Waited) => self.taken = None,
                Ok(Job::Background) => {
                    self.background = true;
                    self.open(self.step)?;
                }
                Ok(Job::Begin(step, ready)) => self.begin(step, ready)?,
                Err(RecvTimeoutError::Timeout) => self.recorder.log.touch(),
                Err(RecvTimeoutError::Disconnected) => return self.finish().map(|()| None),
                Ok(Job::Close(done)) => return self.finish().map(|()| Some(done)),
            }
            job = inbox.recv_timeout(if self.step.is_some() { PULSE } else { Duration::MAX });
        }
    }

    fn finish(&mut self) -> Result<(), Error> {
        if self.step.is_some() {
            self.snapshot()?;
        }
        if self.recorder.has_history { self.recorder.sync() } else { Ok(()) }
    }

    fn lull(&mut self) -> Result<(), Error> {
        let step = self.step;
        if step.is_some() || self.taken.is_none() {
            self.snapshot()?;
        }
        // A background command goes on writing between steps.
        self.open(step.filter(|_| self.background))
    }

    fn begin(&mut self, step: Option<u32>, ready: oneshot::Sender<()>) -> Result<(), Error> {
        let step = match step.or(self.step) {
            Some(step) => step,
            None => crate::history::steps(&Store::at(self.runs_dir()).read(&self.run.id)?),
        };
        if self.step == Some(step) {
            return Ok(());
        }
        let is_fresh =
            |(at, took): (Instant, Duration)| took > QUICK && at.elapsed() < took * STALE;
        if !self.taken.is_some_and(is_fresh) {
            self.snapshot()?;
        }
        let is_first = !self.recorder.has_history;
        self.open(Some(step))?;
        let left_out = if self.warned { 0 } else { self.left_out };
        if left_out > 0 {
            self.warned = true;
            (self.settings.warn)(&format!(
                "the workspace is too large to snapshot whole: changes to {left_out} of its deepest \
                 files and directories can't be rewound. Work in a smaller directory, or list what \
                 does not matter in .gitignore"
            ));
        }
        drop(ready);
        self.recorder.sync()?;
        if let Some(shared) = self.settings.shared.as_ref().filter(|_| is_first) {
            self.recorder.offer(shared);
        }
        Ok(())
    }

    fn open(&mut self, step: Option<u32>) -> Result<(), Error> {
        self.step = step;
        step.map_or(Ok(()), |step| self.recorder.begin(Author::Step(step), self.background))
    }

    fn snapshot(&mut self) -> Result<(), Error> {
        let started = Instant::now();
        self.recorder.snapshot(self.cancel)?;
        self.taken = Some((Instant::now(), started.elapsed()));
        self.left_out = self.recorder.tree.beyond_bounds();
        self.step = None;
        Ok(())
    }
}
