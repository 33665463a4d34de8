//! How a model call can fail, and how long to wait before the next try.

use serde::{Deserialize, Serialize};

use crate::reason::Ending;
use crate::{Reason, RunId, is_default};

const FIRST_WAIT_MS: u64 = 500;
const LONGEST_WAIT_MS: u64 = 30_000;
/// Doubling from this, five retries span 62 seconds.
const FIRST_THROTTLED_WAIT_MS: u64 = 2000;
const LONGEST_THROTTLED_WAIT_MS: u64 = 60_000;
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
    /// When a [`Fault::Transient`] may have passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Retry,
}

/// When to send a request again, if its provider names no time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Retry {
    /// Within seconds.
    #[default]
    Soon,
    /// At intervals that outlast a limit by the minute.
    OverAMinute,
    /// Not in this run, though a fallback model may take over.
    Never,
}

impl ModelError {
    /// An error without a requested wait.
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into(), retry_after_ms: None, retry: Retry::Soon }
    }

    /// The wait before retry number `attempt` of `step`, or `None` if waiting is pointless.
    ///
    /// The jitter comes from the run's random id: runs spread out, yet a replay waits alike.
    pub(crate) fn wait_ms(&self, attempt: u32, run: &RunId, step: u32) -> Option<u64> {
        let jitter = blake3::hash(format!("{run} {step} {attempt}").as_bytes()).as_bytes()[0];
        let doubled = |first: u64, longest| (first << (attempt - 1).min(16)).min(longest);
        let spread = |ms: u64| ms * u64::from(jitter) / 255;
        let at_least = |ms: u64| Some(ms + spread(ms / 10));
        match (self.retry, self.retry_after_ms) {
            (Retry::Never, _) => None,
            (_, Some(asked)) if asked > LONGEST_ASKED_WAIT_MS => None,
            (_, Some(asked)) => at_least(asked),
            (Retry::OverAMinute, None) => {
                at_least(doubled(FIRST_THROTTLED_WAIT_MS, LONGEST_THROTTLED_WAIT_MS))
            }
            (Retry::Soon, None) => {
                let half = doubled(FIRST_WAIT_MS, LONGEST_WAIT_MS) / 2;
                Some(half + spread(half))
            }
        }
    }

    /// How this ends `run`, if it can't pass. The refused request followed `step`, and a message of
    /// the user's was all that was new in it if `only_a_message`.
    pub(crate) fn ending(&self, run: &RunId, step: u32, only_a_message: bool) -> Option<Ending> {
        let advice = match self.fault {
            Fault::Transient => return None,
            Fault::CostCap => return Some(Ending::new(Reason::MaxCost, &self.message)),
            Fault::Filtered if step == 0 => "the task or the project's instructions, so start a \
                new run in other words or with another --model"
                .to_owned(),
            Fault::Filtered if only_a_message => format!(
                "your last message, and a resume would send it again. Go on in other words with \
                 `windlass fork {run} --at {step} MESSAGE`"
            ),
            Fault::Filtered => format!(
                "a tool's output in step {step}, or a message after it, and a resume would send it \
                 again. Go on from before it with `windlass fork {run} --at {} MESSAGE`, saying \
                 what to leave unread",
                step - 1
            ),
            _ => return Some(Ending::new(Reason::Failed, &self.message)),
        };
        let said = self.message.trim_end_matches('.');
        Some(Ending::new(
            Reason::Failed,
            format!("{said}. The filter most likely refused {advice}"),
        ))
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
    /// The provider stopped the model under its usage policy. The run stops, with no fallback.
    Policy,
    /// The provider's filter refused text in the context. The run stops, and says where to fork.
    Filtered,
    /// A cap on money that reaches beyond this run is spent. The run stops as `max_cost`.
    CostCap,
    /// Anything else that a retry can't mend. The run stops.
    Fatal,
    /// The harness cut the call, for an interrupt or the deadline.
    Cancelled,
}
