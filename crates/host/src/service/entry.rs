//! One run of a service: whose turn it is, and what reaches the run while it works.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, oneshot};
use windlass_core::{Answer, Event, Reason, Record, RunId};
use windlass_runtime::{Delta, Observer, RunInfo, Store, UserMessage, lock};

use crate::updates::Announcer;
use crate::{Error, Request, Session, SessionBuilder, Subscription};

/// A reader may find a stop in the journal a moment before the run has said so itself.
const GRACE: Duration = Duration::from_millis(250);

type Awaited = (fn(&Event) -> bool, oneshot::Sender<()>);

pub(super) struct Entry {
    run: RunId,
    turn: Arc<tokio::sync::Mutex<()>>,
    open: Mutex<Option<Open>>,
    activity: Watch,
}

struct Open {
    session: Session,
    request: Request,
    used: Instant,
    _place: OwnedSemaphorePermit,
}

/// What the session's agents share with the entry, which they must not keep alive.
#[derive(Clone, Default)]
struct Watch {
    /// Open while the run works, so that its readers end with the work.
    announcer: Announcer,
    state: Arc<Mutex<Activity>>,
}

#[derive(Default)]
struct Activity {
    is_working: bool,
    is_interrupted: bool,
    /// The session that has been given the work, and so takes steering and interrupts itself.
    worker: Option<Session>,
    /// Steering that no session holds.
    unheard: Vec<String>,
    /// The event that shows that the work has begun.
    awaited: Option<Awaited>,
    failure: Option<String>,
}

/// The sole right to open, close, rewind or drive a run.
pub(super) struct Turn {
    entry: Arc<Entry>,
    _guard: OwnedMutexGuard<()>,
}

/// A turn during which the run counts as working.
pub(super) struct Working(Turn);

impl Entry {
    pub(super) fn new(run: RunId) -> Arc<Self> {
        let activity = Watch::default();
        activity.announcer.close();
        Arc::new(Self { run, turn: Arc::default(), open: Mutex::default(), activity })
    }

    /// Waits for a run that is only tidying up or about to stop, and for no other.
    pub(super) async fn turn(self: &Arc<Self>) -> Result<Turn, Error> {
        let mut free = std::pin::pin!(self.turn.clone().lock_owned());
        loop {
            if let Ok(_guard) = tokio::time::timeout(GRACE, &mut free).await {
                return Ok(Turn { entry: self.clone(), _guard });
            }
            let state = lock(&self.activity.state);
            if state.is_working && !state.is_interrupted {
                return Err(Error::Working(self.run.clone()));
            }
        }
    }

    pub(super) fn try_turn(self: Arc<Self>) -> Option<Turn> {
        let _guard = self.turn.clone().try_lock_owned().ok()?;
        Some(Turn { entry: self, _guard })
    }

    pub(super) fn subscribe(&self, store: Store, from: u64) -> Subscription {
        self.activity.announcer.subscribe(store, self.run.clone(), from)
    }

    pub(super) fn steer(&self, text: String) -> Result<(), Error> {
        let state = &mut *lock(&self.activity.state);
        match &state.worker {
            _ if !state.is_working => return Err(Error::NotWorking(self.run.clone())),
            Some(session) => session.steer(text),
            None => state.unheard.push(text),
        }
        Ok(())
    }

    pub(super) fn interrupt(&self) {
        let mut state = lock(&self.activity.state);
        state.is_interrupted = true;
        state.worker.iter().for_each(Session::interrupt);
    }

    /// Whether it is working, and why its last work broke off.
    pub(super) fn status(&self) -> (bool, Option<String>) {
        let state = lock(&self.activity.state);
        (state.is_working, state.failure.clone())
    }

    pub(super) fn idle_for(&self) -> Option<Duration> {
        let is_working = lock(&self.activity.state).is_working;
        lock(&self.open).as_ref().filter(|_| !is_working).map(|open| open.used.elapsed())
    }

    /// Whether it holds anything that the store does not.
    pub(super) fn has_anything(&self) -> bool {
        let is_open = lock(&self.open).is_some();
        let state = lock(&self.activity.state);
        is_open || !state.unheard.is_empty() || state.failure.is_some()
    }
}

impl Turn {
    pub(super) fn run(&self) -> &RunId {
        &self.entry.run
    }

    pub(super) fn session_under(&self, request: &Request) -> Option<Session> {
        let open = lock(&self.entry.open);
        open.as_ref().filter(|open| open.request == *request).map(|open| open.session.clone())
    }

    pub(super) async fn open(
        &self,
        session: SessionBuilder,
        request: Request,
        _place: OwnedSemaphorePermit,
    ) -> Result<Session, Error> {
        let watch = self.entry.activity.clone();
        let session = session.equip(move |agent| agent.observer(watch.clone())).await?;
        let open = Open { session: session.clone(), request, used: Instant::now(), _place };
        *lock(&self.entry.open) = Some(open);
        Ok(session)
    }

    /// Gives the jobs that this ended.
    pub(super) async fn close(&self) -> Vec<String> {
        let Some(open) = lock(&self.entry.open).take() else { return vec![] };
        open.session.close().await
    }

    pub(super) fn begin(self) -> Working {
        let Watch { announcer, state } = &self.entry.activity;
        announcer.reopen();
        {
            let mut state = lock(state);
            (state.is_working, state.is_interrupted, state.failure) = (true, false, None);
        }
        Working(self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&self.entry.open).iter_mut().for_each(|open| open.used = Instant::now());
    }
}

impl Working {
    /// Works until the run stops for good. `has_begun` is called once the journal holds what the
    /// client said.
    pub(super) async fn carry_out(
        &self,
        session: &Session,
        answer: Option<Answer>,
        message: Option<UserMessage>,
        has_begun: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let opens: fn(&Event) -> bool = match (&answer, &message) {
            (_, Some(_)) => |event| matches!(event, Event::Started { .. } | Event::User { .. }),
            (Some(_), None) => |event| matches!(event, Event::Answered { .. }),
            (None, None) => |_| true,
        };
        let (state, (tell, begun)) = (&self.entry.activity.state, oneshot::channel());
        let mut work = session.resume(answer, message);
        {
            let mut state = lock(state);
            state.unheard.drain(..).for_each(|text| session.steer(text));
            if state.is_interrupted {
                session.interrupt();
            }
            (state.worker, state.awaited) = (Some(session.clone()), Some((opens, tell)));
        }
        let early = tokio::select! {
            biased;
            _ = begun => None,
            stop = &mut work => Some(stop?),
        };
        has_begun()?;
        let mut stop = match early {
            Some(stop) => stop,
            None => work.await?,
        };
        while stop.reason == Reason::Answered {
            let work = {
                let mut state = lock(state);
                let late = if state.is_interrupted { vec![] } else { session.take_steering() };
                state.is_working = !late.is_empty();
                if late.is_empty() {
                    break;
                }
                session.send(late.join("\n\n"))
            };
            stop = work.await?;
        }
        Ok(())
    }

    pub(super) fn fail(self, why: String) {
        lock(&self.entry.activity.state).failure = Some(why);
    }
}

impl Deref for Working {
    type Target = Turn;

    fn deref(&self) -> &Turn {
        &self.0
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        let Watch { announcer, state } = &self.entry.activity;
        let mut state = lock(state);
        let late = state.worker.take().map(|session| session.take_steering());
        state.unheard.extend(late.into_iter().flatten());
        (state.is_working, state.awaited) = (false, None);
        announcer.close();
    }
}

impl Observer for Watch {
    fn record(&self, run: &RunInfo, record: &Record) {
        if run.depth == 0 {
            let mut state = lock(&self.state);
            state.is_working = !matches!(record.event, Event::Stopped(_));
            if let Some((_, tell)) = state.awaited.take_if(|(opens, _)| opens(&record.event)) {
                let _ = tell.send(());
            }
        }
        self.announcer.record(run, record);
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        self.announcer.delta(run, delta);
    }
}
