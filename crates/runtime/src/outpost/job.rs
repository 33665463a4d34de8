//! The effects that need the world, each cut to a piece that one machine does in one go.

use std::ops::ControlFlow::{Break, Continue};

use serde::{Deserialize, Serialize};
use tokio::sync::{MutexGuard, mpsc};
use tokio_util::sync::CancellationToken;
use windlass_core::{
    Access, Ask, Call, CallId, Compaction, ErrorCode, Event, Grant, Observation, Record,
};

use super::error::OutpostError;
use crate::clock::Clock;
use crate::delegate::{self, Delegate};
use crate::driver::{Driver, stamp};
use crate::effects::Effects;
use crate::{CallContext, calls};

/// One piece of work for an outpost.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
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
    /// Shrink the context.
    Compact(Compaction),
    /// Only journal the records that come with the job.
    Save,
    /// End what the run has going here.
    Close,
}

/// What came of a [`Job`].
#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    /// For the loop to fold in, in order.
    pub records: Vec<Record>,
    /// The working time at its end.
    pub now: u64,
    /// Whether the call that was admitted is a sub-agent, which needs a loop of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegates: bool,
}

impl Job {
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

    /// Whether `journal` has moved past this job, which was sent when the run had `count` records.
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
        now: u64,
        cut: CancellationToken,
    ) -> Result<Done, OutpostError> {
        (driver.clock, driver.remote.interrupt) = (Clock::new().reading(now), cut);
        driver.outbox = Some(vec![]);
        let mut delegates = false;
        let event = match self {
            Self::Call(call, grant) => return run_call(driver, call, grant, false).await,
            Self::Report(call, grant) => return run_call(driver, call, grant, true).await,
            Self::Ask(ask) => driver.ask_model(ask).await?,
            Self::Unheard(ask) => Some(driver.request(ask).0),
            Self::Admit(mut call, grant) => match driver.clear(&mut call, &grant).await? {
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
                if driver.agent.0.setup.verifiers != driver.state().setup().verifiers =>
            {
                return Err(OutpostError::Lacks("a check of the answer".into()));
            }
            Self::Verify(place, answer) => driver.verify(place, answer).await?,
            Self::Compact(plan) => driver.compact(plan).await?,
            Self::Save => None,
            Self::Close => {
                driver.close().await;
                None
            }
        };
        let mut records = driver.outbox.take().unwrap_or_default();
        records.extend(event.map(|event| driver.stamp(event)));
        Ok(Done { records, now: driver.now(), delegates })
    }
}

/// Runs a call, or reports on its sub-agent. Other jobs have the driver meanwhile.
async fn run_call(
    driver: MutexGuard<'_, Driver>,
    call: Call,
    grant: Grant,
    only_report: bool,
) -> Result<Done, OutpostError> {
    let entry = driver.agent.0.tools.get(&call.name).cloned();
    let entry = entry.ok_or_else(|| OutpostError::Lacks(format!("the tool `{}`", call.name)))?;
    if !only_report
        && calls::may_change(&call)
        && let unready @ (None | Some(Err(_))) =
            driver.unless_cut(driver.prepare_change(Some(&call))).await
    {
        let not_run = Observation::error(ErrorCode::NotRun, "this call did not run");
        let events = unready.and_then(Result::err).into_iter();
        let events = events.chain([calls::observed(&call, not_run)]);
        let records = events.map(|event| driver.stamp(event)).collect();
        return Ok(Done { records, now: driver.now(), delegates: false });
    }
    // Nobody is at hand to be consulted, so the channel has no other end.
    let (cancel, consult) = (CancellationToken::new(), mpsc::channel(1).0);
    let context = CallContext { cancel, consult, ..driver.context_for(call.id, grant) };
    let cut = driver.cut();
    drop(driver);

    let work = async {
        match only_report {
            true => delegate::report(&context),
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
        events = calls::execute(work, &call, &context) => events,
    };
    let records = events.into_iter().map(|event| stamp(event, context.secrets(), &context.clock));
    Ok(Done { records: records.collect(), now: context.clock.now(), delegates: false })
}
