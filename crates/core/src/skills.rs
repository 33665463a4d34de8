//! The skills that a model has read, kept word for word when their steps are summarised.

use crate::notice::fill;
use crate::tokens::estimate;
use crate::{CallId, Observation};

const MOST_PAGES: usize = 32;

/// What was read of each skill, the latest last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Skills(Vec<Page>);

#[derive(Clone, Debug)]
struct Page {
    step: u32,
    path: String,
    text: String,
}

impl Skills {
    pub(crate) fn see(&mut self, call: CallId, observation: &Observation) {
        let Some(path) = &observation.facts.skill else { return };
        let (step, path, text) = (call.step, path.clone(), observation.text.clone());
        self.0.retain(|page| (&page.path, &page.text) != (&path, &text));
        self.0.push(Page { step, path, text });
        self.0.drain(..self.0.len().saturating_sub(MOST_PAGES));
    }

    /// Those of the steps up to `through`. The latest get the `room` first, and the rest are named.
    pub(crate) fn text(&self, through: u32, mut room: u64) -> String {
        let pages = self.0.iter().rev().filter(|page| page.step <= through).map(|page| {
            let Some(left) = room.checked_sub(estimate(&page.text)) else {
                return fill(include_str!("prompts/skill_dropped.txt"), &[&page.path]);
            };
            room = left;
            fill(include_str!("prompts/skill_kept.txt"), &[&page.path, &page.text])
        });
        pages.collect::<Vec<_>>().iter().rev().flat_map(|page| ["\n\n", page]).collect()
    }
}
