//! When snapshots are taken: the observer that turns a run's events into requests for its thread.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use windlass_core::{
    Access, Call, CallId, ChangedFile, Event, Observation, Purpose, Record, RunId, ToolKind,
};
use windlass_runtime::{Observer, RunInfo, Snapshots, Store};

use crate::worker::{Config, Request, Upcoming, real_name, runs_dir, serve};
use crate::{Bounds, Error, History, Rewind};

/// How long the end of a run waits for a snapshot that nobody needed to be thrown away. It
/// takes far less, but a process that left sooner would leave the half-made copy behind.
const TIDYING: Duration = Duration::from_secs(1);

/// The observer that snapshots a workspace around the steps that may change it.
///
/// If the files can't be saved before a call, the run stops and the call does not start.
#[must_use]
pub struct Checkpoints {
    config: Config,
    commands_stay_inside: bool,
    runs: Mutex<HashMap<RunId, Watched>>,
}

/// What the observer knows of a run that is working.
struct Watched {
    requests: Sender<Request>,
    cancel: Arc<AtomicBool>,
    /// Unknown after a resume, until the next reply.
    step: Option<u32>,
    running: HashSet<CallId>,
    may_have_changed: bool,
}

impl Checkpoints {
    /// Snapshots of `workspace`, kept in each run's directory.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        let config = Config {
            workspace: workspace.into(),
            excluded: ["/proc", "/sys", "/dev"].map(PathBuf::from).into(),
            shared: None,
            bounds: Bounds::default(),
            warn: Arc::new(|_| {}),
            told: Arc::default(),
        };
        Self { config, commands_stay_inside: false, runs: Mutex::default() }
    }

    /// Never saves or restores this path, such as Windlass's home. The runs are always left out.
    pub fn exclude(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.excluded.push(path.into());
        self
    }

    /// Lets a run reuse the files that the last run in the workspace saved. `dir` holds only a
    /// link for each workspace; the contents are freed with the last run that uses them.
    pub fn share_through(mut self, dir: impl Into<PathBuf>) -> Self {
        self.config.shared = Some(dir.into());
        self
    }

    /// Sets how much a snapshot takes on.
    pub fn bounds(mut self, bounds: Bounds) -> Self {
        self.config.bounds = bounds;
        self
    }

    /// Says whether a sandbox keeps commands from changing anything but the workspace. If not, the
    /// next attempt is told of each command as an effect that may stay.
    pub fn commands_stay_inside(self, commands_stay_inside: bool) -> Self {
        Self { commands_stay_inside, ..self }
    }

    /// Sets who is told, from any thread, what snapshots leave out and what is lost.
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.config.warn = Arc::new(warn);
        self
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<RunId, Watched>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self, run: &RunInfo) -> Watched {
        let ((requests, inbox), cancel) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (config, run, cancelled) = (self.config.clone(), run.clone(), cancel.clone());
        let work = move || serve(&config, &run, &inbox, &cancelled);
        // Without the thread nobody answers a request, and the first change stops the run.
        let _ = std::thread::Builder::new().name("checkpoints".into()).spawn(work);
        Watched { requests, cancel, step: None, running: HashSet::new(), may_have_changed: false }
    }
}

#[async_trait]
impl Observer for Checkpoints {
    fn record(&self, run: &RunInfo, record: &Record) {
        if run.depth > 0 {
            return;
        }
        let mut runs = self.runs();
        if matches!(record.event, Event::Started { .. } | Event::Resumed) {
            runs.insert(run.root.clone(), self.watch(run));
        }
        let Some(watch) = runs.get_mut(&run.root) else { return };
        match &record.event {
            Event::CallStarted { call, .. } => drop(watch.running.insert(*call)),
            Event::Observed { call, .. } => drop(watch.running.remove(call)),
            Event::Replied { purpose: Purpose::Step, step, .. } => watch.step = Some(*step),
            Event::Requested { .. } | Event::Asked { .. } if watch.running.is_empty() => {
                drop(watch.requests.send(Request::Idle));
            }
            _ => {}
        }
    }

    async fn prepare_change(&self, run: &RunInfo, call: Option<&Call>) -> Result<(), String> {
        let (ready, is_ready) = oneshot::channel();
        match self.runs().get(&run.root) {
            Some(watch) => {
                let call = Upcoming { step: watch.step, ..call.map(describe).unwrap_or_default() };
                drop(watch.requests.send(Request::Before(call, ready)));
            }
            None => return Ok(()),
        }
        is_ready.await.map_err(|_| "the thread that takes snapshots is not running")??;
        if let Some(watch) = self.runs().get_mut(&run.root) {
            watch.may_have_changed = true;
        }
        Ok(())
    }

    async fn after_change(&self, run: &RunInfo, call: &Call, observation: &mut Observation) {
        let (reply, findings) = oneshot::channel();
        let request = Request::After(observation.facts.job.is_some(), reply);
        match self.runs().get(&run.root) {
            Some(watch) => drop(watch.requests.send(request)),
            None => return,
        }
        // A sub-agent's changes were found call by call, so this snapshot holds none of them.
        let Some(findings) = findings.await.ok().filter(|_| call.access != Access::Delegate) else {
            return;
        };
        observation.facts.workspace_changed = Some(findings.changed);
        observation.facts.workspace_digest = Some(format!("{:016x}", findings.digest));
        observation.text.extend(findings.harm.map(|harm| format!("\n[Checkpoints: {harm}]")));
    }

    fn snapshots(&self) -> Option<&dyn Snapshots> {
        Some(self)
    }

    async fn close(&self, run: &RunInfo) {
        let Some(watch) = self.runs().remove(&run.id) else { return };
        let (done, is_done) = oneshot::channel();
        watch.cancel.store(!watch.may_have_changed, Ordering::Relaxed);
        drop(watch.requests.send(Request::Close(done)));
        if watch.may_have_changed {
            let _ = is_done.await;
        } else {
            let _ = tokio::time::timeout(TIDYING, is_done).await;
        }
    }
}

#[async_trait]
impl Snapshots for Checkpoints {
    fn covers(&self, call: &Call) -> bool {
        let leaves = ["outside_sandbox", "keep"].iter().any(|right| call.args[right] == true);
        match call.kind {
            ToolKind::Edit => {
                let root = self.config.workspace.canonicalize().ok();
                let paths = describe(call).paths;
                root.filter(|_| !paths.is_empty())
                    .is_some_and(|root| paths.iter().all(|path| real_name(&root, path).is_some()))
            }
            ToolKind::Command | ToolKind::Job => self.commands_stay_inside && !leaves,
            // The harness runs it for every attempt anyway.
            ToolKind::Check => true,
            _ => false,
        }
    }

    async fn changed(&self, run: &RunInfo) -> Result<(Vec<ChangedFile>, Vec<String>), String> {
        let (done, is_done) = oneshot::channel();
        drop(self.runs().get(&run.root).map(|watch| watch.requests.send(Request::Flush(done))));
        let _ = is_done.await;
        let history = in_store(run, History::read).await?;
        Ok((history.changed_files(), history.gaps()))
    }

    async fn unseen_changes(&self, run: &RunInfo) -> Option<String> {
        in_store(run, |store, id| Ok(History::read(store, id)?.unseen_changes(0))).await.ok()?
    }

    async fn restore(
        &self,
        run: &RunInfo,
        first_step: u32,
    ) -> Result<(Vec<String>, Vec<String>), String> {
        // The snapshots have one writer at a time.
        self.close(run).await;
        let restored = in_store(run, move |store, id| Rewind::abandon(store, id, first_step)).await;
        self.runs().insert(run.root.clone(), self.watch(run));
        restored
    }
}

/// Does `work`, which may block, on the stored run.
async fn in_store<T: Send + 'static>(
    run: &RunInfo,
    work: impl FnOnce(&Store, &RunId) -> Result<T, Error> + Send + 'static,
) -> Result<T, String> {
    let (store, id) = (Store::at(runs_dir(run)), run.root.clone());
    let done = tokio::task::spawn_blocking(move || work(&store, &id)).await;
    done.map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())
}

fn describe(call: &Call) -> Upcoming {
    let paths = call.edited_paths();
    let arguments = match call.args["command"].as_str() {
        Some(command) if call.kind == ToolKind::Command => command.into(),
        _ if paths.is_empty() => call.args.to_string(),
        _ => paths.join("\n"),
    };
    Upcoming { step: None, arguments, paths: paths.into_iter().map(PathBuf::from).collect() }
}
