//! When snapshots are taken: the observer that turns a run's events into jobs for its thread.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use windlass_core::{CallId, Event, Purpose, Record, RunId};
use windlass_runtime::{Observer, RunInfo};

use crate::worker::{Job, Settings, serve};
use crate::{Bounds, Error};

/// How long the end of a run waits for a snapshot that nobody needed to be thrown away.
const TIDYING: Duration = Duration::from_millis(10);

/// The observer that snapshots a workspace around the steps that may change it.
///
/// A snapshot that fails never stops the run: it is reported to [`on_warning`](Self::on_warning).
#[must_use]
pub struct Checkpoints {
    settings: Settings,
    runs: Mutex<HashMap<RunId, Watch>>,
}

/// What the observer knows of a run that is working.
struct Watch {
    jobs: Sender<Job>,
    cancel: Arc<AtomicBool>,
    /// Unknown after a resume, until the next reply.
    step: Option<u32>,
    running: HashSet<CallId>,
    may_have_changed: bool,
}

impl Checkpoints {
    /// Snapshots of `workspace`, kept in each run's directory.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        let settings = Settings {
            workspace: workspace.into(),
            excluded: ["/proc", "/sys", "/dev"].map(PathBuf::from).into(),
            shared: None,
            bounds: Bounds::default(),
            warn: Arc::new(|_| {}),
        };
        Self { settings, runs: Mutex::default() }
    }

    /// Never saves or restores this path, such as Windlass's home. The runs are always left out.
    pub fn exclude(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.excluded.push(path.into());
        self
    }

    /// Lets a run reuse the files that the last run in the workspace saved. `dir` holds only a
    /// link for each workspace; the contents are freed with the last run that uses them.
    pub fn share_through(mut self, dir: impl Into<PathBuf>) -> Self {
        self.settings.shared = Some(dir.into());
        self
    }

    /// Sets how much a snapshot takes on.
    pub fn bounds(mut self, bounds: Bounds) -> Self {
        self.settings.bounds = bounds;
        self
    }

    /// Sets who is told, from any thread, that snapshots are partial or have failed.
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.settings.warn = Arc::new(warn);
        self
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<RunId, Watch>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self, run: &RunInfo) -> Watch {
        let ((jobs, inbox), cancel) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (settings, run, cancelled) = (self.settings.clone(), run.clone(), cancel.clone());
        let work = move || match serve(&settings, &run, &inbox, &cancelled) {
            Ok(()) | Err(Error::Cancelled) => {}
            Err(error) => settings.give_up(&error),
        };
        if let Err(error) = std::thread::Builder::new().name("checkpoints".into()).spawn(work) {
            self.settings.give_up(&error);
        }
        Watch { jobs, cancel, step: None, running: HashSet::new(), may_have_changed: false }
    }
}

#[async_trait]
impl Observer for Checkpoints {
    fn record(&self, run: &RunInfo, record: &Record) {
        let mut runs = self.runs();
        let is_root = run.depth == 0;
        if is_root && matches!(record.event, Event::Started { .. } | Event::Resumed) {
            runs.insert(run.root.clone(), self.watch(run));
        }
        let Some(watch) = runs.get_mut(&run.root) else { return };
        let send = |job| drop(watch.jobs.send(job));
        match &record.event {
            Event::CallStarted { call, name, args, .. } => {
                watch.running.extend(is_root.then_some(call));
                if name == "bash" && args["background"] == true {
                    send(Job::Background);
                }
            }
            _ if !is_root => {}
            Event::Observed { call, .. } => drop(watch.running.remove(call)),
            Event::Replied { purpose: Purpose::Step, step, .. } => watch.step = Some(*step),
            Event::Requested { .. } | Event::Asked { .. } if watch.running.is_empty() => {
                send(Job::Lull);
            }
            Event::Answered { .. } => send(Job::Waited),
            _ => {}
        }
    }

    async fn before_change(&self, run: &RunInfo) {
        let (ready, is_ready) = oneshot::channel();
        match self.runs().get(&run.root) {
            Some(watch) => drop(watch.jobs.send(Job::Begin(watch.step, ready))),
            None => return,
        }
        let _ = is_ready.await;
        if let Some(watch) = self.runs().get_mut(&run.root) {
            watch.may_have_changed = true;
        }
    }

    async fn close(&self, run: &RunInfo) {
        let Some(watch) = self.runs().remove(&run.id) else { return };
        let (done, is_done) = oneshot::channel();
        watch.cancel.store(!watch.may_have_changed, Ordering::Relaxed);
        drop(watch.jobs.send(Job::Close(done)));
        if watch.may_have_changed {
            let _ = is_done.await;
        } else {
            let _ = tokio::time::timeout(TIDYING, is_done).await;
        }
    }
}
