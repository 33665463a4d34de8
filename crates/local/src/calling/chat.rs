//! A context as a chat. Each request's chat extends the last one's, so the KV cache holds.

use serde_json::{Value, json};
use windlass_core::{Context, Message};

use crate::engine::{CALL_MARKS, Chat, Piece, Turn};

pub(super) fn chat(context: &Context) -> Chat {
    let tools = context.tools().iter().map(|tool| {
        json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters})
    });
    let mut chat = Chat { system: context.system().into(), tools: tools.collect(), turns: vec![] };
    let text = |text: &str| Piece::Text(text.trim_end().into());
    for message in context.messages() {
        match message {
            Message::User { text: said, images } => {
                say(&mut chat, "user", vec![text(said)]);
                if !images.is_empty() {
                    say(&mut chat, "user", vec![text(NO_IMAGE)]);
                }
            }
            Message::Notice { text: said } => say(&mut chat, "user", vec![text(said)]),
            Message::Step { reply, observations, .. } => {
                let mut pieces = vec![text(&reply.text())];
                for call in reply.calls() {
                    let call = spaced(&json!({"name": call.name, "arguments": call.args}));
                    let [open, close] = CALL_MARKS.map(Piece::Mark);
                    let gap = if pieces == [text("")] { "" } else { "\n" };
                    pieces.extend([
                        Piece::Mark(gap),
                        open,
                        Piece::Text(format!("\n{call}\n")),
                        close,
                    ]);
                }
                say(&mut chat, "assistant", pieces);
                for seen in observations {
                    let image = if seen.images.is_empty() { "" } else { NO_IMAGE };
                    let (open, close) = ("<tool_response>\n", "\n</tool_response>");
                    let pieces =
                        vec![Piece::Mark(open), text(&seen.text), text(image), Piece::Mark(close)];
                    say(&mut chat, "user", pieces);
                }
            }
        }
    }
    chat
}

const NO_IMAGE: &str = "[An image is attached, which you can't see.]";

/// Some templates refuse two turns of one role in a row, so those are joined.
fn say(chat: &mut Chat, role: &'static str, pieces: Vec<Piece>) {
    match chat.turns.last_mut() {
        Some(last) if last.role == role => {
            last.pieces.extend([Piece::Mark("\n\n")].into_iter().chain(pieces))
        }
        _ => chat.turns.push(Turn { role, pieces }),
    }
}

/// JSON as Python writes it, which is what models are trained on.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}
