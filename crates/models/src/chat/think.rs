//! Parts reasoning in `<think>` tags from the text that follows, as both stream in.
//!
//! An opening tag counts only at the very start, so an answer may talk about the tag. Some chat
//! templates write that tag themselves, and then only the closing one shows where the answer begins.

use windlass_core::Block;
use windlass_runtime::{Delta, Progress};

use crate::prose;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub(super) struct ThinkTags {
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
    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty() && self.thought.is_empty() && self.text.is_empty()
    }

    pub(super) fn push(&mut self, piece: &str, progress: &Progress) {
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

    pub(super) fn finish(mut self, progress: &Progress) -> impl Iterator<Item = Block> + use<> {
        let held = std::mem::take(&mut self.held);
        self.emit(&held, progress);
        if self.thought.is_empty()
            && let Some(at) = unopened_close(&self.text)
        {
            let answer = self.text[at + CLOSE.len()..].trim_start().to_owned();
            self.text.truncate(at);
            self.thought = std::mem::replace(&mut self.text, answer);
        }
        let filled = |text: String| Some(text).filter(|text| !text.trim().is_empty());
        let thought = filled(self.thought).map(|text| Block::Reasoning { text, opaque: None });
        thought.into_iter().chain(filled(self.text).map(Block::text))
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

/// Where `text` closes reasoning that it never opened.
fn unopened_close(text: &str) -> Option<usize> {
    let is_talk = |line: &str, at: usize| {
        let after = line[at + CLOSE.len()..].trim_start();
        prose::is_mid_sentence(&line[..at])
            && line[..at].ends_with([' ', '"', '\'', '('])
            && after.starts_with(|next: char| !next.is_uppercase() && !next.is_numeric())
    };
    let found = prose::lines(text).find_map(|(offset, line)| {
        let tags = line.match_indices(CLOSE).map(|(at, _)| at);
        let mut real = tags.filter(|at| !prose::is_in_code(&line[..*at]) && !is_talk(line, *at));
        Some(offset + real.next()?)
    });
    found.filter(|at| {
        let opened = |(_, line): (_, &str)| {
            line.match_indices(OPEN).any(|(at, _)| !prose::is_in_code(&line[..at]))
        };
        !prose::lines(&text[..*at]).any(opened)
    })
}
