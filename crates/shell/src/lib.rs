//! The `bash` and `job` tools of Windlass, and the sandbox that their commands run in.
//!
//! ```no_run
//! # use windlass_runtime::{Agent, Scripted};
//! # use windlass_shell::Shell;
//! # let model = Scripted::new();
//! let shell = Shell::builder("my-project").allow_network(true).build();
//! let agent = Agent::builder(model).tool(shell.tool()).tool(shell.job_tool());
//! let agent = agent.verifier(shell.verifier("cargo test"));
//! ```
//!
//! A run's first command starts its *keeper*, a small bash process that is confined once and is the
//! ancestor of every command. When its socket to this process closes, for whatever reason, it kills
//! them all.

mod background;
mod bash;
mod calls;
mod capture;
mod credentials;
mod decode;
mod environment;
mod escapes;
mod execution;
mod incidents;
mod invocation;
mod job_tool;
mod jobs;
mod keeper;
mod keepers;
mod launch;
mod layout;
mod limits;
mod link;
mod monitor;
mod options;
mod ports;
mod processes;
mod sandbox;
mod shell;
mod sys;
mod usage;
mod user_command;
mod verify;

use windlass_runtime::lock;

pub use credentials::credential_stores;
pub use jobs::{KeptJob, KeptJobError};
pub use sandbox::Confinement;
pub use shell::{Shell, ShellBuilder};
pub use user_command::CommandOutcome;
pub use windlass_net::HostRule;
