//! The handle on a run: follow its events, interrupt it, wait for its end.

use std::any::Any;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use windlass_core::{Answer, Event, Origin, Record, RunId, Stop};

use crate::driver::Driver;
use crate::parts::Parts;
use crate::{CallContext, Delta, Error, Journal, Observer, Remote, RunInfo, UserMessage, lock};

/// Something that happened in a run. An [`Observer`] also hears of its sub-agents.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a box would keep users from matching on the event")]
pub enum Update {
    /// An event was journaled.
    Event(Event),
    /// A piece of a reply arrived.
    Delta(Delta),
}

/// A run that works while you await [`next`](Self::next) or [`finish`](Self::finish).
///
/// Dropping it is like a crash: the journal is sound, and the run can be resumed.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run {
    id: RunId,
    remote: Remote,
    updates: Arc<Updates>,
    unstarted: Option<Box<Driver>>,
    working: Option<BoxFuture<'static, Result<Stop, Error>>>,
    outcome: Option<Result<Stop, Error>>,
}

struct Updates {
    run: RunId,
    queue: Mutex<VecDeque<Update>>,
    arrived: futures_util::task::AtomicWaker,
}

impl Updates {
    fn push(&self, run: &RunInfo, update: impl FnOnce() -> Update) {
        if run.id == self.run {
            lock(&self.queue).push_back(update());
            self.arrived.wake();
        }
    }
}

impl Observer for Updates {
    fn record(&self, run: &RunInfo, record: &Record) {
        self.push(run, || Update::Event(record.event.clone()));
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        self.push(run, || Update::Delta(delta.clone()));
    }
}

impl Run {
    pub(crate) fn start(
        parts: Arc<Parts>,
        run: RunId,
        task: UserMessage,
        origin: Option<Origin>,
    ) -> Result<Self, Error> {
        let started = parts.started(&run, task, origin);
        let journal = parts.store.create(&run, std::slice::from_ref(&started))?;
        Ok(Self::new(parts, journal, Some(started), vec![]))
    }

    pub(crate) fn resume(parts: Arc<Parts>, journal: Journal) -> Self {
        let opening = parts.reopening(journal.state().setup());
        Self::new(parts, journal, None, opening)
    }

    fn new(
        parts: Arc<Parts>,
        journal: Journal,
        started: Option<Record>,
        opening: Vec<Event>,
    ) -> Self {
        let driver = Box::new(Driver::new(parts, journal, started, opening));
        let id = driver.run.id.clone();
        let updates = Arc::new(Updates {
            run: id.clone(),
            queue: Mutex::default(),
            arrived: Default::default(),
        });
        let remote = driver.remote.clone();
        Self { id, remote, updates, unstarted: Some(driver), working: None, outcome: None }
    }

    /// The run's name.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// A handle that can steer or stop it.
    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// Opens a resumed run with the answer to the question that it stopped on.
    pub fn with_answer(mut self, answer: Answer) -> Result<Self, Error> {
        let asking =
            self.unstarted.as_mut().filter(|driver| driver.journal.state().question().is_some());
        asking
            .ok_or_else(|| Error::NotAsking(self.id.clone()))?
            .opening
            .push(Event::Answered { answer });
        Ok(self)
    }

    /// Opens a resumed run with a follow-up message. It has no effect once the run is working.
    pub fn with_message(mut self, message: impl Into<UserMessage>) -> Self {
        let UserMessage { text, images, .. } = message.into();
        self.open_with(|opening| opening.push(Event::User { text, images }));
        self
    }

    /// Gives the run a value of your own, such as a tenant, which its tools, middleware and
    /// sub-agents read with [`RunInfo::value`]. It is not journaled.
    pub fn with_value(mut self, value: impl Any + Send + Sync) -> Self {
        if let Some(driver) = &mut self.unstarted {
            Arc::make_mut(&mut driver.run).values.push(Arc::new(value));
        }
        self
    }

    /// Counts `time` that passed before the run began, such as its start-up, as working time.
    #[doc(hidden)]
    pub fn with_time_spent(mut self, time: Duration) -> Self {
        if let Some(driver) = &mut self.unstarted {
            driver.spent_ms = time.as_millis() as u64;
        }
        self
    }

    /// Changes the events that are journaled before the first turn of the loop.
    #[doc(hidden)]
    pub fn open_with(&mut self, change: impl FnOnce(&mut Vec<Event>)) {
        if let Some(driver) = &mut self.unstarted {
            change(&mut driver.opening);
        }
    }

    /// Makes this the run of a sub-agent, which stops and pauses with the call that it serves.
    pub(crate) fn under(mut self, parent: &CallContext) -> Self {
        if let Some(driver) = &mut self.unstarted {
            driver.adopt(parent);
        }
        self
    }

    /// Makes a sub-agent's run a whole one to its tools, which are its own.
    pub(crate) fn apart(mut self, is_apart: bool) -> Self {
        if let Some(driver) = self.unstarted.as_mut().filter(|_| is_apart) {
            let run = Arc::make_mut(&mut driver.run);
            (run.root, run.depth) = (run.id.clone(), 0);
        }
        self
    }

    /// Has `drive` take the run to its stop, in place of the loop.
    pub(crate) fn driven_by<F>(mut self, drive: impl FnOnce(Box<Driver>) -> F) -> Self
    where
        F: Future<Output = Result<Stop, Error>> + Send + 'static,
    {
        if let Some(driver) = self.unstarted.take() {
            self.working = Some(drive(driver).boxed());
        }
        self
    }

    /// The next update, or `None` when the run is over. `Run` is also a `Stream` of them.
    pub async fn next(&mut self) -> Option<Update> {
        StreamExt::next(self).await
    }

    /// Lets the run go to its end.
    pub async fn finish(mut self) -> Result<Stop, Error> {
        if let Some(driver) = self.unstarted.take() {
            return driver.drive().boxed().await;
        }
        loop {
            if let Some(outcome) = self.outcome.take() {
                return outcome;
            }
            self.next().await;
        }
    }
}

impl Stream for Run {
    type Item = Update;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Update>> {
        let run = &mut *self;
        if let Some(mut driver) = run.unstarted.take() {
            driver.observers.push(run.updates.clone());
            run.working = Some(driver.drive().boxed());
        }
        run.updates.arrived.register(task.waker());
        // The run works only when the queue is empty, which is what bounds the queue.
        if lock(&run.updates.queue).is_empty()
            && let Some(Poll::Ready(outcome)) =
                run.working.as_mut().map(|work| work.poll_unpin(task))
        {
            (run.working, run.outcome) = (None, Some(outcome));
        }
        match lock(&run.updates.queue).pop_front() {
            None if run.working.is_some() => Poll::Pending,
            update => Poll::Ready(update),
        }
    }
}
