//! The loop between a language model and the real world. It always stops, never loses a step, and
//! can show its work.
//!
//! A `Host` opens a `Session` that does all that `windlass run` does, with the same guards:
//!
//! ```no_run
//! # async fn example() -> Result<(), windlass::host::Error> {
//! use windlass::{Host, Settings};
//!
//! let session = Host::new().session(Settings::load(".")?).await?;
//! let stop = session.send("Fix the failing test").await?;
//! # Ok(())
//! # }
//! ```
//!
//! Below that, and with nothing added, an [`Agent`] is a [`Model`] with [`Tool`]s. The model only asks for calls; the agent runs them,
//! hands back each [`Observation`] and asks again, until it has an answer or a limit ends the run.
//!
//! ```
//! use windlass::{Access, Agent, FnTool, Scripted};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct City {
//!     /// The city's name, in English.
//!     name: String,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), windlass::Error> {
//! let weather = FnTool::new("weather", "Today's weather in a city.", |city: City| async move {
//!     Ok(format!("{}: 6 °C, light rain", city.name))
//! });
//! // A scripted model stands in for `models::Hosted::builder("deepseek/deepseek-flash").build()?`.
//! let model = Scripted::new()
//!     .call("weather", serde_json::json!({"name": "Hangzhou"}))
//!     .answer("Take a coat and an umbrella.");
//! let agent = Agent::builder(model).tool(weather.access(Access::Read)).build()?;
//! let stop = agent.run("What should I wear in Hangzhou?").await?;
//! assert_eq!(stop.answer.as_deref(), Some("Take a coat and an umbrella."));
//! # Ok(())
//! # }
//! ```
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `host` | `Host`, `Session`, `Settings`: all that `windlass run` does, with the next two | yes |
//! | `hosted` | `models::Hosted`: providers over HTTP | yes |
//! | `tools` | files, the sandboxed shell, approvals, checkpoints, memory | yes |
//! | `local` | `models::Local`: the embedded model | no |
//! | `sql`, `http`, `mcp` | `tools::Sql`, `tools::HttpGet`, `tools::McpConfig` | no |
//! | `syntax`, `scaling` | the file tools parse edited programs; they scale large pictures | no |
//! | `trace`, `debugger`, `otel` | replay and pages; the terminal debugger; OpenTelemetry | no |
//!
//! What is documented here is the public API. The `windlass-*` crates are its parts, and what else
//! they export may change in any release. Variants of [`Event`] and of the errors may gain fields,
//! so match them with `..`.

pub use windlass_core::{
    Access, Answer, Ask, AttemptSummary, Block, Call, CallId, ChangedFile, CheckResult, Context,
    Decision, ErrorCode, Event, Facts, Fault, FileChange, Finish, Image, Json, Lane, Limits,
    Message, ModelError, ModelInfo, Money, NoticeKind, Observation, Origin, PlanItem, PlanStatus,
    Policy, Price, Purpose, Question, Reason, Receipt, Record, Reply, Retry, Role, RunId, Setup,
    State, Stop, ToolCall, ToolKind, ToolSpec, Totals, Usage, Waiting,
};
pub use windlass_runtime::{
    Agent, AgentBuilder, AskUser, Assist, Assisted, CallContext, Choice, Delta, Error, FnTool,
    Form, GlobError, Hidden, Inquiry, Journal, JsonProtocol, Listing, Middleware, Model, Observer,
    PathGlob, Person, Progress, Protected, Remote, Request, Respondent, Run, RunInfo, Scripted,
    Secrets, Snapshots, StandIn, Stepper, Stepping, Store, SubAgent, Tool, ToolError, Update,
    UserMessage, Verifier, async_trait, parse_answer, schema_of,
};

#[cfg(feature = "host")]
pub use windlass_host::{Host, Session, Settings, Workspace};

/// The rest of what a [`Host`] takes and gives.
#[cfg(feature = "host")]
pub mod host {
    pub use windlass_host::{
        Application, ByteSize, Ceiling, ConfigFile, CustomCommand, CustomCommands, DiffMask,
        Environment, Error, Home, McpTable, Options, OutputSchema, Protocol, Request, Served,
        Service, SessionBuilder, SessionUpdate, Source, Spending, Spent, Subscription, Time,
        Warnings, Work, Written,
    };
}

/// Models to build an agent around: `Hosted` for a provider over HTTP, `Local` for the embedded one.
pub mod models {
    #[cfg(feature = "local")]
    pub use windlass_local::Local;
    #[cfg(feature = "hosted")]
    pub use windlass_models::{
        Api, BuildError, Catalogue, CatalogueEntry, CatalogueError, Discovery, Hosted,
        HostedBuilder, ModelConfig, Preset, PriceConfig, ProviderConfig, Providers, Reasoning,
    };
}

/// Ready-made tools, and the middleware that guards them.
///
/// | For | Start at |
/// |---|---|
/// | listing, reading, searching and changing files | `Files` |
/// | commands, in a sandbox | `Shell` |
/// | which calls run, wait or are refused | `Approvals`, `Hook` |
/// | `AGENTS.md` and skills, lasting facts, a plan | `Conventions`, `Memory`, `plan_tool` |
/// | databases, the web, MCP servers | `Sql`, `HttpGet`, `McpConfig` |
pub mod tools {
    #[cfg(feature = "tools")]
    pub use windlass_approvals::{Approvals, BadRule, Hook, HookReply, Mode, When};
    #[cfg(feature = "http")]
    pub use windlass_connectors::HttpGet;
    #[cfg(feature = "mcp")]
    pub use windlass_connectors::{McpConfig, McpConfigError, McpLogin, McpLoginError, McpServers};
    #[cfg(feature = "sql")]
    pub use windlass_connectors::{Sql, SqlError};
    #[cfg(feature = "tools")]
    pub use windlass_shell::{
        CommandOutcome, Confinement, HostRule, KeptJob, KeptJobError, Shell, ShellBuilder,
        credential_stores,
    };
    #[cfg(feature = "tools")]
    pub use windlass_tools::{
        Conventions, Definition, Definitions, Error, Fact, Files, Leads, Memory, Scope,
        SecretGuard, decode_text, load_image, plan_tool,
    };
}

/// Snapshots of a run's workspace: see what the run changed, and take it back.
///
/// [`Checkpoints`](checkpoint::Checkpoints) is the observer that takes them,
/// [`History`](checkpoint::History) gives diffs, and [`Rewind`](checkpoint::Rewind) restores files.
#[cfg(feature = "tools")]
pub mod checkpoint {
    pub use windlass_checkpoint::{
        Action, Bounds, Checkpoints, DiffOptions, Error, History, Merge, Protection, Rewind,
        WorkingCopy,
    };
}

/// Views of a run, all made from its journal. Start at [`Trace`](trace::Trace).
#[cfg(feature = "trace")]
pub mod trace {
    #[cfg(feature = "otel")]
    pub use windlass_trace::Otel;
    #[cfg(feature = "debugger")]
    pub use windlass_trace::{Breakpoint, LiveDebugger, debug};
    pub use windlass_trace::{Error, Replay, Request, Trace};
}

/// The examples in these pages of the manual are compiled with the tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/library.md")]
    struct Library;
    #[doc = include_str!("../../../docs/files.md")]
    struct Files;
    #[doc = include_str!("../../../docs/secrets.md")]
    struct Secrets;
    #[doc = include_str!("../../../docs/memory.md")]
    struct Memory;
    #[cfg(feature = "local")]
    #[doc = include_str!("../../../docs/embedded-model.md")]
    struct EmbeddedModel;
}
