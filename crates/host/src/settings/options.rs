//! The options of a run. Each is a flag, a `WINDLASS_*` variable and a key in config, by one name.
//!
//! A new one needs a line here and a rule in `ceiling.rs`. An untrusted project can't set it
//! unless `trust.rs` says so.

#![expect(rustdoc::broken_intra_doc_links, reason = "the comments are also the command's help")]

use std::collections::BTreeMap;
use std::path::PathBuf;

use windlass_approvals::{Hook, Mode};
use windlass_core::address::{split_password, without_keys};
use windlass_core::{Limits, Money, Policy, Price};
use windlass_models::{ModelConfig, ProviderConfig, Providers, Reasoning};
use windlass_net::HostRule;

use windlass_runtime::Assist;

use super::layer::options;
use super::schema::OutputSchema;
use super::values::{ByteSize, McpTable, Protocol, Time, Written};

const MODEL: &str = "Model";
const BUDGETS: &str = "Budgets, for each message";
const CHECKS: &str = "Checks";
const PERMISSIONS: &str = "Permissions";
const ISOLATION: &str = "Isolation";
const TOOLS: &str = "Tools";

options! {
    MODEL {
        /// The model, such as deepseek/deepseek-flash or compatible/NAME [default: the embedded one]
        model: Option<String> = [short, value_name = "PROVIDER/NAME"];
        /// Where the provider is; compatible/NAME needs it
        base_url: Option<String> = [value_name = "URL"];
        /// The model's window, in tokens
        context_window: Option<u64> = [value_name = "N"];
        /// Native tool calls, or thought and action as JSON text [default: native]
        protocol: Option<Protocol> = [value_name = "native|json"];
        /// Help for a small model [default: all for the embedded one and small served ones, else off]
        assist: Option<Assist> = [value_name = "off|prompt|grammar|all"];
        /// How hard the model thinks, where that can be set
        reasoning: Option<Reasoning> = [value_name = "off|low|medium|high"];
        /// Dollars per million tokens, where the catalogue has no price
        price: Option<Written<Price>> = [value_name = "IN,OUT"];
        /// How often a request that may pass is sent again [default: 5]
        retries: Option<u32> = [value_name = "N"];
        /// The model that takes over when retries run out
        fallback_model: Option<String> = [value_name = "PROVIDER/NAME"];
        /// The model that condenses big outputs and summarises old steps
        summary_model: Option<String> = [value_name = "PROVIDER/NAME"];
        /// More text for the system prompt
        instructions: Option<String> = [value_name = "TEXT", allow_hyphen_values = true];
        /// Work as this agent of .windlass/agents, with its prompt, model and tools
        agent: Option<String> = [value_name = "NAME"];
    }
    BUDGETS {
        /// Model replies [default: 100]
        max_steps: Option<u64> = [value_name = "N"];
        /// Tool calls [default: 500]
        max_tool_calls: Option<u64> = [value_name = "N"];
        /// Input and output tokens [default: 20000000]
        max_tokens: Option<u64> = [value_name = "N"];
        /// Dollars [default: 10, unless the model is on your own server]
        max_cost: Option<Money> = [value_name = "DOLLARS"];
        /// Dollars for all your runs together, from midnight to midnight
        max_cost_per_day: Option<Money> = [value_name = "DOLLARS"];
        /// Working time, such as 90s or 2h [default: 60m]
        timeout: Option<Written<Time>> = [value_name = "TIME"];
        /// Warn when a cycle of calls has run this often, and stop two later; 0 is off [default: 3]
        stall_repeats: Option<u32> = [value_name = "N"];
        /// How long a deliberate wait may see no change [default: 10m]
        stall_wait: Option<Written<Time>> = [value_name = "TIME"];
    }
    CHECKS {
        /// The answer counts only when this command exits 0
        verify: Option<String> = [value_name = "CMD"];
        /// How many answers may fail their checks [default: 5]
        verify_rounds: Option<u32> = [value_name = "N"];
        /// After an unverified or stalled attempt, put the files back and start afresh [default: 1]
        attempts: Option<u32> = [value_name = "N"];
        /// The model of the next attempt; may repeat, and each adds an attempt by default
        escalate: Vec<String> = [value_name = "PROVIDER/NAME"];
        /// No answer before a tool has been tried [default: on with an assisted model]
        require_evidence: Option<bool> = [value_name = "BOOL"];
        /// Have a fresh model call check the answer against the request and the observations
        review: Option<bool> = [value_name = "BOOL"];
        /// The answer must be JSON of the JSON Schema in this file
        output_schema: Option<OutputSchema> = [value_name = "FILE"];
        /// Only read, propose a plan, and wait for its approval
        plan: Option<bool> = [value_name = "BOOL"];
    }
    PERMISSIONS {
        /// What needs your consent [default: auto]
        approval: Option<Mode> = [value_name = "auto|ask|read-only"];
        /// Run commands without the sandbox
        no_sandbox: Option<bool> = [value_name = "BOOL"];
        /// Let commands use the network, and offer http_get
        allow_network: Option<bool> = [value_name = "BOOL"];
        /// Let commands and http_get reach this host, and not the rest of the network; may repeat
        allow_domain: Vec<Written<HostRule>> = [value_name = "HOST[:PORT]"];
        /// Let http_get reach this private host; may repeat
        allow_host: Vec<String> = [value_name = "HOST[:PORT]"];
        /// Let the file tools read here too; may repeat
        allow_read: Vec<PathBuf> = [value_name = "PATH"];
        /// Allow writing here too; may repeat
        allow_write: Vec<PathBuf> = [value_name = "PATH"];
        /// Let no tool or command read these paths; may repeat
        hide: Vec<String> = [value_name = "GLOB"];
        /// Let no tool or command change these paths, or add a match; may repeat
        protect: Vec<String> = [value_name = "GLOB"];
        /// Show what is hidden by default, such as a credential store or a .env file; may repeat
        reveal: Vec<String> = [value_name = "GLOB"];
        /// Run calls like this without asking, such as 'bash(git push *)'; may repeat
        allow: Vec<String> = [value_name = "RULE"];
        /// Refuse calls like this; may repeat
        #[serde(alias = "deny_rule")]
        deny: Vec<String> = [long = "deny-rule", id = "deny_rule", value_name = "RULE"];
        /// End the run at a call like this; may repeat
        stop_on: Vec<String> = [value_name = "RULE"];
        /// Memory that commands may hold together, such as 4G [default: 3/4 of the machine's]
        max_memory: Option<Written<ByteSize>> = [value_name = "SIZE"];
        /// Processes and threads that commands may have together [default: 8192]
        max_processes: Option<u64> = [value_name = "N"];
        /// Disk space that commands must leave free [default: 1G]
        min_free_disk: Option<Written<ByteSize>> = [value_name = "SIZE"];
    }
    ISOLATION {
        /// Work in a copy of the workspace; `windlass apply` brings the changes over
        isolate: Option<bool> = [value_name = "BOOL"];
        /// Make this many isolated attempts side by side, and keep the first that passes --verify
        parallel: Option<u32> = [value_name = "N"];
    }
    TOOLS {
        /// A database, a workbook, a CSV or JSON Lines file, or a folder, for query_sql; may repeat
        db: Vec<String> = [value_name = "URL_OR_FILE"];
        /// A JSON file of mcpServers; may repeat
        mcp_config: Vec<PathBuf> = [value_name = "FILE"];
        /// Take no snapshots; the run can then not be rewound
        no_checkpoints: Option<bool> = [value_name = "BOOL"];
        /// Neither read nor write memory
        no_memory: Option<bool> = [value_name = "BOOL"];
    }
    ;
    /// Providers of your own, and changes to the presets.
    providers = "providers": BTreeMap<String, ProviderConfig>;
    /// What the catalogue lacks or has wrong.
    models = "models": BTreeMap<String, ModelConfig>;
    /// MCP servers, by name.
    mcp_servers = "mcpServers": McpTable;
    /// Programs that judge calls, messages and stops.
    hooks = "hooks": Vec<Hook>;
}

impl Options {
    /// The budgets.
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.steps = self.max_steps.unwrap_or(limits.steps);
        limits.tool_calls = self.max_tool_calls.unwrap_or(limits.tool_calls);
        limits.tokens = self.max_tokens.unwrap_or(limits.tokens);
        limits.cost_usd = self.max_cost.unwrap_or(limits.cost_usd);
        limits.time_ms = self.timeout.as_ref().map_or(limits.time_ms, |time| time.value.0);
        limits
    }

    pub(crate) fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        policy.require_evidence = on(self.require_evidence);
        policy.review = on(self.review);
        policy.plan_first = on(self.plan);
        policy.verify_rounds = self.verify_rounds.unwrap_or(policy.verify_rounds);
        policy.attempts = self.attempts.unwrap_or(self.escalate.len() as u32 + 1);
        policy.stall_repeats = self.stall_repeats.unwrap_or(policy.stall_repeats);
        policy.stall_wait_ms =
            self.stall_wait.as_ref().map_or(policy.stall_wait_ms, |time| time.value.0);
        policy.retries = self.retries.unwrap_or(policy.retries);
        policy
    }

    /// How many attempts run side by side.
    pub(crate) fn lanes(&self) -> u32 {
        self.parallel.unwrap_or(1)
    }

    /// Whether the run works in a copy of its workspace.
    pub fn is_isolated(&self) -> bool {
        on(self.isolate) || self.lanes() > 1
    }

    /// Why `--parallel` can't be done, if it can't.
    pub(crate) fn check_lanes(&self) -> Result<(), String> {
        let (lanes, limits) = (self.lanes(), self.limits());
        match lanes {
            0 | 1 => Ok(()),
            17.. => Err("this can be at most 16".into()),
            _ if self.verify.is_none() => {
                Err("the winner is the first to pass a check, so name one with --verify".into())
            }
            _ if limits.steps < lanes.into() => {
                Err("the attempts share the budgets, so raise --max-steps".into())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn domains(&self) -> impl Iterator<Item = HostRule> {
        self.allow_domain.iter().map(|host| host.value.clone())
    }

    /// The model that takes the steps.
    pub fn model_name(&self) -> &str {
        self.model.as_deref().unwrap_or("local")
    }

    /// Whether that is the embedded one.
    pub fn is_embedded(&self) -> bool {
        provider(self.model_name()) == "local"
    }

    /// Whether it is one of OpenAI's that are trained on `apply_patch`, whoever serves it.
    pub(crate) fn knows_patches(&self) -> bool {
        let name = self.model_name().to_lowercase();
        let name = name.rsplit('/').next().unwrap_or_default();
        let generation = name.split_once("gpt-").and_then(|(_, rest)| rest.chars().next());
        generation.is_some_and(|digit| ('5'..='9').contains(&digit))
            || ["gpt-4.1", "gpt-oss", "codex"].iter().any(|family| name.contains(family))
            || ["o3", "o4"].contains(&name.split('-').next().unwrap_or_default())
    }

    /// The presets, with the user's own providers and models.
    pub fn providers(&self) -> Providers {
        Providers::new(self.providers.clone(), self.models.clone())
    }

    /// Whether these would change a session's tools, and not only its model, budgets or checks.
    pub(crate) fn shape_tools(&self) -> bool {
        self.keys().any(|key| !matches!(Self::heading(key), Some(MODEL | BUDGETS | CHECKS)))
    }

    /// The key of a count that is 0, and can't be.
    pub(super) fn zero_count(&self) -> Option<&'static str> {
        let counts = [
            ("context_window", self.context_window),
            ("max_steps", self.max_steps),
            ("max_tokens", self.max_tokens),
            ("max_processes", self.max_processes),
            ("attempts", self.attempts.map(u64::from)),
            ("parallel", self.parallel.map(u64::from)),
            ("verify_rounds", self.verify_rounds.map(u64::from)),
        ];
        counts.into_iter().find_map(|(key, count)| (count == Some(0)).then_some(key))
    }

    /// These without the keys and passwords that their addresses may hold.
    pub(crate) fn without_secrets(mut self) -> Self {
        self.base_url = self.base_url.map(|url| without_keys(&url));
        for source in self.db.iter_mut().chain(&mut self.base_url) {
            *source = split_password(source).0;
        }
        self
    }
}

/// Whether a switch is set, and on.
pub(crate) fn on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

/// The `PROVIDER` of `PROVIDER/NAME`.
pub fn provider(model: &str) -> &str {
    model.split('/').next().unwrap_or(model)
}
