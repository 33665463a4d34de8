//! `rewind`: list what would change, ask if there is someone to ask, and do it.

use anyhow::Result;
use windlass::Host;
use windlass::checkpoint::Rewind;

use crate::args;
use crate::display::warn;
use crate::exit::print;
use crate::prompt::Terminal;

pub(crate) async fn rewind(args: &args::Rewind) -> Result<()> {
    let host = Host::new();
    let (store, run) = (host.store()?, host.find(&args.named.run, args.place.path())?);
    let rewind = match args.to {
        Some(step) => Rewind::to(&store, &run, step, args.force),
        None => Rewind::undo(&store, &run, args.force),
    }?;
    print(&rewind)?;
    let changed = rewind.changed();
    if changed == 0 {
        warn("nothing was changed");
        return Ok(());
    }
    if let Some(terminal) = Terminal::find().filter(|_| !args.yes) {
        // The run's workspace need not be the current directory.
        let place = rewind.workspace().map(|dir| format!(" in {}", dir.display()));
        let question = format!("Go ahead{}? [y/N] ", place.unwrap_or_default());
        let answer = terminal.line(&question).await.unwrap_or_default();
        if !matches!(answer.to_lowercase().as_str(), "y" | "yes") {
            warn("nothing was changed");
            return Ok(());
        }
    }
    rewind.apply()?;
    warn(format_args!("paths changed: {changed}; to take that back: windlass rewind {run} --undo"));
    Ok(())
}
