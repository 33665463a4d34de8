//! `/diff` and `/undo`: what the conversation did to the files, and taking it back.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use windlass::checkpoint::{Action, History, Rewind};
use windlass::{Event, Purpose, Record};
use windlass_core::text::one_line;

use super::conversation::Conversation;
use super::front::Front;
use crate::display::{self, Line, PLAIN};
use crate::options::on;

/// How much of a list of paths the model is told.
const NOTE_BYTES: usize = 2000;

/// What `/undo` took back. It is kept in the run's directory, since the chat may end before the
/// model has heard of it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Undone {
    #[serde(skip)]
    file: PathBuf,
    steps: Vec<u32>,
    untold: Vec<String>,
}

impl Undone {
    pub(super) fn of(conversation: &Conversation) -> Result<Self> {
        let file = conversation.store().dir(conversation.started()?).join("undone.json");
        let saved = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(Self { file, ..saved.unwrap_or_default() })
    }

    /// What the model has yet to be told.
    pub(super) fn take_note(mut self) -> Result<Option<String>> {
        if self.untold.is_empty() {
            return Ok(None);
        }
        let paths = one_line(&std::mem::take(&mut self.untold).join(", "), NOTE_BYTES);
        self.save()?;
        Ok(Some(include_str!("prompts/undone.txt").trim_end().replace("{}", &paths)))
    }

    fn save(&self) -> Result<()> {
        std::fs::write(&self.file, serde_json::to_vec(self)?)
            .with_context(|| format!("could not write {}", self.file.display()))
    }
}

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

/// A message without the note that `/undo` put before it.
pub(super) fn without_note(message: &str) -> &str {
    let end = include_str!("prompts/undone.txt").trim_end().rsplit("{}").next().unwrap_or_default();
    message.split_once(end).map_or(message, |(_, words)| words.trim_start())
}

fn history(conversation: &Conversation) -> Result<History> {
    ensure!(!on(conversation.settings.options.no_checkpoints), "checkpoints are turned off");
    Ok(History::read(conversation.store(), conversation.started()?)?)
}

pub(super) fn diff(front: &mut impl Front, conversation: &Conversation) -> Result<()> {
    let (history, undone) = (history(conversation)?, Undone::of(conversation)?.steps);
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
    let (history, mut undone) = (history(conversation)?, Undone::of(conversation)?);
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
