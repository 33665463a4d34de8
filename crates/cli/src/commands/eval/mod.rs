//! `eval`: scoring a suite, and checking, comparing and recording cases.

mod progress;
mod subject;

use std::path::Path;

use anyhow::{Context, Result};
use windlass::checkpoint::{DiffOptions, History};
use windlass::host::{DiffMask, Environment};
use windlass::{Host, Settings};
use windlass_core::text::{one_line, printable};
use windlass_eval::{Comparison, Evaluation, Filter, Results, Suite};

use self::progress::Progress;
use self::subject::Tested;
use crate::args::eval::{Eval, Format};
use crate::args::{Named, Place};
use crate::display::warn;
use crate::exit::{misuse, print};
use crate::signals::Signals;

const BELOW_THRESHOLD: u8 = 1;
const INCOMPLETE: u8 = 3;
const HOSTED_JOBS: u16 = 4;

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
    let (settings, signals) = (Place { dir: None }.settings(&args.options)?, Signals::listen()?);
    match args.validate {
        true => validate(&suite, settings, signals).await,
        false => score(&args, &suite, settings, signals).await,
    }
}

async fn score(args: &Eval, suite: &Suite, settings: Settings, mut signals: Signals) -> Result<u8> {
    let mut tested = Tested::new(settings, suite)?;
    tested.choose_models(suite, args.bare, args.judge.as_deref()).await.map_err(misuse)?;
    let dir = std::path::absolute(args.out.clone().unwrap_or_else(|| tested.usual_dir(suite)))?;
    let evaluation = Evaluation::open(suite, &dir, &tested.label(), tested.description());
    let mut evaluation = evaluation.map_err(misuse)?.repeats(args.repeats);
    tested.keep_runs_in(&dir);

    let (pending, planned) = (evaluation.pending(), evaluation.planned());
    let done = planned - pending.len();
    if done > 0 {
        warn(format_args!("{done} of {planned} trials are already done in {}", dir.display()));
    }
    // The embedded model serves one request at a time, so more jobs would only inflate the times.
    let jobs = if tested.is_embedded() { 1 } else { args.jobs.unwrap_or(HOSTED_JOBS) };
    let working = async {
        if pending.iter().any(|(case, _)| !case.is_playback()) {
            tested.load_model().await?;
        }
        let mut progress = Progress::new(done, planned);
        Ok(evaluation.run(&tested, jobs.into(), |trial| progress.ended(trial)).await?)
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
    let (mut tested, runs) = (Tested::new(settings, suite)?, tempfile::TempDir::new()?);
    tested.keep_runs_in(runs.path());
    let mut sound = 0;
    for case in suite.cases() {
        let flaws = tokio::select! {
            flaws = windlass_eval::validate(case, &tested) => flaws,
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
    let (store, run) = (Host::new().store()?, Named { run: run.into() }.to_look_at()?);
    let name = name.unwrap_or(run.as_str());
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(misuse(format!("`{name}` can't name a case; use a plain folder name")));
    }
    let history = History::read(&store, &run).context("a case needs the run's checkpoints")?;
    history.caveats().iter().for_each(warn);
    let target = suite.join(name);
    let mut diff = history.diff_with(&DiffOptions::default().sources())?;
    if DiffMask::of_run(&store, &run, &Environment::current())?.apply(&mut diff) {
        return Err(misuse("the run's changes hold a secret, and a case would keep it"));
    }
    windlass_eval::record(&store, &run, &diff, &target).map_err(misuse)?;
    print(target.display())?;
    warn(format_args!(
        "read its files before you commit them; `windlass eval {} --threshold 1` plays it back",
        suite.display()
    ));
    Ok(0)
}
