//! The editor as the run sees it: who watches, and who approves.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::v1::schema::{
    ContentChunk, Cost, MessageId, PermissionOption, PermissionOptionKind,
    RequestPermissionOutcome, RequestPermissionRequest, SessionId, SessionNotification,
    SessionUpdate, ToolCall, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
    UsageUpdate,
};
use windlass::{
    Answer, Block, CallId, Delta, Event, Fault, Observer, Person, Purpose, Question, Record, Reply,
    RunInfo, async_trait,
};
use windlass_core::State;
use windlass_runtime::lock;

use super::content;
use crate::display::remark;

pub(super) type Link = agent_client_protocol::v1::ConnectionTo<agent_client_protocol::Client>;

#[derive(Clone)]
pub(super) struct Editor {
    pub(super) link: Link,
    pub(super) session: SessionId,
    workspace: PathBuf,
    latest: Arc<Mutex<Latest>>,
    history: Arc<Mutex<History>>,
    /// The kind of each tool that the run or a sub-agent has been offered.
    kinds: Arc<Mutex<HashMap<String, windlass::ToolKind>>>,
}

/// The run as far as the editor has been told of it.
#[derive(Default)]
struct History {
    state: State,
    /// The number of its records, which names each message the same way when it is loaded again.
    records: u64,
    /// The tokens in the context: the provider's count at the latest step, or else our estimate.
    used: u64,
}

#[derive(Default)]
struct Latest {
    /// The record that asked for the reply in hand. A retry has another, and so is a new message.
    request: u64,
    /// Why that request failed.
    fault: Option<Fault>,
    /// Whether the reply in hand has come as a stream, of text and of reasoning.
    text: bool,
    reasoning: bool,
    /// The calls that are running or being asked about, the latest last.
    calls: Vec<String>,
    /// The open questions, each with the call that it is about.
    asked: Vec<(Question, String)>,
    /// The call that stands for a plan that awaits its answer.
    plan: Option<String>,
}

/// Calls are numbered by run, and an editor sees a sub-agent's too.
fn call_name(run: &RunInfo, call: CallId) -> String {
    format!("{}/{call}", run.id)
}

impl Editor {
    pub(super) fn new(link: Link, session: SessionId, workspace: &Path) -> Self {
        let (latest, history, kinds) = Default::default();
        Self { link, session, workspace: workspace.to_owned(), latest, history, kinds }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        lock(&self.latest)
    }

    /// If the editor has gone, the connection ends and stops the run.
    pub(super) fn send(&self, update: SessionUpdate) {
        let _ = self.link.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    fn chunk(&self, record: u64, part: &str, text: &str) -> ContentChunk {
        let message = MessageId::new(format!("{}/{record}/{part}", self.session));
        ContentChunk::new(text.into()).message_id(message)
    }

    /// Text that is no part of the model's reply.
    fn apart(&self, part: &str, text: &str) -> ContentChunk {
        self.chunk(lock(&self.history).records, part, text)
    }

    fn say(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(self.chunk(
            self.latest().request,
            "reply",
            text,
        )));
    }

    fn think(&self, text: &str) {
        self.send(SessionUpdate::AgentThoughtChunk(self.chunk(
            self.latest().request,
            "thought",
            text,
        )));
    }

    /// Says something in the harness's own words.
    pub(super) fn announce(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(self.apart("stop", text)));
    }

    fn remark(&self, text: &str) {
        self.send(SessionUpdate::AgentThoughtChunk(self.apart("remark", text)));
    }

    /// Why the latest request to the model failed, if it did.
    pub(super) fn fault(&self) -> Option<Fault> {
        self.latest().fault
    }

    /// Folds in a record of the run itself, and reports the context's size and the cost so far.
    fn follow(&self, record: &Record) {
        let mut history = lock(&self.history);
        history.records += 1;
        history.state.apply(record);
        let History { state, records, used } = &mut *history;
        match &record.event {
            Event::Replied { purpose: Purpose::Step, reply, .. } => {
                *used = reply.usage.input_tokens.saturating_add(reply.usage.output_tokens);
            }
            Event::Compacted { .. } => *used = state.context_tokens(),
            _ => {}
        }
        match &record.event {
            Event::Requested { .. } => {
                *self.latest() = Latest { request: *records, ..Latest::default() }
            }
            Event::ModelFailed { error, .. } => self.latest().fault = Some(error.fault),
            Event::User { .. } => self.latest().fault = None,
            Event::Replied { .. } | Event::Compacted { .. } | Event::Stopped { .. } => {
                let cost = state.total().cost_usd.map(|cost| Cost::new(cost.dollars(), "USD"));
                let usage = UsageUpdate::new(*used, state.model().context_window);
                self.send(SessionUpdate::UsageUpdate(usage.cost(cost)));
            }
            _ => {}
        }
    }

    /// An editor knows what its user has just typed, but not what a loaded run was told.
    pub(super) fn echo_user(&self, event: &Event) {
        if let Event::Started { task: text, .. } | Event::User { text, .. } = event {
            self.send(SessionUpdate::UserMessageChunk(self.apart("user", text)));
        }
    }

    fn replied(&self, run: &RunInfo, step: u32, reply: &Reply) {
        let Latest { text: had_text, reasoning: had_reasoning, .. } = *self.latest();
        for block in reply.blocks.iter().filter(|_| run.depth == 0) {
            match block {
                Block::Text { text, .. } if !had_text => self.say(text),
                Block::Reasoning { text, .. } if !had_reasoning => self.think(text),
                _ => {}
            }
        }
        for (index, call) in (1..).zip(reply.calls()) {
            let name = call_name(run, CallId { step, index });
            let kind = lock(&self.kinds).get(&call.name).copied().unwrap_or_default();
            self.send(SessionUpdate::ToolCall(content::call(name, call, kind, &self.workspace)));
        }
    }
}

impl Observer for Editor {
    fn record(&self, run: &RunInfo, record: &Record) {
        let update = |call, fields| {
            self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                call_name(run, call),
                fields,
            )))
        };
        if run.depth == 0 {
            self.follow(record);
        }
        match &record.event {
            Event::Started { setup, .. } | Event::Configured { setup } => lock(&self.kinds)
                .extend(setup.tools.iter().map(|tool| (tool.name.clone(), tool.kind))),
            Event::Replied { purpose: Purpose::Step, step, reply } => {
                self.replied(run, *step, reply)
            }
            Event::Asked { call: Some(call), question, .. } => {
                self.latest().asked.push((question.clone(), call_name(run, *call)));
            }
            // An editor asks only about calls, so the plan is shown as one.
            Event::Asked { call: None, question, .. } => {
                let name = format!("{}/plan-{}", run.id, record.time_ms);
                let plan =
                    ToolCall::new(name.clone(), "Carry out this plan").kind(ToolKind::SwitchMode);
                self.send(SessionUpdate::ToolCall(plan));
                self.latest().asked.push((question.clone(), name.clone()));
                self.latest().plan = Some(name);
            }
            Event::Answered { answer } => {
                let status = if answer.is_yes() {
                    ToolCallStatus::Completed
                } else {
                    ToolCallStatus::Failed
                };
                let plan = self.latest().plan.take();
                let done = plan.map(|name| {
                    ToolCallUpdate::new(name, ToolCallUpdateFields::new().status(status))
                });
                done.into_iter().for_each(|done| self.send(SessionUpdate::ToolCallUpdate(done)));
            }
            Event::CallStarted { call, .. } => {
                self.latest().calls.push(call_name(run, *call));
                update(*call, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress));
            }
            Event::Observed { call, observation, .. } => {
                self.latest().calls.retain(|name| *name != call_name(run, *call));
                update(*call, content::outcome(observation, &self.workspace));
                if let Some(plan) = observation.plan.as_deref().filter(|_| run.depth == 0) {
                    self.send(SessionUpdate::Plan(content::plan(plan)));
                }
            }
            event => remark(event)
                .into_iter()
                .for_each(|remark| self.remark(&format!("\n\n[{remark}]\n\n"))),
        }
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        match delta {
            Delta::Status(text) => self.remark(&format!("{text}\n\n")),
            Delta::Output { call, tail } => {
                let so_far = ToolCallUpdateFields::new().content(vec![content::fenced(tail)]);
                let update = ToolCallUpdate::new(call_name(run, *call), so_far);
                self.send(SessionUpdate::ToolCallUpdate(update));
            }
            Delta::Text(text) if run.depth == 0 => {
                self.latest().text = true;
                self.say(text);
            }
            Delta::Reasoning(text) if run.depth == 0 => {
                self.latest().reasoning = true;
                self.think(text);
            }
            _ => {}
        }
    }
}

#[async_trait]
impl Person for Editor {
    async fn answer(&self, question: &Question) -> Option<Answer> {
        let about = {
            let mut latest = self.latest();
            let asked = latest.asked.iter().position(|(asked, _)| asked == question);
            // A question that was not journaled beforehand comes from a call that is running.
            asked.map(|at| latest.asked.remove(at).1).or(latest.calls.last().cloned())?
        };
        let always = question.rule.as_ref().map(|rule| {
            PermissionOption::new(
                "always",
                format!("Always allow {rule}"),
                PermissionOptionKind::AllowAlways,
            )
        });
        let mut options =
            vec![PermissionOption::new("once", "Allow", PermissionOptionKind::AllowOnce)];
        options.extend(always);
        options.push(PermissionOption::new("no", "Reject", PermissionOptionKind::RejectOnce));
        let call = ToolCallUpdate::new(about, content::question(question, &self.workspace));
        let request = RequestPermissionRequest::new(self.session.clone(), call, options);
        let RequestPermissionOutcome::Selected(chosen) =
            self.link.send_request(request).block_task().await.ok()?.outcome
        else {
            return None;
        };
        Some(match &*chosen.option_id.0 {
            "once" => Answer::Once,
            "always" => Answer::Always,
            _ => Answer::No(String::new()),
        })
    }
}
