//! The agents that this worker has assembled, one for each run that it is working on.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use windlass_core::{Context, Record, RunId};
use windlass_host::{
    Ceiling, Host, Request, Surroundings, Toolbox, Warnings, host_data, reopening,
};
use windlass_runtime::driving::{Beginning, Opened, Operation, OperationRunner, Performed};
use windlass_runtime::{AgentBuilder, Store, lock};

use super::log::warn;
use crate::wire::{Opening, Ticket};

/// A run that sends no operation for this long has been terminated, or is waiting for a provider.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) type Equipment = Box<dyn Fn(AgentBuilder) -> AgentBuilder + Send + Sync>;

pub(super) struct OpenRuns {
    host: Host,
    ceiling: Ceiling,
    warnings: Warnings,
    equipment: Vec<Equipment>,
    /// An operation holds a clone of its run, which keeps the sweep away from it.
    open: Mutex<Vec<Arc<OpenRun>>>,
}

/// A run and its sub-agents, under one request.
struct OpenRun {
    root: RunId,
    request: Request,
    parts: OnceCell<Assembly>,
    used: Mutex<Instant>,
}

struct Assembly {
    runner: OperationRunner,
    toolbox: Toolbox,
    surroundings: Surroundings,
}

impl OpenRuns {
    pub(super) fn new(host: Host, ceiling: Ceiling, equipment: Vec<Equipment>) -> Self {
        let warnings = Warnings::to(|text| warn(text));
        Self { host, ceiling, warnings, equipment, open: Mutex::default() }
    }

    pub(super) fn store(&self) -> Store {
        self.ceiling.settings().home.store()
    }

    pub(super) async fn open(&self, run: &RunId, opening: Opening) -> Result<Opened> {
        let is_users = matches!(opening, Opening::New(..) | Opening::Resume(_));
        ensure!(!(is_users && run.is_child()), "{run} names a sub-agent's run");
        let (held, beginning) = match opening {
            Opening::New(request, task) => (self.held(run, request), Beginning::New(task.unpack())),
            Opening::Resume(asked) => {
                let request = self.recorded(run, &[])?.under(asked.changes)?;
                // An agent from before the stop has the conventions of that time.
                self.sweep(false).await;
                let message = asked.message.map(|said| said.unpack());
                (self.held(run, request), Beginning::Resume(asked.answer, message))
            }
            Opening::Delegated(answer) => (self.find(run, &[])?, Beginning::Delegated(answer)),
            Opening::Relay { .. } => (self.find(run, &[])?, Beginning::Relay),
        };
        let message = match &beginning {
            Beginning::New(said) | Beginning::Resume(_, Some(said)) => Some(said.text.clone()),
            _ => None,
        };
        let Assembly { runner, surroundings, .. } =
            self.assembly(&held, message.as_deref()).await?;
        let opened = runner.open(run, beginning, |setup, journal, opening| {
            reopening(setup, journal, Some(surroundings), message.is_some())(opening)
        });
        Ok(opened.await?)
    }

    pub(super) async fn perform(
        &self,
        &Ticket { ref run, from, now, .. }: &Ticket,
        records: &[Record],
        operation: Operation,
        cut: CancellationToken,
    ) -> Result<Performed> {
        let held = self.find(run, records)?;
        let done = self
            .assembly(&held, None)
            .await?
            .runner
            .perform(run, (from, records), operation, now, cut)
            .await;
        *lock(&held.used) = Instant::now();
        Ok(done?)
    }

    /// Ends the processes of the runs that have stopped, moved or been abandoned, or of `all`.
    pub(super) async fn sweep(&self, all: bool) {
        let runs = lock(&self.open).clone();
        for held in runs {
            let is_idle = Arc::strong_count(&held) == 2;
            if let Some(Assembly { runner, .. }) = held.parts.get().filter(|_| is_idle || all) {
                let is_abandoned = lock(&held.used).elapsed() > ABANDONED;
                runner.release(all || is_abandoned).await;
            }
        }
        let is_over = |held: &mut Arc<OpenRun>| {
            Arc::strong_count(held) == 1
                && held.parts.get().is_none_or(|parts| parts.runner.is_empty())
        };
        let over: Vec<_> = lock(&self.open).extract_if(.., is_over).collect();
        let parts = over.iter().filter_map(|held| held.parts.get());
        futures::future::join_all(parts.map(|parts| parts.toolbox.close())).await;
    }

    /// What has `run` open, or else one for the request in its journal and `records`.
    fn find(&self, run: &RunId, records: &[Record]) -> Result<Arc<OpenRun>> {
        let root = run.root();
        let holds = |held: &&Arc<OpenRun>| {
            held.root == root && held.parts.get().is_some_and(|parts| parts.runner.holds(run))
        };
        let holder = lock(&self.open).iter().find(holds).cloned();
        match holder {
            Some(held) => Ok(held),
            None => {
                Ok(self
                    .held(&root, self.recorded(&root, if run.is_child() { &[] } else { records })?))
            }
        }
    }

    fn held(&self, root: &RunId, request: Request) -> Arc<OpenRun> {
        let mut open = lock(&self.open);
        let same = open.iter().find(|held| held.root == *root && held.request == request);
        same.cloned().unwrap_or_else(|| {
            let (root, parts, used) = (root.clone(), OnceCell::new(), Mutex::new(Instant::now()));
            open.push_mut(Arc::new(OpenRun { root, request, parts, used })).clone()
        })
    }

    fn recorded(&self, root: &RunId, later: &[Record]) -> Result<Request> {
        ensure!(self.store().has(root), "the worker has no run {root}; give its whole id");
        let mut records = self.store().read(root)?;
        records.extend_from_slice(later);
        Ok(Request::recorded(&host_data(&records))?)
    }

    /// Every worker checks the request against its own options before it does anything for it.
    /// The user's latest `message` and the one before pick what is remembered.
    async fn assembly<'a>(&self, held: &'a OpenRun, message: Option<&str>) -> Result<&'a Assembly> {
        let assemble = || async {
            let settings = self.ceiling.admit(&held.request)?;
            let mut earlier = Context::default();
            let records = self.store().read(&held.root).unwrap_or_default();
            records.iter().for_each(|record| earlier.apply(&record.event));
            let task = format!("{}\n{}", earlier.request(), message.unwrap_or_default());
            let (agent, toolbox, surroundings) =
                self.host.assemble(&settings, task.trim(), &self.warnings).await?;
            let agent = self.equipment.iter().fold(agent, |agent, change| change(agent));
            let runner = OperationRunner::new(agent.store(self.store()).build()?);
            Ok(Assembly { runner, toolbox, surroundings })
        };
        held.parts.get_or_try_init(assemble).await
    }
}
