//! The editor as the run sees it: who watches, and who approves.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use agent_client_protocol::v1::schema::{
    ContentChunk, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionId, SessionNotification, SessionUpdate, ToolCall,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use windlass::{
    Answer, Block, CallId, Delta, Event, Observer, Person, Purpose, Question, Record, Reply,
    RunInfo, async_trait,
};
use windlass_runtime::lock;

use super::content;
use crate::display::remark;

pub(super) type Link = agent_client_protocol::v1::ConnectionTo<agent_client_protocol::Client>;

#[derive(Clone)]
pub(super) struct Editor {
    link: Link,
    session: SessionId,
    workspace: PathBuf,
    latest: Arc<Mutex<Latest>>,
    /// The kind of each tool that the run or a sub-agent has been offered.
    kinds: Arc<Mutex<HashMap<String, windlass::ToolKind>>>,
}

#[derive(Default)]
struct Latest {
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
        let (latest, kinds) = Default::default();
        Self { link, session, workspace: workspace.to_owned(), latest, kinds }
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        lock(&self.latest)
    }

    /// If the editor has gone, the connection ends and stops the run.
    fn send(&self, update: SessionUpdate) {
        let _ = self.link.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    pub(super) fn say(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())));
    }

    fn think(&self, text: &str) {
        self.send(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())));
    }

    /// An editor knows what its user has just typed, but not what a loaded run was told.
    pub(super) fn echo_user(&self, event: &Event) {
        if let Event::Started { task: text, .. } | Event::User { text, .. } = event {
            self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.as_str().into())));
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
        match &record.event {
            Event::Started { setup, .. } | Event::Configured { setup } => lock(&self.kinds)
                .extend(setup.tools.iter().map(|tool| (tool.name.clone(), tool.kind))),
            Event::Requested { .. } if run.depth == 0 => *self.latest() = Latest::default(),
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
                .for_each(|remark| self.think(&format!("\n\n[{remark}]\n\n"))),
        }
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        match delta {
            Delta::Status(text) => self.think(&format!("{text}\n\n")),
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
