//! The loop between a language model and the real world. It always stops, never loses a step, and
//! can show its work.
//!
//! An [`Agent`] is a [`Model`] with [`Tool`]s. The model only asks for calls; the agent runs them,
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
//! // A scripted model stands in for `models::Hosted::builder("deepseek/deepseek-chat").build()?`.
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
//! | `hosted` | `models::Hosted`: providers over HTTP | yes |
//! | `tools` | files, the sandboxed shell, approvals, checkpoints, memory | yes |
//! | `local` | `models::Local`: the embedded model | no |
//! | `sql`, `http`, `mcp` | `tools::Sql`, `tools::HttpGet`, `tools::McpConfig` | no |
//! | `trace`, `debugger`, `otel` | replay and pages; the terminal debugger; OpenTelemetry | no |

pub use windlass_core::{
    Access, Answer, Ask, Block, Call, CallId, Context, Decision, ErrorCode, Event, Fault, Finish,
    Image, Limits, Message, ModelError, ModelInfo, Money, NoticeKind, Observation, Origin,
    PlanItem, PlanStatus, Policy, Price, Purpose, Question, Reason, Record, Reply, Role, RunId,
    Setup, State, Stop, ToolCall, ToolSpec, Totals, Usage,
};
pub use windlass_runtime::*;

/// Models to build an agent around.
pub mod models {
    #[cfg(feature = "local")]
    pub use windlass_local::Local;
    #[cfg(feature = "hosted")]
    pub use windlass_models::*;
}

/// Ready-made tools, and the middleware that guards them.
pub mod tools {
    #[cfg(any(feature = "sql", feature = "http", feature = "mcp"))]
    pub use windlass_connectors::*;
    #[cfg(feature = "tools")]
    pub use {windlass_approvals::*, windlass_shell::*, windlass_tools::*};
}

#[cfg(feature = "tools")]
pub use windlass_checkpoint as checkpoint;
#[cfg(feature = "trace")]
pub use windlass_trace as trace;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct TheManualsExampleCompiles;
