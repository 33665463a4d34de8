//! Seeing a run through from a client: its display, questions, signals and exit code.

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinSet;
use windlass_cli::hosting::{Follower, Signals, exit_code, print, terminal, warn};
use windlass_core::{Event, Limits, Question, Reason, Record, RunId, Stop, Totals};
use windlass_runtime::{Observer, Person, RunInfo};

use super::feed::Item;
use super::requests::{PATIENCE, RunClient};
use super::tree::{News, subscribe};
use crate::wire::Resumption;

/// What a client is to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its user: it answers questions at the terminal, and a signal interrupts the run.
    Attach,
    /// It leaves once a worker has taken the run.
    Detach,
    /// It changes nothing, and stays while the run waits for approval.
    Watch,
}

impl Role {
    pub(super) fn of(detach: bool) -> Self {
        if detach { Self::Detach } else { Self::Attach }
    }
}

/// Follows `run` from the place `from`, and gives the exit code.
pub(super) async fn follow(
    remote: RunClient,
    run: RunId,
    from: Option<u64>,
    role: Role,
    json: bool,
) -> Result<u8> {
    let mut news = subscribe(remote.clone(), run.clone(), from, role != Role::Watch);
    if role == Role::Detach {
        return detach(&remote, &run, news, json).await;
    }
    let (follower, mut signals) = (Follower::new("windlass-temporal", json), Signals::listen()?);
    let mut client = Client {
        person: terminal().filter(|_| role == Role::Attach).map(|person| Arc::new(person) as _),
        follower: follower.clone(),
        remote,
        run,
        role,
        count: 0,
        timeout_ms: Limits::default().time_ms,
        question: None,
        stop: Stage::Working,
        signalled: None,
        errands: JoinSet::new(),
    };
    let (mut unheard, mut is_warned) = (pin!(tokio::time::sleep(PATIENCE)), false);
    loop {
        let exit = tokio::select! {
            news = news.recv() => client.hear(news.unwrap_or_else(|| Err(anyhow!("the feed broke"))))?,
            Some(done) = client.errands.join_next() => match done {
                Ok(Ok(true)) | Err(_) => None,
                Ok(Ok(false)) => client.leave(),
                Ok(Err(error)) => return Err(error),
            },
            code = signals.next() => client.interrupt(code),
            () = follower.deserted(), if client.signalled.is_none() => client.interrupt(exit_code(Reason::Interrupted)),
            () = &mut unheard, if client.count == 0 && !is_warned => {
                client.remote.say_no_worker();
                is_warned = true;
                None
            }
        };
        if let Some(code) = exit {
            return Ok(follower.deliver(code, client.timeout_ms, &mut signals).await);
        }
    }
}

async fn detach(
    remote: &RunClient,
    run: &RunId,
    mut news: Receiver<News>,
    json: bool,
) -> Result<u8> {
    let taken = async {
        while let Some((_, Item::Settled)) = news.recv().await.transpose()? {}
        anyhow::Ok(())
    };
    match tokio::time::timeout(PATIENCE, taken).await {
        Ok(taken) => taken?,
        Err(_) => remote.say_no_worker(),
    }
    let detached = serde_json::json!({"type": "detached", "run": run});
    print(if json { detached.to_string() } else { run.to_string() })?;
    Ok(0)
}

/// Each method that may end the command gives its exit code.
struct Client {
    remote: RunClient,
    run: RunId,
    role: Role,
    follower: Follower,
    person: Option<Arc<dyn Person>>,
    /// How many records the run has, its latest question, and its budget of time.
    count: u64,
    question: Option<Question>,
    timeout_ms: u64,
    stop: Stage,
    /// The exit code of the signal that had the run cancelled.
    signalled: Option<u8>,
    /// An answer or a cancellation on its way. It gives `false` if the person has left.
    errands: JoinSet<Result<bool>>,
}

/// How far the client is with the run's latest stop.
#[derive(Default)]
enum Stage {
    #[default]
    Working,
    Heard(Stop),
    /// The person at the terminal has been asked.
    Asked(Stop),
    /// It has been printed, and the client stays.
    Told(Stop),
}

impl Client {
    fn hear(&mut self, news: News) -> Result<Option<u8>> {
        match news {
            Ok((run, Item::Record(record, count))) => {
                if run == self.run {
                    self.note(&record, count);
                }
                let mut info = RunInfo::new(run.clone(), "");
                (info.root, info.depth) = (run.root(), run.depth());
                self.follower.record(&info, &record);
                Ok(None)
            }
            Ok((run, Item::Settled)) => Ok(if run == self.run { self.settled() } else { None }),
            ended => {
                let run = self.run.clone();
                let unfinished =
                    || anyhow!("run {run} has no workflow, and has not stopped; resume it");
                let code = ended.and_then(|_| self.leave().ok_or_else(unfinished));
                if let (Err(error), 1..) = (&code, self.count) {
                    self.follower.fail(&run, &Totals::default(), error);
                }
                code.map(Some)
            }
        }
    }

    fn note(&mut self, record: &Record, count: u64) {
        self.count = count;
        let earlier = std::mem::take(&mut self.stop);
        if let Stage::Heard(stop) | Stage::Asked(stop) = &earlier {
            self.follower.mark(stop);
        }
        // The question has its answer, perhaps from somebody else.
        if matches!(earlier, Stage::Asked(_)) && self.signalled.is_none() {
            self.errands.abort_all();
        }
        match &record.event {
            Event::Asked { question, .. } => self.question = Some(question.clone()),
            Event::Started { setup, .. } | Event::Configured { setup } => {
                self.timeout_ms = setup.limits.time_ms
            }
            Event::Stopped(stop) => self.stop = Stage::Heard(stop.clone()),
            _ => {}
        }
    }

    /// An operation has ended. If the run has stopped, that was its last, and its processes are gone.
    fn settled(&mut self) -> Option<u8> {
        let (Stage::Heard(stop), Some(question)) = (&self.stop, &self.question) else {
            return None;
        };
        if stop.reason != Reason::AwaitingApproval || self.signalled.is_some() {
            return None;
        }
        if self.role == Role::Watch {
            self.follower.conclude(stop, Some(question), None);
            self.stop = Stage::Told(stop.clone());
            return None;
        }
        let Some(person) = self.person.clone() else { return self.leave() };
        let (remote, run, question) = (self.remote.clone(), self.run.clone(), question.clone());
        let seen = Some(self.count);
        self.errands.spawn(async move {
            let answer @ Some(_) = person.answer(&question).await else { return Ok(false) };
            let asked = Resumption { answer, seen, ..Resumption::default() };
            remote.resume(&run, asked).await.map(|_| true)
        });
        self.stop = Stage::Asked(stop.clone());
        None
    }

    /// Says the last words about the run's stop, if it has one.
    fn leave(&self) -> Option<u8> {
        match &self.stop {
            Stage::Working => None,
            Stage::Told(stop) => Some(exit_code(stop.reason)),
            Stage::Heard(stop) | Stage::Asked(stop) => {
                Some(self.follower.conclude(stop, self.question.as_ref(), self.signalled))
            }
        }
    }

    fn interrupt(&mut self, code: u8) -> Option<u8> {
        if self.role == Role::Watch || self.signalled.replace(code).is_some() {
            return Some(code);
        }
        warn("interrupting the run; a second signal leaves without waiting for it");
        let (remote, run) = (self.remote.clone(), self.run.clone());
        self.errands.abort_all();
        // A run that has just ended by itself needs no cancelling.
        self.errands.spawn(async move { remote.cancel(&run).await.or(Ok(())).map(|()| true) });
        None
    }
}
