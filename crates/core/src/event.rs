//! The facts that a journal holds. `docs/journal.md` describes their JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Answer, Ask, AttemptSummary, CallId, CheckResult, Decision, Image, Lane, Limits, Message,
    ModelError, NoticeKind, Observation, Purpose, Question, Reply, RunId, Setup, Stop, Usage,
    is_default,
};

/// The version of the journal format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// An event and its time: one line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
    /// When, in milliseconds since 1970.
    pub time_ms: u64,
    /// How long the run had worked by then. Time spent stopped or waiting for a person is left out.
    pub work_ms: u64,
}

impl Record {
    /// Stamps an event.
    pub fn new(event: Event, time_ms: u64, work_ms: u64) -> Self {
        Self { event, time_ms, work_ms }
    }
}

/// A fact about a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Event {
    /// The first event: the format `version`, the run's name, task and settings, its origin, and
    /// any `earlier` messages that a program put before the task.
    Started {
        version: u32,
        run: RunId,
        task: String,
        #[serde(default, skip_serializing_if = "is_default")]
        images: Vec<Image>,
        setup: Box<Setup>,
        #[serde(default, skip_serializing_if = "is_default")]
        origin: Option<Origin>,
        #[serde(default, skip_serializing_if = "is_default")]
        earlier: Vec<Message>,
    },
    /// A process took the run up again. Whatever was in flight is lost.
    Resumed,
    /// The settings changed.
    Configured { setup: Box<Setup> },
    /// A follow-up message. The budgets start anew.
    User {
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        images: Vec<Image>,
    },
    /// The harness told the model something.
    Notice { kind: NoticeKind, text: String },
    /// A model is about to be called with the context of this `digest`. For any purpose but a
    /// step, that context is the `prompt` alone.
    Requested {
        #[serde(flatten)]
        ask: Ask,
        digest: String,
        #[serde(default, skip_serializing_if = "is_default")]
        prompt: Option<String>,
    },
    /// The model replied.
    Replied { purpose: Purpose, step: u32, reply: Reply },
    /// The model did not reply. `usage` is what the attempt is taken to have cost.
    ModelFailed { error: ModelError, usage: Usage },
    /// The request will be sent again after a wait.
    Retrying { attempt: u32, wait_ms: u64 },
    /// Retries ran out, and this `model` takes over.
    FellBack { model: String },
    /// The middleware named `by` did something other than allow a call.
    Decided { call: CallId, by: String, decision: Decision },
    /// The middleware named `by` rewrote the call's observation.
    Rewritten { call: CallId, by: String },
    /// The run needs a person's consent: to a `call` with these `args`, or else to its plan.
    Asked {
        #[serde(default, skip_serializing_if = "is_default")]
        call: Option<CallId>,
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Value>,
        question: Question,
    },
    /// A person answered the first open question.
    Answered { answer: Answer },
    /// Nobody was there to answer it.
    Unattended,
    /// A running call asked a person for more rights.
    Consulted { call: CallId, question: Question, answer: Answer },
    /// A tool is about to run. A sub-agent has an `allowance`: its share of the budgets.
    CallStarted {
        call: CallId,
        name: String,
        args: Value,
        #[serde(default, skip_serializing_if = "is_default")]
        allowance: Option<Limits>,
    },
    /// The one observation of a call.
    Observed { call: CallId, name: String, observation: Observation },
    /// The model will see this `text` in place of the call's excerpt.
    Condensed { call: CallId, text: String },
    /// The check's command was run before the work. `text` is what the model is told.
    Baseline { result: CheckResult, text: String },
    /// The check named `by` judged the answer. A `rejection` is what the model is told. A check
    /// that ran a command has its `result`.
    Verified {
        by: String,
        #[serde(default, skip_serializing_if = "is_default")]
        rejection: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        result: Option<CheckResult>,
    },
    /// An attempt failed, and another follows. In the context, `text` takes the place of its steps.
    AttemptFailed { attempt: AttemptSummary, text: String },
    /// These `paths` were put back after a failed attempt. `lasting` has a line for each of its
    /// effects that stays, and `text` is what the model is told.
    Restored {
        paths: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        lasting: Vec<String>,
        text: String,
    },
    /// The user asked for a stopped run's steps to be summarised. It then stops again as it was.
    CompactionAsked,
    /// The context shrank: a `summary` replaced the steps up to `through`, or else `stubs`
    /// replaced their observations.
    Compacted {
        through: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        summary: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        stubs: Vec<(CallId, String)>,
    },
    /// The user took back what these `steps` did to these `paths` or, with `redo`, brought it back.
    /// `text` is what the model is told.
    Rewound {
        steps: Vec<u32>,
        paths: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        redo: bool,
        text: String,
    },
    /// These `lanes` ran side by side, and the records before this one are those of the `kept` one.
    Raced { lanes: Vec<Lane>, kept: RunId },
    /// The harness can't go on safely, as when it could not save the files before a change.
    Halted { detail: String },
    /// The user asked the run to stop.
    Interrupted,
    /// The run ended. It can still be resumed.
    Stopped(Stop),
}

impl Event {
    /// The words of the harness that this event puts in the context.
    #[doc(hidden)]
    pub fn notice(&self) -> Option<&str> {
        match self {
            Self::Notice { text, .. }
            | Self::Baseline { text, .. }
            | Self::AttemptFailed { text, .. }
            | Self::Restored { text, .. }
            | Self::Rewound { text, .. }
            | Self::Verified { rejection: Some(text), .. } => Some(text),
            _ => None,
        }
    }
}

/// Where a run came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Origin {
    /// It starts with the history of `run` up to `step`.
    Fork { run: RunId, step: u32 },
    /// It is the sub-agent of this `call` of `run`.
    Parent { run: RunId, call: CallId },
}
