//! Why a run ends.

use std::fmt;

use serde::{Deserialize, Serialize};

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
