//! A model that follows a script, for testing agents.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::Value;
use windlass_core::{Block, Context, Fault, ModelError, ModelInfo, Reply};

use crate::{Delta, Model, Progress, Request, lock};

/// A model that gives prepared replies in order, and keeps what it was sent.
///
/// Its name is `scripted`. Clones share the script, so keep one to look at the requests.
#[derive(Clone, Default)]
pub struct Scripted {
    script: Arc<Mutex<VecDeque<Result<Reply, ModelError>>>>,
    requests: Arc<Mutex<Vec<Context>>>,
}

impl Scripted {
    /// An empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply that calls one tool.
    pub fn call(self, tool: &str, args: Value) -> Self {
        self.then(Ok(Reply::new(vec![Block::call(tool, args)])))
    }

    /// Adds a reply that answers.
    pub fn answer(self, text: impl Into<String>) -> Self {
        self.then(Ok(Reply::new(vec![Block::text(text)])))
    }

    /// Adds any reply, or a failure.
    pub fn then(self, outcome: Result<Reply, ModelError>) -> Self {
        lock(&self.script).push_back(outcome);
        self
    }

    /// The contexts that it has been sent so far.
    pub fn requests(&self) -> Vec<Context> {
        lock(&self.requests).clone()
    }
}

#[async_trait]
impl Model for Scripted {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted")
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        lock(&self.requests).push(request.context.clone());
        let ended = || Err(ModelError::new(Fault::Fatal, "the scripted model has no reply left"));
        let reply = lock(&self.script).pop_front().unwrap_or_else(ended)?;
        progress.send(Delta::Text(reply.text()));
        Ok(reply)
    }
}
