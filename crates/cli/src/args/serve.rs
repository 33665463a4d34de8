//! The arguments of `serve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use windlass::host::Options;

#[derive(Args)]
#[command(after_help = "\
The other options are each run's defaults, and the most that a client may ask for.
The token is WINDLASS_SERVER_TOKEN, or else a new one, which is printed with the address.

Examples:
  windlass serve -m deepseek/deepseek-flash --approval ask
  windlass serve --port 0 --workspace /srv/work --max-runs 20")]
pub(crate) struct Serve {
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 7433)]
    pub(crate) port: u16,
    /// The one workspace of all runs [default: the current directory]
    #[arg(short = 'C', value_name = "DIR", conflicts_with = "workspace")]
    pub(crate) dir: Option<PathBuf>,
    /// Let each run choose this directory or one below it; may repeat
    #[arg(long, value_name = "DIR")]
    pub(crate) workspace: Vec<PathBuf>,
    /// Let runs also name this provider or model; may repeat
    #[arg(long, value_name = "PROVIDER[/NAME]")]
    pub(crate) allow_model: Vec<String>,
    /// How many runs may be open at once
    #[arg(long, value_name = "N", default_value = "1000")]
    pub(crate) max_runs: NonZeroUsize,
    #[command(flatten)]
    pub(crate) options: Box<Options>,
}
