//! `show`, `debug` and `replay`: looking at a run, which changes nothing.

use anyhow::Result;
use windlass::checkpoint::{DiffOptions, History};
use windlass::host::{DiffMask, Environment};
use windlass::trace::Trace;
use windlass::{Event, Host, RunId, Store};
use windlass_core::text::printable;

use crate::args::{Debug, Format, Named, Show};
use crate::display::warn;
use crate::exit::{misuse, print};

fn load(named: &Named) -> Result<(Store, RunId, Trace)> {
    let (store, run) = (Host::new().store()?, named.to_look_at()?);
    let trace = Trace::load(&store, &run)?;
    Ok((store, run, trace))
}

pub(crate) fn show(args: &Show) -> Result<()> {
    let (store, run, trace) = load(&args.named)?;
    if args.diff {
        let history = History::read(&store, &run)?;
        history.caveats().iter().for_each(warn);
        // A patch in a pipe must stay exact.
        let to_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
        let options = args.step.into_iter().fold(DiffOptions::default(), DiffOptions::step);
        let options = args.attempt.into_iter().fold(options, DiffOptions::attempt);
        let options = if to_terminal { options.abridged() } else { options };
        let mut diff = history.diff_with(&options.paths(&args.paths))?;
        if DiffMask::of_run(&store, &run, &Environment::current())?.apply(&mut diff) {
            warn("secrets are masked in this diff, so `git apply` needs --exclude for those files");
        }
        return Ok(print(if to_terminal { printable(&diff) } else { diff })?);
    }
    let text = match (if args.json { Format::Json } else { args.format }, args.step, args.request) {
        (Format::Text, None, _) => trace.text(),
        (Format::Text, Some(step), false) => trace.step(step).map_err(misuse)?,
        (Format::Text, Some(step), true) => trace.request(step).map_err(misuse)?.to_string(),
        (Format::Json, Some(step), true) => trace.request(step).map_err(misuse)?.json().to_string(),
        (_, Some(_), _) => {
            return Err(misuse("--step is shown as text, or with --request also as json"));
        }
        (Format::Json, None, _) => {
            let lines: Result<Vec<_>, _> =
                trace.records().iter().map(serde_json::to_string).collect();
            lines?.join("\n")
        }
        (Format::Html, None, _) => page(&store, &run, &trace),
        (Format::Markdown, None, _) => trace.markdown(),
        (Format::Atif, None, _) => format!("{:#}", trace.atif()),
    };
    Ok(print(text)?)
}

/// The run as HTML, with the diffs that its checkpoints give.
pub(crate) fn page(store: &Store, run: &RunId, trace: &Trace) -> String {
    let history = History::read(store, run).inspect_err(|error| warn(error)).ok();
    history.iter().flat_map(History::caveats).for_each(warn);
    let steps = trace.records().iter().filter_map(|record| match &record.event {
        Event::Replied { step, .. } => Some(*step),
        _ => None,
    });
    let steps: std::collections::BTreeSet<u32> = steps.collect();
    let abridged = |step| DiffOptions::default().step(step).abridged();
    let mask = DiffMask::of_run(store, run, &Environment::current());
    let mask = mask.inspect_err(|error| warn(error)).ok();
    let diffs = steps.into_iter().filter_map(|step| {
        let mut diff = history.as_ref()?.diff_with(&abridged(step)).ok()?;
        mask.as_ref()?.apply(&mut diff);
        Some((step, diff))
    });
    trace.html(&diffs.filter(|(_, diff)| !diff.is_empty()).collect())
}

pub(crate) fn debug(args: &Debug) -> Result<()> {
    windlass::trace::debug(&load(&args.named)?.2, &args.breakpoints).map_err(misuse)
}

pub(crate) fn replay(named: &Named) -> Result<()> {
    Ok(print(load(named)?.2.replay()?)?)
}
