//! An agent: a model, tools and rules, from which any number of runs can start.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use windlass_core::{Event, Limits, Money, Policy, RunId, Setup, Stop, ToolSpec};

use crate::delegate::{Delegate, ToolFilter};
use crate::isolation::{Apart, Isolation, Outer};
use crate::parts::{Parts, add_paragraph};
use crate::registry::Registry;
use crate::verifier::{SchemaAnswer, TypedAnswer};
use crate::{
    Error, Journal, Middleware, Model, Observer, Person, Run, RunInfo, Secrets, Stepper, Store,
    SubAgent, Tool, UserMessage, Verifier, schema_of,
};

/// A model with its tools and rules. Clones are cheap, and runs may go side by side.
#[derive(Clone)]
pub struct Agent(pub(crate) Arc<Parts>);

impl Agent {
    /// Begins an agent around `model`, with no tools and the default limits.
    pub fn builder(model: impl Model) -> AgentBuilder {
        let mut setup = Setup::default();
        setup.system = include_str!("prompts/system.txt").trim_end().into();
        let parts = Parts {
            shared_system: setup.system.clone(),
            setup,
            model: Arc::new(model),
            fallback_model: None,
            summary_model: None,
            escalation: vec![],
            tools: Registry::default(),
            middleware: vec![],
            verifiers: vec![],
            observers: vec![],
            person: None,
            stepper: None,
            secrets: Secrets::default(),
            store: Store::at(""),
            keeps_tools_open: false,
        };
        AgentBuilder { parts, tools: vec![], offered: None, store: None }
    }

    /// Runs `task` to its end.
    pub async fn run(&self, task: impl Into<UserMessage>) -> Result<Stop, Error> {
        self.start(task)?.finish().await
    }

    /// Journals `task` as a new run, which works while it is being followed.
    pub fn start(&self, task: impl Into<UserMessage>) -> Result<Run, Error> {
        self.start_named(Store::new_id(), task)
    }

    /// As [`start`](Self::start), for a caller that needed the name first: see [`Store::new_id`].
    pub fn start_named(&self, run: RunId, task: impl Into<UserMessage>) -> Result<Run, Error> {
        let plain =
            !run.as_str().is_empty() && run.as_str().chars().all(|c| c.is_ascii_alphanumeric());
        if !plain || self.store().has(&run) {
            return Err(Error::RunName(run));
        }
        Run::start(self.0.clone(), run, task.into(), None)
    }

    /// Carries on a run that stopped or was killed, with this agent's model, tools and limits.
    /// The run keeps its own system prompt.
    pub fn resume(&self, journal: Journal) -> Run {
        Run::resume(self.0.clone(), journal)
    }

    /// Summarises all the steps of a stopped run, to make room for what comes next.
    pub fn compact(&self, journal: Journal) -> Run {
        let stopped = journal.state().stop().is_some();
        let mut run = self.resume(journal);
        run.open_with(|opening| {
            opening.retain(|event| !stopped || *event != Event::Resumed);
            opening.extend(stopped.then_some(Event::CompactionAsked));
        });
        run
    }

    /// What its tools keep going for `run`.
    #[doc(hidden)]
    pub fn running(&self, run: &RunInfo) -> Vec<String> {
        self.0.tools.running(run)
    }

    /// Ends all that.
    #[doc(hidden)]
    pub async fn close_tools(&self, run: &RunInfo) {
        self.0.tools.close(run).await;
    }

    /// The settings that its new runs record.
    pub fn setup(&self) -> &Setup {
        &self.0.setup
    }

    /// Where its runs are kept.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// This agent as a tool for another. It draws on the caller's budget, and the caller's
    /// middleware judges its calls too.
    pub fn into_tool(self, name: &str, description: &str) -> impl Tool + use<> {
        Delegate::to(self.0, name, description)
    }
}

/// The options of an [`Agent`].
#[must_use]
pub struct AgentBuilder {
    parts: Parts,
    tools: Vec<Arc<dyn Tool>>,
    offered: Option<ToolFilter>,
    store: Option<Store>,
}

impl AgentBuilder {
    fn with(mut self, change: impl FnOnce(&mut Parts)) -> Self {
        change(&mut self.parts);
        self
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool) -> Self {
        self.tools([Arc::new(tool) as Arc<dyn Tool>])
    }

    /// Adds several tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds the `delegate` tool, by which the agent hands a task to a fresh copy of itself.
    pub fn delegation(self) -> Self {
        self.delegation_to([])
    }

    /// As [`delegation`](Self::delegation), where the model may also name one of `agents`.
    pub fn delegation_to(self, agents: impl IntoIterator<Item = SubAgent>) -> Self {
        self.tool(Delegate::to_self(agents.into_iter().collect()))
    }

    /// Offers only those of its tools that `keep` picks, whenever they are added.
    pub fn only_tools(self, keep: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        Self { offered: Some(Arc::new(keep)), ..self }
    }

    /// Lets that tool's sub-agents work in copies of the workspace.
    #[doc(hidden)]
    pub fn isolation(mut self, isolation: Arc<dyn Isolation>) -> Self {
        for tool in &mut self.tools {
            if let Some(able) = Delegate::behind(&**tool).and_then(|it| it.isolating(&isolation)) {
                *tool = Arc::new(able);
            }
        }
        self
    }

    /// Makes the agent of an [`Isolation`]. To the observers that `equip` adds, its runs are
    /// sub-agents.
    #[doc(hidden)]
    pub fn apart(self, equip: impl FnOnce(Self) -> Self) -> Result<Apart, Error> {
        let own = self.parts.observers.len();
        let mut agent = equip(self);
        for observer in &mut agent.parts.observers[own..] {
            *observer = Arc::new(Outer(observer.clone()));
        }
        Ok(Apart(agent.build()?.0))
    }

    /// Adds a paragraph to the system prompt.
    pub fn instructions(self, text: &str) -> Self {
        self.own_instructions(text).with(|parts| add_paragraph(&mut parts.shared_system, text))
    }

    /// Adds a paragraph that the copies to which it delegates don't get, such as one on its role.
    pub fn own_instructions(self, text: &str) -> Self {
        self.with(|parts| add_paragraph(&mut parts.setup.system, text))
    }

    /// Replaces the system prompt.
    pub fn system_prompt(self, text: &str) -> Self {
        self.with(|parts| (parts.setup.system, parts.shared_system) = (text.into(), text.into()))
    }

    /// Sets all five budgets.
    pub fn limits(self, limits: Limits) -> Self {
        self.with(|parts| parts.setup.limits = limits)
    }

    /// Sets the budget of model replies.
    pub fn max_steps(self, steps: u64) -> Self {
        self.with(|parts| parts.setup.limits.steps = steps)
    }

    /// Sets the budget of tool calls.
    pub fn max_tool_calls(self, calls: u64) -> Self {
        self.with(|parts| parts.setup.limits.tool_calls = calls)
    }

    /// Sets the budget of tokens, input and output together.
    pub fn max_tokens(self, tokens: u64) -> Self {
        self.with(|parts| parts.setup.limits.tokens = tokens)
    }

    /// Sets the budget of money. It applies where the model's price is known.
    pub fn max_cost(self, cost: Money) -> Self {
        self.with(|parts| parts.setup.limits.cost_usd = cost)
    }

    /// Sets the budget of working time.
    pub fn timeout(self, time: Duration) -> Self {
        self.with(|parts| {
            parts.setup.limits.time_ms = time.as_millis().try_into().unwrap_or(u64::MAX)
        })
    }

    /// Sets the rules on answers, stalls and retries.
    pub fn policy(self, policy: Policy) -> Self {
        self.with(|parts| {
            let json_answer = parts.setup.policy.json_answer || policy.json_answer;
            parts.setup.policy = policy;
            parts.setup.policy.json_answer = json_answer;
        })
    }

    /// Sets the model that takes over when retries run out.
    pub fn fallback_model(self, model: impl Model) -> Self {
        self.with(|parts| parts.fallback_model = Some(Arc::new(model)))
    }

    /// Sets the model that condenses big observations and summarises old steps.
    pub fn summary_model(self, model: impl Model) -> Self {
        self.with(|parts| parts.summary_model = Some(Arc::new(model)))
    }

    /// Sets how many attempts a message gets. With `Checkpoints` among the observers, a failed
    /// one's files are put back.
    pub fn attempts(self, attempts: u32) -> Self {
        self.with(|parts| parts.setup.policy.attempts = attempts)
    }

    /// Adds the model of the next of those [`attempts`](Self::attempts), and of all after it.
    pub fn escalate(self, model: impl Model) -> Self {
        self.with(|parts| parts.escalation.push(Arc::new(model)))
    }

    /// Adds the `give_up` tool, by which the model ends an attempt as `unverified`.
    pub fn allow_giving_up(self) -> Self {
        self.tool(crate::give_up::tool())
    }

    /// Adds middleware.
    pub fn middleware(self, middleware: impl Middleware) -> Self {
        self.with(|parts| parts.middleware.push(Arc::new(middleware)))
    }

    /// Adds a check that the answer must pass.
    pub fn verifier(self, verifier: impl Verifier) -> Self {
        self.with(|parts| parts.verifiers.push(Arc::new(verifier)))
    }

    /// Accepts only an answer that is a `T` in JSON; [`parse_answer`](crate::parse_answer) reads it.
    pub fn typed_answer<T: DeserializeOwned + JsonSchema>(self) -> Self {
        let schema = schema_of::<T>();
        let parse = |value| serde_json::from_value::<T>(value).map(drop);
        self.ask_for_json(&schema).verifier(TypedAnswer { schema, parse })
    }

    /// Accepts only an answer that is JSON of this JSON Schema. The stop has the JSON alone.
    pub fn answer_schema(self, schema: &Value) -> Result<Self, Error> {
        let validator = jsonschema::validator_for(schema);
        let validator = validator.map_err(|why| Error::Schema(why.to_string()))?;
        let agent = self.ask_for_json(schema).verifier(SchemaAnswer(validator));
        Ok(agent.with(|parts| parts.setup.policy.json_answer = true))
    }

    fn ask_for_json(self, schema: &Value) -> Self {
        self.own_instructions(&format!(
            "Your final answer must be JSON alone, and fit this schema: {schema}"
        ))
    }

    /// Adds an observer.
    pub fn observer(self, observer: impl Observer) -> Self {
        self.with(|parts| parts.observers.push(Arc::new(observer)))
    }

    /// Sets who is asked for approvals.
    pub fn person(self, person: impl Person) -> Self {
        self.with(|parts| parts.person = Some(Arc::new(person)))
    }

    /// Sets what holds the run between records.
    pub fn stepper(self, stepper: impl Stepper) -> Self {
        self.with(|parts| parts.stepper = Some(Arc::new(stepper)))
    }

    /// Masks these values in observations, messages and errors.
    pub fn secrets(self, secrets: Secrets) -> Self {
        self.with(|parts| parts.secrets = parts.secrets.and(&secrets))
    }

    /// Keeps runs in `store`. Without one, they live in a temporary directory that goes with the agent.
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Journals what your program needs to rebuild this agent when it resumes a run.
    pub fn host_data(self, data: Value) -> Self {
        self.with(|parts| parts.setup.host = data)
    }

    /// Leaves what the tools keep going alive at a stop, until [`Agent::close_tools`].
    #[doc(hidden)]
    pub fn keep_tools_open(self) -> Self {
        self.with(|parts| parts.keeps_tools_open = true)
    }

    /// Checks the tools' names, and makes the agent.
    pub fn build(self) -> Result<Agent, Error> {
        let Self { mut parts, tools, offered, store } = self;
        tools.into_iter().try_for_each(|tool| parts.tools.add(tool))?;
        offered.into_iter().for_each(|keep| parts.tools.retain(&*keep));
        parts.store = store.map_or_else(Store::temporary, Ok)?;
        Ok(Agent(parts.settled()))
    }
}
