//! The user's hooks at a session's start, at a message and at a stop. Those on calls are middleware.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_approvals::{Hook, HookReply, When};
use windlass_core::{Event, Reason, Record, RunId, Stop, text};
use windlass_runtime::{AgentBuilder, Middleware, Observer, RunInfo, Verifier, async_trait, lock};

use crate::{Error, Settings, Warnings};

/// How much of what one hook prints the model is told.
const MOST_BYTES: usize = 10_000;

/// The hooks of one time.
#[derive(Clone)]
pub(crate) struct Hooks(Vec<Hook>);

impl Hooks {
    pub(crate) fn at(when: When, settings: &Settings) -> Self {
        let hooks = settings.options.hooks.iter().filter(|hook| hook.runs_at(when));
        Self(hooks.cloned().collect()).within(&settings.workspace)
    }

    /// Has them run in `dir`, such as a copy of the workspace.
    pub(crate) fn within(self, dir: &Path) -> Self {
        Self(self.0.into_iter().map(|hook| hook.workspace(dir)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What they tell the model at the start of a session.
    pub(crate) async fn start(&self, run: &RunId, resumed: bool) -> Result<Vec<String>, Error> {
        let input = json!({"event": "session_start", "run": run, "resumed": resumed});
        self.notes(&input)
            .await
            .map_err(|why| format!("the session did not start: {why}"))
            .map_err(Error::Refused)
    }

    /// What they tell the model beside a message, unless one refuses it.
    pub(crate) async fn message(&self, run: &RunId, message: &str) -> Result<Vec<String>, Error> {
        let input = json!({"event": "message", "run": run, "message": message});
        self.notes(&input)
            .await
            .map_err(|why| format!("the message was not sent: {why}"))
            .map_err(Error::Refused)
    }

    async fn notes(&self, input: &Value) -> Result<Vec<String>, String> {
        let mut notes = vec![];
        for hook in &self.0 {
            match hook.run(input).await {
                HookReply::Printed(said) if said.trim().is_empty() => {}
                HookReply::Printed(said) => {
                    let said = text::ends(text::printable(&said).trim(), MOST_BYTES);
                    notes.push(format!("The user's hook `{}` says:\n{said}", hook.name()));
                }
                HookReply::Objected(why) => return Err(objection(hook, &why)),
                HookReply::Failed(how) => return Err(how),
            }
        }
        Ok(notes)
    }

    /// Has them run at each stop of `agent`. This must be its last check of the answer.
    pub(crate) fn watch(self, agent: AgentBuilder, warnings: &Warnings) -> AgentBuilder {
        if self.is_empty() {
            return agent;
        }
        let hooks = AtStop { hooks: self, warnings: warnings.clone(), stop: Arc::default() };
        agent.verifier(hooks.clone()).observer(hooks)
    }
}

fn objection(hook: &Hook, why: &str) -> String {
    format!("the hook `{}` objects: {why}", hook.name())
}

/// Runs hooks as a check of the answer, and after any other stop.
#[derive(Clone)]
struct AtStop {
    hooks: Hooks,
    warnings: Warnings,
    stop: Arc<Mutex<Option<Stop>>>,
}

impl AtStop {
    /// Gives the objections. A hook that fails is nothing that the model could mend.
    async fn run(&self, run: &RunId, reason: Reason, answer: Option<&str>) -> Vec<String> {
        let input = json!({"event": "stop", "run": run, "reason": reason, "answer": answer});
        let mut objections = vec![];
        for hook in &self.hooks.0 {
            match hook.run(&input).await {
                HookReply::Printed(_) => {}
                HookReply::Objected(why) => objections.push(objection(hook, &why)),
                HookReply::Failed(how) => self.warnings.add(how),
            }
        }
        objections
    }
}

#[async_trait]
impl Verifier for AtStop {
    fn name(&self) -> &str {
        "hooks"
    }

    async fn check(&self, answer: &str, run: &RunInfo) -> Result<(), String> {
        let objections = self.run(&run.id, Reason::Answered, Some(answer)).await;
        if objections.is_empty() { Ok(()) } else { Err(objections.join("\n")) }
    }
}

#[async_trait]
impl Observer for AtStop {
    fn record(&self, run: &RunInfo, record: &Record) {
        if let (0, Event::Stopped(stop)) = (run.depth, &record.event) {
            *lock(&self.stop) = Some(stop.clone()).filter(|stop| stop.reason != Reason::Answered);
        }
    }

    async fn close(&self, run: &RunInfo) {
        let stop = lock(&self.stop).take_if(|stop| stop.run == run.id);
        if let Some(Stop { run, reason, answer, .. }) = stop {
            self.run(&run, reason, answer.as_deref()).await;
        }
    }
}
