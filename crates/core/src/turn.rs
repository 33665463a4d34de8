//! The part of the state that belongs to one user message.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::candidate::Candidate;
use crate::reason::Ending;
use crate::stall::Stalls;
use crate::{CallId, ModelError, Purpose, Reason, Totals};

/// What starts anew with each user message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    pub(crate) attempt: Attempt,
}

/// What also starts anew when a stopped run is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) ending: Option<Ending>,
    pub(crate) stalls: Stalls,
    pub(crate) bad_replies: u32,
    pub(crate) rejections: u32,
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
