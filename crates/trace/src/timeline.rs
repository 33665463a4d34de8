//! A run as a list of frames: each moment, with the budgets, the plan and the context after it.
//!
//! The core's folds say what those are. This only notes their values, and how the context differs
//! from the one before, so that its size is linear and any frame can be shown at once.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use windlass_core::{
    Block, CallId, Context, Event, Limits, Message, PlanItem, Record, State, Totals,
};

use crate::moment::Moment;
use crate::wording::{duration, with_pictures};

/// One piece of a context.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    /// `system`, `tools`, `user`, `notice`, `reply` or `result`.
    pub(crate) role: &'static str,
    pub(crate) subject: String,
    pub(crate) text: String,
    pub(crate) failed: bool,
}

impl Entry {
    fn new(role: &'static str, subject: impl ToString, text: String) -> Self {
        Self { role, subject: subject.to_string(), text, failed: false }
    }

    pub(crate) fn heading(&self) -> String {
        format!("{} {}", self.role, self.subject).trim_end().to_owned()
    }
}

/// The pieces of `context` from message `first` on. From 0, the system prompt and tools lead them.
pub(crate) fn entries(context: &Context, first: usize) -> Vec<Entry> {
    let mut entries = vec![];
    if first == 0 {
        let tools = context
            .tools()
            .iter()
            .map(|tool| format!("{}: {}\n{}", tool.name, tool.description, tool.parameters));
        let tools = tools.collect::<Vec<_>>().join("\n\n");
        entries.push(Entry::new("system", "", context.system().to_owned()));
        entries.push(Entry::new("tools", context.tools().len(), tools));
        entries.retain(|entry| !entry.text.is_empty());
    }
    for message in context.messages().iter().skip(first) {
        match message {
            Message::User { text, images } => {
                entries.push(Entry::new("user", "", with_pictures(text, images)))
            }
            Message::Notice { text } => entries.push(Entry::new("notice", "", text.clone())),
            Message::Step { step, reply, observations } => {
                let blocks: Vec<String> = reply.blocks.iter().filter_map(as_sent).collect();
                entries.push(Entry::new("reply", step, blocks.join("\n")));
                for (index, (call, seen)) in (1..).zip(reply.calls().zip(observations)) {
                    let subject = format!("{} {}", CallId { step: *step, index }, call.name);
                    let entry =
                        Entry::new("result", subject, with_pictures(&seen.text, &seen.images));
                    // A call that is still running has only a blank in the context.
                    if !entry.text.is_empty() {
                        entries.push(Entry { failed: seen.error.is_some(), ..entry });
                    }
                }
            }
        }
    }
    entries
}

fn as_sent(block: &Block) -> Option<String> {
    match block {
        Block::Text { text, .. } => Some(text.clone()),
        Block::Reasoning { text, opaque: Some(_) } => Some(format!("[reasoning] {text}")),
        Block::Reasoning { text, opaque: None } => {
            Some(format!("[reasoning, not sent back] {text}"))
        }
        Block::Call(call) => Some(format!("→ {} {}", call.name, call.args)),
        _ => None,
    }
}

/// A moment, and how the run stood after it.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) moment: Moment,
    pub(crate) step: u32,
    pub(crate) work_ms: u64,
    /// For a reply, a result or a verdict, how long it was waited for.
    pub(crate) took_ms: Option<u64>,
    pub(crate) total: Totals,
    pub(crate) spent: Totals,
    pub(crate) spent_ms: u64,
    pub(crate) limits: Limits,
    pub(crate) context_tokens: u64,
    pub(crate) window: u64,
    pub(crate) plan: Arc<[PlanItem]>,
    /// The context is this many entries of the last frame's, and then `added`.
    pub(crate) kept: usize,
    pub(crate) added: Vec<Arc<Entry>>,
}

impl Frame {
    /// The budgets and the window, each as what is used of what there is.
    pub(crate) fn budgets(&self) -> Vec<String> {
        let Self { spent, limits, .. } = self;
        let mut budgets = vec![
            format!("steps {}/{}", spent.steps, limits.steps),
            format!("calls {}/{}", spent.tool_calls, limits.tool_calls),
            format!("tokens {}/{}", spent.tokens(), limits.tokens),
        ];
        budgets.extend(spent.cost_usd.map(|cost| format!("cost {cost}/{}", limits.cost_usd)));
        budgets.push(format!("time {}/{}", duration(self.spent_ms), duration(limits.time_ms)));
        budgets.push(format!("context ~{}/{}", self.context_tokens, self.window));
        budgets
    }
}

/// The frames of a run, as far as it has been seen.
#[derive(Debug, Default)]
pub(crate) struct Timeline {
    pub(crate) frames: Vec<Frame>,
    context: Vec<Arc<Entry>>,
    /// The message and the entry at which the latest step begins. Only compaction reaches further.
    settled: (usize, usize),
    known: HashSet<Arc<Entry>>,
    /// When the open request (`None`) and each open call began.
    began_ms: BTreeMap<Option<CallId>, u64>,
}

impl Timeline {
    /// Adds the frame of `record`, which `state` and `context` include.
    pub(crate) fn see(&mut self, record: &Record, state: &State, context: &Context) {
        let (last, now) = (self.frames.last(), record.work_ms);
        let step = match &record.event {
            Event::Requested { ask, .. } => ask.step,
            _ => state.step(),
        };
        // A step lasts from its first request to the next step's, whatever comes between.
        let step = step.max(last.map_or(0, |frame| frame.step));
        let plan = last.map(|frame| frame.plan.clone()).filter(|plan| **plan == *state.plan());
        let limits = state.setup().limits;
        let (kept, added) = self.follow(&record.event, context);
        let frame = Frame {
            moment: Moment::of(&record.event, state),
            step,
            work_ms: now,
            took_ms: self.time(&record.event, now),
            total: *state.total(),
            spent: *state.spent(),
            spent_ms: now.saturating_sub(state.deadline_ms().saturating_sub(limits.time_ms)),
            limits,
            context_tokens: state.context_tokens(),
            window: state.model().context_window,
            plan: plan.unwrap_or_else(|| state.plan().into()),
            kept,
            added,
        };
        self.frames.push(frame);
    }

    fn time(&mut self, event: &Event, now: u64) -> Option<u64> {
        let began = match event {
            Event::Requested { .. } => self.began_ms.insert(None, now).and(None),
            Event::CallStarted { call, .. } => self.began_ms.insert(Some(*call), now).and(None),
            Event::Replied { .. } | Event::ModelFailed { .. } => self.began_ms.remove(&None),
            Event::Observed { call, .. } => self.began_ms.remove(&Some(*call)),
            Event::Verified { .. } | Event::Baseline { .. } => {
                self.frames.last().map(|frame| frame.work_ms)
            }
            _ => None,
        };
        began.map(|began| now.saturating_sub(began))
    }

    /// Notes how `context` differs from the last one.
    fn follow(&mut self, event: &Event, context: &Context) -> (usize, Vec<Arc<Entry>>) {
        if matches!(
            event,
            Event::Compacted { .. } | Event::Configured { .. } | Event::AttemptFailed { .. }
        ) {
            self.settled = (0, 0);
        }
        let (message, entry) = self.settled;
        let tail = entries(context, message);
        let before = self.context.iter().skip(entry);
        let same = before.zip(&tail).take_while(|(old, new)| ***old == **new).count();
        let latest_reply = tail.iter().rposition(|entry| entry.role == "reply");
        let latest_step =
            context.messages().iter().rposition(|m| matches!(m, Message::Step { .. }));
        if let (Some(step), Some(reply)) = (latest_step, latest_reply) {
            self.settled = (step, entry + reply);
        }
        let added: Vec<_> = tail.into_iter().skip(same).map(|entry| self.share(entry)).collect();
        self.context.truncate(entry + same);
        self.context.extend(added.iter().cloned());
        (entry + same, added)
    }

    fn share(&mut self, entry: Entry) -> Arc<Entry> {
        let shared = self.known.get(&entry).cloned().unwrap_or_else(|| Arc::new(entry));
        self.known.insert(shared.clone());
        shared
    }
}
