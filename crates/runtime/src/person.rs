//! The two things that a run can wait for a person to do. Neither counts as working time.

use async_trait::async_trait;
use windlass_core::{Answer, Context, Question, Record, State};

/// Whoever approves calls and plans. A run without one stops as `awaiting_approval`.
#[async_trait]
pub trait Person: Send + Sync + 'static {
    /// Their answer, or `None` if they have left. Sub-agents may ask at the same time.
    async fn answer(&self, question: &Question) -> Option<Answer>;
}

/// Holds a live run after any record, for as long as it likes. Sub-agents run through.
#[async_trait]
pub trait Stepper: Send + Sync + 'static {
    /// `state` and `context` include `record`. At `CallStarted` the tool has not run yet.
    async fn pause(&self, record: &Record, state: &State, context: &Context) -> Stepping;
}

/// How a held run goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stepping {
    /// As it would have.
    Continue,
    /// Without the call that was about to run. Anywhere else, as `Continue`.
    Skip,
    /// To a stop, as `interrupted`.
    Stop,
}
