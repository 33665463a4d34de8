//! The commands that reach a run from anywhere. They need Temporal, and none of the workers' files.

mod export;
mod feed;
mod follow;
mod requests;
mod tree;

use anyhow::Result;
use windlass_cli::hosting::{RunFlags, misuse, warn};
use windlass_core::Answer;
use windlass_runtime::Store;

pub(crate) use self::export::export;
use self::follow::{Role, follow};
use self::requests::{RunClient, unknown};
use crate::args;
use crate::wire::{Opening, Resumption};

pub(crate) async fn run(args::Run { task, detach, flags, server }: args::Run) -> Result<u8> {
    let (request, task) = flags.to_start(&task)?;
    let (remote, run) = (RunClient::connect(&server).await?, Store::new_id());
    remote.start(&run, Opening::New(request, task.into())).await?;
    follow(remote, run, Some(0), Role::of(detach), flags.json()).await
}

pub(crate) async fn resume(args: args::Resume) -> Result<u8> {
    let args::Resume { named, response, detach, flags } = args;
    let (mut answer, message) = response.split();
    if let Some(Answer::No(why)) = &mut answer {
        *why = RunFlags::mask(std::mem::take(why));
    }
    let (changes, message) = flags.to_resume(message)?;
    let asked = Resumption { changes, answer, message: message.map(Into::into), seen: None };
    let (remote, run) = (RunClient::about(&named).await?, named.run);
    let from = if remote.is_open(&run).await? {
        Some(remote.resume(&run, asked).await?)
    } else if remote.has(&run).await? {
        // Without that answer, a mistyped queue would leave the run with a workflow nobody serves.
        remote.start(&run, Opening::Resume(asked)).await.map(|()| None)?
    } else {
        return Err(unknown(&run));
    };
    follow(remote, run, from, Role::of(detach), flags.json()).await
}

pub(crate) async fn watch(args::Watch { named, json }: args::Watch) -> Result<u8> {
    follow(RunClient::about(&named).await?, named.run, Some(0), Role::Watch, json).await
}

pub(crate) async fn steer(args::Steer { named, message }: args::Steer) -> Result<u8> {
    if message.trim().is_empty() {
        return Err(misuse("the message is empty"));
    }
    RunClient::about(&named).await?.steer(&named.run, RunFlags::mask(message)).await?;
    warn(format_args!("the model of run {} will see it at its next step", named.run));
    Ok(0)
}

pub(crate) async fn cancel(named: args::Named) -> Result<u8> {
    RunClient::about(&named).await?.cancel(&named.run).await?;
    warn(format_args!("run {} will stop as soon as a worker hears of it", named.run));
    Ok(0)
}
