//! Noticing repetition without progress, across calls and inside one reply.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::likeness::{Change, Sketch};
use crate::text::{one_line, tail};
use crate::{Access, Call, Observation, Policy, ToolKind, fingerprint};

const LONGEST_CYCLE: usize = 8;
/// How many more times a cycle may run after the warning.
const ROUNDS_AFTER_WARNING: usize = 2;
/// How many repeats that may be progress count as one that is none.
const DOUBTS_PER_REPEAT: usize = 4;
/// A wait counts as at least this long, so that very short ones can't go on for thousands of steps.
const SHORTEST_WAIT_MS: u64 = 10_000;

/// What is remembered of a finished call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sighting {
    print: u64,
    wait_ms: u64,
    label: String,
    result: Sketch,
    /// What it did to the workspace, and the workspace's digest after that.
    effect: Change,
    workspace: Option<String>,
    /// All in all, against the last time of the same call.
    change: Change,
}

impl Sighting {
    pub(crate) fn new(call: &Call, observation: &Observation, took_ms: u64) -> Self {
        let (facts, failed) = (&observation.facts, observation.has_failed());
        let effect = match facts.workspace_changed {
            // A failure that changes files has most often written a log.
            Some(true) if failed => Change::Doubtful,
            Some(true) if facts.workspace_digest.is_some() => Change::Progress,
            // With no digest to tell, an edit that is made again has most often been taken back.
            Some(true) if call.kind != ToolKind::Edit => Change::Progress,
            None if facts.silent && !failed && call.access == Access::Write => Change::Doubtful,
            _ => Change::Noise,
        };
        let waited = fingerprint::is_wait(call, observation, took_ms);
        Self {
            print: fingerprint::of(call, observation),
            wait_ms: if waited { took_ms.max(SHORTEST_WAIT_MS) } else { 0 },
            label: format!("{} {}", call.name, one_line(&call.args.to_string(), 120)),
            result: Sketch::of(observation, &fingerprint::echoes(call, observation)),
            effect,
            workspace: facts.workspace_digest.clone(),
            change: Change::Progress,
        }
    }
}

/// For one cycle length: how many calls in a row have repeated the call that many before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Streak {
    calls: usize,
    /// The repeats that may have been progress.
    doubts: usize,
    wait_ms: u64,
}

/// The detector. It keeps its own memory, so compaction hides nothing from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    pub(crate) fn see(&mut self, mut sighting: Sighting, policy: &Policy) {
        sighting.change = self.judge(&mut sighting);
        self.recent.push_front(sighting);
        let (sighting, mut change) = (&self.recent[0], Change::Noise);
        for (length, streak) in (1..).zip(&mut self.streaks) {
            // A doubt about one call of a cycle is a doubt about the whole round.
            let member = self.recent.get(length - 1).map(|member| member.change);
            change = member.filter(|it| *it == Change::Doubtful).unwrap_or(change);
            let repeats = self.recent.get(length).is_some_and(|it| it.print == sighting.print);
            if !repeats || sighting.change == Change::Progress {
                *streak = Streak::default();
                continue;
            }
            *if change == Change::Doubtful { &mut streak.doubts } else { &mut streak.calls } += 1;
            streak.wait_ms = streak.wait_ms.saturating_add(sighting.wait_ms);
        }
        self.recent.truncate(LONGEST_CYCLE);
        self.grace = self.cycle(policy).and(self.grace).map(|calls| calls.saturating_sub(1));
    }

    /// Whether the call got further than the last time. Two doubtful signs make a sure one.
    fn judge(&self, now: &mut Sighting) -> Change {
        let Some(last) = self.recent.iter().find(|last| last.print == now.print) else {
            return Change::Progress;
        };
        let was_here = |then: &Sighting| now.workspace.is_some() && then.workspace == now.workspace;
        let effect = if self.recent.iter().any(was_here) { Change::Noise } else { now.effect };
        let waited = self.recent.iter().take_while(|it| it.print != now.print).chain([&*now]);
        let waited = waited.map(|it| it.wait_ms).any(|ms| ms > 0);
        match (now.result.follow(&last.result), effect) {
            (Change::Doubtful, Change::Doubtful) => Change::Progress,
            (Change::Doubtful, _) if waited => Change::Progress,
            (result, effect) => result.max(effect),
        }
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
            streak.calls + streak.doubts / DOUBTS_PER_REPEAT >= length * repeats && !waiting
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
