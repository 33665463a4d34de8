//! The `bash` tool of Windlass, and the sandbox that its commands run in.
//!
//! ```no_run
//! # use windlass_runtime::{Agent, Scripted};
//! # use windlass_shell::Shell;
//! # let model = Scripted::new();
//! let shell = Shell::builder("my-project").allow_network(true).build();
//! let agent = Agent::builder(model).tool(shell.tool()).verifier(shell.verifier("cargo test"));
//! ```
//!
//! A run's first command starts its *keeper*, a small bash process that is confined once and is the
//! ancestor of every command. When its socket to this process closes, for whatever reason, it kills
//! them all.

mod bash;
mod capture;
mod credentials;
mod decode;
mod environment;
mod job;
mod keeper;
mod keepers;
mod layout;
mod link;
mod options;
mod processes;
mod sandbox;
mod shell;
mod sys;
mod verify;

use windlass_runtime::lock;

pub use credentials::credential_stores;
pub use sandbox::Confinement;
pub use shell::{Shell, ShellBuilder};
