//! The tool calls of the current step: which may start, and that each gets one observation.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::reason::Ending;
use crate::stall::Sighting;
use crate::{
    Access, Answer, Call, CallId, Effect, ErrorCode, Event, Grant, Limits, Observation, Question,
    Reason, Reply, ToolCall, ToolKind, ToolSpec,
};

const MOST_AT_ONCE: usize = 8;
/// How many sub-agents one user message may start.
const MOST_CHILDREN: u32 = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batch {
    slots: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Slot {
    call: Call,
    phase: Phase,
    /// When it first started. From then on it is counted against the budget.
    started_ms: Option<u64>,
    allowance: Option<Limits>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Waiting,
    /// It will be answered with this, and not run.
    Refused(Box<Observation>),
    Asking(Question),
    Answered(Answer),
    Running,
    /// It was running when the process died, and may have had effects.
    Lost,
    Done(Option<Sighting>),
}

/// What the rest of the state says about starting calls.
pub(crate) struct Terms<'a> {
    pub(crate) ending: Option<&'a Ending>,
    pub(crate) left: Limits,
    pub(crate) reads_only: bool,
    pub(crate) tools: &'a [ToolSpec],
    pub(crate) max_bytes: usize,
    pub(crate) children: u32,
    /// Splits what is left among this many sub-agents.
    pub(crate) share: &'a dyn Fn(Limits, u64) -> Limits,
}

fn refused(code: ErrorCode, message: impl std::fmt::Display) -> Phase {
    Phase::Refused(Box::new(Observation::error(code, message)))
}

/// The tool that a call is for, and its arguments, with any dispatcher looked through.
fn meant<'a>(call: &'a ToolCall, tools: &'a [ToolSpec]) -> (&'a str, Value) {
    let dispatches = |tool: &ToolSpec| tool.name == call.name && tool.kind == ToolKind::Dispatch;
    let Some(name) = call.args["name"].as_str().filter(|_| tools.iter().any(dispatches)) else {
        return (&call.name, call.args.clone());
    };
    // A model may leave out the prefix, and `read_file` must then not be taken for the built-in.
    let suffix = format!("__{name}");
    let mut named = tools.iter().filter(|tool| tool.deferred && tool.name.ends_with(&suffix));
    let is_whole = tools.iter().any(|tool| tool.deferred && tool.name == name);
    let name = match (named.next(), named.next()) {
        (Some(only), None) if !is_whole => &only.name,
        _ => name,
    };
    // Models also put the arguments beside the name.
    let beside = call.args.as_object().into_iter().flatten();
    let beside = beside.filter(|(key, _)| !["name", "arguments"].contains(&key.as_str()));
    match &call.args["arguments"] {
        Value::Null => (name, beside.map(|(key, value)| (key, value.clone())).collect()),
        arguments => (name, arguments.clone()),
    }
}

impl Batch {
    pub(crate) fn new(step: u32, reply: &Reply, tools: &[ToolSpec]) -> Self {
        let slots = (1..).zip(reply.calls()).map(|(index, asked)| {
            let (name, args) = meant(asked, tools);
            let tool = tools.iter().find(|tool| tool.name == name);
            let phase = match (tool, &asked.defect) {
                (_, Some(defect)) => refused(ErrorCode::InvalidArguments, defect),
                (Some(_), None) => Phase::Waiting,
                (None, None) => {
                    let sent = tools.iter().filter(|tool| !tool.deferred);
                    let names: Vec<&str> = sent.map(|tool| tool.name.as_str()).collect();
                    let (name, names) = (crate::text::one_line(name, 80), names.join(", "));
                    refused(
                        ErrorCode::UnknownTool,
                        format!("no tool is named `{name}`. Use one of: {names}"),
                    )
                }
            };
            let call = Call {
                id: CallId { step, index },
                name: name.into(),
                args,
                access: tool.map_or(Access::Read, |tool| tool.access),
                kind: tool.map(|tool| tool.kind).unwrap_or_default(),
            };
            Slot { call, phase, started_ms: None, allowance: None }
        });
        Self { slots: slots.collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn is_open(&self, id: CallId) -> bool {
        self.slots.iter().any(|slot| slot.call.id == id && !matches!(slot.phase, Phase::Done(_)))
    }

    /// The next thing to do for these calls, or `None` when all are answered.
    pub(crate) fn next(&self, terms: &Terms<'_>) -> Option<Effect> {
        let open = || self.slots.iter().filter(|slot| !matches!(slot.phase, Phase::Done(_)));
        let running: Vec<&Slot> = open().filter(|slot| slot.phase == Phase::Running).collect();
        let wait = match terms.ending {
            Some(_) => Effect::Abort,
            None => Effect::Observe,
        };
        let Some(slot) = open().find(|slot| slot.phase != Phase::Running) else {
            return (!running.is_empty()).then_some(wait);
        };
        let access = slot.call.access;
        let joins = matches!(access, Access::Read | Access::Delegate)
            && running.iter().all(|other| other.call.access == access)
            && running.len() < MOST_AT_ONCE
            && terms.ending.is_none()
            && !matches!(slot.phase, Phase::Asking(_));
        Some(if running.is_empty() || joins { self.advance(slot, terms) } else { wait })
    }

    fn advance(&self, slot: &Slot, terms: &Terms<'_>) -> Effect {
        let Slot { call, phase, started_ms, .. } = slot;
        let answer = |observation| {
            Effect::Record(Event::Observed { call: call.id, name: call.name.clone(), observation })
        };
        let not_run = |why: &str| {
            answer(Observation::error(ErrorCode::NotRun, format!("this call did not run: {why}")))
        };
        let begun = started_ms.is_some();
        let lent = self.slots.iter().filter(|slot| !matches!(slot.phase, Phase::Done(_)));
        let mut left = lent.filter_map(|slot| slot.allowance).fold(terms.left, Limits::without);
        let reads_only =
            terms.reads_only && matches!(call.access, Access::Write | Access::Delegate);
        let can_only_read = |tool: &ToolSpec| tool.name == call.name && tool.has_read_only_mode;
        match (phase, terms.ending) {
            (Phase::Lost, _) => return Effect::Recover(call.clone()),
            (_, Some(_)) if begun => return Effect::Recover(call.clone()),
            (_, Some(ending)) if ending.reason == Reason::Interrupted => {
                return not_run(&ending.detail);
            }
            (_, Some(ending)) => return not_run(&format!("the run stopped ({})", ending.reason)),
            _ if !begun && left.tool_calls == 0 => {
                return not_run("the budget of tool calls is spent");
            }
            (Phase::Refused(observation), _) => return answer((**observation).clone()),
            (Phase::Asking(question), _) => return Effect::Approve(question.clone()),
            _ if reads_only && !terms.tools.iter().any(can_only_read) => {
                let why = "only tools that read may run until the user has approved a plan";
                return answer(Observation::error(ErrorCode::Denied, why));
            }
            _ => {}
        }
        let mut allowance = slot.allowance;
        if call.access == Access::Delegate && !begun {
            if terms.children >= MOST_CHILDREN {
                let why = format!("{MOST_CHILDREN} sub-agents is the most. Do the rest yourself");
                return answer(Observation::error(ErrorCode::Denied, why));
            }
            let later = &self.slots[call.id.index as usize - 1..];
            let children = later.iter().take_while(|slot| slot.call.access == Access::Delegate);
            left.tool_calls = left.tool_calls.saturating_sub(later.len() as u64);
            let share = (terms.share)(left, children.count() as u64);
            if share.steps == 0 || share.tokens == 0 {
                return not_run("too little of the budget is left for a sub-agent");
            }
            allowance = Some(share);
        }
        let answer = match phase {
            Phase::Answered(answer) => Some(answer.clone()),
            _ => None,
        };
        let admitted = begun || answer.is_some();
        Effect::Start(
            call.clone(),
            Grant { max_bytes: terms.max_bytes, answer, admitted, allowance, reads_only },
        )
    }

    fn slot(&mut self, id: CallId) -> Option<&mut Slot> {
        self.slots.get_mut((id.index as usize).checked_sub(1)?).filter(|slot| slot.call.id == id)
    }

    /// Notes a start. The first time, it returns the call's access, so that it is counted once.
    pub(crate) fn started(
        &mut self,
        id: CallId,
        args: &Value,
        allowance: Option<Limits>,
        now: u64,
    ) -> Option<Access> {
        let slot = self.slot(id)?;
        (slot.phase, slot.allowance, slot.call.args) = (Phase::Running, allowance, args.clone());
        slot.started_ms.replace(now).is_none().then_some(slot.call.access)
    }

    /// The call with this `id`, if it has started.
    pub(crate) fn begun(&self, id: CallId) -> Option<&Call> {
        let slot = self.slots.get((id.index as usize).checked_sub(1)?)?;
        (slot.call.id == id && slot.started_ms.is_some()).then_some(&slot.call)
    }

    /// Notes an observation, and returns whether the call has yet to be counted.
    pub(crate) fn observed(&mut self, id: CallId, observation: &Observation, now: u64) -> bool {
        let Some(slot) = self.slot(id) else { return false };
        let tried = observation.error != Some(ErrorCode::NotRun);
        let took_ms = slot.started_ms.map_or(0, |started| now.saturating_sub(started));
        slot.phase = Phase::Done(tried.then(|| Sighting::new(&slot.call, observation, took_ms)));
        tried && slot.started_ms.is_none()
    }

    /// Once all calls are answered, gives them up in the order in which the model asked.
    pub(crate) fn take_finished(&mut self) -> Vec<Sighting> {
        if !self.slots.iter().rev().all(|slot| matches!(slot.phase, Phase::Done(_))) {
            return vec![];
        }
        let sightings = self.slots.drain(..).filter_map(|slot| match slot.phase {
            Phase::Done(sighting) => sighting,
            _ => None,
        });
        sightings.collect()
    }

    pub(crate) fn asked(&mut self, id: CallId, args: Option<&Value>, question: &Question) {
        if let Some(slot) = self.slot(id) {
            slot.phase = Phase::Asking(question.clone());
            if let Some(args) = args {
                slot.call.args = args.clone();
            }
        }
    }

    /// The first call that waits for consent, and its question.
    pub(crate) fn asking(&self) -> Option<(&Call, &Question)> {
        self.slots.iter().find_map(|slot| match &slot.phase {
            Phase::Asking(question) => Some((&slot.call, question)),
            _ => None,
        })
    }

    pub(crate) fn answered(&mut self, answer: &Answer) {
        let Some(slot) = self.slots.iter_mut().find(|slot| matches!(slot.phase, Phase::Asking(_)))
        else {
            return;
        };
        slot.phase = match answer {
            // A sub-agent that asked must hear the refusal itself, and go on.
            Answer::No(why) if slot.started_ms.is_none() => {
                let message =
                    format!("the user refused this call. Do not try it another way. {why}");
                refused(ErrorCode::Denied, message.trim_end())
            }
            _ => Phase::Answered(answer.clone()),
        };
    }

    /// The process died: only what is safe to repeat will run again.
    pub(crate) fn crashed(&mut self) {
        for slot in self.slots.iter_mut().filter(|slot| slot.phase == Phase::Running) {
            slot.phase =
                if slot.call.access == Access::Write { Phase::Lost } else { Phase::Waiting };
        }
    }

    /// The model asked for these before it heard what the user has just added, which may forbid
    /// them. So only reads still start, and what the user has been asked about.
    pub(crate) fn overtaken(&mut self) {
        for slot in self.slots.iter_mut().filter(|slot| slot.call.access != Access::Read) {
            if slot.phase == Phase::Waiting && slot.started_ms.is_none() {
                slot.phase =
                    refused(ErrorCode::NotRun, include_str!("prompts/overtaken.txt").trim());
            }
        }
    }

    /// The user spoke, perhaps to call these off, so only what they approved still runs.
    pub(crate) fn superseded(&mut self) {
        let open = |slot: &&mut Slot| matches!(slot.phase, Phase::Waiting | Phase::Asking(_));
        for slot in self.slots.iter_mut().filter(open) {
            slot.phase = match slot.started_ms {
                Some(_) => Phase::Lost,
                None => {
                    refused(ErrorCode::NotRun, "this call did not run: the user sent a new message")
                }
            };
        }
    }
}
