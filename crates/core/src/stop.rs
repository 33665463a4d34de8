//! The end of a run, and why it came.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Call, Question, RunId, Totals};

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// The run.
    pub run: RunId,
    /// Why it ended.
    pub reason: Reason,
    /// The answer or, for any other reason, the model's findings so far, if it gave any.
    pub answer: Option<String>,
    /// What the whole run has spent.
    pub usage: Totals,
    /// The reason in words, when there is more to say than `answered`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What a run that is `awaiting_approval` waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Box<Waiting>>,
    /// What was still running, and was ended with the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<String>,
}

/// The consent that a stopped run needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waiting {
    /// The call. Without one, the question is about the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// What a person is asked.
    pub question: Question,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The model answered, and the answer passed every check.
    Answered,
    /// The model could not be reached, or the request can't be made.
    Failed,
    /// The budget of steps is spent.
    MaxSteps,
    /// The budget of tool calls is spent.
    MaxToolCalls,
    /// The budget of tokens is spent.
    MaxTokens,
    /// The budget of money is spent.
    MaxCost,
    /// The budget of time is spent.
    Timeout,
    /// The model repeated itself after a warning.
    Stalled,
    /// Too many answers failed their checks.
    Unverified,
    /// A person must answer a question, and none is there.
    AwaitingApproval,
    /// A rule or a person ended the run.
    Denied,
    /// The user interrupted it.
    Interrupted,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A decision to stop, made before the open calls are answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) detail: String,
}

impl Ending {
    pub(crate) fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }
}
