//! A context as a short chat. Each request's chat extends the last one's, so the KV cache holds.

use serde_json::{Value, json};
use windlass_core::{Context, Message, ToolCall, ToolSpec, json_protocol, text};

use super::first_look;
use crate::engine::Turn;

/// A task that is longer, such as one with piped input, is restated by its two ends.
const RESTATED_BYTES: usize = 600;
const DESCRIPTION_BYTES: usize = 200;

pub(super) fn turns(context: &Context) -> Vec<Turn> {
    let (mut turns, has_tools) = (Vec::new(), !context.tools().is_empty());
    say(&mut turns, "system", context.system());
    if has_tools {
        let tools: String = context.tools().iter().map(signature).collect();
        say(&mut turns, "system", &(include_str!("prompts/format.txt").to_owned() + &tools));
    }
    let mut task = "";
    for message in context.messages() {
        match message {
            Message::User { text, images } => {
                task = text;
                say(&mut turns, "user", text);
                if !images.is_empty() {
                    say(&mut turns, "user", "[An image is attached, which you can't see.]");
                }
            }
            Message::Notice { text } => say(&mut turns, "user", text),
            Message::Step { reply, .. } if !has_tools => {
                say(&mut turns, "assistant", &reply.text())
            }
            // Shown as a call of its own, the model would copy it.
            Message::Step { reply, observations, .. } if first_look::is(reply) => {
                let files = observations.first().map_or("", |seen| &seen.text);
                let listed = include_str!("prompts/listed.txt").replace("{files}", files);
                say(
                    &mut turns,
                    "user",
                    &listed.replace("{task}", &text::ends(task, RESTATED_BYTES)),
                );
            }
            Message::Step { reply, observations, .. } => {
                // A small model follows what it read last, and by now that would be a file.
                let go_on = include_str!("prompts/go_on.txt")
                    .replace("{task}", &text::ends(task, RESTATED_BYTES));
                for (index, said) in json_protocol::write(reply).iter().enumerate() {
                    say(&mut turns, "assistant", said);
                    if let Some(seen) = observations.get(index) {
                        say(&mut turns, "user", &format!("Observation:\n{}", seen.text));
                        say(&mut turns, "user", &go_on);
                    }
                }
            }
        }
    }
    turns
}

/// Tells the model that it has made `call` before.
pub(super) fn forbid(turns: &mut Vec<Turn>, call: &ToolCall) {
    let call = text::one_line(&format!("{} {}", call.name, call.args), DESCRIPTION_BYTES);
    say(turns, "user", &include_str!("prompts/repeat.txt").replace("{call}", &call));
}

/// Adds to the chat. Some templates refuse two turns of one role in a row, so those are joined.
pub(super) fn say(turns: &mut Vec<Turn>, role: &'static str, text: &str) {
    let text = text.trim_end();
    match turns.last_mut() {
        _ if text.is_empty() => {}
        Some(last) if last.role == role => last.content += &format!("\n\n{text}"),
        _ => turns.push(Turn { role, content: text.into() }),
    }
}

/// One line for a tool. The grammar enforces the types, so the prompt need not spell them out.
fn signature(tool: &ToolSpec) -> String {
    let required = tool.parameters.get("required").and_then(Value::as_array);
    let names = tool
        .parameters
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(|p| p.keys());
    let names: Vec<_> = names
        .map(|name| match required.is_some_and(|required| required.contains(&json!(name))) {
            true => name.clone(),
            false => format!("{name}?"),
        })
        .collect();
    format!(
        "- {}({}): {}\n",
        tool.name,
        names.join(", "),
        text::one_line(&tool.description, DESCRIPTION_BYTES)
    )
}
