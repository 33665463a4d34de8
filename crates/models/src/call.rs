//! A tool call while it streams in, and the reading of its arguments.

use serde_json::{Value, json};
use windlass_core::json::{MAX_DEPTH, MAX_VALUES, Outline, is_too_wide};
use windlass_core::{Block, ToolCall};
use windlass_runtime::{Delta, Progress};

/// Some servers encode the arguments as a JSON string, and a gateway may do so once more.
const MOST_ENCODINGS: usize = 3;

#[derive(Default)]
pub(crate) struct PartialCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) opaque: Option<Value>,
    arguments: String,
    outline: Outline,
    is_whole: bool,
}

/// A call that needs no more pieces. `cut` is as for [`PartialCall::finish`].
pub(crate) fn whole(id: String, name: String, arguments: &str, cut: bool) -> ToolCall {
    let mut call = ToolCall::default();
    (call.id, call.name) = (id, name);
    (call.args, call.defect) = match parse(arguments, cut, MOST_ENCODINGS) {
        Ok(args) => (args, None),
        Err(defect) => (json!({}), Some(defect.trim_end().to_owned())),
    };
    call
}

impl PartialCall {
    pub(crate) fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Adds a piece of the arguments.
    pub(crate) fn push(&mut self, piece: String, progress: &Progress) {
        // Some servers open a call with `{}` and then send the real arguments.
        if self.arguments == "{}" && piece.starts_with('{') {
            (self.arguments, self.outline, self.is_whole) = Default::default();
        }
        let was_closed = self.outline.is_closed();
        self.arguments += &piece;
        self.outline.extend(&piece);
        // The text is parsed only as it closes, which keeps a long call linear.
        self.is_whole = match (was_closed, self.outline.is_closed()) {
            (_, false) => false,
            (true, true) => self.is_whole,
            (false, true) => {
                self.arguments.trim_end().ends_with('}')
                    && serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_ok()
            }
        };
        if !piece.is_empty() {
            progress.send(Delta::Arguments(piece));
        }
    }

    /// Whether the arguments so far are one JSON object.
    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The finished call. `cut` says that the output cap fell in it or straight after it.
    pub(crate) fn finish(self, cut: bool) -> Block {
        let mut call = whole(self.id, self.name, &self.arguments, cut);
        call.opaque = self.opaque;
        Block::Call(call)
    }
}

/// Some servers send arguments as an object and not as text.
pub(crate) fn as_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Unfinished JSON is never closed: that would write half a file or run half a command.
fn parse(arguments: &str, cut: bool, encodings: usize) -> Result<Value, String> {
    let unreadable = |why: &str| include_str!("prompts/bad_arguments.txt").replace("{}", why);
    if is_too_wide(arguments) {
        return Err(format!("the arguments hold over {MAX_VALUES} values; send smaller ones"));
    }
    let parsed = match serde_json::from_str(arguments) {
        Err(_) if arguments.trim().is_empty() && !cut => Ok(Value::Null),
        Ok(Value::String(inner)) if encodings > 0 => return parse(&inner, cut, encodings - 1),
        parsed => parsed,
    };
    match parsed {
        Ok(Value::Null) => Ok(json!({})),
        Ok(args @ Value::Object(_)) => Ok(args),
        Ok(_) => Err(unreadable("they are another kind of value")),
        Err(error) if cut || error.is_eof() => Err(include_str!("prompts/cut_off.txt").into()),
        Err(error) if error.to_string().starts_with("recursion limit") => {
            Err(format!("the arguments are nested over {MAX_DEPTH} deep; send flatter ones"))
        }
        Err(error) => Err(unreadable(&error.to_string())),
    }
}
