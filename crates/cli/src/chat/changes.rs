//! `/diff` and `/undo`: what the conversation did to the files, and taking it back.

use anyhow::{Result, bail, ensure};
use windlass::checkpoint::{Action, History, Rewind};
use windlass::{Event, Purpose, Record};
use windlass_core::text::one_line;

use super::conversation::Conversation;
use super::front::Front;
use super::undone::without_note;
use crate::display::{self, Line, PLAIN};
use crate::options::on;

/// Each message, with the steps that it led to.
fn requests(records: Vec<Record>) -> Vec<(String, Vec<u32>)> {
    let mut requests: Vec<(String, Vec<u32>)> = vec![];
    for record in records {
        match (record.event, requests.last_mut()) {
            (Event::Started { task: text, .. } | Event::User { text, .. }, _) => {
                requests.push((text, vec![]))
            }
            (Event::Replied { purpose: Purpose::Step, step, .. }, Some((_, steps))) => {
                steps.push(step)
            }
            _ => {}
        }
    }
    requests
}

fn history(conversation: &Conversation) -> Result<History> {
    ensure!(!on(conversation.settings.options.no_checkpoints), "checkpoints are turned off");
    Ok(History::read(conversation.store(), conversation.started()?)?)
}

pub(super) fn diff(front: &mut impl Front, conversation: &Conversation) -> Result<()> {
    let (history, undone) = (history(conversation)?, conversation.undone()?.steps);
    let diff = if undone.is_empty() {
        history.diff()?
    } else {
        let steps = requests(conversation.records()?).into_iter().flat_map(|(_, steps)| steps);
        let standing = steps.filter(|step| !undone.contains(step));
        standing.map(|step| history.diff_of(step)).collect::<Result<_, _>>()?
    };
    front.say(display::diff(&diff));
    if diff.is_empty() {
        front.note("no file is changed");
    }
    front.note(&history.caveats().join("\n"));
    Ok(())
}

/// Reverts the latest request whose changes still stand.
pub(super) fn undo(front: &mut impl Front, conversation: &Conversation, force: bool) -> Result<()> {
    let (history, mut undone) = (history(conversation)?, conversation.undone()?);
    let stands = |step: &u32| {
        !undone.steps.contains(step) && !history.diff_of(*step).is_ok_and(|diff| diff.is_empty())
    };
    let mut latest_first = requests(conversation.records()?).into_iter().rev();
    let Some((message, steps)) = latest_first.find(|(_, steps)| steps.iter().any(stands)) else {
        bail!("there is no change to undo");
    };
    let rewind = Rewind::to(conversation.store(), conversation.started()?, steps[0] - 1, force)?;
    front.say(Line::each(PLAIN, &rewind.to_string()));
    let is_reverted =
        |action| matches!(action, Action::Restore | Action::Recreate | Action::Delete);
    let reverted = rewind.paths().filter(|(_, action)| is_reverted(*action));
    undone.untold.extend(reverted.map(|(path, _)| path.display().to_string()));
    let conflicts = rewind.paths().any(|(_, action)| action == Action::Conflict);
    rewind.apply()?;
    // With a conflict the request still stands in part, and a forced undo must find it again.
    if !conflicts {
        undone.steps.extend(steps);
    }
    undone.save()?;
    let message = one_line(without_note(&message), 80);
    front.note(&match conflicts {
        true => format!("not all is undone of: {message}\n/undo --force reverts the rest"),
        false => format!("undid the changes of: {message}"),
    });
    Ok(())
}
