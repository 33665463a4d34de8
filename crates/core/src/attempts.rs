//! Trying again: when an attempt has failed, and what the next one is told of it.

use crate::notice::fill;
use crate::reason::Ending;
use crate::text::{arguments_line, ends, one_line};
use crate::turn::Attempt;
use crate::{
    Access, AttemptSummary, Compaction, Context, Effect, Event, Message, Reason, State, Totals,
};

/// The most text in the account of one attempt, whatever the window.
const MOST_ACCOUNT_BYTES: usize = 5000;
const DETAIL_BYTES: usize = 400;
const ARGUMENT_BYTES: usize = 200;
/// How many paths or effects are named to the model. It is told how many more there are.
const MOST_NAMED: usize = 40;

impl State {
    /// Which attempt at the user's latest message this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.turn.failed.len() as u32 + 1
    }

    /// What follows `ending`: another attempt if one is allowed and can be paid for, or the stop.
    pub(crate) fn try_again(&self, ending: Ending, now: u64) -> Result<Effect, Ending> {
        let (number, most) = (self.attempt(), self.setup.policy.attempts);
        if !matches!(ending.reason, Reason::Unverified | Reason::Stalled) || number >= most {
            return Err(ending);
        }
        if let Some(reason) = self.nearly_spent(now) {
            let (limit, why) = (self.setup.limits.reached(reason).detail, ending.detail);
            let detail = format!("{limit}, too little for more. Attempt {number} failed: {why}");
            return Err(Ending::new(reason, detail));
        }
        // Each account stays in the context of all later attempts.
        let share = self.window.observation_bytes(self.model(), most as usize);
        Ok(Effect::Compact(Compaction::Restart {
            attempt: self.summary(ending.reason, Some(&ending.detail)),
            rejection: self.turn.attempt.rejection.clone(),
            max_bytes: share.min(MOST_ACCOUNT_BYTES),
        }))
    }

    /// The current attempt, if it ends now for `reason`.
    pub(crate) fn summary(&self, reason: Reason, detail: Option<&str>) -> AttemptSummary {
        AttemptSummary {
            number: self.attempt(),
            model: self.model().name.clone(),
            first_step: self.turn.after_step.saturating_add(1),
            last_step: self.step,
            reason,
            detail: detail.map(|detail| one_line(detail, DETAIL_BYTES)),
            usage: self.turn.attempt_spent,
        }
    }

    /// Starts all anew but the budgets.
    pub(crate) fn attempt_failed(&mut self, attempt: &AttemptSummary) {
        let turn = &mut self.turn;
        turn.failed.push(attempt.clone());
        if std::mem::take(&mut turn.planned) {
            self.plan.clear();
        }
        (turn.findings, turn.candidate, turn.complaint, turn.aside) = (None, None, None, None);
        (turn.attempt, turn.attempt_spent) = (Attempt::default(), Totals::default());
        (turn.after_step, turn.reminded_of_plan) = (self.step, false);
        turn.to_condense.clear();
        (self.has_evidence, self.restoring) = (turn.had_evidence, Some(attempt.first_step));
    }

    pub(crate) fn restored(&mut self, paths: &[String], lasting: &[String]) {
        self.restoring = None;
        self.turn.lasting.extend(lasting_effects(lasting).map(|text| text + "\n"));
        if !paths.is_empty() {
            self.changed.retain(|path| !paths.contains(path));
            (self.proof.after, self.proof.ends_in_change) = (None, None);
        }
    }
}

impl Context {
    /// The end of `attempt`, with an account of it. What it read and said is left out, so that the
    /// next is not led the same way.
    pub(crate) fn restart(
        &self,
        attempt: &AttemptSummary,
        rejection: Option<&str>,
        max_bytes: usize,
    ) -> Event {
        let only_looks = |name: &str| {
            let tool = self.tools().iter().find(|tool| tool.name == name);
            tool.is_some_and(|tool| matches!(tool.access, Access::Read | Access::Notes))
        };
        let mut tried: Vec<String> = vec![];
        for message in self.messages() {
            let Message::Step { step, reply, observations } = message else { continue };
            let calls = reply.calls().zip(observations).filter(|_| *step >= attempt.first_step);
            for (call, seen) in calls.filter(|(call, _)| !only_looks(&call.name)) {
                let failure = seen.error.map(|code| format!(" -> {code}")).unwrap_or_default();
                let args = arguments_line(&call.args, ARGUMENT_BYTES);
                tried.push(format!("- {} {args}{failure}", call.name));
            }
        }
        tried.dedup();
        let tried = match tried.is_empty() {
            true => "Its latest steps changed and ran nothing.".into(),
            false => ends(&tried.join("\n"), max_bytes / 2),
        };
        let told = rejection.map(|text| format!("It was told:\n{}\n", ends(text, max_bytes / 2)));
        let [number, next] = [0, 1].map(|more| attempt.number.saturating_add(more).to_string());
        let why = attempt.detail.as_deref().unwrap_or_default();
        let values: [&str; 5] = [&number, &next, why, &tried, &told.unwrap_or_default()];
        let text = fill(include_str!("prompts/attempt_failed.txt"), &values);
        Event::AttemptFailed { attempt: attempt.clone(), text }
    }
}

impl Event {
    /// The event for having put these `paths` back, and `ended` these processes. `lasting` has a
    /// line for each effect that stays.
    #[doc(hidden)]
    pub fn restored(paths: Vec<String>, ended: &[String], lasting: Vec<String>) -> Self {
        let mut text = match paths.is_empty() {
            true => "No file had to be put back after that attempt.".to_owned(),
            false => format!("Its changes to these files were undone:\n{}", listed(&paths)),
        };
        if !ended.is_empty() {
            text += &format!("\nThese were still running, and were ended:\n{}", listed(ended));
        }
        text.extend(lasting_effects(&lasting).map(|effects| format!("\n{effects}")));
        Self::Restored { paths, lasting, text }
    }
}

/// What the model is told of effects that stay, if there are any.
fn lasting_effects(lasting: &[String]) -> Option<String> {
    (!lasting.is_empty()).then(|| fill(include_str!("prompts/lasting.txt"), &[&listed(lasting)]))
}

fn listed(lines: &[String]) -> String {
    let named = lines.iter().take(MOST_NAMED).map(|line| format!("- {line}"));
    let more = lines.len().checked_sub(MOST_NAMED + 1).map(|n| format!("and {} more", n + 1));
    named.chain(more).collect::<Vec<_>>().join("\n")
}
