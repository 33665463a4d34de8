//! Tools and people for the tests, and ways to read what a run did.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use windlass_core::*;
use windlass_runtime::*;

#[derive(Deserialize, JsonSchema)]
struct Args {
    name: String,
    /// How long it takes.
    seconds: Option<u64>,
}

/// The argument of a tool that takes one.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct One {
    pub(crate) path: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Edit {
    pub(crate) path: String,
    pub(crate) old: String,
    pub(crate) new: String,
}

/// What the tools `look` (reads) and `act` (writes) have begun and ended.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn tool(&self, name: &str, access: Access) -> FnTool {
        let log = self.clone();
        let work = move |Args { name, seconds }| {
            let log = log.clone();
            async move {
                log.0.lock().unwrap().push(format!("+{name}"));
                tokio::time::sleep(Duration::from_secs(seconds.unwrap_or(0))).await;
                log.0.lock().unwrap().push(format!("-{name}"));
                assert!(name != "panic", "as asked");
                Ok(name)
            }
        };
        FnTool::new(name, "Does some work.", work).access(access)
    }

    pub(crate) fn agent(&self, model: impl Model) -> AgentBuilder {
        Agent::builder(model)
            .tool(self.tool("look", Access::Read))
            .tool(self.tool("act", Access::Write))
    }
}

pub(crate) fn work_call(tool: &str, name: &str, seconds: u64) -> Block {
    Block::call(tool, json!({"name": name, "seconds": seconds}))
}

/// A model that makes these calls in one reply, and then answers.
pub(crate) fn calling(calls: impl Into<Vec<Block>>) -> Scripted {
    Scripted::new().then(Ok(Reply::new(calls.into()))).answer("Done.")
}

/// The observations in the model's last request.
pub(crate) fn seen(model: &Scripted) -> Vec<String> {
    texts(&model.requests().pop().unwrap())
}

pub(crate) fn texts(context: &Context) -> Vec<String> {
    let steps = context.messages().iter().flat_map(|message| match message {
        Message::Step { observations, .. } => observations.clone(),
        _ => vec![],
    });
    steps.map(|observation| observation.text).collect()
}

/// A model whose reply is a function of its request, so it needs no place in a script.
pub(crate) struct Reacting(pub(crate) fn(&Context) -> Vec<Block>);

#[async_trait]
impl Model for Reacting {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted")
    }

    async fn reply(&self, request: Request<'_>, _: &Progress) -> Result<Reply, ModelError> {
        Ok(Reply::new(self.0(request.context)))
    }
}

/// Middleware from a function.
pub(crate) struct Rule(pub(crate) fn(&Call) -> Decision);

#[async_trait]
impl Middleware for Rule {
    fn name(&self) -> &str {
        "rule"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        self.0(call)
    }
}

pub(crate) const ASK_BEFORE_ACTING: Rule = Rule(|call| match call.access {
    Access::Write => Decision::Ask(Question::new("it acts", call.args.to_string()).rule("act")),
    _ => Decision::Allow,
});

/// Someone who takes a day to give this answer, and gives it only once.
pub(crate) struct Slow(Mutex<Option<Answer>>);

impl Slow {
    pub(crate) fn says(answer: Answer) -> Self {
        Self(Mutex::new(Some(answer)))
    }
}

#[async_trait]
impl Person for Slow {
    async fn answer(&self, _: &Question) -> Option<Answer> {
        tokio::time::sleep(Duration::from_secs(86_400)).await;
        self.0.lock().unwrap().take()
    }
}
