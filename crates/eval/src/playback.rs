//! A scripted model that plays a case's `reference` while the tools really run.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use windlass_core::{Block, ModelError, ModelInfo, Reply};
use windlass_runtime::{Model, Progress, Request, Scripted, async_trait};

/// Stands for the workspace's absolute path in a call's arguments.
pub(crate) const WORKSPACE: &str = "{workspace}";

/// One reply of a script.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "write a reply as { tool = \"NAME\", args = { ... } } or { answer = \"...\" }")]
pub(crate) enum Move {
    Call {
        tool: String,
        #[serde(default)]
        args: Map<String, Value>,
    },
    Answer {
        answer: String,
    },
}

pub(crate) struct Playback(Scripted);

impl Playback {
    pub(crate) fn new(moves: &[Move], workspace: &Path) -> Self {
        Self(moves.iter().cloned().fold(Scripted::new(), |script, next| match next {
            Move::Answer { answer } => script.answer(answer),
            Move::Call { tool, args } => {
                script.call(&tool, replaced(args.into(), WORKSPACE, &workspace.to_string_lossy()))
            }
        }))
    }
}

/// `value` with `from` replaced in every string, and without nulls, which TOML can't hold.
pub(crate) fn replaced(value: Value, from: &str, to: &str) -> Value {
    let inner = |value: Value| (!value.is_null()).then(|| replaced(value, from, to));
    match value {
        Value::String(text) => text.replace(from, to).into(),
        Value::Array(items) => items.into_iter().filter_map(inner).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter_map(|(key, value)| Some((key, inner(value)?))).collect()
        }
        other => other,
    }
}

#[async_trait]
impl Model for Playback {
    fn info(&self) -> ModelInfo {
        let mut info = self.0.info();
        info.context_window = 1 << 20;
        info
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        match request.is_step {
            true => self.0.reply(request, progress).await,
            // A summary must not use up a step of the script.
            false => Ok(Reply::new(vec![Block::text("A scripted model writes no summary.")])),
        }
    }
}
