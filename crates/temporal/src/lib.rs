//! The Windlass loop as a Temporal workflow, for runs that outlive any one machine.
//!
//! The workflow drives the same loop over the same pure core as `windlass run`. Model calls and
//! tool calls are activities, and sub-agents are child workflows. To give runs tools of your own,
//! serve the task queue with a [`Worker`]:
//!
//! ```no_run
#![doc = include_str!("../examples/own_tool.rs")]
//! ```

mod args;
mod client;
mod server;
mod wire;
mod worker;
mod workflow;

use std::process::ExitCode;

use clap::Parser;
use windlass_cli::hosting::{Signals, exit_with};
pub use worker::{Error, Worker};

use crate::args::Command;

/// Runs the `windlass-temporal` command line of this process.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let command = args::Cli::parse().command;
    exit_with(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let outcome = runtime.block_on(async {
            match command {
                Command::Worker(args) => {
                    let (worker, mut signals) = (Worker::new(*args)?, Signals::listen()?);
                    worker.work(async { _ = signals.next().await }).await.map(|()| 0)
                }
                Command::Run(args) => client::run(*args).await,
                Command::Resume(args) => client::resume(*args).await,
                Command::Watch(args) => client::watch(args).await,
                Command::Steer(args) => client::steer(args).await,
                Command::Cancel(args) => client::cancel(args).await,
                Command::Export(args) => client::export(args).await,
            }
        });
        // A thread that still waits for a silent pipe or the keyboard must not hold up the exit.
        runtime.shutdown_background();
        outcome
    })
}
