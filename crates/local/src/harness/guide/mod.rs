//! The usual course of a first task: look, then run, query or rewrite, then answer.
//!
//! A small model is poor at choosing its next call, and fair at one plain question about text that
//! lies before it. So the harness chooses the calls, and asks the model for one thing at a time.
//! Wherever the course does not fit, it yields, and the model chooses from the menu.

mod answer;
mod clues;
mod command;
mod intent;
mod named;
mod next;
mod notes;
mod query;
mod rewrite;
mod survey;
mod voice;
mod words;

#[cfg(test)]
mod tests;

use windlass_core::{Block, Reply};

use self::intent::Intent;
use self::next::Next;
use self::notes::Notes;
pub(super) use self::voice::Voice;
use super::Ask;
use crate::error::Result;

/// The next reply, or `None` if the model is to choose it.
pub(super) fn reply(voice: &mut Voice, ask: &Ask) -> Result<Option<Reply>> {
    let Some(mut notes) = Notes::new(&ask.context).filter(|_| !ask.must_answer) else {
        return Ok(None);
    };
    let intent = intent::of(voice, &notes.task)?.in_view_of(&notes);
    // In a change, a path that does not exist may be a file to make.
    if !matches!(intent, Intent::Edit) {
        notes.correct_paths();
    }
    let next = match intent {
        Intent::Other => Next::Menu,
        Intent::Question if query::is_possible(&notes) => query::next(voice, &notes)?,
        intent => match (survey::next(&notes), intent) {
            (Some(calls), _) => Next::Step(calls),
            (None, Intent::Run | Intent::Edit) if notes.has_untried("run_test") => {
                Next::Step(vec![Block::call("run_test", serde_json::json!({}))])
            }
            (None, Intent::Run) => command::next(voice, &notes)?,
            (None, Intent::Edit) => rewrite::next(voice, &notes)?,
            (None, _) if survey::is_complete(&notes) => Next::Answer,
            (None, _) => Next::Menu,
        },
    };
    Ok(match next {
        Next::Step(blocks) => Some(voice.reply(blocks)),
        Next::Answer if !ask.must_call => Some(answer::give(voice, &notes)?),
        Next::Answer | Next::Menu => None,
    })
}
