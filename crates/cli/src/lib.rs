//! The inside of the `windlass` command. Programs should use the `windlass` crate: nothing here is
//! kept stable between releases.

mod acp;
mod args;
mod chat;
mod commands;
mod display;
mod exit;
mod follow;
#[doc(hidden)]
pub mod hosting;
mod input;
mod json_lines;
mod output;
mod prompt;
mod signals;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod static_libc;

use std::process::ExitCode;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_libc::use_built_in_lookups();
    let args::Cli { command, chat } = args::Cli::read();
    exit::with(|| {
        // One run starts sooner on one thread. Among many, each sync of a journal would hold up all.
        let mut runtime = match command {
            Some(args::Command::Serve(_)) => tokio::runtime::Builder::new_multi_thread(),
            _ => tokio::runtime::Builder::new_current_thread(),
        };
        let runtime = runtime.enable_all().build()?;
        let outcome = runtime.block_on(commands::dispatch(command, chat));
        // A thread that still waits for a silent pipe or a name server must not hold up the exit.
        runtime.shutdown_background();
        outcome
    })
}
