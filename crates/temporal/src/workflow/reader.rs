//! Reading a run's files from a machine that does not share them.

use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use crate::wire::{Activities, Page, Span};

/// Fetches one page, or `None` if there is no such file.
#[workflow]
#[derive(Default)]
pub(crate) struct ReadWorkflow;

#[workflow_methods]
impl ReadWorkflow {
    #[run(name = "windlass.read")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        span: Span,
    ) -> WorkflowResult<Option<Page>> {
        let options = ActivityOptions::with_start_to_close_timeout(Duration::from_secs(10))
            .retry_policy(RetryPolicy::builder().maximum_attempts(4).build());
        Ok(ctx.execute_activity(Activities::read, span, options.build()).await?)
    }
}
