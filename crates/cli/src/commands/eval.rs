//! `eval`: scoring a suite, and checking, comparing and recording cases.

mod bench;
mod progress;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};
use windlass::checkpoint::History;
use windlass_core::text::{one_line, printable};
use windlass_eval::{Comparison, Evaluation, Filter, Results, Split, Suite};

use self::bench::Bench;
use self::progress::Progress;
use crate::config::Settings;
use crate::display::warn;
use crate::exit::{misuse, print};
use crate::follow::Signals;
use crate::home::Home;
use crate::options::Options;

const BELOW_THRESHOLD: u8 = 1;
const INCOMPLETE: u8 = 3;
const HOSTED_JOBS: u16 = 4;
const EXAMPLES: &str = "\
Examples:
  windlass eval evals -m deepseek/deepseek-chat --repeats 3 --out new
  windlass eval --compare old new
  windlass eval evals --validate
  windlass eval tests/agent --record last --name fixes-the-import";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// A folder of cases, or one case
    #[arg(required_unless_present = "compare")]
    suite: Option<PathBuf>,
    /// Only this case; `*` stands for any text; may repeat
    #[arg(long, value_name = "NAME")]
    case: Vec<String>,
    /// Only the cases of this family, or with this tag; may repeat
    #[arg(long, value_name = "TAG", visible_alias = "family")]
    tag: Vec<String>,
    /// Only the cases below a folder named held-out, or only the others
    #[arg(long, value_name = "dev|held-out")]
    split: Option<Split>,
    /// How often each case is tried
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// How many trials run at once [default: 4, and always 1 with the embedded model]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// The baseline: a JSON loop with the tools, the task and the limits, and no other help
    #[arg(long, conflicts_with_all = ["verify", "review", "plan", "require_evidence", "protocol", "stall_repeats"])]
    bare: bool,
    /// The model that answers `judge` checks
    #[arg(long, value_name = "PROVIDER/NAME")]
    judge: Option<String>,
    /// The folder of the results; those already in it are kept [default: one in the data directory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What is printed; the folder of results gets each form anyway
    #[arg(long, default_value = "table")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Exit 1 if the pass rate is below this, such as 0.6 or 60%
    #[arg(long, value_name = "RATE", value_parser = rate, group = "mode")]
    threshold: Option<f64>,
    /// Only list the cases
    #[arg(long, group = "mode")]
    list: bool,
    /// With no model, check that each case's reference passes and that doing nothing fails
    #[arg(long, group = "mode")]
    validate: bool,
    /// Compare two folders of results, case by case
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set, group = "mode", conflicts_with_all = ["suite", "case", "tag", "split"])]
    compare: Vec<PathBuf>,
    /// Add this run to the suite, as a case that plays its replies back
    #[arg(long, value_name = "RUN", group = "mode")]
    record: Option<String>,
    /// The name of the recorded case [default: the run's id]
    #[arg(long, requires = "record")]
    name: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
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

pub(crate) async fn eval(mut args: Eval) -> Result<u8> {
    args.format = if args.json { Format::Json } else { args.format };
    if let [old, new] = &args.compare[..] {
        return compare(old, new, args.format);
    }
    let path = args.suite.clone().unwrap_or_default();
    if let Some(run) = &args.record {
        return record(run, &path, args.name.as_deref());
    }
    let mut filter = Filter::default();
    (filter.names, filter.tags, filter.split) = (args.case.clone(), args.tag.clone(), args.split);
    let suite = Suite::load(&path, &filter).map_err(misuse)?;
    if args.list {
        for case in suite.cases() {
            let (name, family, task) = (case.name(), case.family(), one_line(case.task(), 100));
            print(printable(&format!("{name}\t{family}\t{}\t{task}", case.split())))?;
        }
        return Ok(0);
    }
    let (settings, signals) = (Settings::load(None, &args.options)?, Signals::listen()?);
    match args.validate {
        true => validate(&suite, settings, signals).await,
        false => score(&args, &suite, settings, signals).await,
    }
}

async fn score(args: &Eval, suite: &Suite, settings: Settings, mut signals: Signals) -> Result<u8> {
    let mut bench = Bench::new(settings, suite)?;
    bench.choose_models(suite, args.bare, args.judge.as_deref()).map_err(misuse)?;
    let dir = std::path::absolute(args.out.clone().unwrap_or_else(|| bench.usual_dir(suite)))?;
    let evaluation = Evaluation::open(suite, &dir, &bench.label(), bench.description());
    let mut evaluation = evaluation.map_err(misuse)?.repeats(args.repeats);
    bench.keep_runs_in(&dir);

    let (pending, planned) = (evaluation.pending(), evaluation.planned());
    let done = planned - pending.len();
    if done > 0 {
        warn(format_args!("{done} of {planned} trials are already done in {}", dir.display()));
    }
    // The embedded model serves one request at a time, so more jobs would only inflate the times.
    let jobs = if bench.is_embedded() { 1 } else { args.jobs.unwrap_or(HOSTED_JOBS) };
    let working = async {
        if pending.iter().any(|(case, _)| !case.is_playback()) {
            bench.load_model().await?;
        }
        let mut progress = Progress::new(done, planned);
        Ok(evaluation.run(&bench, jobs.into(), |trial| progress.ended(trial)).await?)
    };
    let signalled = tokio::select! {
        worked = working => worked.map(|()| None),
        code = signals.next() => anyhow::Ok(Some(code)),
    }?;

    let results = evaluation.report()?;
    let printed = print(match args.format {
        Format::Table => printable(&results.text()),
        Format::Markdown => printable(&results.markdown()),
        Format::Json => results.json(),
        Format::Junit => results.junit(),
    });
    // A reader that has left changes nothing about the verdict.
    printed.or_else(|error| {
        (error.kind() == std::io::ErrorKind::BrokenPipe).then_some(()).ok_or(error)
    })?;
    warn(format_args!("the report is {}", dir.join("report.html").display()));
    if let missing @ 1.. = results.missing() {
        warn(format_args!("{missing} of {planned} trials have no score; the same command resumes"));
        return Ok(signalled.unwrap_or(INCOMPLETE));
    }
    let rate = results.summary().rate.unwrap_or_default();
    let Some(threshold) = args.threshold.filter(|threshold| rate + 1e-9 < *threshold) else {
        return Ok(0);
    };
    warn(format_args!("the pass rate, {rate:.3}, is below the threshold of {threshold:.3}"));
    Ok(BELOW_THRESHOLD)
}

async fn validate(suite: &Suite, settings: Settings, mut signals: Signals) -> Result<u8> {
    let (mut bench, runs) = (Bench::new(settings, suite)?, tempfile::TempDir::new()?);
    bench.keep_runs_in(runs.path());
    let mut sound = 0;
    for case in suite.cases() {
        let flaws = tokio::select! {
            flaws = windlass_eval::validate(case, &bench) => flaws,
            code = signals.next() => return Ok(code),
        };
        sound += usize::from(flaws.is_empty());
        let skipped = case.needs_judge().then(|| "its model-judged checks were not tried".into());
        for remark in flaws.into_iter().chain(skipped) {
            warn(format_args!("{}: {remark}", case.name()));
        }
    }
    let _ = print(format_args!("{sound} of {} cases are sound", suite.cases().len()));
    Ok(u8::from(sound < suite.cases().len()))
}

fn compare(old: &Path, new: &Path, format: Format) -> Result<u8> {
    let load = |path| Results::load(path).map_err(misuse);
    let comparison = Comparison::new(load(old)?, load(new)?);
    if comparison.is_empty() {
        return Err(misuse("these results have no scored, unedited case in common"));
    }
    print(printable(&match format {
        Format::Table => comparison.text(),
        Format::Markdown => comparison.markdown(),
        _ => return Err(misuse("a comparison is shown as a table or as markdown")),
    }))?;
    Ok(0)
}

fn record(run: &str, suite: &Path, name: Option<&str>) -> Result<u8> {
    let store = Home::find()?.store();
    let run = store.find(run)?;
    let name = name.unwrap_or(run.as_str());
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(misuse(format!("`{name}` can't name a case; use a plain folder name")));
    }
    let history = History::read(&store, &run).context("a case needs the run's checkpoints")?;
    history.caveats().iter().for_each(warn);
    let target = suite.join(name);
    windlass_eval::record(&store, &run, &history.diff()?, &target).map_err(misuse)?;
    print(target.display())?;
    warn(format_args!(
        "read its files before you commit them; `windlass eval {} --threshold 1` plays it back",
        suite.display()
    ));
    Ok(0)
}
