//! Attempts that ran side by side: their shares of the budgets, and how each ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::{CallId, Limits, Money, Reason, RunId, Stop, Totals};

const DETAIL_BYTES: usize = 400;

/// One of the attempts that ran side by side. It is a run of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lane {
    /// Its run.
    pub run: RunId,
    /// Why it ended. One that another's pass ended is `interrupted`.
    pub reason: Reason,
    /// That reason in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What it spent.
    pub usage: Totals,
}

impl Lane {
    /// The name of the lane of `run` with this `number`, from 1. No call has the step 0.
    pub fn name(run: &RunId, number: u32) -> RunId {
        run.child(CallId { step: 0, index: number })
    }

    /// The number of the lane that `run` names, if it names one.
    pub fn number(run: &RunId) -> Option<u32> {
        run.parent().filter(|(_, call)| call.step == 0).map(|(_, call)| call.index)
    }

    /// What `lanes` spent together.
    pub fn total<'a>(lanes: impl IntoIterator<Item = &'a Self>) -> Totals {
        let mut total = Totals::default();
        lanes.into_iter().for_each(|lane| total.add(&lane.usage));
        total
    }

    /// What each of `count` lanes may spend. Time passes for all alike, so it is not shared out.
    pub fn share(limits: Limits, count: u32) -> Limits {
        let count = u64::from(count.max(1));
        Limits {
            steps: limits.steps / count,
            tool_calls: limits.tool_calls / count,
            tokens: limits.tokens / count,
            cost_usd: Money(limits.cost_usd.0 / count),
            ..limits
        }
    }
}

impl From<&Stop> for Lane {
    fn from(stop: &Stop) -> Self {
        let detail = stop.detail.as_deref().map(|detail| one_line(detail, DETAIL_BYTES));
        Self { run: stop.run.clone(), reason: stop.reason, detail, usage: stop.usage }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run, reason, detail, usage } = self;
        let why = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        match reason {
            Reason::Answered => write!(f, "parallel attempt {run} passed after {usage}"),
            Reason::Interrupted => write!(f, "parallel attempt {run} was ended after {usage}"),
            _ => write!(f, "parallel attempt {run} stopped ({reason}) after {usage}{why}"),
        }
    }
}
