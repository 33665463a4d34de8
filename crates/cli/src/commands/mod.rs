//! One function for each command. Each gives an exit code.

mod apply;
mod doctor;
mod eval;
mod jobs;
mod mcp;
mod memory;
mod models;
mod reference;
mod rewind;
mod run;
mod runs;
mod serve;
mod show;
mod trust;
mod usage;

use crate::args::{Chat, Command};

pub(crate) async fn dispatch(command: Option<Command>, chat: Chat) -> anyhow::Result<u8> {
    let Some(command) = command else { return crate::chat::chat(chat).await };
    match command {
        Command::Run(args) => return run::run(args).await,
        Command::Resume(args) => return run::resume(args).await,
        Command::Fork(args) => return run::fork(args).await,
        Command::Apply(args) => return apply::apply(&args),
        Command::Eval(args) => return eval::eval(*args).await,
        Command::Doctor(args) => return doctor::doctor(&args).await,
        Command::Serve(args) => return serve::serve(*args).await,
        Command::Acp(flags) => crate::acp::serve(&flags).await,
        Command::Completions { shell } => reference::completions(shell),
        Command::Man => reference::man(),
        Command::Runs(args) => runs::runs(&args),
        Command::Show(args) => show::show(&args),
        Command::Debug(args) => show::debug(&args),
        Command::Replay(args) => show::replay(&args),
        Command::Rewind(args) => rewind::rewind(&args).await,
        Command::Jobs(args) => jobs::jobs(args).await,
        Command::Mcp(action) => mcp::mcp(&action).await,
        Command::Memory(args) => memory::memory(args),
        Command::Models(args) => models::models(&args).await,
        Command::Usage(args) => usage::usage(&args),
        Command::Trust(args) => trust::trust(&args),
    }?;
    Ok(0)
}
