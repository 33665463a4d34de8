//! Which messages a summary replaces. The context and the window's sizes must agree on that.

use serde::{Deserialize, Serialize};

use crate::Image;

/// What compaction must know about a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Part {
    User { is_short: bool },
    Notice,
    Step(u32),
}

impl Part {
    pub(crate) fn user(text: &str, images: &[Image]) -> Self {
        Self::User { is_short: text.len() <= 1000 && images.is_empty() }
    }
}

/// How many leading messages a summary of the steps up to `through` covers. That includes any
/// message that got no step and was followed by another, such as one that was too long to send.
pub(crate) fn covered<T>(messages: &[T], through: u32, part: impl Fn(&T) -> Part) -> usize {
    let before_later_steps = messages
        .iter()
        .map(part)
        .take_while(|part| !matches!(part, Part::Step(step) if *step > through));
    let ends = before_later_steps.enumerate().filter_map(|(at, part)| match part {
        Part::Step(_) => Some(at + 1),
        Part::User { .. } => Some(at),
        Part::Notice => None,
    });
    ends.last().unwrap_or(0)
}

/// The places of the user's first and latest messages, and of the short ones among the three
/// before the latest: a follow-up such as "go on" means nothing without the request before it.
pub(crate) fn pinned<T>(messages: &[T], part: impl Fn(&T) -> Part) -> Vec<usize> {
    let users = messages.iter().enumerate().filter_map(|(at, message)| match part(message) {
        Part::User { is_short } => Some((at, is_short)),
        _ => None,
    });
    let users: Vec<(usize, bool)> = users.collect();
    let kept = users.iter().rev().enumerate().filter(|(back, (_, is_short))| {
        *back == 0 || *back == users.len() - 1 || (*back <= 3 && *is_short)
    });
    kept.map(|(_, (at, _))| *at).collect()
}

/// Puts `summary` in the place of everything up to step `through` that is not [`pinned`].
pub(crate) fn replace_steps<T>(
    messages: &mut Vec<T>,
    through: u32,
    summary: T,
    part: impl Fn(&T) -> Part,
) {
    let pinned = pinned(messages, &part);
    let recent = messages.split_off(covered(messages, through, &part));
    let old = std::mem::take(messages).into_iter().enumerate();
    let kept = old.filter(|(at, _)| pinned.contains(at)).map(|(_, message)| message);
    *messages = kept.chain([summary]).chain(recent).collect();
}
