//! Many runs at once in one process, through the library.

use anyhow::{Context, Result, ensure};
use tokio::task::JoinSet;
use windlass::checkpoint::Checkpoints;
use windlass::models::Hosted;
use windlass::tools::{Confinement, Files, Shell};
use windlass::{Agent, Reason, Store};

use crate::harness::TASK;

pub(crate) const RUNS: u32 = 1000;

/// Works in the current directory, and fails unless every run answers.
#[tokio::main]
pub(crate) async fn run(url: &str) -> Result<()> {
    let home = std::env::home_dir().context("there is no home")?;
    let shell = Shell::builder(".").build();
    ensure!(matches!(shell.confinement(), Confinement::Full), "there is no full sandbox here");
    let agent = Agent::builder(Hosted::builder("compatible/scripted").base_url(url).build()?)
        .tools(Files::new(".")?.tools())
        .tool(shell.tool())
        .observer(
            Checkpoints::new(".").on_warning(|text| eprintln!("windlass: checkpoints: {text}")),
        )
        .store(Store::at(home.join("runs")))
        .build()?;
    let mut runs = JoinSet::new();
    for _ in 0..RUNS {
        runs.spawn(agent.start(TASK)?.finish());
    }
    while let Some(stop) = runs.join_next().await {
        let stop = stop??;
        ensure!(stop.reason == Reason::Answered, "a run did not answer: {stop:?}");
    }
    Ok(())
}
