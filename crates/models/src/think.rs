//! Parts reasoning in `<think>` tags from the text that follows, as both stream in.
//!
//! An opening tag counts only at the very start, so an answer may talk about the tag. Some chat
//! templates write that tag themselves, and then only the closing one shows where the answer begins.

use serde::de::IgnoredAny;
use serde_json::Value;
use windlass_core::Block;
use windlass_runtime::{Delta, Progress};

use crate::prose;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(crate) struct ThinkTags {
    place: Place,
    /// What may yet turn out to be a tag.
    held: String,
    thought: String,
    text: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thinking,
    Text,
}

impl ThinkTags {
    pub(crate) fn is_empty(&self) -> bool {
        self.held.is_empty() && self.thought.is_empty() && self.text.is_empty()
    }

    pub(crate) fn push(&mut self, piece: &str, progress: &Progress) {
        let all = std::mem::take(&mut self.held) + piece;
        let mut rest = all.as_str();
        if self.place == Place::Start {
            rest = rest.trim_start();
            (self.place, rest) = match (rest.strip_prefix(OPEN), rest.strip_prefix(CLOSE)) {
                (Some(after), _) => (Place::Thinking, after),
                // The chat template wrote the opening tag.
                (_, Some(after)) => (Place::Text, after),
                _ if OPEN.starts_with(rest) || CLOSE.starts_with(rest) => {
                    // Indentation is part of the text, and is kept unless it is absurdly long.
                    self.held = if all.len() > 256 { rest.to_owned() } else { all };
                    return;
                }
                _ => return self.start_text(&all, progress),
            };
        }
        if self.place == Place::Thinking {
            let Some((thought, after)) = rest.split_once(CLOSE) else {
                let tag = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                let (thought, held) = rest.split_at(tag.unwrap_or(rest.len()));
                self.held = held.to_owned();
                return self.emit(thought, progress);
            };
            self.emit(thought, progress);
            rest = after;
        }
        self.start_text(rest, progress);
    }

    pub(crate) fn finish(mut self, progress: &Progress) -> impl Iterator<Item = Block> + use<> {
        let held = std::mem::take(&mut self.held);
        self.emit(&held, progress);
        blocks(self.thought, self.text, None)
    }

    fn start_text(&mut self, piece: &str, progress: &Progress) {
        self.place = Place::Text;
        let first = self.text.is_empty();
        self.emit(if first { piece.trim_start_matches(['\r', '\n']) } else { piece }, progress);
    }

    fn emit(&mut self, piece: &str, progress: &Progress) {
        let (kept, delta): (_, fn(String) -> Delta) = match self.place {
            _ if piece.is_empty() => return,
            Place::Thinking => (&mut self.thought, Delta::Reasoning),
            Place::Start | Place::Text => (&mut self.text, Delta::Text),
        };
        *kept += piece;
        progress.send(delta(piece.to_owned()));
    }
}

/// Moves reasoning out of a whole `block` of text. A server may leave it there under any protocol.
pub(crate) fn separate(block: Block) -> Vec<Block> {
    let Block::Text { text, opaque } = &block else { return vec![block] };
    let opened = text.trim_start().strip_prefix(OPEN).and_then(|rest| rest.split_once(CLOSE));
    let unopened = || unopened_close(text).map(|at| (&text[..at], &text[at + CLOSE.len()..]));
    let Some((thought, answer)) = opened.or_else(unopened) else { return vec![block] };
    blocks(thought.into(), answer.trim_start().into(), opaque.clone()).collect()
}

fn blocks(thought: String, text: String, opaque: Option<Value>) -> impl Iterator<Item = Block> {
    let filled = |text: String| Some(text).filter(|text| !text.trim().is_empty());
    let thought = filled(thought).map(|text| Block::Reasoning { text, opaque: None });
    thought.into_iter().chain(filled(text).map(|text| Block::Text { text, opaque }))
}

/// Where `text` closes reasoning that it never opened.
fn unopened_close(text: &str) -> Option<usize> {
    // In a reply that is all JSON, the tag is part of a string.
    if !text.contains(CLOSE) || serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return None;
    }
    let found = prose::lines(text).find_map(|(offset, line)| {
        let is_used = |at: &usize| {
            !prose::is_in_code(line, *at)
                && !is_mentioned(&line[..*at], &text[offset + at + CLOSE.len()..])
        };
        Some(offset + line.match_indices(CLOSE).map(|(at, _)| at).find(is_used)?)
    });
    found.filter(|at| {
        let opened = |(_, line): (_, &str)| {
            line.match_indices(OPEN).any(|(at, _)| !prose::is_in_code(line, at))
        };
        !prose::lines(&text[..*at]).any(opened)
    })
}

/// Whether a tag is a word of the answer, going by the start of its line and all that follows it.
fn is_mentioned(before: &str, after: &str) -> bool {
    let is_a_word = before.ends_with([' ', '"', '\'', '('])
        && (prose::is_mid_sentence(before) || before.ends_with(": "));
    let is_in_a_list = ["- ", "* ", "| "].iter().any(|mark| before.trim_start().starts_with(mark));
    let starts_anew = after.strip_prefix("\n\n").is_some_and(|rest| !rest.is_empty())
        || after
            .trim_start_matches(' ')
            .starts_with(|it: char| it.is_uppercase() || it.is_numeric());
    is_a_word && (is_in_a_list || !starts_anew)
}
