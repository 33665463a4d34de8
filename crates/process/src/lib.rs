//! Child processes that cannot outlive this one, for hooks, MCP servers and the shell.
//!
//! A [`watchdog`] acts when a pipe closes, which it does however this process ends, `kill -9`
//! included. A [`Child`] is a program whose watchdog ends it. A [`Process`] is any process, as the
//! system shows it.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> std::io::Result<()> {
//! let (child, pipes) = windlass_process::Child::spawn(std::process::Command::new("cat"))?;
//! drop(pipes.stdin);
//! assert!(child.exited().await.is_some_and(|status| status.success()));
//! # Ok(())
//! # }
//! ```

mod child;
mod environment;
mod tree;
mod watchdog;

pub use child::{Child, Pipes};
pub use environment::inherited;
pub use rustix::process::Signal;
pub use tree::Process;
pub use watchdog::{detached_shell, watchdog};
