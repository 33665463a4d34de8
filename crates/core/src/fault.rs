//! How a model call can fail, and how long to wait before the next try.

use serde::{Deserialize, Serialize};

use crate::RunId;

const FIRST_WAIT_MS: u64 = 500;
const LONGEST_WAIT_MS: u64 = 30_000;
/// A provider that asks for a longer wait than this is taken to be out of service.
const LONGEST_ASKED_WAIT_MS: u64 = 5 * 60 * 1000;

/// A model call that gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What the harness should do about it.
    pub fault: Fault,
    /// What happened, in the provider's words, and what the user can do. It must hold no key.
    pub message: String,
    /// How long the provider asked us to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

impl ModelError {
    /// An error without a requested wait.
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), retry_after_ms: None }
    }

    /// The wait before retry number `attempt` of `step`, or `None` if waiting is pointless.
    ///
    /// The jitter comes from the run's random id: runs spread out, yet a replay waits alike.
    pub(crate) fn wait_ms(&self, attempt: u32, run: &RunId, step: u32) -> Option<u64> {
        let jitter = blake3::hash(format!("{run} {step} {attempt}").as_bytes()).as_bytes()[0];
        let ceiling = (FIRST_WAIT_MS << (attempt - 1).min(16)).min(LONGEST_WAIT_MS);
        let spread = |ms: u64| ms * u64::from(jitter) / 255;
        match self.retry_after_ms {
            Some(asked) if asked > LONGEST_ASKED_WAIT_MS => None,
            Some(asked) => Some(asked + spread(asked / 10)),
            None => Some(ceiling / 2 + spread(ceiling / 2)),
        }
    }
}

/// The kinds of [`ModelError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fault {
    /// It may pass: a throttle, an overload, a cut or silent stream. The request is sent again.
    Transient,
    /// The context is too long for the model. It is compacted and sent again.
    Overflow,
    /// The key is missing or wrong. The run stops.
    Auth,
    /// The balance or quota is spent. The run stops.
    Billing,
    /// Anything else that a retry can't mend. The run stops.
    Fatal,
    /// The harness cut the call, for an interrupt or the deadline.
    Cancelled,
}
