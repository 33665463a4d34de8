//! A tool call while it streams in, and the reading of its arguments.

use serde_json::{Value, json};
use windlass_core::{Block, ToolCall};
use windlass_runtime::{Delta, Progress};

#[derive(Default)]
pub(crate) struct PartialCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
    pub(crate) opaque: Option<Value>,
}

impl PartialCall {
    /// Adds a piece of the arguments, which some servers send as an object and not as text.
    pub(crate) fn push(&mut self, piece: &Value, progress: &Progress) {
        let piece = as_text(piece);
        // Some servers open a call with `{}` and then send the real arguments.
        if self.arguments == "{}" && piece.starts_with('{') {
            self.arguments.clear();
        }
        if !piece.is_empty() {
            self.arguments += &piece;
            progress.send(Delta::Arguments(piece));
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_ok()
    }

    /// The finished call. `cut` says that the output cap fell in it or straight after it.
    pub(crate) fn finish(self, cut: bool) -> Block {
        let mut call = ToolCall::default();
        (call.args, call.defect) = match parse(&self.arguments, cut) {
            Ok(args) => (args, None),
            Err(defect) => (json!({}), Some(defect.trim_end().to_owned())),
        };
        (call.id, call.name, call.opaque) = (self.id, self.name, self.opaque);
        Block::Call(call)
    }
}

pub(crate) fn as_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Unfinished JSON is never closed: that would write half a file or run half a command.
fn parse(arguments: &str, cut: bool) -> Result<Value, String> {
    let unreadable = |why: &str| include_str!("prompts/bad_arguments.txt").replace("{}", why);
    let parsed = match serde_json::from_str(arguments) {
        Err(_) if arguments.trim().is_empty() && !cut => Ok(Value::Null),
        Ok(Value::String(encoded_twice)) => return parse(&encoded_twice, cut),
        parsed => parsed,
    };
    match parsed {
        Ok(Value::Null) => Ok(json!({})),
        Ok(args @ Value::Object(_)) => Ok(args),
        Ok(_) => Err(unreadable("they are another kind of value")),
        Err(error) if cut || error.is_eof() => Err(include_str!("prompts/cut_off.txt").into()),
        Err(error) => Err(unreadable(&error.to_string())),
    }
}
