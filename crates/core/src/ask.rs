//! A model call as the core decides on it: what it is for, and how big it may be.

use serde::{Deserialize, Serialize};

use crate::CallId;

/// A model call that the budgets and the window allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ask {
    /// What it is for.
    pub purpose: Purpose,
    /// The step that it makes or, for other purposes, follows.
    pub step: u32,
    /// Which model gets it.
    pub role: Role,
    /// The estimated input. A prompt for any purpose but a step is cut to fit it.
    pub input_tokens: u64,
    /// The output cap.
    pub max_output_tokens: u64,
    /// An answer would be rejected, so a model that can be constrained should call a tool.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub must_call: bool,
    /// No tool call would run, so a model that can be constrained should answer.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub must_answer: bool,
}

/// Why a model is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// To take the next step.
    Step,
    /// To check an answer.
    Review,
    /// To summarise the steps up to this one.
    Summary(u32),
    /// To condense this call's output.
    Condense(CallId),
}

/// Which of a run's models is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The one that the user named.
    Main,
    /// The one that takes over when retries run out.
    Fallback,
    /// The one at this place among those that later attempts escalate to.
    Escalated(usize),
    /// The one for summaries.
    Summary,
}
