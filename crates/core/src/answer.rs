//! Whether a reply without tool calls is really the end: evidence, the plan, verifiers and review.

use crate::aside::INSTRUCTION_TOKENS;
use crate::candidate::Candidate;
use crate::notice::fill;
use crate::planning::Planning;
use crate::reason::Ending;
use crate::{
    CheckResult, Effect, Event, NoticeKind, PlanStatus, Purpose, Question, Reason, State, text,
};

const REVIEW: &str = "review";
const REVIEW_TRIES: usize = 2;
const REVIEW_OUTPUT_TOKENS: u64 = 4096;
const FEEDBACK_BYTES: usize = 8000;

impl Event {
    /// The event for the outcome of the check named `by`; an error is what is wrong with the answer.
    #[doc(hidden)]
    pub fn verified(by: &str, outcome: Result<(), String>) -> Self {
        Self::checked(by, outcome, None)
    }

    /// The same, with the `result` of any command that the check ran.
    #[doc(hidden)]
    pub fn checked(by: &str, outcome: Result<(), String>, result: Option<CheckResult>) -> Self {
        let rejection = outcome.err().map(|feedback| {
            fill(
                include_str!("prompts/rejected.txt"),
                &[by, &text::ends(feedback.trim(), FEEDBACK_BYTES)],
            )
        });
        Self::Verified { by: by.to_owned(), rejection, result }
    }
}

impl State {
    pub(crate) fn lacks_evidence(&self) -> bool {
        self.setup.policy.require_evidence && !self.has_evidence
    }

    /// The next check of the answer, or `None` if it has passed them all.
    pub(crate) fn check(&self, candidate: &Candidate, now: u64) -> Option<Result<Effect, Ending>> {
        let verdict = |by, outcome| Some(Ok(Effect::Record(Event::verified(by, outcome))));
        let open = self.plan.iter().filter(|item| item.status != PlanStatus::Done);
        let open: Vec<String> = open.map(ToString::to_string).collect();
        let verifiers = &self.setup.verifiers;
        if self.lacks_evidence() {
            return verdict("evidence", Err(include_str!("prompts/no_evidence.txt").into()));
        }
        if self.planning != Planning::Off {
            let question = Question::new("the plan needs approval", &candidate.text);
            return Some(Ok(Effect::Record(Event::Asked { call: None, args: None, question })));
        }
        // A reminder must not cost a finished answer its last step.
        let may_remind = self.turn.planned && !self.turn.reminded_of_plan;
        if may_remind && !open.is_empty() && self.nearly_spent(now).is_none() {
            return Some(Ok(NoticeKind::PlanOpen.give(&open.join("\n"))));
        }
        if candidate.passed < verifiers.len() {
            return Some(Ok(Effect::Verify(candidate.passed, candidate.text.clone())));
        }
        if !self.setup.policy.review || candidate.passed > verifiers.len() {
            return None;
        }
        match candidate.reviews.last().and_then(|review| read_review(review)) {
            Some(outcome) => verdict(REVIEW, outcome),
            None if candidate.reviews.len() >= REVIEW_TRIES => {
                Some(Err(Ending::new(Reason::Unverified, "the review gave no readable verdict")))
            }
            None => {
                let input = self.window.size_up_to(self.step) + 2 * INSTRUCTION_TOKENS;
                Some(self.ask_aside(Purpose::Review, self.role(), input, REVIEW_OUTPUT_TOKENS, now))
            }
        }
    }
}

/// A review that opens with its verdict is taken at its word. Otherwise any FAIL outweighs a PASS.
fn read_review(review: &str) -> Option<Result<(), String>> {
    let words = review.split(|c: char| !c.is_ascii_alphabetic() && c != '/');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let first = words.first()?.to_ascii_uppercase();
    let opening = ["FAIL", "PASS"].into_iter().find(|verdict| *verdict == first);
    let verdict =
        opening.or(["FAIL", "PASS"].into_iter().find(|verdict| words.contains(verdict)))?;
    Some(if verdict == "PASS" { Ok(()) } else { Err(review.to_owned()) })
}
