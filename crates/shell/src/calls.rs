//! What the shell's tools share in handling a call.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use windlass_core::{Answer, ErrorCode, Question};
use windlass_runtime::{CallContext, Secrets, ToolError};

use crate::keepers::Keepers;

pub(crate) const DEFAULT_TIMEOUT_S: f64 = 120.0;
const MAX_TIMEOUT_S: f64 = 86_400.0;
pub(crate) const LEFT_RUNNING: &str = "[It left a process running, whose output is discarded and which \
     is killed when Windlass exits. Use `background` to follow it, or `keep` to leave it for the user.]";

pub(crate) fn duration(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_S))
}

pub(crate) fn secrets(keepers: &Keepers, context: &CallContext) -> Secrets {
    context.secrets().and(&keepers.options.secrets)
}

pub(crate) fn invalid(why: impl Display) -> ToolError {
    ToolError::new(ErrorCode::InvalidArguments, why.to_string())
}

pub(crate) fn not_started(error: io::Error) -> ToolError {
    ToolError::new(ErrorCode::ToolFailed, format!("the command was not started: {error}"))
}

/// A person's answer, if one is there.
pub(crate) async fn ask(question: Question, context: &CallContext) -> Option<Answer> {
    tokio::select! { answer = context.ask(question) => answer, () = context.cancelled() => None }
}

/// Fails unless a person agrees.
pub(crate) async fn require(question: Question, context: &CallContext) -> Result<(), ToolError> {
    let why = match ask(question.clone(), context).await {
        Some(Answer::No(why)) => format!("the user said no. {why}"),
        Some(_) => return Ok(()),
        None => format!("{}, and nobody is there to agree", question.reason),
    };
    Err(ToolError::new(ErrorCode::Denied, why.trim()))
}
