//! What the core asks its driver to do.

use serde::{Deserialize, Serialize};

use crate::{Answer, Ask, AttemptSummary, Call, Event, Limits, NoticeKind, Question, Stop};

/// The next thing to do. Each ends in the [`Event`] that its description names.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Call a model: `Requested`, then `Replied` or `ModelFailed`.
    Ask(Ask),
    /// Put a call through the middleware: `CallStarted`, `Asked` or `Observed`.
    Start(Call, Grant),
    /// Wait for a running call: `Observed`, or `Asked` for a sub-agent.
    Observe,
    /// Cut the running calls short, then as [`Observe`](Self::Observe).
    Abort,
    /// Report a call that a crash cut off, with what it had printed: `Observed`.
    Recover(Call),
    /// Put the question to a person: `Answered`, or `Unattended`.
    Approve(Question),
    /// Run the verifier at this place in the setup on this answer: `Verified`.
    Verify(usize, String),
    /// Run the check before the work: `Baseline`.
    Baseline {
        /// How long it may take.
        time_ms: u64,
        /// How much of its output the model is shown.
        max_bytes: usize,
    },
    /// Take back what the steps from this one on have done: `Restored`, or `Halted`.
    Restore(u32),
    /// Give this stop's receipt the files that the snapshots show as changed: `Stopped`.
    Conclude(Stop),
    /// Record what `Context::compact` makes of this: `Compacted`, or `AttemptFailed`.
    Compact(Compaction),
    /// Do nothing until this working time.
    Wait(u64),
    /// Record a decision that needs nothing from outside.
    Record(Event),
    /// The run is over.
    Stop(Stop),
}

/// The terms on which a call may start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grant {
    /// The most text that its observation may hold.
    pub max_bytes: usize,
    /// What a person said about this very call.
    pub answer: Option<Answer>,
    /// Whether the middleware has already seen it.
    pub admitted: bool,
    /// A sub-agent's share of the budgets.
    pub allowance: Option<Limits>,
    /// It must change nothing, because no plan is approved yet.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub reads_only: bool,
}

/// A decision to shrink the context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compaction {
    /// Replace the observations up to this step by one line each.
    Stub(u32),
    /// Replace the steps up to `through` by a summary.
    Summarise {
        /// The last step to go.
        through: u32,
        /// The model's summary. Without one, the steps are listed.
        summary: Option<String>,
        /// The plan and the files changed, which must survive.
        facts: String,
        /// The room for the summary.
        max_tokens: u64,
    },
    /// Replace a failed attempt's steps by an account of them.
    Restart {
        /// The attempt.
        attempt: AttemptSummary,
        /// What it was last told of a failed check.
        rejection: Option<String>,
        /// The room for the account.
        max_bytes: usize,
    },
}

impl NoticeKind {
    /// The event that tells the model this.
    #[doc(hidden)]
    pub fn event(self, detail: &str) -> Event {
        Event::Notice { kind: self, text: self.text(detail) }
    }

    pub(crate) fn give(self, detail: &str) -> Effect {
        Effect::Record(self.event(detail))
    }
}
