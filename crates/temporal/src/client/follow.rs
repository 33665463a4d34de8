//! Seeing a run through from a client: its display, questions, signals and exit code.

use anyhow::{Result, anyhow};
use futures::future::OptionFuture;
use windlass_cli::hosting::{Follower, Signals, print, terminal, warn};
use windlass_core::{Answer, Event, Question, Reason, Record, RunId, Stop, Totals};
use windlass_runtime::{Observer, Person, RunInfo};

use super::feed::Item;
use super::remote::{PATIENCE, Remote};
use super::tree::subscribe;
use crate::wire::Resumption;

/// What a client is to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// Its user: it answers questions at the terminal, and a signal interrupts the run.
    Attach,
    /// It leaves once a worker has taken the run.
    Detach,
    /// It changes nothing, and stays while the run waits for approval.
    Watch,
}

impl Manner {
    pub(super) fn of(detach: bool) -> Self {
        if detach { Self::Detach } else { Self::Attach }
    }
}

/// What has been seen of the run itself.
#[derive(Default)]
struct Seen {
    count: u64,
    question: Option<Question>,
    /// The latest stop, while nothing has come after it.
    stop: Option<Stop>,
    /// Whether that stop has been printed, and whether the run's processes are gone.
    is_told: bool,
    is_settled: bool,
}

impl Seen {
    fn is_waiting(&self) -> bool {
        self.is_settled
            && self.stop.as_ref().is_some_and(|stop| stop.reason == Reason::AwaitingApproval)
    }

    fn take(&mut self, record: &Record, count: u64, follower: &Follower) {
        if let Some(stop) = self.stop.take().filter(|_| !self.is_told) {
            follower.mark(&stop);
        }
        (self.count, self.is_told, self.is_settled) = (count, false, false);
        match &record.event {
            Event::Asked { question, .. } => self.question = Some(question.clone()),
            Event::Stopped(stop) => self.stop = Some(stop.clone()),
            _ => {}
        }
    }
}

pub(super) async fn follow(
    remote: Remote,
    run: RunId,
    from: Option<u64>,
    manner: Manner,
    json: bool,
) -> Result<u8> {
    let mut news = subscribe(remote.clone(), run.clone(), from);
    if manner == Manner::Detach {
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
        return Ok(0);
    }

    let (follower, mut signals) = (Follower::new("windlass-temporal", json), Signals::listen()?);
    let mut person = terminal().filter(|_| manner == Manner::Attach);
    let (mut seen, mut signalled, mut is_cancelled) = (Seen::default(), None, false);
    let mut unheard = Box::pin(tokio::time::sleep(PATIENCE));
    let mut is_warned = false;
    loop {
        if let Some(stop) =
            seen.stop.as_ref().filter(|_| seen.is_waiting() && !seen.is_told && !is_cancelled)
        {
            match (manner, &person) {
                (Manner::Watch, _) => drop(follower.conclude(stop, seen.question.as_ref(), None)),
                (_, None) => return Ok(follower.conclude(stop, seen.question.as_ref(), None)),
                (_, Some(_)) => {}
            }
            seen.is_told = manner == Manner::Watch;
        }
        let asking = person
            .as_ref()
            .zip(seen.question.as_ref())
            .filter(|_| seen.is_waiting() && !is_cancelled);
        let asking = OptionFuture::from(asking.map(|(person, question)| person.answer(question)));
        let happening = tokio::select! {
            news = news.recv() => Happening::News(news.unwrap_or_else(|| Err(anyhow!("the feed broke")))),
            Some(answer) = asking => Happening::Answer(answer),
            code = signals.next() => Happening::Signal(code),
            () = follower.deserted(), if !is_cancelled => Happening::Deserted,
            () = &mut unheard, if seen.count == 0 && !is_warned => Happening::Silence,
        };
        match happening {
            Happening::News(Ok((id, Item::Record(record, count)))) => {
                if id == run {
                    seen.take(&record, count, &follower);
                }
                let mut info = RunInfo::new(id.clone(), "");
                (info.root, info.depth) = (id.root(), id.depth());
                follower.record(&info, &record);
            }
            Happening::News(Ok((id, Item::Settled))) => seen.is_settled |= id == run,
            Happening::News(ended) => {
                let unfinished =
                    || anyhow!("run {run} has no workflow, and has not stopped; resume it");
                let stop = ended.and_then(|_| seen.stop.clone().ok_or_else(unfinished));
                let fail = |error: &anyhow::Error| follower.fail(&run, &Totals::default(), error);
                let stop = stop.inspect_err(|error| {
                    if seen.count > 0 {
                        fail(error)
                    }
                })?;
                return Ok(follower.conclude(&stop, seen.question.as_ref(), signalled));
            }
            Happening::Answer(None) => person = None,
            Happening::Answer(answer) => {
                let asked = Resumption { answer, seen: Some(seen.count), ..Resumption::default() };
                seen.is_settled = false;
                remote.resume(&run, asked).await?;
            }
            Happening::Signal(code) if manner == Manner::Watch || is_cancelled => return Ok(code),
            Happening::Deserted if manner == Manner::Watch => return Ok(0),
            Happening::Signal(_) | Happening::Deserted => {
                if let Happening::Signal(code) = happening {
                    signalled = Some(code);
                }
                is_cancelled = true;
                warn("interrupting the run; a second signal leaves without waiting for it");
                // A run that has just ended by itself needs no cancelling.
                let _ = remote.cancel(&run).await;
            }
            Happening::Silence => {
                is_warned = true;
                remote.say_no_worker();
            }
        }
    }
}

enum Happening {
    News(super::tree::News),
    Answer(Option<Answer>),
    Signal(u8),
    /// Nobody reads the JSON any more.
    Deserted,
    Silence,
}
