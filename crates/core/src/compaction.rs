//! Shrinking the context: condensed outputs, stubs and summaries.

use crate::aside::INSTRUCTION_TOKENS;
use crate::decide::Rule;
use crate::planning::Planning;
use crate::reason::Ending;
use crate::turn::WrapUp;
use crate::window::Fit;
use crate::{Compaction, Effect, Event, Purpose, Reason, Role, State, Stop, text};

/// How often one request may be compacted because the provider found it too long.
const MOST_OVERFLOWS: u32 = 3;
const CONDENSE_INPUT_TOKENS: u64 = 32_000;
const CONDENSE_OUTPUT_TOKENS: u64 = 1024;

impl State {
    /// Has the summary model condense cut outputs. Where that can't be done, the cut stands.
    pub(crate) fn condense(&self, now: u64) -> Rule {
        if let Some((Purpose::Condense(call), condensed)) = &self.turn.aside
            && !condensed.is_empty()
        {
            let condensed = text::head(condensed, self.window.observation_bytes(self.model(), 1));
            let text = format!(
                "[Condensed by a model; read_file \"{}\" has the whole.]\n{condensed}",
                call.handle()
            );
            return Some(Ok(Effect::Record(Event::Condensed { call: *call, text })));
        }
        let (call, bytes) =
            self.turn.to_condense.front().filter(|_| self.turn.wrap_up == WrapUp::NotYet)?;
        let input = bytes.saturating_add(2 * INSTRUCTION_TOKENS).min(CONDENSE_INPUT_TOKENS);
        let ask = self.ask_aside(
            Purpose::Condense(*call),
            Role::Summary,
            input,
            CONDENSE_OUTPUT_TOKENS,
            now,
        );
        ask.ok().map(Ok)
    }

    pub(crate) fn make_room(&self, now: u64) -> Rule {
        let model = self.model();
        if self.turn.attempt.overflows > MOST_OVERFLOWS {
            let detail = format!("by the provider's word, {}", self.window.describe(model));
            return Some(Err(Ending::new(Reason::Failed, detail)));
        }
        match self.window.fit(model) {
            Fit::Fits => None,
            Fit::Impossible(why) => Some(Err(Ending::new(Reason::Failed, why))),
            Fit::Stub(through) => Some(Ok(Effect::Compact(Compaction::Stub(through)))),
            Fit::Summarise(through) => Some(Ok(self.summarise(through, now))),
        }
    }

    pub(crate) fn compact_on_request(&self, stop: &Stop, now: u64) -> Effect {
        // A step whose calls wait for approval must stay.
        match self.window.last_step().filter(|_| self.batch.len() == 0) {
            Some(through) => self.summarise(through, now),
            None => Effect::Record(Event::Stopped(Stop { usage: self.total, ..stop.clone() })),
        }
    }

    /// Asks a model for a summary. If that fails or can't be paid for, the steps are listed.
    fn summarise(&self, through: u32, now: u64) -> Effect {
        let max_tokens = self.window.summary_tokens(self.model());
        let role = self.setup.summary_model.as_ref().map_or(self.role(), |_| Role::Summary);
        let input = self.window.size_up_to(through) + 2 * INSTRUCTION_TOKENS;
        let input = input.min(self.window.room(self.model()));
        let ask = self.ask_aside(Purpose::Summary(through), role, input, max_tokens.max(256), now);
        let summary = match (&self.turn.aside, ask) {
            (Some((Purpose::Summary(_), summary)), _) => {
                Some(summary.clone()).filter(|text| !text.is_empty())
            }
            // What is left at the end of a budget is for the findings.
            (_, Ok(ask)) if self.turn.wrap_up == WrapUp::NotYet => return ask,
            _ => None,
        };
        Effect::Compact(Compaction::Summarise { through, summary, facts: self.facts(), max_tokens })
    }

    /// What must survive any summary.
    fn facts(&self) -> String {
        let mut facts: String =
            self.turn.steering.iter().rev().map(|text| format!("{text}\n")).collect();
        facts += &self.turn.lasting;
        if self.planning != Planning::Off {
            facts += include_str!("prompts/plan_first.txt");
        }
        if !self.plan.is_empty() {
            facts += "Plan:\n";
            facts.extend(self.plan.iter().map(|item| format!("{item}\n")));
        }
        if !self.changed.is_empty() {
            facts += &format!("Files changed: {}\n", Vec::from(self.changed.clone()).join(", "));
        }
        facts
    }
}
