//! Sub-agents: a tool that runs the same loop with a fresh context, and returns only its answer.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use windlass_core::{
    Access, Decision, ErrorCode, Limits, Observation, Origin, Question, Reason, Stop, ToolKind,
    ToolSpec,
};

use crate::calls::account;
use crate::parts::Parts;
use crate::{CallContext, Error, Run, Store, Tool, ToolError, schema_of};

/// Sub-agents at this depth are offered no sub-agents of their own.
const MAX_DEPTH: u32 = 2;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The whole task; the sub-agent sees nothing else.
    pub(crate) task: String,
}

pub(crate) struct Delegate {
    spec: ToolSpec,
    /// Without one, the caller's own.
    agent: Option<Arc<Parts>>,
}

impl Delegate {
    pub(crate) fn to(agent: Arc<Parts>, name: &str, description: &str) -> Self {
        Self { spec: spec(name, description), agent: Some(agent) }
    }

    pub(crate) fn to_self() -> Self {
        let description = "Hand a self-contained task to a sub-agent with a fresh context, and get its \
                           answer. Several in one reply run side by side.";
        Self { spec: spec("delegate", description), agent: None }
    }

    /// `tool`, if it is a sub-agent.
    pub(crate) fn behind(tool: &dyn Tool) -> Option<&Self> {
        (tool as &dyn std::any::Any).downcast_ref()
    }

    /// The agent, on the caller's terms: its middleware, its watchers, and a share of its budget.
    pub(crate) fn child(
        &self,
        parent: &Parts,
        depth: u32,
        allowance: Option<Limits>,
    ) -> Arc<Parts> {
        let mut child = self.agent.as_deref().unwrap_or(parent).clone();
        if self.agent.is_some() {
            child.middleware.extend(parent.middleware.iter().cloned());
            child.observers.extend(parent.observers.iter().cloned());
            child.secrets = child.secrets.and(&parent.secrets);
            child.person.clone_from(&parent.person);
            child.store = parent.store.clone();
        } else {
            // The checks on the answer are about the whole task, of which this is a part.
            child.verifiers.clear();
            child.tools.retain(|tool| tool.kind != ToolKind::GiveUp);
            child.setup.policy.attempts = 1;
            (child.setup.policy.review, child.setup.policy.plan_first) = (false, false);
        }
        if depth >= MAX_DEPTH {
            child.tools.retain(|tool| tool.access != Access::Delegate);
        }
        child.stepper = None;
        child.setup.host = Value::Null;
        child.setup.limits =
            allowance.map_or(child.setup.limits, |share| share.min(child.setup.limits));
        let mut child = child.settled();
        // The snapshots are the root run's, and so is the receipt that is made from them.
        Arc::make_mut(&mut child).setup.snapshots = false;
        child
    }
}

fn spec(name: &str, description: &str) -> ToolSpec {
    ToolSpec::new(name, description, schema_of::<Args>(), Access::Delegate).kind(ToolKind::Delegate)
}

/// Starts the call's run or, after a crash or an approval, takes it up where it was.
async fn work(agent: Arc<Parts>, task: String, context: &CallContext) -> Result<(), Error> {
    let id = context.run.id.child(context.id);
    if !agent.store.has(&id) {
        let origin = Origin::Parent { run: context.run.id.clone(), call: context.id };
        return Run::start(agent, id, task.into(), Some(origin))?
            .under(context)
            .finish()
            .await
            .map(drop);
    }
    let journal = agent.store.open(&id)?;
    let state = journal.state();
    if state.stop().is_some_and(|stop| stop.reason != Reason::AwaitingApproval) {
        return Ok(());
    }
    let answer = context.grant.answer.clone().filter(|_| state.question().is_some());
    let run = Run::resume(agent, journal).under(context);
    answer.into_iter().try_fold(run, Run::with_answer)?.finish().await.map(drop)
}

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let Args { task } = serde_json::from_value(args)?;
        let caller: &Parts =
            context.caller.downcast_ref().expect("the driver puts its parts there");
        let agent = self.child(
            &caller.as_escalated_in(&context.run.id)?,
            context.run.depth + 1,
            context.grant.allowance,
        );
        work(agent, task, &context).await?;
        report(&caller.store, &context)
    }
}

/// The observation of a call whose sub-agent has stopped.
pub(crate) fn report(store: &Store, context: &CallContext) -> Result<Observation, ToolError> {
    let child = store.state(&context.run.id.child(context.id))?;
    let Some(Stop { reason, answer, detail, ended, .. }) = child.stop().cloned() else {
        let mut lost = Observation::error(ErrorCode::Interrupted, "the sub-agent was cut off");
        account(&child, &mut lost);
        return Ok(lost);
    };
    let (answer, detail) = (answer.unwrap_or_default(), detail.unwrap_or_default());
    let code = match reason {
        Reason::Interrupted => ErrorCode::Interrupted,
        Reason::Denied => ErrorCode::Denied,
        _ => ErrorCode::ToolFailed,
    };
    let mut observation = match reason {
        Reason::Answered => Observation::new(answer),
        _ => Observation::error(
            code,
            format!("the sub-agent stopped ({reason}): {detail}\n{answer}").trim_end(),
        ),
    };
    observation
        .text
        .extend(ended.iter().map(|what| format!("\n[Ended with the sub-agent: {what}]")));
    account(&child, &mut observation);
    if let Some(question) = child.question().filter(|_| reason == Reason::AwaitingApproval) {
        // No rule: the answer must reach the sub-agent, whose rules are its own.
        let question = Question::new(&question.reason, &question.detail);
        let _ = context.passed_up.set(Decision::Ask(question));
    } else if reason == Reason::Denied {
        let _ = context.passed_up.set(Decision::Stop(detail));
    }
    Ok(observation)
}
