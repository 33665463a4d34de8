//! The keepers and the jobs of the runs that share a shell.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use windlass_core::RunId;
use windlass_process::Process;
use windlass_runtime::{RunInfo, Secrets};

use crate::jobs::{Jobs, quoted};
use crate::keeper::Keeper;
use crate::options::{Options, Place};
use crate::{lock, sandbox};

/// How often a sandbox learns on which ports the run's kept jobs listen.
const PORTS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) struct Keepers {
    pub(crate) options: Arc<Options>,
    slots: Arc<Mutex<HashMap<(RunId, Place), Slot>>>,
    jobs: Arc<Mutex<HashMap<RunId, Arc<Jobs>>>>,
}

/// Sub-agents may reach for their run's keeper at the same time, and must get the same one.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Keeper>>>>;

impl Keepers {
    pub(crate) fn new(options: Options) -> Self {
        Self { options: Arc::new(options), slots: Arc::default(), jobs: Arc::default() }
    }

    /// Where commands run unless a person lets one out.
    pub(crate) fn usual_place(&self) -> Place {
        if self.options.sandbox && sandbox::is_available() { Place::Sandbox } else { Place::Host }
    }

    /// The jobs of a run, which its sub-agents share.
    pub(crate) fn jobs(&self, run: &RunInfo) -> Arc<Jobs> {
        let dir = match run.depth {
            0 => run.dir.clone(),
            _ => run.dir.with_file_name(run.root.as_str()),
        };
        let mut all = lock(&self.jobs);
        all.entry(run.root.clone()).or_insert_with(|| Arc::new(Jobs::open(&dir))).clone()
    }

    /// The run's keeper for `place`, started if it has none that is alive.
    pub(crate) async fn of(
        &self,
        run: &RunInfo,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Arc<Keeper>> {
        let slot = lock(&self.slots).entry((run.root.clone(), place)).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(keeper) = slot.as_ref().filter(|keeper| keeper.is_alive()) {
            if place != Place::ReadOnly {
                forward_ports(keeper, &self.jobs(run));
            }
            return Ok(keeper.clone());
        }
        Ok(slot.insert(self.start(run, place, secrets).await?).clone())
    }

    /// A new keeper, whose commands can reach the run's kept jobs.
    pub(crate) async fn start(
        &self,
        run: &RunInfo,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Arc<Keeper>> {
        if place == Place::ReadOnly {
            let usual = Options::clone(&self.options);
            let options = Options { read_only: true, network: false, domains: vec![], ..usual };
            return Ok(Arc::new(Keeper::start(Arc::new(options), place, secrets).await?));
        }
        let keeper = Arc::new(Keeper::start(self.options.clone(), place, secrets).await?);
        let jobs = self.jobs(run);
        forward_ports(&keeper, &jobs);
        tokio::spawn(keep_forwarding(Arc::downgrade(&keeper), Arc::downgrade(&jobs)));
        Ok(keeper)
    }

    /// The run's keeper for `place`, if an earlier command started it.
    pub(crate) async fn running(&self, run: &RunInfo, place: Place) -> Option<Arc<Keeper>> {
        let slot = lock(&self.slots).get(&(run.root.clone(), place)).cloned()?;
        let keeper = slot.lock().await.clone().filter(|keeper| keeper.is_alive())?;
        forward_ports(&keeper, &self.jobs(run));
        Some(keeper)
    }

    fn started(&self, run: &RunInfo) -> Vec<Arc<Keeper>> {
        let slot = |place| lock(&self.slots).get(&(run.root.clone(), place)).cloned();
        let slots = [Place::Sandbox, Place::ReadOnly, Place::Host].into_iter().filter_map(slot);
        slots.filter_map(|slot| slot.try_lock().ok()?.clone()).collect()
    }

    /// What the run's jobs have run into while no command was waited for.
    pub(crate) fn incidents(&self, run: &RunInfo) -> Vec<String> {
        self.started(run).iter().flat_map(|keeper| keeper.monitor.news()).collect()
    }

    /// A line for each process that a command has left running, and that belongs to no job.
    pub(crate) fn leftovers(&self, run: &RunInfo) -> Vec<String> {
        let jobs = self.jobs(run);
        let orphans = self.started(run).into_iter().flat_map(|keeper| {
            let is_leftover = |orphan: &Process| !jobs.owns(&keeper, orphan);
            Vec::from_iter(keeper.orphans().into_iter().filter(is_leftover))
        });
        let name = |orphan: Process| {
            let mut command = orphan.command_line();
            self.options.secrets.mask(&mut command);
            format!("the process {}", quoted(&command))
        };
        orphans.map(name).collect()
    }

    /// Writes down what is left running, so that the model hears of its end even after a crash.
    pub(crate) fn note_leftovers(&self, run: &RunInfo, secrets: &Secrets) {
        let mut lines = self.leftovers(run);
        lines.iter_mut().for_each(|line| secrets.mask(line));
        self.jobs(run).note_leftovers(&lines);
    }

    /// Ends all that the run started. A sub-agent's commands belong to the run at the root.
    pub(crate) async fn close(&self, run: &RunInfo) {
        if run.depth > 0 {
            return;
        }
        self.note_leftovers(run, &self.options.secrets);
        if let Some(jobs) = lock(&self.jobs).remove(&run.id) {
            jobs.close();
        }
        for place in [Place::Host, Place::ReadOnly, Place::Sandbox] {
            let Some(slot) = lock(&self.slots).remove(&(run.id.clone(), place)) else { continue };
            if let Some(keeper) = slot.lock().await.take() {
                keeper.close().await;
            }
        }
    }
}

fn forward_ports(keeper: &Keeper, jobs: &Jobs) {
    if let Some(sandbox) = &keeper.sandbox {
        sandbox.forward(&jobs.kept_ports());
    }
}

/// A service may begin to listen while a command waits for it.
async fn keep_forwarding(keeper: Weak<Keeper>, jobs: Weak<Jobs>) {
    loop {
        tokio::time::sleep(PORTS_INTERVAL).await;
        let (Some(keeper), Some(jobs)) = (keeper.upgrade(), jobs.upgrade()) else { return };
        forward_ports(&keeper, &jobs);
    }
}
