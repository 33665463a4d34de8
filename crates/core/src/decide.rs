//! The next effect, as a function of the state and the time.

use crate::batch::Terms;
use crate::budget::NextStep;
use crate::planning::Planning;
use crate::reason::Ending;
use crate::stall::Stall;
use crate::turn::WrapUp;
use crate::{Ask, Effect, Event, NoticeKind, Purpose, Reason, Role, State, Stop, Waiting};

/// How many replies in a row may be empty, cut off or unreadable.
const MOST_BAD_REPLIES: u32 = 3;

/// Something to do, a reason to stop, or no opinion.
pub(crate) type Rule = Option<Result<Effect, Ending>>;

impl State {
    /// What to do at working time `now`, in milliseconds.
    #[doc(hidden)]
    pub fn next(&self, now: u64) -> Effect {
        if let Some(stop) = &self.stop {
            return Effect::Stop(stop.clone());
        }
        if let Some(stop) = &self.compacting {
            return self.compact_on_request(stop, now);
        }
        if self.turn.candidate.as_ref().is_some_and(|answer| self.check(answer, now).is_none()) {
            return self.stopped(None);
        }
        let ending = self.ending(now);
        // Open calls are answered before anything else, unless a person will decide on them later.
        let suspended =
            ending.as_ref().is_some_and(|ending| ending.reason == Reason::AwaitingApproval);
        if !suspended && let Some(effect) = self.run_calls(ending.as_ref(), now) {
            return effect;
        }
        let next = ending.map(Err);
        let next = next
            .or_else(|| self.restoring.map(|step| Ok(Effect::Restore(step))))
            .or_else(|| self.handle_fault(now))
            .or_else(|| self.planning.next().map(Ok))
            .or_else(|| self.check(self.turn.candidate.as_ref()?, now))
            .or_else(|| self.correct_course())
            .or_else(|| self.take_baseline(now).map(Ok))
            .or_else(|| self.wrap_up(now))
            .or_else(|| self.condense(now))
            .or_else(|| self.make_room(now))
            .unwrap_or_else(|| self.ask_step(now));
        let next = next.or_else(|ending| self.try_again(ending, now));
        next.unwrap_or_else(|ending| self.stopped(Some(ending)))
    }

    fn stopped(&self, ending: Option<Ending>) -> Effect {
        let reason = ending.as_ref().map_or(Reason::Answered, |ending| ending.reason);
        let question = self.question().filter(|_| reason == Reason::AwaitingApproval).cloned();
        let is_json = self.setup.policy.json_answer && reason == Reason::Answered;
        let call = self.batch.asking().map(|(call, _)| call.clone());
        let detail = ending.map(|ending| ending.detail);
        let receipt = self.receipt(reason, detail.as_deref());
        let lacks_files = self.setup.snapshots && self.proof.may_have_changed;
        let stop = Stop {
            run: self.run.clone(),
            reason,
            waiting: question.map(|question| Box::new(Waiting { call, question })),
            ended: vec![],
            answer: self.turn.findings.as_deref().map(|answer| match is_json {
                true => crate::json::unfenced(answer).into(),
                false => answer.into(),
            }),
            usage: self.total,
            detail,
            receipt: (lacks_files || !receipt.is_empty()).then(|| Box::new(receipt)),
        };
        if lacks_files { Effect::Conclude(stop) } else { Effect::Record(Event::Stopped(stop)) }
    }

    /// A reason to stop that also cuts the running calls short.
    fn ending(&self, now: u64) -> Option<Ending> {
        let spent = match self.turn.wrap_up {
            WrapUp::Done(reason) => Some(reason),
            _ => (now >= self.deadline_ms()).then_some(Reason::Timeout),
        };
        let spent = spent.map(|reason| self.setup.limits.reached(reason));
        self.turn.attempt.ending.clone().or(spent)
    }

    fn run_calls(&self, ending: Option<&Ending>, now: u64) -> Option<Effect> {
        let max_bytes = self.window.observation_bytes(self.model(), self.batch.len());
        let report =
            || self.window.billed().saturating_add((max_bytes * self.batch.len() / 4) as u64);
        self.batch.next(&Terms {
            ending,
            left: self.left(now),
            reads_only: self.planning != Planning::Off,
            tools: &self.setup.tools,
            max_bytes,
            children: self.turn.children,
            share: &|left, children| left.share(children, report(), self.model().price),
        })
    }

    /// Retries what can pass, then falls back, then gives up.
    fn handle_fault(&self, now: u64) -> Rule {
        let attempt = &self.turn.attempt;
        let Some(error) = &attempt.error else {
            return (now < attempt.retry_at_ms).then_some(Ok(Effect::Wait(attempt.retry_at_ms)));
        };
        // Outputs stay in doubt until a request that holds them is answered, whatever follows them.
        let only_a_message = self.turn.spent.steps == 0 && !self.window.last_step_has_outputs();
        if let Some(ending) = error.ending(&self.run, self.step, only_a_message) {
            return Some(Err(ending));
        }
        let number = attempt.retries.saturating_add(1);
        let wait = error
            .wait_ms(number, &self.run, self.step)
            .filter(|_| number <= self.setup.policy.retries);
        let fallback = self.setup.fallback_model.as_ref().filter(|_| !attempt.fell_back);
        let too_late = wait.is_some_and(|wait_ms| wait_ms >= self.left(now).time_ms);
        Some(match (wait, fallback) {
            (_, Some(model)) if wait.is_none() || too_late => {
                Ok(Effect::Record(Event::FellBack { model: model.name.clone() }))
            }
            (Some(wait_ms), _) => Ok(Effect::Record(Event::Retrying { attempt: number, wait_ms })),
            (None, _) => {
                let asked = error
                    .retry_after_ms
                    .map(|ms| format!("; it asks for a wait of {} s", ms / 1000));
                let detail =
                    format!("{error} (gave up at try {number}{})", asked.unwrap_or_default());
                Err(Ending::new(Reason::Failed, detail))
            }
        })
    }

    /// Tells a model that gets nowhere so, and stops it if that does not help.
    fn correct_course(&self) -> Rule {
        let attempt = &self.turn.attempt;
        let policy = &self.setup.policy;
        if attempt.rejections >= policy.verify_rounds.max(1) {
            let detail = match attempt.rejections {
                1 => "the answer failed its check".into(),
                many => format!("{many} answers failed their checks"),
            };
            return Some(Err(Ending::new(Reason::Unverified, detail)));
        }
        if attempt.bad_replies >= MOST_BAD_REPLIES {
            let detail =
                format!("{MOST_BAD_REPLIES} replies in a row were empty, cut off or unreadable");
            return Some(Err(Ending::new(Reason::Stalled, detail)));
        }
        if let Some(complaint) = &self.turn.complaint {
            return Some(Ok(NoticeKind::BadReply.give(complaint)));
        }
        Some(match attempt.stalls.check(policy)? {
            Stall::Warn(calls) => Ok(NoticeKind::Stall.give(&calls)),
            Stall::Stop(calls) => {
                Err(Ending::new(Reason::Stalled, format!("the model kept repeating:\n{calls}")))
            }
        })
    }

    pub(crate) fn nearly_spent(&self, now: u64) -> Option<Reason> {
        self.left(now).nearly_spent(&self.next_step())
    }

    fn next_step(&self) -> NextStep {
        NextStep {
            input: self.window.billed(),
            growth: self.window.growth(),
            output: self.reply_tokens,
            price: self.model().price,
            reply_ms: self.reply_ms,
            time_limit_ms: self.setup.limits.time_ms,
        }
    }

    /// Asks for the findings while the budgets still cover them.
    fn wrap_up(&self, now: u64) -> Rule {
        let limits = &self.setup.limits;
        if self.left(now).steps == 0 {
            return Some(Err(limits.reached(Reason::MaxSteps)));
        }
        match self.turn.wrap_up {
            WrapUp::Lifted => Some(Ok(NoticeKind::LimitsRaised.give(""))),
            // Before the first step there are no findings to ask for.
            WrapUp::NotYet if self.turn.spent.steps > 0 => {
                let reason = self.nearly_spent(now)?;
                Some(Ok(NoticeKind::WrapUp(reason).give(&limits.reached(reason).detail)))
            }
            _ => None,
        }
    }

    fn ask_step(&self, now: u64) -> Result<Effect, Ending> {
        let model = self.model();
        let fits = model.context_window.saturating_sub(self.window.size());
        let is_last = matches!(self.turn.wrap_up, WrapUp::Asked(_));
        let spare = self.left(now).spare_output(&self.next_step()).ok().filter(|_| !is_last);
        let output = fits.min(spare.unwrap_or(u64::MAX));
        let mut ask = self.afford(Purpose::Step, self.role(), self.window.billed(), output, now)?;
        ask.step = ask.step.saturating_add(1);
        (ask.must_answer, ask.must_call) = (is_last, !is_last && self.lacks_evidence());
        Ok(Effect::Ask(ask))
    }

    /// A model call that is not a step. Its prompt will be cut to fit the input named here.
    pub(crate) fn ask_aside(
        &self,
        purpose: Purpose,
        role: Role,
        input: u64,
        output: u64,
        now: u64,
    ) -> Result<Effect, Ending> {
        let model = self.setup.model_for(role);
        let input = input.min(model.room());
        self.afford(purpose, role, input, output.min(model.context_window - input), now)
            .map(Effect::Ask)
    }

    /// The one gate for model calls: the output cap is lowered to what the budgets still cover.
    fn afford(
        &self,
        purpose: Purpose,
        role: Role,
        input_tokens: u64,
        output: u64,
        now: u64,
    ) -> Result<Ask, Ending> {
        let model = self.setup.model_for(role);
        let covered = self.left(now).output_for(input_tokens, model.price);
        let covered = covered.map_err(|reason| self.setup.limits.reached(reason))?;
        let max_output_tokens = output.min(model.max_output).min(covered);
        Ok(Ask {
            purpose,
            step: self.step,
            role,
            input_tokens,
            max_output_tokens,
            must_call: false,
            must_answer: false,
        })
    }
}
