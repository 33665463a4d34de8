//! The agents that this worker has assembled, one for each run that it is working on.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use windlass_cli::hosting::{Host, McpServers, Request, host_data};
use windlass_core::{Record, RunId};
use windlass_runtime::driving::{Done, Entry, Job, Opened, Outpost};
use windlass_runtime::{AgentBuilder, Store, lock};

use crate::wire::{Opening, Ticket};

/// A run that sends no job for this long has been terminated, or is waiting for a provider.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) type Equipment = Box<dyn Fn(AgentBuilder) -> AgentBuilder + Send + Sync>;

pub(super) struct Sessions {
    host: Host,
    equipment: Vec<Equipment>,
    /// A job holds a clone of its session, which keeps the sweep away from it.
    open: Mutex<Vec<Arc<Session>>>,
}

/// A run and its sub-agents, under one request.
struct Session {
    root: RunId,
    request: Request,
    parts: OnceCell<(Outpost, McpServers)>,
    used: Mutex<Instant>,
}

impl Sessions {
    pub(super) fn new(host: Host, equipment: Vec<Equipment>) -> Self {
        Self { host, equipment, open: Mutex::default() }
    }

    pub(super) fn store(&self) -> Store {
        self.host.store()
    }

    pub(super) async fn open(&self, run: &RunId, opening: Opening) -> Result<Opened> {
        let is_users = matches!(opening, Opening::New(..) | Opening::Resume(_));
        ensure!(!(is_users && run.is_child()), "{run} names a sub-agent's run");
        let (session, task, entry) = match opening {
            Opening::New(request, task) => {
                (self.session(run, request), task.text.clone(), Entry::New(task.unpack()))
            }
            Opening::Resume(asked) => {
                let request = self.recorded(run, &[])?.under(asked.changes)?;
                let entry = Entry::Resume(asked.answer, asked.message.map(|said| said.unpack()));
                (self.session(run, request), String::new(), entry)
            }
            Opening::Delegated(answer) => {
                (self.find(run, &[])?, String::new(), Entry::Delegated(answer))
            }
            Opening::Relay { .. } => (self.find(run, &[])?, String::new(), Entry::Relay),
        };
        Ok(self.outpost(&session, &task).await?.open(run, entry).await?)
    }

    pub(super) async fn perform(
        &self,
        &Ticket { ref run, from, now, .. }: &Ticket,
        records: &[Record],
        job: Job,
        cut: CancellationToken,
    ) -> Result<Done> {
        let session = self.find(run, records)?;
        let done =
            self.outpost(&session, "").await?.perform(run, (from, records), job, now, cut).await;
        *lock(&session.used) = Instant::now();
        Ok(done?)
    }

    /// Ends the processes of the runs that have stopped, moved or been abandoned, or of `all`.
    pub(super) async fn sweep(&self, all: bool) {
        let sessions = lock(&self.open).clone();
        for session in sessions {
            let is_idle = Arc::strong_count(&session) == 2;
            if let Some((outpost, _)) = session.parts.get().filter(|_| is_idle || all) {
                let is_abandoned = lock(&session.used).elapsed() > ABANDONED;
                outpost.release(all || is_abandoned).await;
            }
        }
        let is_over = |session: &mut Arc<Session>| {
            Arc::strong_count(session) == 1
                && session.parts.get().is_none_or(|(outpost, _)| outpost.is_empty())
        };
        let over: Vec<_> = lock(&self.open).extract_if(.., is_over).collect();
        let servers = over.iter().filter_map(|session| session.parts.get());
        futures::future::join_all(servers.map(|(_, servers)| servers.shutdown())).await;
    }

    /// The session that has `run` open, or else one for the request in its journal and `records`.
    fn find(&self, run: &RunId, records: &[Record]) -> Result<Arc<Session>> {
        let root = run.root();
        let holds = |session: &&Arc<Session>| {
            session.root == root
                && session.parts.get().is_some_and(|(outpost, _)| outpost.holds(run))
        };
        let holder = lock(&self.open).iter().find(holds).cloned();
        match holder {
            Some(session) => Ok(session),
            None => Ok(self
                .session(&root, self.recorded(&root, if run.is_child() { &[] } else { records })?)),
        }
    }

    fn session(&self, root: &RunId, request: Request) -> Arc<Session> {
        let mut open = lock(&self.open);
        let same = open.iter().find(|session| session.root == *root && session.request == request);
        same.cloned().unwrap_or_else(|| {
            let (root, parts, used) = (root.clone(), OnceCell::new(), Mutex::new(Instant::now()));
            open.push_mut(Arc::new(Session { root, request, parts, used })).clone()
        })
    }

    fn recorded(&self, root: &RunId, later: &[Record]) -> Result<Request> {
        ensure!(self.store().has(root), "the worker has no run {root}; give its whole id");
        let mut records = self.store().read(root)?;
        records.extend_from_slice(later);
        Request::recorded(&host_data(&records))
    }

    /// Every worker checks the request against its own options before it does anything for it.
    async fn outpost<'a>(&self, session: &'a Session, task: &str) -> Result<&'a Outpost> {
        let assemble = || async {
            let (agent, servers) = self.host.agent(&session.request, task).await?;
            let agent = self.equipment.iter().fold(agent, |agent, change| change(agent));
            anyhow::Ok((Outpost::new(agent.store(self.store()).build()?), servers))
        };
        Ok(&session.parts.get_or_try_init(assemble).await?.0)
    }
}
