//! Texts made from a context: the prompts for reviews and summaries, stubs and fallback summaries.

use crate::notice::fill;
use crate::outline::covered;
use crate::text::{ends, one_line};
use crate::tokens::{FRAME, estimate, fit};
use crate::{Ask, CallId, Compaction, Context, Event, Message, Observation, Purpose, ToolCall};

/// What the instructions of a prompt for a review or summary take, at most.
pub(crate) const INSTRUCTION_TOKENS: u64 = 320;
/// What a stub takes, at most. An observation no bigger than this is left as it is.
pub(crate) const STUB_TOKENS: u64 = 70;
/// The room for skills, as a multiple of the room for a summary.
const SKILL_ROOM: u64 = 3;
const LISTED_BYTES: usize = 160;

impl Context {
    /// The prompt for any purpose but a step, cut to the size that the budgets were asked about.
    /// `output` is the whole output that is to be condensed.
    #[doc(hidden)]
    pub fn prompt_for(&self, ask: &Ask, output: &str) -> Option<String> {
        let mut room = ask.input_tokens.saturating_sub(INSTRUCTION_TOKENS + FRAME);
        let mut take = |text: &str, share: u64| {
            let part = fit(text, room * share / 100);
            room = room.saturating_sub(estimate(&part));
            part
        };
        match ask.purpose {
            Purpose::Step => None,
            Purpose::Review => {
                let (answer, work) = self.messages().split_last()?;
                let Message::Step { reply, .. } = answer else { return None };
                let (request, answer) = (take(self.request(), 50), take(&reply.text(), 50));
                let work = transcript(work, room);
                Some(fill(include_str!("prompts/review.txt"), &[&request, &work, &answer]))
            }
            Purpose::Summary(through) => {
                let request = take(self.request(), 75);
                let work = transcript(self.up_to(through), room);
                Some(fill(include_str!("prompts/summary.txt"), &[&request, &work]))
            }
            Purpose::Condense(_) => {
                let (request, output) = (take(self.request(), 25), take(output, 100));
                Some(fill(include_str!("prompts/condense.txt"), &[&request, &output]))
            }
        }
    }

    /// The event that carries out `compaction`.
    #[doc(hidden)]
    pub fn compact(&self, compaction: &Compaction) -> Event {
        match compaction {
            Compaction::Stub(through) => {
                let calls = self.up_to(*through).iter().flat_map(calls_of);
                let calls = calls.filter(|(.., seen)| seen.facts.skill.is_none());
                let big =
                    calls.filter(|(.., seen)| crate::tokens::of_observation(seen) > STUB_TOKENS);
                let stubs = big.map(|(id, _, seen)| (id, stub(id, seen))).collect();
                Event::Compacted { through: *through, summary: None, stubs }
            }
            Compaction::Summarise { through, summary, facts, max_tokens } => {
                let listed = || lines(self.up_to(*through), |text| one_line(text, LISTED_BYTES));
                let summary = fit(&summary.clone().unwrap_or_else(listed), *max_tokens);
                let values: [&str; 3] = [&through.to_string(), facts, &summary];
                let skills = self.skills.text(*through, SKILL_ROOM * max_tokens);
                let summary = Some(fill(include_str!("prompts/compacted.txt"), &values) + &skills);
                Event::Compacted { through: *through, summary, stubs: vec![] }
            }
            Compaction::Restart { attempt, rejection, max_bytes } => {
                self.restart(attempt, rejection.as_deref(), *max_bytes)
            }
        }
    }

    fn up_to(&self, step: u32) -> &[Message] {
        &self.messages()[..covered(self.messages(), step, Message::part)]
    }
}

fn stub(call: CallId, observation: &Observation) -> String {
    let start = one_line(&observation.text, 36);
    format!("[Removed to save room; read_file \"{}\" has it] {start}", call.handle())
}

fn calls_of(message: &Message) -> Vec<(CallId, &ToolCall, &Observation)> {
    let Message::Step { step, reply, observations } = message else { return vec![] };
    let pairs = (1..).zip(reply.calls().zip(observations));
    pairs.map(|(index, (call, seen))| (CallId { step: *step, index }, call, seen)).collect()
}

/// `messages` as text within `tokens`. Long pieces give way first, so every step keeps a voice.
fn transcript(messages: &[Message], tokens: u64) -> String {
    let mut piece_bytes = 32_000;
    loop {
        let text = lines(messages, |text| ends(text, piece_bytes));
        if estimate(&text) <= tokens || piece_bytes <= LISTED_BYTES {
            return fit(&text, tokens);
        }
        piece_bytes /= 2;
    }
}

fn lines(messages: &[Message], shorten: impl Fn(&str) -> String) -> String {
    let mut lines = Vec::new();
    for message in messages {
        match message {
            Message::User { text, .. } => lines.push(format!("User: {}", shorten(text))),
            // An earlier summary stands for many steps, so it is not shortened like one.
            Message::Notice { text } => lines.push(text.clone()),
            Message::Step { reply, .. } if reply.text().is_empty() => {}
            Message::Step { reply, .. } => lines.push(format!("Agent: {}", shorten(&reply.text()))),
        }
        for (id, call, seen) in calls_of(message) {
            let (args, result) = (shorten(&call.args.to_string()), shorten(&seen.text));
            lines.push(format!("{} {} {args} -> {result}", id.handle(), call.name));
        }
    }
    lines.join("\n")
}
