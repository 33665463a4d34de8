//! Everything that shapes a run's requests and decisions, as the journal records it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Limits, Price, Role, is_default};

/// A run's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setup {
    /// The system prompt, with the project's conventions and memory.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<ToolSpec>,
    /// The model that does the work.
    pub model: ModelInfo,
    /// The model that takes over when retries run out.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback_model: Option<ModelInfo>,
    /// The model that condenses big observations and summarises old steps.
    #[serde(skip_serializing_if = "is_default")]
    pub summary_model: Option<ModelInfo>,
    /// The models of the second attempt and of later ones. The last takes all that remain.
    #[serde(skip_serializing_if = "is_default")]
    pub escalation: Vec<ModelInfo>,
    /// The five budgets.
    pub limits: Limits,
    /// When to go on, and when to give up.
    pub policy: Policy,
    /// The names of the verifiers that an answer must pass, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub verifiers: Vec<String>,
    /// The command of the first verifier that runs one.
    #[serde(skip_serializing_if = "is_default")]
    pub check: Option<String>,
    /// Whether the files are saved before each change.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshots: bool,
    /// Whatever the program that drives the run needs to resume it. The core never reads it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub host: Value,
}

impl Setup {
    /// The tools that a request describes.
    pub(crate) fn sent_tools(&self) -> Vec<ToolSpec> {
        self.tools.iter().filter(|tool| !tool.deferred).cloned().collect()
    }

    /// The model that plays `role`.
    pub fn model_for(&self, role: Role) -> &ModelInfo {
        let other = match role {
            Role::Main => None,
            Role::Fallback => self.fallback_model.as_ref(),
            Role::Escalated(place) => self.escalation.get(place),
            Role::Summary => self.summary_model.as_ref(),
        };
        other.unwrap_or(&self.model)
    }

    /// Which model takes the steps of this attempt, counted from 1.
    pub fn role_in(&self, attempt: u32) -> Role {
        let failures = (attempt as usize).saturating_sub(1).min(self.escalation.len());
        failures.checked_sub(1).map_or(Role::Main, Role::Escalated)
    }
}

/// The rules on answers, stalls and retries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Policy {
    /// Accept no answer before a tool has been tried.
    pub require_evidence: bool,
    /// Have a fresh model call check the answer against the request and the observations.
    pub review: bool,
    /// Only read, until a person has approved a plan.
    pub plan_first: bool,
    /// How many answers may be rejected before the run stops as `unverified`.
    pub verify_rounds: u32,
    /// How many attempts a message gets. One that ends `unverified` or `stalled` is taken back, and
    /// the next starts with a fresh context. All share the budgets.
    pub attempts: u32,
    /// How many attempts other runs make beside this one. The model counts its own after those.
    #[serde(skip_serializing_if = "is_default")]
    pub attempt_offset: u32,
    /// How often a cycle of calls occurs before the model is warned; 0 turns detection off.
    /// Two more rounds after the warning stop the run.
    pub stall_repeats: u32,
    /// How long a deliberate wait may go on seeing the same result.
    pub stall_wait_ms: u64,
    /// How often a failed request is sent again.
    pub retries: u32,
    /// The answer is JSON, so the stop has it without the code fence that it may stand in.
    #[serde(skip_serializing_if = "is_default")]
    pub json_answer: bool,
    /// When the user steers, start no more of the latest reply's calls, except those that read.
    /// It is off in a stored policy that lacks it, so that a workflow replays as it ran.
    #[serde(default)]
    pub hold_overtaken: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            require_evidence: false,
            review: false,
            plan_first: false,
            verify_rounds: 5,
            attempts: 1,
            attempt_offset: 0,
            stall_repeats: 3,
            stall_wait_ms: 10 * 60 * 1000,
            retries: 5,
            json_answer: false,
            hold_overtaken: true,
        }
    }
}

/// What the harness must know about a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelInfo {
    /// `PROVIDER/NAME`.
    pub name: String,
    /// Input and output together, in tokens.
    pub context_window: u64,
    /// The most output to ask for, in tokens.
    pub max_output: u64,
    /// Its price, where known.
    #[serde(skip_serializing_if = "is_default")]
    pub price: Option<Price>,
    /// It reads slowly and is lost in long text, so observations are cut hard.
    #[serde(skip_serializing_if = "is_default")]
    pub is_small: bool,
}

impl ModelInfo {
    /// A model of which nothing is known: 32,768 tokens of window, 8,192 of output, no price.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            context_window: 32_768,
            max_output: 8_192,
            price: None,
            is_small: false,
        }
    }

    /// The tokens that input may fill, leaving room for a reply.
    pub(crate) fn room(&self) -> u64 {
        self.context_window - self.max_output.min(self.context_window / 4)
    }
}

impl Default for ModelInfo {
    fn default() -> Self {
        Self::new("")
    }
}

/// A tool, as the model and the scheduler know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name by which the model calls it.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// What it may touch.
    pub access: Access,
    /// What sort of tool it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: ToolKind,
    /// It can be called, but is left out of requests. Another tool tells the model of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: bool,
    /// It keeps a call from changing anything when its [`Grant`](crate::Grant) says so, and may
    /// therefore run before a plan is approved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_read_only_mode: bool,
}

impl ToolSpec {
    /// A tool with a ready-made schema.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        access: Access,
    ) -> Self {
        let (name, description) = (name.into(), description.into());
        let (kind, deferred, has_read_only_mode) = Default::default();
        Self { name, description, parameters, access, kind, deferred, has_read_only_mode }
    }

    /// Says what sort of tool it is.
    pub fn kind(self, kind: ToolKind) -> Self {
        Self { kind, ..self }
    }
}

/// What sort of thing a tool does. Approvals, checkpoints and displays go by this, not by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolKind {
    /// Lists the directory at its `path` argument.
    List,
    /// Reads the file at its `path` argument.
    Read,
    /// Searches below its `path` argument.
    Search,
    /// Makes or changes the file at its `path` argument, or those of the patch in its `input`.
    /// [`Call::edited_paths`](crate::Call::edited_paths) gives them.
    Edit,
    /// Runs its `command` argument in a shell.
    Command,
    /// Runs the user's own check.
    Check,
    /// Watches, types into or stops a background command.
    Job,
    /// Queries a database.
    Query,
    /// Fetches its `url` argument.
    Fetch,
    /// Keeps the run's plan.
    Plan,
    /// Ends the attempt as `unverified`, for its `reason` argument.
    GiveUp,
    /// Reads or writes lasting facts.
    Memory,
    /// Runs a sub-agent.
    Delegate,
    /// Stands for a call of the tool in its `name` argument, with its `arguments`. That call is
    /// the one that is judged, journaled and run.
    Dispatch,
    /// Acts in another system, such as an MCP server, which no sandbox confines and no checkpoint
    /// takes back. Unless it only reads, a call needs consent or a rule.
    External,
    /// Anything else.
    #[default]
    Other,
}

/// What a tool may touch, which decides how its calls are ordered and what a crash means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// Changes nothing. Calls run side by side, and again after a crash.
    Read,
    /// May change the world. Calls run alone and in order, and never twice.
    Write,
    /// Keeps the agent's own notes. Calls run in order, are safe to repeat and are no evidence.
    Notes,
    /// Runs a sub-agent. Calls run side by side, share the budget and resume after a crash.
    Delegate,
}
