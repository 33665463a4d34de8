//! `run`, `resume` and `fork`: the three ways to set the loop going.

use anyhow::Result;
use windlass::{Agent, Run};

use crate::args::{self, Working};
use crate::config::{self, Settings};
use crate::exit::misuse;
use crate::follow::Follower;
use crate::home::Home;
use crate::signals::Signals;
use crate::{assemble, input};

pub(crate) async fn run(args::Run { task, working }: args::Run) -> Result<u8> {
    let settings = Settings::load(working.place.dir.as_deref(), &working.options)?;
    let task = input::message(input::task(&task)?, &working.image)?;
    work(&settings, &working, &task.text.clone(), |agent| Ok(agent.start(task)?)).await
}

pub(crate) async fn resume(args: args::Resume) -> Result<u8> {
    let args::Resume { named, response, working } = args;
    let store = Home::find()?.store();
    let journal = store.open(&store.find(&named.run)?)?;
    let settings = Settings::recorded(
        &journal.state().setup().host,
        working.place.dir.as_deref(),
        &working.options,
    )?;
    let (answer, message) = response.split();
    let message = input::follow_up(message, &working.image)?;
    work(&settings, &working, "", |agent| {
        let run = answer.into_iter().try_fold(agent.resume(journal), Run::with_answer)?;
        Ok(message.into_iter().fold(run, Run::with_message))
    })
    .await
}

pub(crate) async fn fork(args::Fork { named, at, message, working }: args::Fork) -> Result<u8> {
    let store = Home::find()?.store();
    let original = store.find(&named.run)?;
    let settings = Settings::recorded(
        &config::host_data(&store.read(&original)?),
        working.place.dir.as_deref(),
        &working.options,
    )?;
    let message = input::follow_up(message, &working.image)?;
    work(&settings, &working, "", |agent| {
        Ok(message.into_iter().fold(agent.resume(store.fork(&original, at)?), Run::with_message))
    })
    .await
}

async fn work(
    settings: &Settings,
    working: &Working,
    task: &str,
    begin: impl FnOnce(&Agent) -> Result<Run>,
) -> Result<u8> {
    let (agent, servers) = assemble::agent(settings, task).await?;
    let (agent, follower) = Follower::attach(agent, working)?;
    let agent = agent.build().map_err(misuse)?;
    let signals = Signals::listen()?;
    let code = follower.follow(begin(&agent)?, signals, agent.store()).await;
    servers.shutdown().await;
    code
}
