//! The arguments of `eval`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use windlass::host::Options;
use windlass_eval::Split;

const EXAMPLES: &str = "\
Examples:
  windlass eval evals -m deepseek/deepseek-flash --repeats 3 --out new
  windlass eval --compare old new
  windlass eval evals --validate
  windlass eval tests/agent --record last --name fixes-the-import";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// A folder of cases, or one case
    #[arg(required_unless_present = "compare")]
    pub(crate) suite: Option<PathBuf>,
    /// Only this case; `*` stands for any text; may repeat
    #[arg(long, value_name = "NAME")]
    pub(crate) case: Vec<String>,
    /// Only the cases of this family, or with this tag; may repeat
    #[arg(long, value_name = "TAG", visible_alias = "family")]
    pub(crate) tag: Vec<String>,
    /// Only the cases below a folder named held-out, or only the others
    #[arg(long, value_name = "dev|held-out")]
    pub(crate) split: Option<Split>,
    /// How often each case is tried
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub(crate) repeats: u32,
    /// How many trials run at once [default: 4, and always 1 with the embedded model]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) jobs: Option<u16>,
    /// The baseline: a JSON loop with the tools, the task and the limits, and no other help
    #[arg(long, conflicts_with_all = ["verify", "review", "plan", "require_evidence", "protocol", "assist", "stall_repeats", "attempts", "escalate"])]
    pub(crate) bare: bool,
    /// The model that answers `judge` checks
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub(crate) judge: Option<String>,
    /// The folder of the results; those already in it are kept [default: one in the data directory]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// What is printed; the folder of results gets each form anyway
    #[arg(long, default_value = "table")]
    pub(crate) format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    pub(crate) json: bool,
    /// Exit 1 if the pass rate is below this, such as 0.6 or 60%
    #[arg(long, value_name = "RATE", value_parser = rate, group = "mode")]
    pub(crate) threshold: Option<f64>,
    /// Only list the cases
    #[arg(long, group = "mode")]
    pub(crate) list: bool,
    /// With no model, check that each case's reference passes and that doing nothing fails
    #[arg(long, group = "mode")]
    pub(crate) validate: bool,
    /// Compare two folders of results, case by case
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set, group = "mode", conflicts_with_all = ["suite", "case", "tag", "split"])]
    pub(crate) compare: Vec<PathBuf>,
    /// Add this run to the suite, as a case that plays its replies back
    #[arg(long, value_name = "RUN", group = "mode")]
    pub(crate) record: Option<String>,
    /// The name of the recorded case [default: the run's id]
    #[arg(long, requires = "record")]
    pub(crate) name: Option<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Markdown,
    Json,
    Junit,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / whole);
    rate.filter(|rate| (0.0..=1.0).contains(rate)).ok_or("write 0 to 1, or a percentage with its %")
}
