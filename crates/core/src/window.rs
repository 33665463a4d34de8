//! Keeping the context inside the model's window: how big it is, and what to compact when.

use serde::{Deserialize, Serialize};

use crate::aside::STUB_TOKENS;
use crate::bookmark::Bookmark;
use crate::outline::{Part, covered, pinned, replace_steps};
use crate::{CallId, Event, Message, ModelInfo, Purpose, Usage, tokens};

/// The most text in one observation, whatever the window.
const MAX_OBSERVATION_BYTES: u64 = 30_000;
const SMALL_OBSERVATION_BYTES: u64 = 2500;
const MIN_OBSERVATION_BYTES: u64 = 400;
/// No model has less room for history than this, so an overflow below it teaches nothing.
const LEAST_LEARNED_HISTORY: u64 = 2000;

/// The estimated size of each message of the [`Context`](crate::Context), without its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Window {
    system: u64,
    tools: u64,
    entries: Vec<Entry>,
    /// Our estimate of the last request that the provider counted, and its count.
    counted: Option<(u64, u64)>,
    /// Whether the context has only grown since that count.
    extends_count: bool,
    /// The room that is left to us after the provider said that the context was too long.
    learned_room: Option<u64>,
    /// Whether it said so of the context as it stands.
    refused: bool,
    #[serde(default)]
    bookmark: Bookmark<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    part: Part,
    tokens: u64,
    observations: Vec<u64>,
}

impl Entry {
    fn new(part: Part, tokens: u64) -> Self {
        Self { part, tokens, observations: vec![] }
    }

    fn of(message: &Message) -> Self {
        let part = message.part();
        match message {
            Message::User { text, images } => Self::new(part, tokens::of_message(text, images)),
            Message::Notice { text } => Self::new(part, tokens::of_message(text, &[])),
            Message::Step { reply, observations, .. } => Self {
                observations: observations.iter().map(tokens::of_observation).collect(),
                ..Self::new(part, tokens::FRAME + tokens::of_reply(reply))
            },
        }
    }

    fn size(&self) -> u64 {
        self.tokens + self.observations.iter().sum::<u64>()
    }

    fn saved_by_stubs(&self) -> u64 {
        self.observations.iter().map(|size| size.saturating_sub(STUB_TOKENS)).sum()
    }

    fn step(&self) -> Option<u32> {
        match self.part {
            Part::Step(step) => Some(step),
            _ => None,
        }
    }
}

/// What must happen before the next request fits.
pub(crate) enum Fit {
    Fits,
    Stub(u32),
    Summarise(u32),
    /// Nothing is left to compact; this says what fills the window.
    Impossible(String),
}

impl Window {
    pub(crate) fn apply(&mut self, event: &Event) {
        let notice = |text: &str| Entry::new(Part::Notice, tokens::of_message(text, &[]));
        if let Event::Started { setup, .. } | Event::Configured { setup } = event {
            let Self { entries, bookmark, .. } = std::mem::take(self);
            let (system, tools) =
                (tokens::estimate(&setup.system), tokens::of_tools(&setup.sent_tools()));
            *self = Self { system, tools, entries, bookmark, ..Self::default() };
        }
        if let Event::Started { earlier, .. } = event {
            self.entries.extend(earlier.iter().map(Entry::of));
        }
        self.bookmark.apply(event, &mut self.entries, notice);
        self.entries.extend(event.notice().map(notice));
        match event {
            Event::FellBack { .. } | Event::AttemptFailed { .. } => {
                (self.counted, self.learned_room) = (None, None)
            }
            Event::Resumed => self.learned_room = None,
            Event::Requested { prompt: None, .. } => self.refused = false,
            Event::Started { task: text, images, .. } | Event::User { text, images } => {
                self.entries
                    .push(Entry::new(Part::user(text, images), tokens::of_message(text, images)));
            }
            Event::Replied { purpose: Purpose::Step, step, reply } => {
                self.calibrate(&reply.usage);
                if reply.is_kept() {
                    let mut entry =
                        Entry::new(Part::Step(*step), tokens::FRAME + tokens::of_reply(reply));
                    entry.observations = vec![0; reply.calls().count()];
                    self.entries.push(entry);
                }
            }
            Event::Observed { call, observation, .. } => {
                let size = tokens::of_observation(observation);
                match self.entry_of(*call).filter(|_| observation.facts.skill.is_some()) {
                    // It gets no stub, so it counts with the reply.
                    Some(entry) => entry.tokens += size,
                    None => self.resize(*call, size),
                }
            }
            Event::Condensed { call, text } => self.resize(*call, tokens::of_message(text, &[])),
            Event::Compacted { through, summary, stubs } => {
                for (call, stub) in stubs {
                    self.resize(*call, tokens::of_message(stub, &[]).min(STUB_TOKENS));
                }
                if let Some(summary) = summary {
                    replace_steps(&mut self.entries, *through, notice(summary), |entry| entry.part);
                }
                (self.extends_count, self.refused) = (false, false);
            }
            _ => {}
        }
    }

    /// The provider refused the context as it stands, so the real room is smaller than that.
    pub(crate) fn overflowed(&mut self) {
        let room = self.size() * 9 / 10;
        self.refused = true;
        if room > self.fixed() + LEAST_LEARNED_HISTORY {
            self.learned_room = Some(room);
        }
    }

    fn calibrate(&mut self, usage: &Usage) {
        let ours = self.uncalibrated();
        if usage.estimated {
            return;
        }
        // A count far below ours, or one that falls behind while the context grows, means that the
        // server silently dropped part of the context. Our own estimate is then the safer one.
        let count = usage.input_tokens;
        let stuck = self
            .counted
            .is_some_and(|(_, before)| self.extends_count && count <= before && count < ours);
        if !stuck && count >= ours / 2 {
            (self.counted, self.extends_count) = (Some((ours, count)), true);
        }
    }

    fn entry_of(&mut self, call: CallId) -> Option<&mut Entry> {
        self.entries.iter_mut().rfind(|entry| entry.step() == Some(call.step))
    }

    fn resize(&mut self, call: CallId, size: u64) {
        let entry = self.entry_of(call);
        let index = (call.index as usize).wrapping_sub(1);
        if let Some(slot) = entry.and_then(|entry| entry.observations.get_mut(index)) {
            *slot = size;
        }
    }

    fn uncalibrated(&self) -> u64 {
        self.system + self.tools + self.entries.iter().map(Entry::size).sum::<u64>()
    }

    /// The context's size: the provider's last count, plus our estimate of what came since.
    ///
    /// A count above twice our estimate is not about the text, so the window does not follow it.
    pub(crate) fn size(&self) -> u64 {
        let ours = self.uncalibrated();
        let Some((then, counted)) = self.counted else { return ours };
        let scaled = |size: u64| size * counted.clamp(then, 2 * then) / then.max(1);
        if self.extends_count {
            counted.min(2 * then) + scaled(ours.saturating_sub(then))
        } else {
            scaled(ours)
        }
    }

    /// The input that the next request will be billed for.
    pub(crate) fn billed(&self) -> u64 {
        let beyond_text =
            self.counted.map_or(0, |(then, counted)| counted.saturating_sub(2 * then));
        self.size().saturating_add(beyond_text)
    }

    /// The size of the latest step, as a guess at the next one's.
    pub(crate) fn growth(&self) -> u64 {
        self.entries.iter().rfind(|entry| entry.step().is_some()).map_or(0, Entry::size)
    }

    pub(crate) fn last_step(&self) -> Option<u32> {
        self.entries.iter().rev().find_map(Entry::step)
    }

    pub(crate) fn last_step_has_outputs(&self) -> bool {
        let last = self.entries.iter().rfind(|entry| entry.step().is_some());
        last.is_some_and(|entry| !entry.observations.is_empty())
    }

    pub(crate) fn room(&self, model: &ModelInfo) -> u64 {
        model.room().min(self.learned_room.unwrap_or(u64::MAX))
    }

    /// The most text for each observation of a step with this many calls. At one token a byte,
    /// the worst case, the step fills no more than the room that the fixed parts leave.
    pub(crate) fn observation_bytes(&self, model: &ModelInfo, calls: usize) -> usize {
        let share = self.room(model).saturating_sub(self.fixed()) / calls.max(2) as u64;
        let most = if model.is_small { SMALL_OBSERVATION_BYTES } else { MAX_OBSERVATION_BYTES };
        share.clamp(MIN_OBSERVATION_BYTES, most) as usize
    }

    /// The room for a summary.
    pub(crate) fn summary_tokens(&self, model: &ModelInfo) -> u64 {
        (self.room(model).saturating_sub(self.fixed()) / 8).min(4000)
    }

    /// The size of the user's latest message and all up to step `through`.
    pub(crate) fn size_up_to(&self, through: u32) -> u64 {
        let old = &self.entries[..covered(&self.entries, through, |entry| entry.part)];
        old.iter().map(Entry::size).sum::<u64>() + self.requests()
    }

    /// The user's messages that are never compacted.
    fn requests(&self) -> u64 {
        pinned(&self.entries, |entry| entry.part).iter().map(|at| self.entries[*at].size()).sum()
    }

    fn fixed(&self) -> u64 {
        self.system + self.tools + self.requests()
    }

    /// Compaction breaks the provider's cache, so it waits until the window is full and then frees
    /// half of the room that can be freed at all.
    pub(crate) fn fit(&self, model: &ModelInfo) -> Fit {
        let size = self.size();
        let room = self.room(model).min(if self.refused { size * 9 / 10 } else { u64::MAX });
        if size <= room {
            return Fit::Fits;
        }
        // From here on, sizes are our own estimates, and the room is scaled to match.
        let ours = self.uncalibrated();
        let free = (room * ours / size).saturating_sub(self.fixed());
        let steps: Vec<&Entry> =
            self.entries.iter().filter(|entry| entry.step().is_some()).collect();
        let Some((latest, earlier)) = steps.split_last().filter(|_| free > 0) else {
            return match self.last_step() {
                Some(step) if self.refused => Fit::Summarise(step),
                // Only the provider can say whether what is left is too long for it.
                _ if size <= model.room() => Fit::Fits,
                _ => Fit::Impossible(self.describe(model)),
            };
        };
        let mut recent = latest.size();
        let old = earlier.iter().rposition(|entry| {
            recent += entry.size();
            recent > free / 4
        });
        // When the recent steps are all there is, they have to give way: the latest one last.
        let (old, target) = match (old, earlier.len()) {
            (_, 0) => (&steps[..], free),
            (Some(last), _) => {
                (&earlier[..=last], (free / 2).max(free.min(latest.size() + free / 4)))
            }
            (None, _) => (earlier, free),
        };
        let through = old.last().and_then(|entry| entry.step()).unwrap_or_default();
        let saved: u64 = old.iter().map(|entry| entry.saved_by_stubs()).sum();
        if saved > 0 && ours - saved <= self.fixed() + target {
            Fit::Stub(through)
        } else {
            Fit::Summarise(through)
        }
    }

    pub(crate) fn describe(&self, model: &ModelInfo) -> String {
        let rest = self.uncalibrated() - self.fixed();
        format!(
            "the request does not fit the context window of {} ({} tokens, of which {} are usable \
             for input). It holds about {} tokens of task, {} of tool definitions, {} of system \
             prompt and {rest} of history. Shorten the largest part, or give a larger \
             --context-window if the model has one",
            model.name,
            model.context_window,
            self.room(model),
            self.requests(),
            self.tools,
            self.system,
        )
    }
}
