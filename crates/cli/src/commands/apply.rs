//! `apply`: merge an isolated run's changes into the workspace, or take that back.

use std::io::ErrorKind;

use anyhow::Result;
use windlass::{Host, Reason};

use crate::args::Apply;
use crate::display::warn;
use crate::exit::print;
use crate::signals::Signals;

pub(crate) fn apply(args: &Apply) -> Result<u8> {
    let host = Host::new();
    let run = host.find(&args.named.run, args.place.path())?;
    let plan = host.plan_apply(&run, args.undo)?;
    let (merge, journal) = (&plan.merge, &plan.journal);
    match print(merge) {
        // Whoever has stopped reading the list still wants the merge.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        printed => printed?,
    }
    match journal.state().stop().map(|stop| stop.reason) {
        Some(Reason::Answered) => {}
        _ if args.undo => {}
        Some(reason) => {
            warn(format_args!("this run stopped as {reason}, so its work may be wrong"))
        }
        None => warn("this run is unfinished, so its work may be half done"),
    }
    let (changed, conflicts) = (merge.changed(), merge.conflicts().count());
    let undo = if args.undo { " --undo" } else { "" };
    if args.dry_run {
        warn(format_args!("paths to change: {changed}, in conflict: {conflicts}"));
    } else if conflicts > 0 && !args.markers {
        warn(format_args!("paths in conflict: {conflicts}. No file was changed"));
        warn(format_args!(
            "to merge the rest, and mark the conflicts: windlass apply {run}{undo} --markers"
        ));
    } else {
        // A signal would leave the files half merged until the next apply.
        let _caught = Signals::listen()?;
        merge.apply_with_markers()?;
        let place = merge.workspace().display();
        match changed {
            0 => warn("nothing was changed"),
            _ if args.undo => warn(format_args!("paths changed in {place}: {changed}")),
            _ => warn(format_args!(
                "paths changed in {place}: {changed}; to take that back: windlass apply {run} --undo"
            )),
        }
        if conflicts > 0 {
            warn(format_args!("paths in conflict, which are yours to resolve: {conflicts}"));
        }
    }
    Ok((conflicts > 0).into())
}
