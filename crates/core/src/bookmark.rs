//! The place in the context to which a new attempt goes back. The context and the window's sizes
//! must agree on it.

use serde::{Deserialize, Serialize};

use crate::{Event, NoticeKind, Purpose};

/// The messages as they were before an attempt's first reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bookmark<T> {
    len: Option<usize>,
    /// A copy of them, made only when compaction is about to change them.
    saved: Option<Vec<T>>,
    /// What was said since that holds for any attempt, such as the user's steering.
    carried: Vec<T>,
}

impl<T> Default for Bookmark<T> {
    fn default() -> Self {
        Self { len: None, saved: None, carried: vec![] }
    }
}

impl<T: Clone> Bookmark<T> {
    /// Sees `event` before `messages` do, and takes them back if it ends an attempt.
    pub(crate) fn apply(
        &mut self,
        event: &Event,
        messages: &mut Vec<T>,
        notice: impl Fn(&str) -> T,
    ) {
        match event {
            // An approved plan, and the reading that led to it, belong to every attempt.
            Event::User { .. }
            | Event::Baseline { .. }
            | Event::Notice { kind: NoticeKind::PlanApproved, .. } => *self = Self::default(),
            Event::Replied { purpose: Purpose::Step, .. } => {
                self.len = self.len.or(Some(messages.len()))
            }
            Event::Notice { kind: NoticeKind::Steer | NoticeKind::Surroundings, text } => {
                self.carried.extend(self.len.map(|_| notice(text)))
            }
            Event::Compacted { .. } if self.saved.is_none() => {
                self.saved = self.len.and_then(|len| messages.get(..len)).map(<[T]>::to_vec)
            }
            Event::AttemptFailed { .. } => {
                let Self { len, saved, carried } = std::mem::take(self);
                match saved {
                    Some(saved) => *messages = saved,
                    None => messages.truncate(len.unwrap_or(usize::MAX)),
                }
                messages.extend(carried);
            }
            _ => {}
        }
    }
}
