//! `rewind`: list what would change, ask if there is someone to ask, and do it.

use std::io::ErrorKind;

use anyhow::Result;
use windlass::Host;
use windlass::checkpoint::Rewind;

use crate::args;
use crate::display::warn;
use crate::exit::print;
use crate::prompt::{Terminal, is_yes};
use crate::signals::Signals;

pub(crate) async fn rewind(args: &args::Rewind) -> Result<()> {
    let host = Host::new();
    let (store, run) = (host.store()?, host.find(&args.named.run, args.place.path())?);
    let rewind = match (args.to, args.attempt) {
        (Some(step), _) => Rewind::to(&store, &run, step, args.force),
        (_, Some(attempt)) => Rewind::to_attempt(&store, &run, attempt, args.force),
        _ if args.last_message => Rewind::last_message(&store, &run, args.force),
        _ => Rewind::undo(&store, &run, args.force),
    };
    let rewind = rewind?.only(&args.paths)?;
    match print(&rewind) {
        // Whoever has stopped reading the list still wants the rewind.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        printed => printed?,
    }
    let (changed, kept) = (rewind.changed(), rewind.kept());
    if changed == 0 {
        warn("nothing was changed");
        return Ok(());
    }
    if let Some(terminal) = Terminal::find().filter(|_| !args.yes) {
        // The run's workspace need not be the current directory.
        let place = rewind.workspace().map(|dir| format!(" in {}", dir.display()));
        let question = format!("Go ahead{}? [y/N] ", place.unwrap_or_default());
        let answer = terminal.line(&question).await.unwrap_or_default();
        if !is_yes(&answer) {
            warn("nothing was changed");
            return Ok(());
        }
    }
    // A signal would leave the files half restored until the next rewind or resume.
    let _caught = Signals::listen()?;
    rewind.apply()?;
    let kept = if kept > 0 { format!(", not changed: {kept}") } else { String::new() };
    warn(format_args!(
        "paths changed: {changed}{kept}; to take that back: windlass rewind {run} --undo"
    ));
    Ok(())
}
