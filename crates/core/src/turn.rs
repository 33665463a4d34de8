//! The part of the state that belongs to one user message.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::reason::Ending;
use crate::stall::Stalls;
use crate::{AttemptSummary, CallId, ModelError, Purpose, Reason, Totals};

/// What starts anew with each user message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Turn {
    pub(crate) began_ms: u64,
    pub(crate) spent: Totals,
    /// The last thing that the model said.
    pub(crate) findings: Option<String>,
    pub(crate) candidate: Option<Candidate>,
    pub(crate) wrap_up: WrapUp,
    /// Whether the plan was written for this message, and whether the one reminder is spent.
    pub(crate) planned: bool,
    pub(crate) reminded_of_plan: bool,
    pub(crate) children: u32,
    /// The latest things that the user added on the way, which are part of the request.
    pub(crate) steering: VecDeque<String>,
    /// What the model must be told about its last reply.
    pub(crate) complaint: Option<String>,
    /// Cut observations that the summary model has yet to condense, with their sizes.
    pub(crate) to_condense: VecDeque<(CallId, u64)>,
    /// The reply to a request for a summary or a condensed output; empty if it failed.
    pub(crate) aside: Option<(Purpose, String)>,
    /// Whether a tool had been tried before this message.
    pub(crate) had_evidence: bool,
    /// Whether anything has started that may change files.
    pub(crate) may_have_changed: bool,
    pub(crate) failed: Vec<AttemptSummary>,
    /// What the model was told of their effects that stay.
    pub(crate) lasting: String,
    /// The step after which the current attempt began, and what that attempt has spent.
    pub(crate) after_step: u32,
    pub(crate) attempt_spent: Totals,
    pub(crate) attempt: Attempt,
}

/// What also starts anew with each attempt, and when a stopped run is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) ending: Option<Ending>,
    pub(crate) stalls: Stalls,
    pub(crate) bad_replies: u32,
    pub(crate) rejections: u32,
    /// What the model was last told of a failed check.
    #[serde(default)]
    pub(crate) rejection: Option<String>,
    pub(crate) error: Option<ModelError>,
    pub(crate) retries: u32,
    pub(crate) overflows: u32,
    pub(crate) retry_at_ms: u64,
    pub(crate) fell_back: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum WrapUp {
    #[default]
    NotYet,
    Asked(Reason),
    Done(Reason),
    /// The limits changed afterwards, and the model has not heard.
    Lifted,
}
