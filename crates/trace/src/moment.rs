//! One record in words: who handed what to whom. Every view shows these.

use serde::Serialize;
use windlass_core::text::{arguments, arguments_line, one_line, revealed};
use windlass_core::{
    Answer, Block, Call, CallId, Decision, Event, Fault, Finish, Image, NoticeKind, Observation,
    Purpose, Question, Reason, Reply, State, Stop,
};

use crate::wording::{counted, duration, picture, revealed_diff};

const SUMMARY_BYTES: usize = 160;

/// A party to a hand-over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lane {
    User,
    #[default]
    Harness,
    Model,
    Tool,
}

/// Why a moment deserves a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mark {
    Error,
    Stall,
    Compaction,
}

/// What happened. A call, a question and a diff have their controls spelt out, since what they hide
/// matters. Other texts are as the journal has them; each view makes those safe in its own way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moment {
    /// Our word for it, which the page translates.
    pub(crate) kind: &'static str,
    pub(crate) from: Lane,
    pub(crate) to: Lane,
    /// The tool, model, check or reason that it is about.
    pub(crate) subject: String,
    /// The gist, in a line.
    pub(crate) summary: String,
    /// All of it, under headings.
    pub(crate) parts: Vec<(&'static str, String)>,
    pub(crate) call: Option<CallId>,
    pub(crate) mark: Option<Mark>,
}

impl Moment {
    /// Describes `event`. `state` includes it.
    pub(crate) fn of(event: &Event, state: &State) -> Self {
        use Lane::{Harness, Model, Tool, User};
        let note = |kind| Self::new(kind, Harness, Harness);
        match event {
            Event::Started { task, images, .. } => {
                Self::new("task", User, Harness).part("text", task).images(images)
            }
            Event::User { text, images } => {
                Self::new("message", User, Harness).part("text", text).images(images)
            }
            Event::Resumed => Self::new("resumed", User, Harness),
            Event::Interrupted => Self::new("interrupted", User, Harness),
            Event::CompactionAsked => Self::new("compaction asked", User, Harness),
            Event::Configured { setup } => note("configured").about(&setup.model.name),
            Event::Notice { kind: NoticeKind::Steer, text } => {
                Self::new("message", User, Harness).part("text", text)
            }
            Event::Notice { kind, text } => {
                note("notice").part("text", text).marked(*kind == NoticeKind::Stall, Mark::Stall)
            }
            Event::Requested { ask, digest, prompt } => Self {
                summary: format!("~{} tokens", ask.input_tokens),
                ..Self::new("request", Harness, Model)
                    .about(purpose_of(ask.purpose).unwrap_or_default())
                    .part("model", &state.setup().model_for(ask.role).name)
                    .part("prompt", prompt.as_deref().unwrap_or_default())
                    .part("digest", digest)
            },
            Event::Replied { purpose, reply, .. } => {
                Self::reply(reply).about(purpose_of(*purpose).unwrap_or_default())
            }
            Event::ModelFailed { error, .. } => Self::new("failure", Model, Harness)
                .about(word(&error.fault))
                .part("text", &error.message)
                .marked(error.fault != Fault::Cancelled, Mark::Error),
            Event::Retrying { attempt, wait_ms } => {
                Self { summary: duration(*wait_ms), ..note("retry").about(format!("#{attempt}")) }
            }
            Event::FellBack { model } => note("fallback").about(model),
            Event::Decided { call, by, decision } => {
                Self::decision(decision).about(by).of_call(*call)
            }
            Event::Rewritten { call, by } => note("rewritten").about(by).of_call(*call),
            Event::Asked { call, question, .. } => {
                Self { call: *call, ..Self::new("question", Harness, User).question(question) }
            }
            Event::Answered { answer } => Self::answer(answer),
            Event::Unattended => note("unattended"),
            Event::Consulted { call, question, answer } => {
                Self::answer(answer).question(question).of_call(*call)
            }
            Event::CallStarted { call, name, args, .. } => Self {
                summary: arguments_line(args, SUMMARY_BYTES),
                ..Self::new("call", Harness, Tool)
                    .about(name)
                    .part("arguments", arguments(args))
                    .of_call(*call)
            },
            Event::Observed { call, name, observation } => {
                Self::result(*call, observation).about(name)
            }
            Event::Condensed { call, text } => {
                note("condensed").part("text", text).of_call(*call).marked(true, Mark::Compaction)
            }
            Event::Baseline { result, text } => {
                note("baseline").about(result.to_string()).part("text", text)
            }
            Event::AttemptFailed { attempt, text } => note("attempt failed")
                .about(format!("#{}", attempt.number))
                .part("detail", attempt.to_string())
                .part("text", text)
                .marked(true, Mark::Error),
            Event::Restored { paths, text, .. } => {
                note("restored").about(counted(paths.len() as u64, "file")).part("text", text)
            }
            Event::Verified { by, rejection: None, .. } => note("verified").about(by),
            Event::Verified { by, rejection: Some(why), .. } => {
                note("rejected").about(by).part("text", why).marked(true, Mark::Error)
            }
            Event::Compacted { through, summary, stubs } => {
                let stubs: Vec<_> =
                    stubs.iter().map(|(call, stub)| format!("{call} {stub}")).collect();
                note("compacted")
                    .about(format!("1–{through}"))
                    .part("summary", summary.as_deref().unwrap_or_default())
                    .part("stubs", stubs.join("\n"))
                    .marked(true, Mark::Compaction)
            }
            Event::Rewound { paths, redo, text, .. } => {
                Self::new(if *redo { "redone" } else { "rewound" }, User, Harness)
                    .about(counted(paths.len() as u64, "file"))
                    .part("text", text)
                    .part("changed", revealed(&paths.join("\n")))
            }
            Event::Raced { lanes, kept } => {
                let lanes = Vec::from_iter(lanes.iter().map(ToString::to_string));
                note("raced").about(kept.as_str()).part("detail", lanes.join("\n"))
            }
            Event::Halted { detail } => {
                note("halted").part("detail", detail).marked(true, Mark::Error)
            }
            Event::Stopped(stop) => Self::stop(stop),
            other => note("event").part("text", serde_json::json!(other).to_string()),
        }
    }

    fn reply(reply: &Reply) -> Self {
        let mut moment = Self::new("reply", Lane::Model, Lane::Harness);
        for block in &reply.blocks {
            moment = match block {
                Block::Text { text, .. } => moment.part("text", text),
                Block::Reasoning { text, .. } => moment.part("reasoning", text),
                Block::Call(call) => moment
                    .part("call", format!("{}\n{}", revealed(&call.name), arguments(&call.args)))
                    .part("defect", call.defect.as_deref().unwrap_or_default()),
                _ => moment,
            };
        }
        let calls: Vec<&str> = reply.calls().map(|call| call.name.as_str()).collect();
        let said = Some(reply.text()).filter(|text| !text.is_empty());
        moment.summary = one_line(&said.unwrap_or_else(|| calls.join(", ")), SUMMARY_BYTES);
        match &reply.finish {
            Finish::Complete => moment,
            Finish::Paused => moment.part("finish", "paused"),
            finish => moment.part("finish", word(finish)).marked(true, Mark::Error),
        }
    }

    fn result(call: CallId, observation: &Observation) -> Self {
        let whole = observation.full_bytes.map(|bytes| format!("{} ({bytes} B)", call.handle()));
        Self::new("result", Lane::Tool, Lane::Harness)
            .part("output", &observation.text)
            .images(&observation.images)
            .part("facts", word(&observation.facts))
            .part("whole output", whole.unwrap_or_default())
            .part("changed", revealed(&observation.changed.join("\n")))
            .part("diff", revealed_diff(observation.diff.as_deref().unwrap_or_default()))
            .of_call(call)
            .marked(observation.error.is_some(), Mark::Error)
    }

    fn decision(decision: &Decision) -> Self {
        let note = |kind| Self::new(kind, Lane::Harness, Lane::Harness);
        match decision {
            Decision::Change(args) => note("changed").part("arguments", arguments(args)),
            Decision::Deny(why) | Decision::Stop(why) => note("denied").part("text", why),
            Decision::Ask(question) => note("held").question(question),
            other => note("event").part("text", word(other)),
        }
    }

    fn answer(answer: &Answer) -> Self {
        let said = |kind| Self::new(kind, Lane::User, Lane::Harness);
        match answer {
            Answer::No(why) => said("declined").part("text", why),
            yes => said("approved").about(word(yes)),
        }
    }

    fn stop(stop: &Stop) -> Self {
        let failed = matches!(stop.reason, Reason::Failed | Reason::Unverified);
        let waiting = stop.waiting.as_ref().and_then(|waiting| waiting.call.as_ref());
        let call = |call: &Call| format!("{}\n{}", call.name, arguments(&call.args));
        Self::new("stop", Lane::Harness, Lane::User)
            .about(stop.reason.to_string())
            .part("detail", stop.detail.as_deref().unwrap_or_default())
            .part("answer", stop.answer.as_deref().unwrap_or_default())
            .part(
                "receipt",
                stop.receipt.as_ref().map(|it| it.lines().join("\n")).unwrap_or_default(),
            )
            .part("waiting", waiting.map(call).unwrap_or_default())
            .part("ended", revealed(&stop.ended.join("\n")))
            .marked(failed, Mark::Error)
            .marked(stop.reason == Reason::Stalled, Mark::Stall)
    }

    fn new(kind: &'static str, from: Lane, to: Lane) -> Self {
        Self { kind, from, to, ..Self::default() }
    }

    fn about(self, subject: impl AsRef<str>) -> Self {
        Self { subject: revealed(&one_line(subject.as_ref(), SUMMARY_BYTES)), ..self }
    }

    fn of_call(self, call: CallId) -> Self {
        Self { call: Some(call), ..self }
    }

    fn marked(self, condition: bool, mark: Mark) -> Self {
        Self { mark: condition.then_some(mark).or(self.mark), ..self }
    }

    /// Adds `text`, unless it is empty. The first part is also the summary.
    fn part(mut self, heading: &'static str, text: impl Into<String>) -> Self {
        let text = text.into();
        if self.summary.is_empty() {
            self.summary = one_line(&text, SUMMARY_BYTES);
        }
        if !text.is_empty() {
            self.parts.push((heading, text));
        }
        self
    }

    fn question(self, question: &Question) -> Self {
        self.part("question", revealed(&question.reason)).part("detail", revealed(&question.detail))
    }

    fn images(self, images: &[Image]) -> Self {
        images.iter().fold(self, |moment, image| moment.part("image", picture(image)))
    }

    /// Such as `result 3.1 bash`.
    pub(crate) fn title(&self) -> String {
        let call = self.call.map(|call| format!(" {call}")).unwrap_or_default();
        format!("{}{call} {}", self.kind, self.subject).trim_end().to_owned()
    }
}

impl Mark {
    /// The one character that stands for it in a terminal.
    pub(crate) fn sign(mark: Option<Self>) -> char {
        match mark {
            None => ' ',
            Some(Self::Error) => '!',
            Some(Self::Stall) => '@',
            Some(Self::Compaction) => '~',
        }
    }
}

/// What a model call is for, unless it is for a step.
pub(crate) fn purpose_of(purpose: Purpose) -> Option<String> {
    match purpose {
        Purpose::Step => None,
        Purpose::Summary(_) => Some("summary".into()),
        Purpose::Condense(call) => Some(format!("condensed output of {call}")),
        other => Some(word(&other)),
    }
}

/// A value as the journal spells it.
pub(crate) fn word(value: &impl Serialize) -> String {
    arguments(&serde_json::json!(value))
}
