//! Checks that an answer must pass, and answers of a given type.

use std::time::Duration;

use async_trait::async_trait;
use jsonschema::Validator;
use serde::de::DeserializeOwned;
use serde_json::Value;
use windlass_core::{CheckResult, Stop, json};

use crate::RunInfo;
use crate::registry::{coerce, problems};

/// Decides whether an answer counts.
#[async_trait]
pub trait Verifier: Send + Sync + 'static {
    /// Its name, in the journal and to the model.
    fn name(&self) -> &str;

    /// An error tells the model what is wrong. The harness cancels a check by dropping it.
    async fn check(&self, answer: &str, run: &RunInfo) -> Result<(), String>;

    /// As [`check`](Self::check), with the result of any command that it ran, for the receipt.
    async fn judge(
        &self,
        answer: &str,
        run: &RunInfo,
    ) -> (Result<(), String>, Option<CheckResult>) {
        (self.check(answer, run).await, None)
    }

    /// The command that it runs, if it judges the files and not the answer. The first verifier
    /// that has one is the receipt's check, and gives a [`baseline`](Self::baseline).
    fn command(&self) -> Option<&str> {
        None
    }

    /// Runs that command before the work, for at most `limit`. Gives its result and its output.
    async fn baseline(&self, limit: Duration, run: &RunInfo) -> (CheckResult, String) {
        let judged = tokio::time::timeout(limit, self.judge("", run)).await;
        let (outcome, result) = judged.unwrap_or((Err(String::new()), None));
        (
            result.unwrap_or(CheckResult::new(outcome.is_ok(), None)),
            outcome.err().unwrap_or_default(),
        )
    }
}

/// Accepts only JSON that fits a schema and the type behind it.
pub(crate) struct TypedAnswer {
    pub(crate) schema: Value,
    pub(crate) parse: fn(Value) -> serde_json::Result<()>,
}

#[async_trait]
impl Verifier for TypedAnswer {
    fn name(&self) -> &str {
        "schema"
    }

    async fn check(&self, answer: &str, _: &RunInfo) -> Result<(), String> {
        let value = json_in(answer).map_err(|error| format!("the answer is not JSON: {error}"))?;
        (self.parse)(value.clone()).map_err(|error| error.to_string())?;
        let validator =
            jsonschema::validator_for(&self.schema).map_err(|error| error.to_string())?;
        let mut without_nulls = value;
        coerce(&mut without_nulls, &self.schema);
        problems(&validator, &without_nulls).map_or(Ok(()), Err)
    }
}

/// Accepts only JSON that fits a schema just as it stands, since another program will read it.
pub(crate) struct SchemaAnswer(pub(crate) Validator);

#[async_trait]
impl Verifier for SchemaAnswer {
    fn name(&self) -> &str {
        "schema"
    }

    async fn check(&self, answer: &str, _: &RunInfo) -> Result<(), String> {
        let value = json_in(answer).map_err(|error| format!("the answer is not JSON: {error}"))?;
        problems(&self.0, &value).map_or(Ok(()), Err)
    }
}

/// The answer of a run whose agent has a [`typed_answer`](crate::AgentBuilder::typed_answer).
pub fn parse_answer<T: DeserializeOwned>(stop: &Stop) -> serde_json::Result<T> {
    serde_json::from_value(json_in(stop.answer.as_deref().unwrap_or_default())?)
}

fn json_in(answer: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json::unfenced(answer))
}
