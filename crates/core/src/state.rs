//! What decisions are made from: a fold over the journal. `decide.rs` reads it.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::candidate::Candidate;
use crate::planning::Planning;
use crate::proof::Proof;
use crate::reason::Ending;
use crate::turn::{Attempt, Turn, WrapUp};
use crate::window::Window;
use crate::{
    Access, Answer, Ask, CallId, Decision, Event, Fault, Finish, Limits, Message, ModelError,
    ModelInfo, NoticeKind, Observation, PlanItem, Purpose, Question, Reason, Record, Reply, Role,
    RunId, Setup, Stop, ToolKind, Totals, Usage,
};

const MOST_CHANGED_FILES: usize = 100;
const MOST_STEERING: usize = 8;
const KEPT_REJECTION_BYTES: usize = 2500;

/// A run, as far as its journal goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(crate) run: RunId,
    pub(crate) setup: Setup,
    pub(crate) step: u32,
    pub(crate) total: Totals,
    pub(crate) turn: Turn,
    pub(crate) window: Window,
    pub(crate) batch: Batch,
    pub(crate) planning: Planning,
    pub(crate) plan: Vec<PlanItem>,
    pub(crate) changed: VecDeque<String>,
    /// Whether any tool has really been tried.
    pub(crate) has_evidence: bool,
    /// The rules to which a person has said "always".
    always: BTreeSet<String>,
    /// The request that has no reply yet, and when it was sent.
    in_flight: Option<(Ask, u64)>,
    /// The time and the output that the last step's reply took.
    pub(crate) reply_ms: u64,
    pub(crate) reply_tokens: u64,
    pub(crate) stop: Option<Stop>,
    /// The stop to return to after a compaction that the user asked for.
    pub(crate) compacting: Option<Stop>,
    /// The first step of a failed attempt that has yet to be taken back.
    #[serde(default)]
    pub(crate) restoring: Option<u32>,
    #[serde(default)]
    pub(crate) proof: Proof,
}

impl State {
    /// The run's name.
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// The settings in force.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The number of the latest step.
    pub fn step(&self) -> u32 {
        self.step
    }

    /// What the whole run has spent.
    pub fn total(&self) -> &Totals {
        &self.total
    }

    /// What has been spent since the user's latest message, which is what the limits apply to.
    pub fn spent(&self) -> &Totals {
        &self.turn.spent
    }

    /// What is left of each budget at working time `now_ms`.
    pub fn left(&self, now_ms: u64) -> Limits {
        let time_ms = self.deadline_ms().saturating_sub(now_ms);
        Limits { time_ms, ..self.setup.limits.after(&self.turn.spent) }
    }

    /// The working time at which the run must stop.
    #[doc(hidden)]
    pub fn deadline_ms(&self) -> u64 {
        self.turn.began_ms.saturating_add(self.setup.limits.time_ms)
    }

    /// The estimated tokens of the context.
    pub fn context_tokens(&self) -> u64 {
        self.window.size()
    }

    /// The model's plan.
    pub fn plan(&self) -> &[PlanItem] {
        &self.plan
    }

    /// The files that tools have reported changing, the latest first.
    pub fn changed(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.changed.iter().map(String::as_str)
    }

    /// The question that the run is waiting on.
    pub fn question(&self) -> Option<&Question> {
        self.batch.asking().map(|(_, question)| question).or(self.planning.question())
    }

    /// A call of the current step that has started.
    #[doc(hidden)]
    pub fn started_call(&self, id: CallId) -> Option<&crate::Call> {
        self.batch.begun(id)
    }

    /// Whether a person has already said "always" to the like of `question`.
    #[doc(hidden)]
    pub fn is_allowed(&self, question: &Question) -> bool {
        question.rule.as_ref().is_some_and(|rule| self.always.contains(rule))
    }

    /// How the run ended, unless it is still going or its process died.
    pub fn stop(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    /// The model that takes the steps now.
    pub fn model(&self) -> &ModelInfo {
        self.setup.model_for(self.role())
    }

    pub(crate) fn role(&self) -> Role {
        if self.turn.attempt.fell_back {
            Role::Fallback
        } else {
            self.setup.role_in(self.attempt())
        }
    }

    /// Whether `event` can come next. If not, the journal has lost, gained or swapped a line.
    #[doc(hidden)]
    pub fn admits(&self, event: &Event) -> bool {
        match event {
            Event::Requested { ask, .. } => {
                let step = self.step.saturating_add((ask.purpose == Purpose::Step).into());
                self.in_flight.is_none() && self.batch.len() == 0 && ask.step == step
            }
            Event::Replied { purpose, step, .. } => {
                self.in_flight.is_some_and(|(ask, _)| (ask.purpose, ask.step) == (*purpose, *step))
            }
            Event::ModelFailed { .. } => self.in_flight.is_some(),
            Event::CallStarted { call, .. } | Event::Observed { call, .. } => {
                self.batch.is_open(*call)
            }
            Event::Stopped(_) => self.in_flight.is_none(),
            _ => true,
        }
    }

    /// Folds in the next record.
    pub fn apply(&mut self, record: &Record) {
        let now = record.work_ms;
        self.window.apply(&record.event);
        let attempt = &mut self.turn.attempt;
        match &record.event {
            Event::Started { run, setup, earlier, .. } => {
                self.step = self.window.last_step().unwrap_or(0);
                self.has_evidence = earlier.iter().any(Message::has_observations);
                (self.run, self.setup) = (run.clone(), (**setup).clone());
                self.planning = Planning::new(setup.policy.plan_first);
                self.begin_turn(0);
            }
            Event::Resumed => self.resumed(),
            Event::Configured { setup } => self.configured(setup),
            Event::User { .. } => {
                self.begin_turn(now);
                self.batch.superseded();
                self.planning.superseded();
                self.stop = None;
            }
            Event::Notice { kind, text } => self.noticed(*kind, text),
            Event::Requested { ask, .. } => self.in_flight = Some((*ask, now)),
            Event::Replied { purpose, step, reply } => self.replied(*purpose, *step, reply, now),
            Event::ModelFailed { error, usage } => self.failed(error, usage),
            Event::Retrying { attempt: number, wait_ms } => {
                (attempt.error, attempt.retries) = (None, *number);
                attempt.retry_at_ms = now.saturating_add(*wait_ms);
            }
            Event::FellBack { .. } => {
                (attempt.error, attempt.retries, attempt.fell_back) = (None, 0, true)
            }
            Event::Decided { decision: Decision::Stop(why), .. } => self.end(Reason::Denied, why),
            Event::Decided { .. } | Event::Rewritten { .. } => {}
            Event::Asked { call: Some(call), args, question } => {
                self.batch.asked(*call, args.as_ref(), question)
            }
            Event::Asked { call: None, question, .. } => {
                self.planning = Planning::Asking(question.clone())
            }
            Event::Answered { answer } => self.answered(answer),
            Event::Unattended => {
                let why = self.question().map(|question| question.reason.clone());
                self.end(Reason::AwaitingApproval, &why.unwrap_or_default());
            }
            Event::Consulted { question, answer, .. } => {
                self.remember(question.rule.clone(), answer)
            }
            Event::CallStarted { call, args, allowance, .. } => {
                if let Some(access) = self.batch.started(*call, args, *allowance, now) {
                    self.spend(&Totals { tool_calls: 1, ..Totals::default() });
                    self.has_evidence |= access != Access::Notes;
                    let may_change = matches!(access, Access::Write | Access::Delegate);
                    self.turn.may_have_changed |= may_change;
                    self.proof.may_have_changed |= may_change;
                    self.turn.children += u32::from(access == Access::Delegate);
                }
            }
            Event::Observed { call, observation, .. } => self.observed(*call, observation, now),
            Event::Condensed { .. } | Event::Compacted { .. } => self.turn.aside = None,
            Event::Baseline { result, .. } => self.proof.baseline(*result),
            Event::Verified { rejection, result, .. } => {
                result.iter().for_each(|result| self.proof.checked(*result));
                self.verified(rejection.as_deref());
            }
            Event::AttemptFailed { attempt, .. } => self.attempt_failed(attempt),
            Event::Restored { paths, lasting, .. } => self.restored(paths, lasting),
            Event::Rewound { .. } => (self.turn.candidate, self.proof.after) = (None, None),
            Event::Raced { lanes, kept } => {
                self.spend(&crate::Lane::total(lanes.iter().filter(|lane| lane.run != *kept)))
            }
            Event::Halted { detail } => self.end(Reason::Failed, detail),
            Event::Interrupted => self.end(Reason::Interrupted, "the user interrupted the run"),
            Event::CompactionAsked => (self.compacting, self.turn.aside) = (self.stop.take(), None),
            Event::Stopped(stop) => (self.stop, self.compacting) = (Some(stop.clone()), None),
        }
    }

    fn begin_turn(&mut self, began_ms: u64) {
        let (after_step, had_evidence) = (self.step, self.has_evidence);
        self.turn = Turn { began_ms, after_step, had_evidence, ..Turn::default() };
        // The user may have changed the files between the messages.
        self.proof.after = None;
    }

    fn end(&mut self, reason: Reason, detail: &str) {
        self.turn.attempt.ending = Some(Ending::new(reason, detail));
    }

    fn spend(&mut self, amount: &Totals) {
        self.total.add(amount);
        self.turn.spent.add(amount);
        self.turn.attempt_spent.add(amount);
    }

    /// Pays for the request in flight, and returns it.
    fn settle(&mut self, usage: &Usage) -> Option<(Ask, u64)> {
        let (ask, sent_ms) = self.in_flight.take()?;
        let mut amount = Totals::default();
        amount.add_usage(usage, self.setup.model_for(ask.role).price);
        self.spend(&amount);
        Some((ask, sent_ms))
    }

    fn resumed(&mut self) {
        if let Some((ask, _)) = self.in_flight {
            self.settle(&Usage { estimated: true, ..Usage::new(ask.input_tokens, 0) });
        }
        self.batch.crashed();
        // After a crash the run goes on as it was. After a stop, the user wants another try.
        match self.stop.take().or(self.compacting.take()).map(|stop| stop.reason) {
            None => {
                let holds = |reason| matches!(reason, Reason::Denied | Reason::Unverified);
                self.turn.attempt.ending.take_if(|ending| !holds(ending.reason));
            }
            Some(Reason::AwaitingApproval) => self.turn.attempt.ending = None,
            Some(_) => self.turn.attempt = Attempt::default(),
        }
    }

    fn configured(&mut self, setup: &Setup) {
        if setup.limits != self.setup.limits && self.turn.wrap_up != WrapUp::NotYet {
            self.turn.wrap_up = WrapUp::Lifted;
        }
        if setup.policy.plan_first != self.setup.policy.plan_first {
            self.planning = Planning::new(setup.policy.plan_first);
        }
        if setup.check != self.setup.check {
            (self.proof.before, self.proof.after) = (None, None);
        }
        if let Some(candidate) = &mut self.turn.candidate {
            candidate.passed = 0;
        }
        self.turn.attempt.fell_back = false;
        self.setup = setup.clone();
    }

    fn noticed(&mut self, kind: NoticeKind, text: &str) {
        self.turn.candidate = None;
        match kind {
            NoticeKind::WrapUp(reason) => self.turn.wrap_up = WrapUp::Asked(reason),
            NoticeKind::LimitsRaised => self.turn.wrap_up = WrapUp::NotYet,
            NoticeKind::Stall => self.turn.attempt.stalls.warned(&self.setup.policy),
            NoticeKind::Steer => {
                self.turn.steering.push_front(crate::text::ends(text, 1000));
                self.turn.steering.truncate(MOST_STEERING);
                if self.setup.policy.hold_overtaken {
                    self.batch.overtaken();
                }
            }
            NoticeKind::BadReply => self.turn.complaint = None,
            NoticeKind::PlanOpen => self.turn.reminded_of_plan = true,
            NoticeKind::PlanFirst | NoticeKind::PlanRejected => self.planning = Planning::Exploring,
            NoticeKind::PlanApproved => self.planning = Planning::Off,
            NoticeKind::News | NoticeKind::UserCommand | NoticeKind::Surroundings => {}
        }
    }

    fn replied(&mut self, purpose: Purpose, step: u32, reply: &Reply, now: u64) {
        let sent_ms = self.settle(&reply.usage).map_or(now, |(_, sent_ms)| sent_ms);
        self.turn.attempt.retries = 0;
        match (purpose, &mut self.turn.candidate) {
            (Purpose::Step, _) => {
                self.reply_ms = now.saturating_sub(sent_ms);
                self.reply_tokens = reply.usage.output_tokens;
                self.stepped(step, reply);
            }
            (Purpose::Review, Some(candidate)) => candidate.reviews.push(reply.text()),
            (Purpose::Review, None) => {}
            _ => {
                self.set_aside(purpose, if reply.is_kept() { reply.text() } else { String::new() })
            }
        }
    }

    fn set_aside(&mut self, purpose: Purpose, text: String) {
        self.turn.to_condense.retain(|(call, _)| purpose != Purpose::Condense(*call));
        self.turn.aside = Some((purpose, text));
    }

    fn stepped(&mut self, step: u32, reply: &Reply) {
        self.step = step;
        self.spend(&Totals { steps: 1, ..Totals::default() });
        let text = reply.text();
        let turn = &mut self.turn;
        (turn.attempt.overflows, turn.aside) = (0, None);
        turn.to_condense.clear();
        if reply.is_kept() {
            self.batch = Batch::new(step, reply, &self.setup.tools);
            turn.findings =
                Some(text.clone()).filter(|text| !text.is_empty()).or(turn.findings.take());
        }
        if let WrapUp::Asked(reason) = turn.wrap_up {
            turn.wrap_up = WrapUp::Done(reason);
            return;
        }
        let complaint = match &reply.finish {
            Finish::Refused(why) => {
                return self.end(Reason::Failed, &format!("the model refused: {why}"));
            }
            Finish::Looping => Some(include_str!("prompts/looping.txt")),
            _ if self.batch.len() > 0 => return turn.attempt.bad_replies = 0,
            Finish::Paused => None,
            Finish::Truncated => Some(include_str!("prompts/truncated.txt")),
            Finish::Unreadable(why) => Some(why.as_str()),
            Finish::Complete if text.is_empty() => Some(include_str!("prompts/empty.txt")),
            Finish::Complete => {
                turn.attempt.bad_replies = 0;
                return turn.candidate = Some(Candidate::new(text));
            }
        };
        turn.attempt.bad_replies += 1;
        turn.complaint = complaint.map(|text| text.trim_end().to_owned());
    }

    fn failed(&mut self, error: &ModelError, usage: &Usage) {
        let Some((ask, _)) = self.settle(usage) else { return };
        match (ask.purpose, error.fault) {
            // These have a mechanical fallback, which is better than a wait.
            (Purpose::Summary(_) | Purpose::Condense(_), fault) => {
                self.turn.attempt.error = (fault == Fault::Policy).then(|| error.clone());
                self.set_aside(ask.purpose, String::new())
            }
            (_, Fault::Cancelled) => {}
            (Purpose::Step, Fault::Overflow) => {
                self.window.overflowed();
                self.turn.attempt.overflows += 1;
            }
            _ => self.turn.attempt.error = Some(error.clone()),
        }
    }

    fn answered(&mut self, answer: &Answer) {
        self.remember(self.question().and_then(|question| question.rule.clone()), answer);
        match (&self.planning, answer) {
            (Planning::Asking(_), Answer::No(why)) if why.is_empty() => {
                self.planning = Planning::Rejected("They gave no reason.".into());
                self.end(Reason::Denied, "the user rejected the plan");
            }
            (Planning::Asking(_), Answer::No(why)) => {
                self.planning = Planning::Rejected(why.clone())
            }
            (Planning::Asking(_), _) => self.planning = Planning::Approved,
            _ => self.batch.answered(answer),
        }
    }

    fn remember(&mut self, rule: Option<String>, answer: &Answer) {
        self.always.extend(rule.filter(|_| *answer == Answer::Always));
    }

    fn observed(&mut self, call: CallId, observation: &Observation, now: u64) {
        if let Some(call) = self.batch.begun(call) {
            self.proof.observed(call, observation);
            if call.kind == ToolKind::GiveUp && observation.error.is_none() {
                let reason = call.args["reason"].as_str().unwrap_or_default().to_owned();
                let detail = format!("the model gave up: {}", crate::text::one_line(&reason, 1000));
                self.end(Reason::Unverified, &detail);
                self.turn.findings = Some(reason);
            }
        }
        let tool_calls = self.batch.observed(call, observation, now).into();
        self.spend(&Totals { tool_calls, ..Totals::default() });
        self.spend(&observation.spent.unwrap_or_default());
        for sighting in self.batch.take_finished() {
            self.turn.attempt.stalls.see(sighting, &self.setup.policy);
        }
        if let Some(plan) = &observation.plan {
            (self.plan, self.turn.planned) = (plan.clone(), true);
        }
        for path in &observation.changed {
            self.changed.retain(|known| known != path);
            self.changed.push_front(path.clone());
            self.changed.truncate(MOST_CHANGED_FILES);
        }
        if let (Some(bytes), Some(_)) = (observation.full_bytes, &self.setup.summary_model) {
            self.turn.to_condense.push_back((call, bytes));
        }
    }

    fn verified(&mut self, rejection: Option<&str>) {
        match &mut self.turn.candidate {
            Some(candidate) if rejection.is_none() => candidate.passed += 1,
            _ => {
                self.turn.candidate = None;
                self.turn.attempt.rejections += 1;
                self.turn.attempt.rejection =
                    rejection.map(|text| crate::text::ends(text, KEPT_REJECTION_BYTES));
                // A rejected claim is no finding, though the last one is what `unverified` is about.
                if self.turn.attempt.rejections < self.setup.policy.verify_rounds {
                    self.turn.findings = None;
                }
            }
        }
    }
}
