//! `ask_user`: the model's question to a person, and their answer as its observation.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_core::{Access, CallId, ErrorCode, Observation, RunId, ToolSpec};

use crate::{CallContext, Tool, ToolError, schema_of};

const DESCRIPTION: &str =
    "Ask the user what only they can decide. They may answer in their own words.";
const MOST_CHOICES: usize = 9;
const MOST_BYTES: usize = 8000;

/// A question of the model's. Unlike a [`Question`](windlass_core::Question), it grants nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Inquiry {
    /// The run that asks, which may be a sub-agent's.
    pub run: RunId,
    /// Its call.
    pub call: CallId,
    /// What it wants to know.
    pub question: String,
    /// The answers that it suggests, if any.
    pub choices: Vec<String>,
}

/// Whoever answers the model's questions. The wait does not count as working time.
#[async_trait]
pub trait Respondent: Send + Sync + 'static {
    /// The text of a choice, or any other words; `None` if they would rather not say. This is
    /// dropped when the run is interrupted. Sub-agents may ask at the same time.
    async fn reply(&self, inquiry: &Inquiry) -> Option<String>;
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    question: String,
    choices: Option<Vec<String>>,
}

/// The `ask_user` tool.
#[derive(Clone)]
pub struct AskUser(Arc<dyn Respondent>);

impl AskUser {
    /// The tool that puts its questions to `respondent`.
    pub fn new(respondent: impl Respondent) -> Self {
        Self(Arc::new(respondent))
    }
}

#[async_trait]
impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("ask_user", DESCRIPTION, schema_of::<Args>(), Access::Notes)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let Args { mut question, choices } = serde_json::from_value(args)?;
        let mut choices = choices.unwrap_or_default();
        let invalid = |why: String| Err(ToolError::new(ErrorCode::InvalidArguments, why));
        let texts = || choices.iter().chain([&question]);
        if texts().any(|text| text.trim().is_empty()) {
            return invalid("neither the question nor a choice may be empty".into());
        }
        if choices.len() > MOST_CHOICES || texts().map(String::len).sum::<usize>() > MOST_BYTES {
            return invalid(format!("give at most {MOST_CHOICES} choices and {MOST_BYTES} bytes"));
        }
        choices.iter_mut().chain([&mut question]).for_each(|text| context.secrets.mask(text));
        let inquiry = Inquiry { run: context.run.id.clone(), call: context.id, question, choices };
        let waiting = context.clock.paused(self.0.reply(&inquiry));
        let Some(reply) = context.cancel.run_until_cancelled(waiting).await else {
            return Err(ToolError::new(ErrorCode::Interrupted, "the user had not answered"));
        };
        Ok(Observation::new(match reply.filter(|reply| !reply.trim().is_empty()) {
            Some(reply) => format!("The user answered: {reply}"),
            None => "The user gave no answer. Decide yourself, and say what you assumed.".into(),
        }))
    }
}
