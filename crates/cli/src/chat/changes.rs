//! `/diff`, `/undo` and `/redo`: what the conversation did to the files, and taking it back.

use anyhow::{Context, Result};
use windlass::Session;
use windlass::checkpoint::{Action, DiffOptions, Rewind};
use windlass_core::text::one_line;

use super::console::Console;
use crate::display::{self, Line, PLAIN};
use crate::prompt::is_yes;

/// The paths after a command, quoted as in a shell or completed after an `@`, and whether
/// `--force` is among them.
fn arguments(words: &str) -> Result<(Vec<String>, bool)> {
    let words = shlex::split(words).context("a quote is not closed")?;
    let paths = words.iter().filter(|word| *word != "--force");
    let paths: Vec<_> =
        paths.map(|path| path.strip_prefix('@').unwrap_or(path).to_owned()).collect();
    let force = paths.len() < words.len();
    Ok((paths, force))
}

pub(super) fn diff(console: &mut impl Console, session: &Session, words: &str) -> Result<()> {
    let (history, (paths, _)) = (session.history()?, arguments(words)?);
    let diff = session.diff_with(&DiffOptions::default().standing().abridged().paths(paths))?;
    console.say(display::diff(&diff));
    if diff.is_empty() {
        console.note("no file is changed");
    }
    console.note(&history.caveats().join("\n"));
    Ok(())
}

pub(super) async fn undo(console: &mut impl Console, session: &Session, words: &str) -> Result<()> {
    let (paths, force) = arguments(words)?;
    let plan = session.plan_undo(force)?.only(&paths)?;
    let message = one_line(plan.message().unwrap_or_default(), 80);
    let (is_whole, hint) = (plan.kept() == 0, hint(&plan, "/undo"));
    if carry_out(console, session, plan).await? {
        console.note(&match (is_whole, paths.is_empty()) {
            (false, _) => format!("not all is undone of: {message}"),
            (true, true) => format!("undid the changes of: {message}\n/redo brings them back"),
            (true, false) => format!("undid these changes of: {message}\n/redo brings them back"),
        });
    }
    console.note(&hint);
    Ok(())
}

pub(super) async fn redo(console: &mut impl Console, session: &Session, words: &str) -> Result<()> {
    let (paths, force) = arguments(words)?;
    let plan = session.plan_redo(force)?.only(paths)?;
    let (is_whole, hint) = (plan.kept() == 0, hint(&plan, "/redo"));
    if carry_out(console, session, plan).await? {
        console.note(if is_whole { "the changes are back" } else { "not all changes are back" });
    }
    console.note(&hint);
    Ok(())
}

fn hint(plan: &Rewind, command: &str) -> String {
    let can_force = plan.paths().any(|(_, action)| action == Action::Conflict);
    if can_force { format!("{command} --force reverts the rest") } else { String::new() }
}

/// Shows the plan, asks if it crosses a commit, and says whether any file was changed.
async fn carry_out(console: &mut impl Console, session: &Session, plan: Rewind) -> Result<bool> {
    console.say(Line::each(PLAIN, &plan.to_string()));
    let must_ask = plan.crosses_a_commit() && console.is_attended();
    let goes_ahead = plan.changed() > 0
        && (!must_ask || console.ask("Go ahead? [y/N] ").await.is_some_and(|line| is_yes(&line)));
    match goes_ahead {
        true => session.rewind(plan)?,
        false => console.note("nothing was changed"),
    }
    Ok(goes_ahead)
}
