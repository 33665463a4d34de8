//! The tools that work on files, and those that let a long task keep its bearings.
//!
//! - [`Files`] lists, reads, searches, writes and edits, confined to a workspace.
//! - [`Conventions`] puts a project's `AGENTS.md` files and its skills into the system prompt.
//! - [`Memory`] keeps facts from run to run, and finds again what has left the context.
//! - [`SecretGuard`] finds the secrets in a project's `.env` files, and keeps them whole.
//! - [`plan_tool`] lets the model keep a list of steps.

mod conventions;
mod disk;
mod error;
mod files;
mod image;
mod memory;
mod plan;
mod project;
mod secret_guard;

use windlass_runtime::lock;

pub use conventions::{Conventions, Definition, Definitions};
pub use error::Error;
pub use files::{Files, Leads};
pub use image::load_image;
pub use memory::{Fact, Memory, Scope};
pub use plan::plan_tool;
pub use secret_guard::SecretGuard;
pub use windlass_text::decode_text;

/// Does blocking work off the runtime's thread. A panic in it is the caller's panic.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// `count` and `noun`, in the plural where that is needed.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
