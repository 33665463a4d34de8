//! Noticing repetition without progress, across calls and inside one reply.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::text::{one_line, tail};
use crate::{Call, Observation, Policy, fingerprint};

const LONGEST_CYCLE: usize = 8;
/// How many more times a cycle may run after the warning.
const ROUNDS_AFTER_WARNING: usize = 2;
/// A wait counts as at least this long, so that very short ones can't go on for thousands of steps.
const SHORTEST_WAIT_MS: u64 = 10_000;

/// What is remembered of a finished call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    print: u64,
    wait_ms: u64,
    label: String,
}

impl Sighting {
    pub(crate) fn new(call: &Call, observation: &Observation, took_ms: u64) -> Self {
        let waited = fingerprint::is_patient(call, observation, took_ms);
        Self {
            print: fingerprint::of(call, observation),
            wait_ms: if waited { took_ms.max(SHORTEST_WAIT_MS) } else { 0 },
            label: format!("{} {}", call.name, one_line(&call.args.to_string(), 120)),
        }
    }
}

/// For one cycle length: how many calls in a row have equalled the call that many before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Streak {
    calls: usize,
    wait_ms: u64,
}

/// The detector. It keeps its own memory, so compaction hides nothing from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stalls {
    /// The latest calls, newest first.
    recent: VecDeque<Sighting>,
    streaks: [Streak; LONGEST_CYCLE],
    /// After a warning, how many more calls the repetition may last.
    grace: Option<usize>,
}

/// What to do about repetition; both carry the repeated calls, one a line.
pub(crate) enum Stall {
    Warn(String),
    Stop(String),
}

impl Stalls {
    pub(crate) fn see(&mut self, sighting: Sighting, policy: &Policy) {
        for (back, streak) in self.streaks.iter_mut().enumerate() {
            if self.recent.get(back).is_some_and(|earlier| earlier.print == sighting.print) {
                streak.calls += 1;
                streak.wait_ms = streak.wait_ms.saturating_add(sighting.wait_ms);
            } else {
                *streak = Streak::default();
            }
        }
        self.recent.push_front(sighting);
        self.recent.truncate(LONGEST_CYCLE);
        self.grace = self.cycle(policy).and(self.grace).map(|calls| calls.saturating_sub(1));
    }

    pub(crate) fn warned(&mut self, policy: &Policy) {
        self.grace = self.cycle(policy).map(|length| length * ROUNDS_AFTER_WARNING);
    }

    pub(crate) fn check(&self, policy: &Policy) -> Option<Stall> {
        let cycle = self.recent.iter().take(self.cycle(policy)?).rev();
        let calls = cycle.map(|sighting| sighting.label.as_str()).collect::<Vec<_>>().join("\n");
        match self.grace {
            None => Some(Stall::Warn(calls)),
            Some(0) => Some(Stall::Stop(calls)),
            Some(_) => None,
        }
    }

    /// The length of the shortest cycle that has run too often.
    fn cycle(&self, policy: &Policy) -> Option<usize> {
        let repeats = (policy.stall_repeats as usize).checked_sub(1)?.max(1);
        let stalled = |(length, streak): &(usize, &Streak)| {
            let waiting = (1..policy.stall_wait_ms).contains(&streak.wait_ms);
            streak.calls >= length * repeats && !waiting
        };
        (1..).zip(&self.streaks).find(stalled).map(|(length, _)| length)
    }
}

/// Whether `text` ends in 16 KiB of one piece, of at most 2 KiB, over and over.
pub fn repeats_without_end(text: &str) -> bool {
    const SPAN: usize = 16 << 10;
    let end = tail(text, SPAN).as_bytes();
    text.len() >= SPAN && (1..=SPAN / 8).any(|period| end[period..] == end[..end.len() - period])
}
