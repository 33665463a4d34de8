//! The settings of a run. Each is a flag, a `WINDLASS_*` variable and a key in config, by one name.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};
use windlass::models::{ModelConfig, ProviderConfig, Reasoning};
use windlass::tools::{Hook, McpConfig};
use windlass::{Limits, Money, Policy, Price};

const MODEL: &str = "Model";
const BUDGETS: &str = "Budgets, for each message";
const CHECKS: &str = "Checks";
const PERMISSIONS: &str = "Permissions";
const TOOLS: &str = "Tools";

/// What is unset here is taken from the next layer of config, and in the end from the defaults.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    /// The model, such as deepseek/deepseek-chat or compatible/NAME [default: the embedded one]
    #[arg(short, long, value_name = "PROVIDER/NAME", help_heading = MODEL)]
    pub(crate) model: Option<String>,
    /// Where the provider is; compatible/NAME needs it
    #[arg(long, value_name = "URL", help_heading = MODEL)]
    pub(crate) base_url: Option<String>,
    /// The model's window, in tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = MODEL)]
    pub(crate) context_window: Option<u64>,
    /// Native tool calls, or thought and action as JSON text [default: native]
    #[arg(long, help_heading = MODEL)]
    pub(crate) protocol: Option<Protocol>,
    /// How hard the model thinks, where that can be set
    #[arg(long, value_name = "off|low|medium|high", help_heading = MODEL)]
    pub(crate) reasoning: Option<Reasoning>,
    /// Dollars per million tokens, where the catalogue has no price
    #[arg(long, value_name = "IN,OUT", help_heading = MODEL)]
    pub(crate) price: Option<Written<Price>>,
    /// How often a request that may pass is sent again [default: 5]
    #[arg(long, value_name = "N", help_heading = MODEL)]
    pub(crate) retries: Option<u32>,
    /// The model that takes over when retries run out
    #[arg(long, value_name = "PROVIDER/NAME", help_heading = MODEL)]
    pub(crate) fallback_model: Option<String>,
    /// The model that condenses big outputs and summarises old steps
    #[arg(long, value_name = "PROVIDER/NAME", help_heading = MODEL)]
    pub(crate) summary_model: Option<String>,

    /// Model replies [default: 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = BUDGETS)]
    pub(crate) max_steps: Option<u64>,
    /// Tool calls [default: 500]
    #[arg(long, value_name = "N", help_heading = BUDGETS)]
    pub(crate) max_tool_calls: Option<u64>,
    /// Input and output tokens [default: 20000000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = BUDGETS)]
    pub(crate) max_tokens: Option<u64>,
    /// Dollars [default: 10, where the price is known]
    #[arg(long, value_name = "DOLLARS", help_heading = BUDGETS)]
    pub(crate) max_cost: Option<Money>,
    /// Working time, such as 90s or 2h [default: 60m]
    #[arg(long, value_name = "TIME", help_heading = BUDGETS)]
    pub(crate) timeout: Option<Written<Time>>,
    /// Warn when a cycle of calls has run this often, and stop two later; 0 is off [default: 3]
    #[arg(long, value_name = "N", help_heading = BUDGETS)]
    pub(crate) stall_repeats: Option<u32>,
    /// How long a deliberate wait may see no change [default: 10m]
    #[arg(long, value_name = "TIME", help_heading = BUDGETS)]
    pub(crate) stall_wait: Option<Written<Time>>,

    /// The answer counts only when this command exits 0
    #[arg(long, value_name = "CMD", help_heading = CHECKS)]
    pub(crate) verify: Option<String>,
    /// How many answers may fail their checks [default: 5]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = CHECKS)]
    pub(crate) verify_rounds: Option<u32>,
    /// No answer before a tool has been tried [default: on with the embedded model]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = CHECKS)]
    pub(crate) require_evidence: Option<bool>,
    /// Have a fresh model call check the answer against the request and the observations
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = CHECKS)]
    pub(crate) review: Option<bool>,
    /// Only read, propose a plan, and wait for its approval
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = CHECKS)]
    pub(crate) plan: Option<bool>,

    /// What needs your consent [default: auto]
    #[arg(long, value_name = "MODE", help_heading = PERMISSIONS)]
    pub(crate) approval: Option<Approval>,
    /// Run commands without the sandbox
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = PERMISSIONS)]
    pub(crate) no_sandbox: Option<bool>,
    /// Let commands use the network, and offer http_get
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = PERMISSIONS)]
    pub(crate) allow_network: Option<bool>,
    /// Let http_get reach this private host; may repeat
    #[arg(long, value_name = "HOST[:PORT]", help_heading = PERMISSIONS)]
    pub(crate) allow_host: Vec<String>,
    /// Let the file tools read here too; may repeat
    #[arg(long, value_name = "PATH", help_heading = PERMISSIONS)]
    pub(crate) allow_read: Vec<PathBuf>,
    /// Allow writing here too; may repeat
    #[arg(long, value_name = "PATH", help_heading = PERMISSIONS)]
    pub(crate) allow_write: Vec<PathBuf>,
    /// Run calls like this without asking, such as 'bash(git push *)'; may repeat
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    pub(crate) allow: Vec<String>,
    /// Refuse calls like this; may repeat
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    #[serde(rename = "deny", alias = "deny_rule")]
    pub(crate) deny_rule: Vec<String>,
    /// End the run at a call like this; may repeat
    #[arg(long, value_name = "RULE", help_heading = PERMISSIONS)]
    pub(crate) stop_on: Vec<String>,

    /// A database, or a CSV or TSV file, for query_sql; may repeat
    #[arg(long, value_name = "URL_OR_FILE", help_heading = TOOLS)]
    pub(crate) db: Vec<String>,
    /// A JSON file of mcpServers; may repeat
    #[arg(long, value_name = "FILE", help_heading = TOOLS)]
    pub(crate) mcp_config: Vec<PathBuf>,
    /// Take no snapshots; the run can then not be rewound
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = TOOLS)]
    pub(crate) no_checkpoints: Option<bool>,
    /// Neither read nor write memory
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = TOOLS)]
    pub(crate) no_memory: Option<bool>,

    // The tables are in config only. They may hold secrets, so a journal never has them.
    #[arg(skip)]
    #[serde(skip_serializing)]
    pub(crate) providers: BTreeMap<String, ProviderConfig>,
    #[arg(skip)]
    #[serde(skip_serializing)]
    pub(crate) models: BTreeMap<String, ModelConfig>,
    #[arg(skip)]
    #[serde(skip_serializing, rename = "mcpServers")]
    pub(crate) mcp_servers: McpConfig,
    #[arg(skip)]
    #[serde(skip_serializing)]
    pub(crate) hooks: Vec<Hook>,
}

impl Options {
    /// The keys of the tables.
    pub(crate) const TABLES: [&str; 4] = ["providers", "models", "mcpServers", "hooks"];

    pub(crate) fn limits(&self) -> Limits {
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
        policy.require_evidence = self.require_evidence.unwrap_or(self.is_embedded());
        policy.review = on(self.review);
        policy.plan_first = on(self.plan);
        policy.verify_rounds = self.verify_rounds.unwrap_or(policy.verify_rounds);
        policy.stall_repeats = self.stall_repeats.unwrap_or(policy.stall_repeats);
        policy.stall_wait_ms =
            self.stall_wait.as_ref().map_or(policy.stall_wait_ms, |time| time.value.0);
        policy.retries = self.retries.unwrap_or(policy.retries);
        policy
    }

    pub(crate) fn model_name(&self) -> &str {
        self.model.as_deref().unwrap_or("local")
    }

    pub(crate) fn is_embedded(&self) -> bool {
        provider(self.model_name()) == "local"
    }
}

/// Whether a switch is set, and on.
pub(crate) fn on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

/// The `PROVIDER` of `PROVIDER/NAME`.
pub(crate) fn provider(model: &str) -> &str {
    model.split('/').next().unwrap_or(model)
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Protocol {
    Native,
    Json,
}

/// Each is stricter than the one before.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Approval {
    #[default]
    Auto,
    Ask,
    ReadOnly,
}

/// A span of time in milliseconds, written as `90s`, `1h 30m` or a number of seconds.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) u64);

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds =
            text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match seconds.or_else(|| humantime::parse_duration(text).ok()).map(|time| time.as_millis())
        {
            Some(ms @ 1..) => Ok(Self(ms.min(1 << 50) as u64)),
            _ => Err(format!("`{text}` is not a time above zero, such as 90s or 2h")),
        }
    }
}

/// A value that is stored as the user wrote it.
#[derive(Clone)]
pub(crate) struct Written<T> {
    text: String,
    pub(crate) value: T,
}

impl<T: FromStr> FromStr for Written<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Ok(Self { text: text.into(), value: text.parse()? })
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Written<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        value.as_str().unwrap_or(&value.to_string()).parse().map_err(serde::de::Error::custom)
    }
}
