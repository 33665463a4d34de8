//! Performing operations for a loop that runs elsewhere, such as in a Temporal workflow.
//!
//! That loop alone decides which records a run has. A runner hands back the records that an operation
//! made, and journals them only when they come again with a later operation. So a runner that was given
//! up for dead can add nothing to a run that the loop has not accepted.

mod error;
mod lease;
mod leased_run;
mod operation;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use windlass_core::{Answer, CallId, Event, Origin, Reason, Record, RunId, Setup, State};

pub use self::error::RunnerError;
use self::leased_run::LeasedRun;
pub use self::operation::{Operation, Performed};
use crate::clock::{Clock, wall_ms};
use crate::delegate::{self, Delegate};
use crate::parts::Parts;
use crate::{Agent, Error, Journal, RunInfo, Store, UserMessage, journal, lock, outputs};

/// An agent at the service of one run and its sub-agents, whose store other runners share.
pub struct OperationRunner {
    parts: Arc<Parts>,
    runs: Mutex<HashMap<RunId, Arc<LeasedRun>>>,
}

/// How a loop comes to a run.
pub enum Beginning {
    /// It starts the run with this task.
    New(UserMessage),
    /// It takes the run up after a stop or a crash, with an answer or a follow-up.
    Resume(Option<Answer>, Option<UserMessage>),
    /// It starts or takes up a sub-agent's run, with any answer to its question.
    Delegated(Option<Answer>),
    /// It takes over from a loop that has journaled all it had.
    Relay,
}

/// Where a loop begins.
#[derive(Serialize, Deserialize)]
pub struct Opened {
    /// The fold of the first `from` records.
    pub state: State,
    /// How many those are.
    pub from: u64,
    /// The records that come next.
    pub records: Vec<Record>,
    /// The working time.
    pub now: u64,
}

/// The file of a run's journal, or of a call's whole output.
pub fn stored_file(store: &Store, run: &RunId, output: Option<CallId>) -> PathBuf {
    let dir = store.dir(run);
    output.map_or_else(|| dir.join(journal::FILE_NAME), |call| outputs::path(&dir, call))
}

impl OperationRunner {
    /// A runner that holds no run yet.
    pub fn new(agent: Agent) -> Self {
        Self { parts: agent.0, runs: Mutex::default() }
    }

    /// Whether this runner has `run` open, and no other has taken it since.
    pub fn holds(&self, run: &RunId) -> bool {
        self.leased(run).is_some_and(|leased| leased.lease.is_held())
    }

    /// Whether it has no run open.
    pub fn is_empty(&self) -> bool {
        lock(&self.runs).is_empty()
    }

    /// Says where the loop of `run` begins. This may be repeated. When a user resumes the run,
    /// `amend` gets this agent's setup and the journal, and may change the opening events.
    pub async fn open(
        &self,
        run: &RunId,
        beginning: Beginning,
        amend: impl FnOnce(&Setup, &Journal, &mut Vec<Event>),
    ) -> Result<Opened, RunnerError> {
        let store = &self.parts.store;
        let is_new = !store.has(run);
        match (&beginning, run.parent()) {
            (Beginning::New(task), None) if is_new => {
                store.create(run, &[self.parts.started(run, task.clone(), None)])?;
            }
            (Beginning::Delegated(_), Some((parent, call))) if is_new => {
                let (agent, task) = self.sub_agent(&parent, call)?;
                let origin = Some(Origin::Parent { run: parent, call });
                store.create(run, &[agent.started(run, task.into(), origin)])?;
            }
            (Beginning::New(_), _) if store.read(run)?.len() > 1 => {
                Err(Error::RunName(run.clone()))?
            }
            _ if is_new => Err(Error::NoSuchRun(run.to_string()))?,
            _ => {}
        }
        let leased = self.take_up(run).await?;
        let driver = leased.driver.lock().await;
        let (state, count) = (driver.journal.state(), driver.journal.records());
        let has_ended = state.stop().is_some_and(|stop| stop.reason != Reason::AwaitingApproval);
        let is_users = matches!(beginning, Beginning::Resume(..));
        let (answer, message) = match beginning {
            Beginning::Resume(Some(_), _) if state.question().is_none() => {
                return Err(Error::NotAsking(run.clone()).into());
            }
            Beginning::Resume(answer, message) => (Some(answer), message),
            Beginning::Delegated(answer) if count > 1 && !has_ended => {
                (Some(answer.filter(|_| state.question().is_some())), None)
            }
            _ => (None, None),
        };
        let mut events = answer.as_ref().map_or(vec![], |_| driver.parts.reopening(state.setup()));
        if is_users {
            amend(&driver.parts.setup, &driver.journal, &mut events);
        }
        events.extend(answer.flatten().map(|answer| Event::Answered { answer }));
        let follow_up =
            message.map(|UserMessage { text, images, .. }| Event::User { text, images });
        let now = driver.worked_ms();
        let stamp = |event| Record::new(driver.stamp(event).event, wall_ms(), now);
        let records = events.into_iter().chain(follow_up).map(stamp);
        // The first record goes to the loop too, so that whoever watches the loop sees it.
        Ok(match count {
            1 => {
                let records = store.read(run)?.into_iter().chain(records).collect();
                Opened { state: State::default(), from: 0, records, now }
            }
            from => Opened { state: state.clone(), from, records: records.collect(), now },
        })
    }

    /// Journals those of `records`, the first of which has the place `from`, that the journal
    /// lacks. Then it does `operation`, beginning at the working time `now`, until `cut` ends it.
    pub async fn perform(
        &self,
        run: &RunId,
        (from, records): (u64, &[Record]),
        operation: Operation,
        now: u64,
        cut: CancellationToken,
    ) -> Result<Performed, RunnerError> {
        let to = from + records.len() as u64;
        // An operation that was given up for lost must not take the run from the runner that has it now.
        if !self.holds(run) && operation.is_outdated(&self.parts.store.read(run)?, to) {
            return Err(RunnerError::Superseded(run.clone()));
        }
        let leased = self.take_up(run).await?;
        let mut driver = leased.driver.lock().await;
        if operation.beside_others().is_none() && driver.journal.records() > to {
            return Err(RunnerError::Superseded(run.clone()));
        }
        leased.save(&mut driver, from, records).await?;
        if matches!(operation, Operation::Close) {
            lock(&self.runs).remove(run);
        }
        // The loop never heard how long a lost operation ran.
        let was_lost = matches!(operation, Operation::Recover(_) | Operation::Unheard(_));
        let clock = Clock::new().reading(if was_lost { now.max(driver.worked_ms()) } else { now });
        (driver.clock, driver.remote.interrupt) = (clock.clone(), cut);
        let dir = driver.run.dir.clone();
        clock.saved_during(operation.perform(driver), &dir, || leased.lease.is_held()).await
    }

    /// Ends what the runs have going here: all of them, or those that have moved elsewhere.
    pub async fn release(&self, all: bool) {
        let is_over = |_: &RunId, leased: &mut Arc<LeasedRun>| all || !leased.lease.is_held();
        let released: Vec<_> = lock(&self.runs).extract_if(is_over).collect();
        for (_, leased) in released {
            leased.driver.lock().await.close().await;
        }
    }

    fn leased(&self, run: &RunId) -> Option<Arc<LeasedRun>> {
        lock(&self.runs).get(run).cloned()
    }

    async fn take_up(&self, run: &RunId) -> Result<Arc<LeasedRun>, RunnerError> {
        if let Some(leased) = self.leased(run).filter(|leased| leased.lease.is_held()) {
            return Ok(leased);
        }
        self.release(false).await;
        let mut info = RunInfo::new(run.clone(), self.parts.store.dir(run));
        (info.root, info.depth) = (run.root(), run.depth());
        let agent = self.agent_of(run)?;
        // Calls that arrive side by side must find one leased, so it is made under the lock.
        let mut runs = lock(&self.runs);
        if !runs.contains_key(run) {
            runs.insert(run.clone(), Arc::new(LeasedRun::open(agent, info)?));
        }
        Ok(runs[run].clone())
    }

    fn agent_of(&self, run: &RunId) -> Result<Arc<Parts>, RunnerError> {
        match run.parent() {
            Some((parent, call)) => Ok(self.sub_agent(&parent, call)?.0),
            None => Ok(self.parts.clone()),
        }
    }

    /// The agent and the task that `call` delegated, from the journal of its `parent`.
    fn sub_agent(&self, parent: &RunId, call: CallId) -> Result<(Arc<Parts>, String), RunnerError> {
        let caller = self.agent_of(parent)?;
        let mut records = caller.store.read(parent)?.into_iter().rev();
        let started = records.find_map(|record| match record.event {
            Event::CallStarted { call: id, name, args, allowance } if id == call => {
                Some((name, args, allowance))
            }
            _ => None,
        });
        let (name, args, allowance) = started.ok_or(RunnerError::Behind(parent.clone()))?;
        let tool = caller.tools.get(&name).and_then(|entry| Delegate::behind(&*entry.tool));
        let escalated = caller.as_escalated_in(parent)?;
        let child = tool.zip(serde_json::from_value(args).ok()).and_then(|(tool, args)| {
            let delegate::Args { task, agent } = args;
            Some((tool.child(&escalated, agent.as_deref(), parent.depth() + 1, allowance)?, task))
        });
        child.ok_or_else(|| RunnerError::Lacks(format!("the sub-agent `{name}`")))
    }
}
