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

pub use credentials::credential_stores;
pub use sandbox::Confinement;
pub use shell::{Shell, ShellBuilder};

/// Locks a mutex whose data stays sound even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
