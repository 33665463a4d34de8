//! The commands and their arguments.

use clap::{Args, Parser, Subcommand};
use windlass_cli::hosting::{Response, RunFlags};
use windlass_core::RunId;

use crate::server::ServerFlags;
use crate::wire::is_name;
use crate::worker::WorkerFlags;

const EXAMPLES: &str = "\
Examples:
  windlass-temporal worker --workspace /srv/work -m deepseek/deepseek-flash
  windlass-temporal run -C /srv/work/shop \"Why does this project fail to start?\"
  windlass-temporal run --detach -C /srv/work/shop --verify pytest \"Fix the failing test\"
  windlass-temporal watch 3fa95c01d2e7
  windlass-temporal resume 3fa95c01d2e7 --approve";

/// Windlass runs that outlive any one machine, on Temporal.
#[derive(Parser)]
#[command(name = "windlass-temporal", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Serve a task queue. Its options are each run's defaults, and the most that one may ask for
    Worker(Box<WorkerFlags>),
    /// Have a worker do one task, with any piped input, and print the answer
    Run(Box<Run>),
    /// Carry on a run: with an approval or a refusal, a follow-up or higher limits
    Resume(Box<Resume>),
    /// Print a run from its start, and follow it to its end
    Watch(Watch),
    /// Add to the request of a working run; the model sees it at its next step
    Steer(Steer),
    /// Stop a run as interrupted; it can be resumed
    Cancel(Named),
    /// Copy a run's journal here, for `windlass show`, `debug` and `replay`
    Export(Named),
}

#[derive(Args)]
pub(crate) struct Run {
    /// What to do; `-` takes it from the input alone
    pub(crate) task: String,
    /// Print the run's id and leave
    #[arg(long)]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) flags: RunFlags,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

#[derive(Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    pub(crate) named: Named,
    #[command(flatten)]
    pub(crate) response: Response,
    /// Print the run's id and leave
    #[arg(long)]
    pub(crate) detach: bool,
    #[command(flatten)]
    pub(crate) flags: RunFlags,
}

#[derive(Args)]
pub(crate) struct Watch {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Print events on stdout, one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Steer {
    #[command(flatten)]
    pub(crate) named: Named,
    /// What to add
    pub(crate) message: String,
}

#[derive(Args)]
pub(crate) struct Named {
    /// The run's whole id, which is also its workflow's
    #[arg(value_parser = run_id)]
    pub(crate) run: RunId,
    #[command(flatten)]
    pub(crate) server: ServerFlags,
}

fn run_id(text: &str) -> Result<RunId, &'static str> {
    let run = RunId::new(text);
    match (is_name(&run), run.is_child()) {
        (true, false) => Ok(run),
        (true, true) => Err("this is a sub-agent's run; name the part before the first `-`"),
        (false, _) => Err("a run's id has letters and digits, such as 3fa95c01d2e7"),
    }
}
