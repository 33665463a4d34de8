//! Sub-agents: a tool that runs the same loop with a fresh context, and returns only its answer.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_core::{
    Access, Decision, ErrorCode, Limits, Observation, Origin, Question, Reason, Stop, ToolKind,
    ToolSpec,
};

use crate::calls::account;
use crate::parts::{Parts, add_paragraph};
use crate::{CallContext, Error, Isolation, Model, Run, Store, Tool, ToolError, schema_of};

/// Sub-agents at this depth are offered no sub-agents of their own.
const MAX_DEPTH: u32 = 2;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// The whole task; the sub-agent sees nothing else.
    pub(crate) task: String,
    /// It is in the schema only where there are names to give.
    #[schemars(skip)]
    pub(crate) agent: Option<String>,
}

pub(crate) type ToolFilter = Arc<dyn Fn(&ToolSpec) -> bool + Send + Sync>;

/// A named variant of the calling agent, for [`delegation_to`](crate::AgentBuilder::delegation_to).
/// It has the caller's middleware and a share of its budget, and never a tool that the caller lacks.
#[derive(Clone)]
#[must_use]
pub struct SubAgent {
    name: String,
    description: String,
    instructions: String,
    model: Option<Arc<dyn Model>>,
    tools: Option<ToolFilter>,
}

impl SubAgent {
    /// The caller chooses by `description`. `instructions` are added to the system prompt.
    pub fn new(name: &str, description: &str, instructions: &str) -> Self {
        let [name, description, instructions] = [name, description, instructions].map(String::from);
        Self { name, description, instructions, model: None, tools: None }
    }

    /// Sets its model, in place of the caller's.
    pub fn model(self, model: impl Model) -> Self {
        Self { model: Some(Arc::new(model)), ..self }
    }

    /// Offers it only those of the caller's tools that `keep` picks.
    pub fn only_tools(self, keep: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        Self { tools: Some(Arc::new(keep)), ..self }
    }
}

pub(crate) struct Delegate {
    spec: ToolSpec,
    /// Without one, the caller's own.
    agent: Option<Arc<Parts>>,
    named: Vec<SubAgent>,
    isolation: Option<Arc<dyn Isolation>>,
}

impl Delegate {
    pub(crate) fn to(agent: Arc<Parts>, name: &str, description: &str) -> Self {
        Self { spec: spec(name, description), agent: Some(agent), isolation: None, named: vec![] }
    }

    pub(crate) fn to_self(named: Vec<SubAgent>) -> Self {
        let description = "Hand a self-contained task to a sub-agent with a fresh context, and get its \
                           answer. Several in one reply run side by side.";
        let mut spec = spec("delegate", description);
        if !named.is_empty() {
            let names = Vec::from_iter(named.iter().map(|agent| &agent.name));
            let uses = named.iter().map(|agent| format!("\n{}: {}", agent.name, agent.description));
            let about = format!("Leave out for a copy of you.{}", uses.collect::<String>());
            spec.parameters["properties"]["agent"] =
                json!({"type": "string", "enum": names, "description": about});
        }
        Self { spec, agent: None, isolation: None, named }
    }

    /// This tool with the argument `isolated`, if its agent is the caller's own.
    pub(crate) fn isolating(&self, isolation: &Arc<dyn Isolation>) -> Option<Self> {
        let mut spec = self.spec.clone();
        let description = "Work in a copy, merged at the end; for edits side by side.";
        spec.parameters["properties"]["isolated"] =
            json!({"type": "boolean", "description": description});
        let (isolation, named) = (Some(isolation.clone()), self.named.clone());
        self.agent.is_none().then_some(Self { spec, agent: None, isolation, named })
    }

    /// Has a sub-agent do `task` in a copy, and merges its changes if it answers.
    async fn call_apart(
        &self,
        isolation: &dyn Isolation,
        Args { task, agent }: Args,
        caller: &Parts,
        context: &CallContext,
    ) -> Result<Observation, ToolError> {
        let id = context.run.id.child(context.id);
        let reason = || Some(caller.store.state(&id).ok()?.stop()?.reason);
        if reason().is_none_or(|reason| reason == Reason::AwaitingApproval) {
            let apart = isolation.enter(&id, &task).await.map_err(Error::Isolation)?;
            let parts = apart.0.as_escalated_in(&context.run.id)?;
            let agent = self.child(&parts, agent.as_deref(), id.depth(), context.grant.allowance);
            let worked = match agent {
                Some(agent) => work(agent, task, context, true).await.map_err(ToolError::from),
                None => Err(gone()),
            };
            isolation.leave(&id).await;
            worked?;
        }
        let mut observation = report(&caller.store, context)?;
        let merged = match reason() {
            Some(Reason::Answered) => isolation.merge(&id).await,
            _ => Err("It did not finish.".into()),
        };
        let note = merged.unwrap_or_else(|why| {
            observation.error.get_or_insert(ErrorCode::ToolFailed);
            observation.changed.clear();
            format!("{why} None of its changes were merged; the user can `windlass apply {id}`.")
        });
        observation.text += &format!("\n[{note}]");
        Ok(observation)
    }

    /// `tool`, if it is a sub-agent.
    pub(crate) fn behind(tool: &dyn Tool) -> Option<&Self> {
        (tool as &dyn std::any::Any).downcast_ref()
    }

    /// The agent, on the caller's terms: its middleware, its watchers, and a share of its budget.
    /// It is `None` if there is no longer one of that `name`.
    pub(crate) fn child(
        &self,
        parent: &Parts,
        name: Option<&str>,
        depth: u32,
        allowance: Option<Limits>,
    ) -> Option<Arc<Parts>> {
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
            child.setup.policy.json_answer = false;
            child.setup.system.clone_from(&child.shared_system);
        }
        if let Some(name) = name {
            let named = self.named.iter().find(|agent| agent.name == name)?;
            add_paragraph(&mut child.setup.system, &named.instructions);
            child.model = named.model.clone().unwrap_or(child.model);
            named.tools.iter().for_each(|keep| child.tools.retain(&**keep));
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
        Some(child)
    }
}

fn gone() -> ToolError {
    ToolError::new(ErrorCode::UnknownTool, "that agent is no longer offered")
}

fn spec(name: &str, description: &str) -> ToolSpec {
    ToolSpec::new(name, description, schema_of::<Args>(), Access::Delegate).kind(ToolKind::Delegate)
}

/// Starts the call's run or, after a crash or an approval, takes it up where it was.
async fn work(
    agent: Arc<Parts>,
    task: String,
    context: &CallContext,
    is_apart: bool,
) -> Result<(), Error> {
    let id = context.run.id.child(context.id);
    if !agent.store.has(&id) {
        let origin = Origin::Parent { run: context.run.id.clone(), call: context.id };
        return Run::start(agent, id, task.into(), Some(origin))?
            .under(context)
            .apart(is_apart)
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
    let run = Run::resume(agent, journal).under(context).apart(is_apart);
    answer.into_iter().try_fold(run, Run::with_answer)?.finish().await.map(drop)
}

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let isolation = self.isolation.as_deref().filter(|_| args["isolated"] == true);
        let Args { task, agent } = serde_json::from_value(args)?;
        let caller: &Parts =
            context.caller.downcast_ref().expect("the driver puts its parts there");
        if let Some(isolation) = isolation {
            return self.call_apart(isolation, Args { task, agent }, caller, &context).await;
        }
        let agent = self.child(
            &caller.as_escalated_in(&context.run.id)?,
            agent.as_deref(),
            context.run.id.depth() + 1,
            context.grant.allowance,
        );
        work(agent.ok_or_else(gone)?, task, &context, false).await?;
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
