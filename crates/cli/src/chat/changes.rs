//! `/diff` and `/undo`: what the conversation did to the files, and taking it back.

use anyhow::Result;
use windlass::Session;
use windlass::checkpoint::Action;
use windlass::host::Undo;
use windlass_core::text::one_line;

use super::console::Console;
use crate::display::{self, Line, PLAIN};

pub(super) fn diff(console: &mut impl Console, session: &Session) -> Result<()> {
    let diff = session.diff()?;
    console.say(display::diff(&diff));
    if diff.is_empty() {
        console.note("no file is changed");
    }
    console.note(&session.history()?.caveats().join("\n"));
    Ok(())
}

pub(super) fn undo(console: &mut impl Console, session: &Session, force: bool) -> Result<()> {
    let Undo { request, rewind, .. } = session.plan_undo(force)?;
    console.say(Line::each(PLAIN, &rewind.to_string()));
    let conflicts = rewind.paths().any(|(_, action)| action == Action::Conflict);
    rewind.apply()?;
    let request = one_line(&request, 80);
    console.note(&match conflicts {
        true => format!("not all is undone of: {request}\n/undo --force reverts the rest"),
        false => format!("undid the changes of: {request}"),
    });
    Ok(())
}
