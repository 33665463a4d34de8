//! What middleware decides about a call, and what a person is asked and answers.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A middleware's verdict on a call that is about to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// No objection.
    Allow,
    /// Run it with these arguments instead.
    Change(Value),
    /// Tell the model this, and go on.
    Deny(String),
    /// Run it only if a person agrees.
    Ask(Question),
    /// End the run as `denied`, for this reason.
    Stop(String),
}

/// Something that needs a person's consent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Why consent is needed, in a line.
    pub reason: String,
    /// All of what would happen: the whole command, the diff or the plan.
    pub detail: String,
    /// What [`Answer::Always`] covers. Later questions of this run with an equal rule are not asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

impl Question {
    /// A question that can only be answered for this once.
    pub fn new(reason: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { reason: reason.into(), detail: detail.into(), rule: None }
    }

    /// Lets the person answer "always" for `rule`.
    pub fn rule(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }
}

/// A person's answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Yes, this once.
    Once,
    /// Yes, and for the question's rule until the run ends.
    Always,
    /// No, with a reason for the model, which may be empty.
    No(String),
}

impl Answer {
    /// Whether it consents.
    pub fn is_yes(&self) -> bool {
        !matches!(self, Self::No(_))
    }
}
