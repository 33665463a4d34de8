//! The thread that takes one run's snapshots.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use windlass_runtime::{RunInfo, Store};

use crate::recorder::{Findings, Occasion, Recorder};
use crate::scope::Scope;
use crate::tree::Name;
use crate::watcher::Watcher;
use crate::{Bounds, Error, losses};

/// How often a run that may be changing files leaves a sign of life.
const PULSE: Duration = Duration::from_millis(200);
/// The whole workspace is walked again once the last walk is this many times as old as it took.
/// That finds what the kernel does not report, such as writes by another machine.
const STALE: u32 = 100;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) workspace: PathBuf,
    pub(crate) excluded: Vec<PathBuf>,
    pub(crate) shared: Option<PathBuf>,
    pub(crate) bounds: Bounds,
    pub(crate) warn: Arc<dyn Fn(&str) + Send + Sync>,
    /// What the user has been told is not saved.
    pub(crate) told: Arc<Mutex<HashSet<String>>>,
}

/// A call that is about to run.
#[derive(Default)]
pub(crate) struct Upcoming {
    /// Unknown after a resume, until the next reply.
    pub(crate) step: Option<u32>,
    pub(crate) arguments: String,
    /// The files that it will change, if it says so.
    pub(crate) paths: Vec<PathBuf>,
}

pub(crate) enum Request {
    /// Nothing is running.
    Idle,
    Before(Upcoming, oneshot::Sender<Result<(), String>>),
    /// A call has ended, and has left a command in the background or not.
    After(bool, oneshot::Sender<Findings>),
    /// The log is about to be read. The sender is dropped when it is up to date.
    Flush(oneshot::Sender<()>),
    /// The sender is dropped when all is done.
    Close(oneshot::Sender<()>),
}

impl Config {
    fn scope(&self, runs: &Path) -> Scope {
        let paths = self.excluded.iter().chain(&self.shared).map(PathBuf::as_path).chain([runs]);
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let excluded = paths.filter_map(real).map(|path| Name::of(&path)).collect();
        Scope { bounds: self.bounds, excluded }
    }

    /// Whether a call may run after this error. Where snapshots can never work, it may.
    fn verdict(&self, error: &Error) -> Result<(), String> {
        if !matches!(error, Error::OtherWorkspace(_) | Error::TooManyFiles(_)) {
            return Err(format!(
                "the files could not be saved before a change, so the call did not run: {error}. \
                 Fix that and resume, or go on with --no-checkpoints"
            ));
        }
        let warning = format!("changes from here on can't be rewound: {error}");
        if self.is_news(&warning) {
            (self.warn)(&warning);
        }
        Ok(())
    }

    fn is_news(&self, what: &str) -> bool {
        self.told.lock().unwrap_or_else(PoisonError::into_inner).insert(what.to_owned())
    }
}

/// The life of a run's thread.
pub(crate) fn serve(
    config: &Config,
    run: &RunInfo,
    inbox: &Receiver<Request>,
    cancel: &AtomicBool,
) {
    // Nothing may slow the first request.
    let Ok(first @ (Request::Idle | Request::Before(..) | Request::Flush(_))) = inbox.recv() else {
        return;
    };
    match Worker::new(config, run, cancel) {
        Ok(mut worker) => {
            let _done = worker.work(first, inbox);
            if !worker.recorder.has_history {
                // A run that never changed anything keeps no copy of the workspace.
                let _ = std::fs::remove_dir_all(&worker.recorder.dir);
            }
            // The kernel takes a while to let go of its watches, and nobody need wait for that.
            let watcher = std::mem::take(&mut worker.recorder.watcher);
            drop((worker, _done, watcher));
        }
        Err(error) => {
            for request in [first].into_iter().chain(inbox) {
                if let Request::Before(_, ready) = request {
                    let _ = ready.send(config.verdict(&error));
                }
            }
        }
    }
}

struct Worker<'a> {
    config: &'a Config,
    run: &'a RunInfo,
    cancel: &'a AtomicBool,
    recorder: Recorder,
    /// When the whole workspace is next due to be walked.
    walk_due: Instant,
    /// The step whose window this thread has open.
    step: Option<u32>,
    background: bool,
    has_offered: bool,
}

pub(crate) fn runs_dir(run: &RunInfo) -> &Path {
    run.dir.parent().unwrap_or(&run.dir)
}

impl<'a> Worker<'a> {
    fn new(config: &'a Config, run: &'a RunInfo, cancel: &'a AtomicBool) -> Result<Self, Error> {
        let workspace = config.workspace.canonicalize().map_err(Error::at(&config.workspace))?;
        let mut recorder = Recorder::open(&run.dir, &workspace)?;
        if recorder.log.workspace != workspace {
            return Err(Error::OtherWorkspace(recorder.log.workspace));
        }
        if recorder.rolled_back.is_some() {
            (config.warn)(
                "a rewind had been cut off, so the files are back as they were before it",
            );
        }
        recorder.watcher = Watcher::default();
        config.shared.iter().for_each(|shared| recorder.adopt(shared, cancel));
        recorder.set_scope(config.scope(runs_dir(run)))?;
        let (walk_due, has_offered) = (Instant::now(), recorder.has_history);
        Ok(Self {
            config,
            run,
            cancel,
            recorder,
            walk_due,
            step: None,
            background: false,
            has_offered,
        })
    }

    /// Works until the run ends, and returns whoever waits for that.
    fn work(&mut self, first: Request, inbox: &Receiver<Request>) -> Option<oneshot::Sender<()>> {
        let mut request = Ok(first);
        // A snapshot that fails between calls is tried again before the next, which it then stops.
        let done = loop {
            match request {
                Ok(Request::Idle) => drop(self.idle()),
                Ok(Request::Before(call, ready)) => {
                    let prepared = self.before(call);
                    let _ = ready.send(prepared.or_else(|error| self.config.verdict(&error)));
                    self.settle();
                }
                Ok(Request::After(background, reply)) => {
                    if let Ok(findings) = self.after(background) {
                        let _ = reply.send(findings);
                    }
                }
                // The open window may be that of a process that was killed.
                Ok(Request::Flush(_done)) => {
                    drop(self.recorder.window.map(|_| self.snapshot(Occasion::Call)))
                }
                Err(RecvTimeoutError::Timeout) => self.recorder.log.touch(),
                Err(RecvTimeoutError::Disconnected) => break None,
                Ok(Request::Close(done)) => break Some(done),
            }
            request = inbox.recv_timeout(if self.step.is_some() { PULSE } else { Duration::MAX });
        };
        match self.finish() {
            Ok(()) | Err(Error::Cancelled) => {}
            Err(error) => (self.config.warn)(&format!("the last snapshot failed: {error}")),
        }
        done
    }

    fn finish(&mut self) -> Result<(), Error> {
        if self.step.is_some() {
            self.snapshot(Occasion::End)?;
        }
        if self.recorder.has_history { self.recorder.sync() } else { Ok(()) }
    }

    fn idle(&mut self) -> Result<(), Error> {
        let (step, started) = (self.step, Instant::now());
        if started >= self.walk_due {
            self.recorder.watcher.mark_all();
            self.snapshot(Occasion::End)?;
            self.walk_due = Instant::now() + started.elapsed() * STALE;
        } else if step.is_some() {
            self.snapshot(Occasion::End)?;
        }
        // A background command goes on writing between steps.
        step.filter(|_| self.background).map_or(Ok(()), |step| self.open(step))?;
        if self.recorder.has_history { self.recorder.sync_contents() } else { Ok(()) }
    }

    fn before(&mut self, Upcoming { step, arguments, paths }: Upcoming) -> Result<(), Error> {
        let step = match step.or(self.step) {
            Some(step) => step,
            None => crate::history::steps(&Store::at(runs_dir(self.run)).read(&self.run.id)?),
        };
        self.snapshot(if self.step == Some(step) { Occasion::Call } else { Occasion::End })?;
        for path in paths {
            let Some(name) = real_name(&self.recorder.log.workspace, &path) else { continue };
            self.recorder.pin(&name, self.cancel)?;
        }
        self.recorder.sync_contents()?;
        if self.step.is_none() {
            self.open(step)?;
        }
        self.recorder.arguments.extend([&arguments, "\n"]);
        self.tell_of_unsaved();
        Ok(())
    }

    /// What is left to do while the call runs.
    fn settle(&mut self) {
        if self.step.is_none() {
            return;
        }
        if let Err(error) = self.recorder.sync() {
            (self.config.warn)(&format!("the last snapshot may not outlast a power cut: {error}"));
        }
        if !std::mem::replace(&mut self.has_offered, true) {
            self.config.shared.iter().for_each(|shared| self.recorder.offer(shared));
        }
    }

    fn after(&mut self, background: bool) -> Result<Findings, Error> {
        let step = self.step.ok_or(Error::Cancelled)?;
        if background && !std::mem::replace(&mut self.background, true) {
            self.open(step)?;
        }
        self.snapshot(Occasion::Call)
    }

    fn tell_of_unsaved(&mut self) {
        if !std::mem::take(&mut self.recorder.met_unsaved) {
            return;
        }
        let unsaved = losses::unsaved(&self.recorder.tree).into_iter();
        let news: BTreeSet<String> = unsaved.filter(|name| self.config.is_news(name)).collect();
        if !news.is_empty() {
            (self.config.warn)(&format!(
                "too large for checkpoints, or unreadable, so a rewind can't undo what commands do \
                 to: {}",
                losses::list(&news)
            ));
        }
    }

    fn open(&mut self, step: u32) -> Result<(), Error> {
        self.recorder.begin(step, self.background).map(|()| self.step = Some(step))
    }

    fn snapshot(&mut self, why: Occasion) -> Result<Findings, Error> {
        let findings = self.recorder.snapshot(why, self.cancel)?;
        findings.harm.iter().for_each(|harm| (self.config.warn)(harm));
        self.step = self.step.filter(|_| why != Occasion::End);
        Ok(findings)
    }
}

/// The name in the workspace of the file that a write to `path` would reach.
pub(crate) fn real_name(workspace: &Path, path: &Path) -> Option<Name> {
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    let path = in_home.map_or_else(|| workspace.join(path), |(rest, home)| home.join(rest));
    let (real, rest) = (path.ancestors())
        .find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)))?;
    let real: PathBuf = real.components().chain(rest.components()).collect();
    Some(Name::of(real.strip_prefix(workspace).ok()?)).filter(Name::stays_inside)
}
