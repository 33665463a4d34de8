//! Taking back a change to a protected path, where no mount could prevent it: a new file that
//! matches, a renamed parent, or any write by a command that has no sandbox.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use windlass_core::{Access, Call, CallId, ErrorCode, Event, Observation, Record, RunId};
use windlass_runtime::driving::last_alive;
use windlass_runtime::{Observer, Protected, RunInfo, lock};

use crate::stat::{self, Moment};
use crate::tree::Name;
use crate::version::{Version, obstacle};

/// How much is held in memory to be put back.
const MOST_FILE_BYTES: u64 = 16 << 20;
const MOST_BYTES: u64 = 256 << 20;
const MOST_NAMED: usize = 10;
/// In a run's directory: what was taken back, and the protected files while a change is under way.
const KEPT: &str = "blocked";
const LIST: &str = "protected.json";
/// How long a command may outlive the last sign of life of a killed run.
const AFTERLIFE: Duration = Duration::from_secs(3);

type IsBusy = dyn Fn(&RunInfo) -> bool + Send + Sync;

/// The observer that keeps [`Protected`] paths as they are. Add it before
/// [`Checkpoints`](crate::Checkpoints). What the user changes between two calls stands.
#[derive(Clone)]
pub struct Protection(Arc<Guard>);

struct Guard {
    workspace: PathBuf,
    protected: Protected,
    is_busy: Box<IsBusy>,
    /// The calls that are under way.
    calls: Mutex<HashSet<(RunId, CallId)>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: BTreeMap<PathBuf, Saved>,
    /// Whether something of the run's may have written since the files were last compared.
    is_exposed: bool,
    untold: Vec<String>,
}

struct Saved {
    stamp: u64,
    /// `None` if it is too large.
    version: Option<Version>,
}

impl Protection {
    /// `is_busy` says whether a run has left a process running, which could write at any time.
    pub fn new(
        workspace: impl Into<PathBuf>,
        protected: Protected,
        is_busy: impl Fn(&RunInfo) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (workspace, is_busy) = (workspace.into(), Box::new(is_busy));
        let (calls, state) = Default::default();
        Self(Arc::new(Guard { workspace, protected, is_busy, calls, state }))
    }

    /// Takes back what has changed, and says so if anything had. A check ends with this.
    pub async fn enforce(&self, run: &RunInfo) -> Option<String> {
        self.with(run, |guard, state, run| {
            guard.take_back(state, run);
            state.is_exposed = (guard.is_busy)(run) || !lock(&guard.calls).is_empty();
            if !state.is_exposed {
                let _ = fs::remove_file(run.dir.join(LIST));
            }
            let mut paths = std::mem::take(&mut state.untold);
            let more = paths.len().saturating_sub(MOST_NAMED);
            paths.truncate(MOST_NAMED);
            paths.extend((more > 0).then(|| format!("{more} more")));
            (!paths.is_empty()).then(|| {
                format!(
                    "The user has protected these paths, so the change to them was taken back: {}. \
                     Do the task without changing them. The user finds what was written in {}.",
                    paths.join(", "),
                    run.dir.join(KEPT).display()
                )
            })
        })
        .await
    }

    /// Does `work` on a thread, for the run that `run` is a part of.
    async fn with<T: Default + Send + 'static>(
        &self,
        run: &RunInfo,
        work: impl FnOnce(&Guard, &mut State, &RunInfo) -> T + Send + 'static,
    ) -> T {
        let run = RunInfo::new(run.root.clone(), run.dir.with_file_name(run.root.as_str()));
        let guard = self.0.clone();
        let work = move || work(&guard, &mut lock(&guard.state), &run);
        tokio::task::spawn_blocking(work).await.unwrap_or_default()
    }
}

impl Guard {
    /// Takes the files as they are for the right ones.
    fn accept(&self, state: &mut State) {
        let (mut before, mut room) = (std::mem::take(&mut state.files), MOST_BYTES);
        for path in self.protected.files() {
            let Ok(is) = path.symlink_metadata() else { continue };
            let (stamp, fits) = (stat::stamp(&is), is.len() <= MOST_FILE_BYTES.min(room));
            room -= if fits { is.len() } else { 0 };
            let is_settled = Moment::changed(&is).latest < SystemTime::now();
            let saved = before.remove(&path).filter(|saved| saved.stamp == stamp);
            let saved = saved.unwrap_or_else(|| {
                let version = fits.then(|| read(&path)).flatten();
                // A write within the same tick of the clock would leave the stamp as it is.
                Saved { stamp: if is_settled || version.is_none() { stamp } else { 0 }, version }
            });
            state.files.insert(path, saved);
        }
    }

    fn take_back(&self, state: &mut State, run: &RunInfo) {
        if !state.is_exposed {
            return;
        }
        let (files, mut undone) = (&state.files, vec![]);
        for new in self.protected.files().iter().filter(|path| !files.contains_key(*path)) {
            undone.push(self.put_back(new, Some(&Version::Absent), run));
        }
        for (path, Saved { stamp, version }) in files {
            let is_untouched = obstacle(Path::new("/"), path).is_none()
                && path.symlink_metadata().is_ok_and(|is| stat::stamp(&is) == *stamp);
            if !is_untouched && (version.is_none() || read(path) != *version) {
                undone.push(self.put_back(path, version.as_ref(), run));
            }
        }
        if !undone.is_empty() {
            state.untold.extend(undone);
            self.accept(state);
        }
    }

    /// Gives the path as the model is told it.
    fn put_back(&self, path: &Path, old: Option<&Version>, run: &RunInfo) -> String {
        let (root, name) = match path.strip_prefix(&self.workspace) {
            Ok(name) => (self.workspace.as_path(), name),
            Err(_) => (Path::new("/"), path.strip_prefix("/").unwrap_or(path)),
        };
        let restore = |old: &Version| {
            // It may be the user's own edit, so it is kept.
            let displaced = obstacle(root, name).unwrap_or(name);
            let shelves = (1..).map(|number| run.dir.join(KEPT).join(format!("{number}")));
            let mut free = shelves.filter(|dir| dir.join(displaced).symlink_metadata().is_err());
            Version::read(root, displaced)?.write(&free.next().unwrap_or_default(), displaced)?;
            if displaced != name {
                Version::Absent.write(root, displaced)?;
            }
            old.write(root, name)
        };
        let name = Name::of(path.strip_prefix(&self.workspace).unwrap_or(path));
        match old.map(restore) {
            Some(Ok(())) => name.to_string(),
            Some(Err(why)) => format!("not {name} ({why}; tell the user)"),
            None => format!("not {name} (it is too large to put back; tell the user)"),
        }
    }

    /// Takes back the new files of a call that a kill cut off. Later ones are the user's.
    fn recover(&self, state: &mut State, run: &RunInfo, died: SystemTime) {
        let list = fs::read(run.dir.join(LIST)).unwrap_or_default();
        let Ok(known) = serde_json::from_slice::<BTreeSet<Name>>(&list) else { return };
        for path in self.protected.files() {
            let changed = path.symlink_metadata().map(|is| Moment::changed(&is).earliest);
            if !known.contains(&Name::of(&path)) && changed.is_ok_and(|at| at < died + AFTERLIFE) {
                state.untold.push(self.put_back(&path, Some(&Version::Absent), run));
            }
        }
        let _ = fs::remove_file(run.dir.join(LIST));
    }
}

fn read(path: &Path) -> Option<Version> {
    Version::read(Path::new("/"), path).ok()
}

#[async_trait]
impl Observer for Protection {
    fn record(&self, run: &RunInfo, record: &Record) {
        match &record.event {
            Event::Observed { call, .. } => {
                lock(&self.0.calls).remove(&(run.id.clone(), *call));
            }
            // A check that runs no command has nothing to take back.
            Event::Verified { .. }
                if run.depth == 0 && lock(&self.0.calls).is_empty() && !(self.0.is_busy)(run) =>
            {
                lock(&self.0.state).is_exposed = false;
                let _ = fs::remove_file(run.dir.join(LIST));
            }
            // Nothing else may see the files first, and this is rare enough to block for.
            Event::Resumed if run.depth == 0 && run.dir.join(LIST).exists() => {
                let began = run.dir.join(LIST).metadata().and_then(|list| list.modified()).ok();
                let died = began.max(last_alive(&run.dir)).unwrap_or(SystemTime::now());
                self.0.recover(&mut lock(&self.0.state), run, died);
            }
            _ => {}
        }
    }

    async fn prepare_change(&self, run: &RunInfo, call: Option<&Call>) -> Result<(), String> {
        if call.is_some_and(|call| call.access == Access::Delegate) {
            return Ok(());
        }
        lock(&self.0.calls).extend(call.map(|call| (run.id.clone(), call.id)));
        self.with(run, |guard, state, run| {
            if std::mem::replace(&mut state.is_exposed, true) {
                return guard.take_back(state, run);
            }
            guard.accept(state);
            let names: Vec<Name> = state.files.keys().map(|path| Name::of(path)).collect();
            // A run that can't write here is about to fail on its journal, with a better message.
            let _ = fs::write(run.dir.join(LIST), serde_json::to_vec(&names).unwrap_or_default());
        })
        .await;
        Ok(())
    }

    async fn after_change(&self, run: &RunInfo, call: &Call, observation: &mut Observation) {
        lock(&self.0.calls).remove(&(run.id.clone(), call.id));
        if let Some(note) = self.enforce(run).await {
            observation.error.get_or_insert(ErrorCode::Denied);
            observation.text += &format!("\n[{note}]");
        }
    }

    async fn close(&self, run: &RunInfo) {
        if run.depth == 0 {
            lock(&self.0.calls).clear();
            self.with(run, |guard, state, run| {
                guard.take_back(state, run);
                state.is_exposed = false;
                let _ = fs::remove_file(run.dir.join(LIST));
            })
            .await;
        }
    }
}
