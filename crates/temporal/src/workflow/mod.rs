//! The workflows. They must stay deterministic: no I/O, no clock but Temporal's, no hash order.

mod dispatcher;
mod driver;
mod mailbox;
mod reader;

use std::error::Error;

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ChildWorkflowOptions, ContinueAsNewOptions, SyncWorkflowContext, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};
use windlass_core::Reason;
use windlass_runtime::driving::the_loop;

use self::dispatcher::refusal;
use self::driver::WorkflowDriver;
use self::mailbox::{LoopWorkflow, Mailbox};
pub(crate) use self::reader::ReadWorkflow;
use crate::wire::{Ended, Opening, Resumption, Start, Verdict};

/// How much steering may wait for the next step.
const MOST_STEERING_BYTES: usize = 1 << 20;

type Context = WorkflowContext<RunWorkflow>;
type Objection = Box<dyn Error + Send + Sync>;

/// One run.
#[workflow]
#[derive(Default)]
pub(crate) struct RunWorkflow {
    mailbox: Mailbox,
}

impl LoopWorkflow for RunWorkflow {
    fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }

    fn mailbox_mut(&mut self) -> &mut Mailbox {
        &mut self.mailbox
    }

    fn continue_as_new(ctx: &Context, start: Start) -> WorkflowResult<()> {
        match ctx.continue_as_new(start, ContinueAsNewOptions::default())? {}
    }

    async fn run_child(
        ctx: &Context,
        start: Start,
        options: ChildWorkflowOptions,
    ) -> Option<Ended> {
        ctx.start_child_workflow(Self::run, start, options).await.ok()?.result().await.ok()
    }
}

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "windlass.run")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        start: Start,
    ) -> WorkflowResult<Ended> {
        let mut driver = WorkflowDriver::open(ctx, start).await?.map_err(refusal)?;
        loop {
            let stop = the_loop(&mut driver).await?;
            let worked_ms = driver.close().await?;
            // A sub-agent's question is put to the user by the run that the user started.
            if stop.reason != Reason::AwaitingApproval || stop.run.is_child() {
                return Ok(Ended { stop, worked_ms });
            }
            driver = resumed(ctx).await?;
        }
    }

    #[update_validator(steer)]
    fn may_steer(&self, _: &WorkflowContextView, text: &String) -> Result<(), Objection> {
        let waiting: usize = self.mailbox.steering.iter().chain([text]).map(String::len).sum();
        match self.mailbox.stopped {
            Some((reason, _)) => {
                Err(format!("it has stopped ({reason}); resume it instead").into())
            }
            None if waiting > MOST_STEERING_BYTES => Err("over 1 MiB would be waiting".into()),
            None => Ok(()),
        }
    }

    #[update(name = "steer")]
    pub(crate) fn steer(&mut self, _: &mut SyncWorkflowContext<Self>, text: String) {
        self.mailbox.steering.push(text);
    }

    #[update_validator(resume)]
    fn may_resume(&self, _: &WorkflowContextView, asked: &Resumption) -> Result<(), Objection> {
        match self.mailbox.stopped.filter(|_| self.mailbox.resumption.is_none()) {
            Some((Reason::AwaitingApproval, at)) if asked.seen.is_none_or(|seen| seen == at) => {
                Ok(())
            }
            _ => Err("it is not waiting for this answer; watch it, steer it or cancel it".into()),
        }
    }

    #[update(name = "resume")]
    pub(crate) async fn resume(ctx: &mut WorkflowContext<Self>, asked: Resumption) -> Verdict {
        // Two that arrive together may both pass the validator.
        if ctx.state(|Self { mailbox }| mailbox.resumption.is_some()) {
            return Verdict::Refused("somebody else is answering it".into());
        }
        ctx.state_mut(|Self { mailbox }| {
            (mailbox.resumption, mailbox.verdict) = (Some(asked), None)
        });
        let regardless =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let is_given = |Self { mailbox }: &Self| mailbox.verdict.is_some();
        let _ = ctx.wait_condition_with_options(is_given, regardless.build()).await;
        ctx.state_mut(|Self { mailbox }| {
            mailbox.resumption = None;
            mailbox.verdict.take().unwrap_or(Verdict::Refused("it has ended".into()))
        })
    }
}

/// Waits, for days if need be and at no cost, until somebody answers or cancels the run.
async fn resumed(ctx: &Context) -> Result<WorkflowDriver<RunWorkflow>, WorkflowTermination> {
    loop {
        let is_due = |RunWorkflow { mailbox }: &RunWorkflow| {
            mailbox.resumption.is_some() && mailbox.verdict.is_none()
        };
        let cancelled = ctx.wait_condition(is_due).await.is_err();
        // A cancelled run is opened too, to answer its calls and record why it stopped.
        let asked =
            ctx.state(|RunWorkflow { mailbox }| mailbox.resumption.clone()).filter(|_| !cancelled);
        let opening = Opening::Resume(asked.unwrap_or_default());
        let opened = WorkflowDriver::open(ctx, Start { opening, home: None }).await?;
        let verdict = match &opened {
            _ if cancelled => Verdict::Refused("it has been cancelled".into()),
            Ok(driver) => Verdict::Resumed(driver.first()),
            Err(why) => Verdict::Refused(why.clone()),
        };
        ctx.state_mut(|RunWorkflow { mailbox }| mailbox.verdict = Some(verdict));
        if opened.is_ok() || cancelled {
            return opened.map_err(refusal);
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use temporalio_common::protos::temporal::api::history::v1::History;
    use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::*;

    /// A run with a scripted model and most kinds of command, from `one_run_survives_all_of_it`.
    /// A change that breaks its replay would strand the runs in flight: put it behind `patched`.
    fn recorded() -> History {
        History::decode(&include_bytes!("../../tests/fixtures/history-v1.binpb")[..]).unwrap()
    }

    async fn replay(history: History) -> Result<(), String> {
        let options = WorkflowReplayerOptions::new().register_workflow::<RunWorkflow>().unwrap();
        let replayer = WorkflowReplayer::new(options.build()).unwrap();
        replayer
            .replay_workflow(history.into())
            .await
            .map(drop)
            .map_err(|error| format!("{error:?}"))
    }

    #[tokio::test]
    async fn a_recorded_history_replays() {
        assert_eq!(replay(recorded()).await, Ok(()));
    }

    #[tokio::test]
    async fn a_history_whose_last_command_differs_does_not() {
        let mut history = recorded();
        let last = history.events.iter_mut().rev().find_map(|event| match &mut event.attributes {
            Some(Attributes::ActivityTaskScheduledEventAttributes(operation)) => {
                operation.activity_type.as_mut()
            }
            _ => None,
        });
        last.unwrap().name = "another".into();
        let error = replay(history).await.unwrap_err();
        assert!(error.to_lowercase().contains("nondetermin"), "{error}");
    }
}
