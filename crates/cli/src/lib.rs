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

use std::process::ExitCode;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let args::Cli { command, chat } = args::Cli::read();
    exit::with(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(commands::dispatch(command, chat));
        // A thread that still waits for a silent pipe or a name server must not hold up the exit.
        runtime.shutdown_background();
        outcome
    })
}
