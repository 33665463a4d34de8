//! The first step, which the harness writes: left alone, a small model invents file names.

use serde_json::{Value, json};
use windlass_core::{Context, Message, Reply};

use super::ask::calls;

const THOUGHT: &str = include_str!("prompts/first_look.txt").trim_ascii();

/// The reply that lists the workspace, if it is time for it.
pub(super) fn due(context: &Context) -> Option<Value> {
    let tool = context.tools().iter().find(|tool| tool.name == "list_files")?;
    let needs_nothing = tool.parameters["required"].as_array().is_none_or(Vec::is_empty);
    (needs_nothing && calls(context.messages()).is_empty())
        .then(|| json!({"thought": THOUGHT, "action": {"name": tool.name, "args": {}}}))
}

pub(super) fn is(reply: &Reply) -> bool {
    reply.text() == THOUGHT && reply.calls().map(|call| &call.name).eq(["list_files"])
}

/// Whether the model has yet to make a move of its own. File names are no ground for an answer.
pub(super) fn is_all_so_far(context: &Context) -> bool {
    matches!(context.messages().last(), Some(Message::Step { reply, .. }) if is(reply))
}
