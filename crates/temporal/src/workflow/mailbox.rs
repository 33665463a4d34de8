//! What users have sent to a run's workflow, and what they may know of it.

use temporalio_sdk::{ChildWorkflowOptions, WorkflowContext, WorkflowResult};
use windlass_core::Reason;

use crate::wire::{Ended, Resumption, Start, Verdict};

/// Lies between the workflow's update handlers and its loop.
#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) steering: Vec<String>,
    /// Why the run has stopped, and after how many records.
    pub(super) stopped: Option<(Reason, u64)>,
    pub(super) resumption: Option<Resumption>,
    pub(super) verdict: Option<Verdict>,
}

/// What the loop's driver needs from the workflow that it runs in.
pub(super) trait LoopWorkflow: Sized + 'static {
    fn mailbox(&self) -> &Mailbox;
    fn mailbox_mut(&mut self) -> &mut Mailbox;
    /// Ends this workflow, and starts it again with an empty history.
    fn continue_as_new(ctx: &WorkflowContext<Self>, start: Start) -> WorkflowResult<()>;
    /// Runs another like it to its end.
    async fn run_child(
        ctx: &WorkflowContext<Self>,
        start: Start,
        options: ChildWorkflowOptions,
    ) -> Option<Ended>;
}
