//! The answer, in plain prose under the notes: a small model quotes badly inside JSON.

use windlass_core::Reply;

use super::{Notes, Voice, clues};
use crate::error::Result;

/// One line, and a few more only if it leads in to them. What follows is mostly invented.
pub(super) const PROSE: &str = r"/[^`\n].*(\n|[:：]\n\n?(.+\n){0,12}(.+|\n))?/";

pub(super) fn give(voice: &mut Voice, notes: &Notes) -> Result<Reply> {
    let (clues, question) = (clues::find(notes), include_str!("prompts/answer.txt"));
    let question = match clues.is_empty() {
        true => question.into(),
        false => include_str!("prompts/clues.txt").replace("{lines}", &clues.join("\n")) + question,
    };
    // Without a lead, the model may say how to run the program, and not what came of it.
    let lead = match notes.calls_of("bash").last() {
        Some((_, seen)) if seen.error.is_none() => r#""The output shows""#,
        _ => "",
    };
    voice.answer(&notes.chat(&question), &format!("start: {lead} {PROSE}"))
}
