//! The agents that this worker has assembled, one for each run that it is working on.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use windlass_cli::hosting::{Host, McpServers, Request, host_data};
use windlass_core::{Record, RunId};
use windlass_runtime::driving::{Beginning, Opened, Operation, OperationRunner, Performed};
use windlass_runtime::{AgentBuilder, Store, lock};

use crate::wire::{Opening, Ticket};

/// A run that sends no operation for this long has been terminated, or is waiting for a provider.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) type Equipment = Box<dyn Fn(AgentBuilder) -> AgentBuilder + Send + Sync>;

pub(super) struct OpenRuns {
    host: Host,
    equipment: Vec<Equipment>,
    /// An operation holds a clone of its run, which keeps the sweep away from it.
    open: Mutex<Vec<Arc<OpenRun>>>,
}

/// A run and its sub-agents, under one request.
struct OpenRun {
    root: RunId,
    request: Request,
    parts: OnceCell<(OperationRunner, McpServers)>,
    used: Mutex<Instant>,
}

impl OpenRuns {
    pub(super) fn new(host: Host, equipment: Vec<Equipment>) -> Self {
        Self { host, equipment, open: Mutex::default() }
    }

    pub(super) fn store(&self) -> Store {
        self.host.store()
    }

    pub(super) async fn open(&self, run: &RunId, opening: Opening) -> Result<Opened> {
        let is_users = matches!(opening, Opening::New(..) | Opening::Resume(_));
        ensure!(!(is_users && run.is_child()), "{run} names a sub-agent's run");
        let (held, task, beginning) = match opening {
            Opening::New(request, task) => {
                (self.held(run, request), task.text.clone(), Beginning::New(task.unpack()))
            }
            Opening::Resume(asked) => {
                let request = self.recorded(run, &[])?.under(asked.changes)?;
                let beginning =
                    Beginning::Resume(asked.answer, asked.message.map(|said| said.unpack()));
                (self.held(run, request), String::new(), beginning)
            }
            Opening::Delegated(answer) => {
                (self.find(run, &[])?, String::new(), Beginning::Delegated(answer))
            }
            Opening::Relay { .. } => (self.find(run, &[])?, String::new(), Beginning::Relay),
        };
        Ok(self.runner(&held, &task).await?.open(run, beginning).await?)
    }

    pub(super) async fn perform(
        &self,
        &Ticket { ref run, from, now, .. }: &Ticket,
        records: &[Record],
        operation: Operation,
        cut: CancellationToken,
    ) -> Result<Performed> {
        let held = self.find(run, records)?;
        let done =
            self.runner(&held, "").await?.perform(run, (from, records), operation, now, cut).await;
        *lock(&held.used) = Instant::now();
        Ok(done?)
    }

    /// Ends the processes of the runs that have stopped, moved or been abandoned, or of `all`.
    pub(super) async fn sweep(&self, all: bool) {
        let runs = lock(&self.open).clone();
        for held in runs {
            let is_idle = Arc::strong_count(&held) == 2;
            if let Some((runner, _)) = held.parts.get().filter(|_| is_idle || all) {
                let is_abandoned = lock(&held.used).elapsed() > ABANDONED;
                runner.release(all || is_abandoned).await;
            }
        }
        let is_over = |held: &mut Arc<OpenRun>| {
            Arc::strong_count(held) == 1
                && held.parts.get().is_none_or(|(runner, _)| runner.is_empty())
        };
        let over: Vec<_> = lock(&self.open).extract_if(.., is_over).collect();
        let servers = over.iter().filter_map(|held| held.parts.get());
        futures::future::join_all(servers.map(|(_, servers)| servers.shutdown())).await;
    }

    /// What has `run` open, or else one for the request in its journal and `records`.
    fn find(&self, run: &RunId, records: &[Record]) -> Result<Arc<OpenRun>> {
        let root = run.root();
        let holds = |held: &&Arc<OpenRun>| {
            held.root == root && held.parts.get().is_some_and(|(runner, _)| runner.holds(run))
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
    async fn runner<'a>(&self, held: &'a OpenRun, task: &str) -> Result<&'a OperationRunner> {
        let assemble = || async {
            let (agent, servers) = self.host.agent(&held.request, task).await?;
            let agent = self.equipment.iter().fold(agent, |agent, change| change(agent));
            anyhow::Ok((OperationRunner::new(agent.store(self.store()).build()?), servers))
        };
        Ok(&held.parts.get_or_try_init(assemble).await?.0)
    }
}
