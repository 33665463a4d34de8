//! The end of a run, and why it came.

use serde::{Deserialize, Serialize};

use crate::{Call, Question, Reason, Receipt, RunId, Totals};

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
    /// What the harness saw of the work, if there was a check, a change or a choice of attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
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
