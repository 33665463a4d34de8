//! The effects that need the world, each cut to a piece that one machine does in one go.

use std::ops::ControlFlow::{Break, Continue};

use serde::{Deserialize, Serialize};
use tokio::sync::{MutexGuard, mpsc};
use tokio_util::sync::CancellationToken;
use windlass_core::{
    Access, Ask, Call, CallId, Compaction, ErrorCode, Event, Grant, Observation, Record, Stop,
};

use super::error::RunnerError;
use crate::clock::Clock;
use crate::delegate::{self, Delegate};
use crate::driver::{Driver, stamp};
use crate::effects::Effects;
use crate::parts::Parts;
use crate::{CallContext, RunInfo, calls};

/// One piece of work for a runner.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// Call a model.
    Ask(Ask),
    /// Give the `Requested` of a model call that was lost, and call nothing.
    Unheard(Ask),
    /// Put a call through the middleware. If it may run, the last record is `CallStarted`.
    Admit(Call, Grant),
    /// Run a call that has been admitted.
    Call(Call, Grant),
    /// Observe a call whose sub-agent's loop has ended.
    Report(Call, Grant),
    /// Observe a call that was lost.
    Recover(Call),
    /// Run the verifier at this place on this answer.
    Verify(usize, String),
    /// Run the check before the work, for this many milliseconds and bytes of output.
    Baseline(u64, usize),
    /// Take back what the steps from this one on have done.
    Restore(u32),
    /// Complete the receipt of this stop.
    Conclude(Box<Stop>),
    /// Shrink the context.
    Compact(Compaction),
    /// Only journal the records that come with the operation.
    Save,
    /// End what the run has going here.
    Close,
}

/// What came of a [`Operation`].
#[derive(Default, Serialize, Deserialize)]
pub struct Performed {
    /// For the loop to fold in, in order.
    pub records: Vec<Record>,
    /// The working time at its end.
    pub now: u64,
    /// Whether the call that was admitted is a sub-agent, which needs a loop of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegates: bool,
    /// What the run's tools keep going now, and a stop would end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<String>,
}

impl Performed {
    fn new(
        events: impl IntoIterator<Item = Event>,
        parts: &Parts,
        run: &RunInfo,
        clock: &Clock,
    ) -> Self {
        let records = events.into_iter().map(|event| stamp(event, &parts.secrets, clock)).collect();
        let mut running = parts.tools.running(run);
        running.iter_mut().for_each(|line| parts.secrets.mask(line));
        Self { records, now: clock.now(), delegates: false, running }
    }
}

impl Operation {
    /// Whether doing it twice could repeat a side effect, or spend tokens that nobody counts.
    pub fn is_once_only(&self) -> bool {
        matches!(self, Self::Ask(_) | Self::Call(Call { access: Access::Write, .. }, _))
    }

    /// Its call, if the loop goes on while it runs.
    pub(super) fn beside_others(&self) -> Option<CallId> {
        match self {
            _ if self.is_once_only() => None,
            Self::Call(call, _) | Self::Report(call, _) | Self::Recover(call) => Some(call.id),
            _ => None,
        }
    }

    /// Whether `journal` has moved past this operation, which was sent when the run had `count` records.
    pub(super) fn is_outdated(&self, journal: &[Record], count: u64) -> bool {
        let mut later = journal.iter().skip(count as usize).map(|record| &record.event);
        match self.beside_others() {
            Some(id) => {
                later.any(|event| matches!(event, Event::Observed { call, .. } if *call == id))
            }
            None => later.next().is_some(),
        }
    }

    pub(super) async fn perform(
        self,
        mut driver: MutexGuard<'_, Driver>,
    ) -> Result<Performed, RunnerError> {
        driver.outbox = Some(vec![]);
        let (mut delegates, is_ask) = (false, matches!(self, Self::Ask(_)));
        let event = match self {
            Self::Call(call, grant) => return run_call(driver, call, grant, false).await,
            Self::Report(call, grant) => return run_call(driver, call, grant, true).await,
            // The loop can't ask the tools for news itself. Given some, it decides anew.
            Self::Ask(ask) => match driver.parts.tools.news(&driver.run) {
                None => driver.ask_model(ask).await?,
                news => news,
            },
            Self::Unheard(ask) => Some(driver.request(ask).0),
            Self::Admit(mut call, grant) => match driver.admit(&mut call, &grant).await? {
                Break(outcome) => outcome,
                Continue(tool) => {
                    delegates = Delegate::behind(&*tool).is_some();
                    let prepared = match delegates {
                        true => driver.unless_cut(driver.prepare_change(Some(&call))).await,
                        false => None,
                    };
                    let halted = prepared.and_then(Result::err);
                    halted.or_else(|| Some(calls::started(&call, &grant)))
                }
            },
            Self::Recover(call) => driver.recover(call).await?,
            Self::Verify(..)
                if driver.parts.setup.verifiers != driver.state().setup().verifiers =>
            {
                return Err(RunnerError::Lacks("a check of the answer".into()));
            }
            Self::Verify(place, answer) => driver.verify(place, answer).await?,
            Self::Baseline(time_ms, max_bytes) => driver.baseline(time_ms, max_bytes).await?,
            Self::Restore(first_step) => driver.restore(first_step).await?,
            Self::Conclude(stop) => driver.conclude(*stop).await?,
            Self::Compact(plan) => driver.compact(plan).await?,
            Self::Save => None,
            Self::Close => {
                driver.close().await;
                None
            }
        };
        // As in this process, what happened during a reply is told before that reply can end the run.
        let news = is_ask.then(|| driver.parts.tools.news(&driver.run)).flatten();
        let events = event.into_iter().chain(news);
        let mut performed = Performed::new(events, &driver.parts, &driver.run, &driver.clock);
        performed.records.splice(..0, driver.outbox.take().unwrap_or_default());
        Ok(Performed { delegates, ..performed })
    }
}

/// Runs a call, or reports on its sub-agent. Other operations have the driver meanwhile.
async fn run_call(
    driver: MutexGuard<'_, Driver>,
    call: Call,
    grant: Grant,
    only_report: bool,
) -> Result<Performed, RunnerError> {
    let entry = driver.parts.tools.get(&call.name).cloned();
    let entry = entry.ok_or_else(|| RunnerError::Lacks(format!("the tool `{}`", call.name)))?;
    if !only_report
        && calls::may_change(&call)
        && let unready @ (None | Some(Err(_))) =
            driver.unless_cut(driver.prepare_change(Some(&call))).await
    {
        let not_run = Observation::error(ErrorCode::NotRun, "this call did not run");
        let events = unready.and_then(Result::err).into_iter();
        let events = events.chain([calls::observed(&call, not_run)]);
        return Ok(Performed::new(events, &driver.parts, &driver.run, &driver.clock));
    }
    // Nobody is at hand to be consulted, so the channel has no other end.
    let (cancel, consult) = (CancellationToken::new(), mpsc::channel(1).0);
    let context = CallContext { cancel, consult, ..driver.context_for(call.id, grant) };
    let (cut, parts) = (driver.cut(), driver.parts.clone());
    drop(driver);

    let work = async {
        match only_report {
            true => delegate::report(&parts.store, &context),
            false => entry.tool.call(call.args.clone(), context.clone()).await,
        }
    };
    let cutting = async {
        cut.await;
        context.cancel.cancel();
        std::future::pending().await
    };
    let events = tokio::select! {
        biased;
        events = cutting => events,
        events = calls::execute(work, &call, &context, &parts) => events,
    };
    Ok(Performed::new(events, &parts, &context.run, &context.clock))
}
