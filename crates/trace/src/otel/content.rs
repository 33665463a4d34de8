//! Messages as span attributes, in the conventions' JSON. They are exported only on request.
//!
//! Each request repeats the whole conversation, so texts are cut and the oldest messages left out.

use opentelemetry::KeyValue;
use serde_json::{Value, json};
use windlass_core::text::ends;
use windlass_core::{Block, CallId, Context, Message, Observation, Reply};

use crate::wording::with_pictures;

const TEXT_BYTES: usize = 8 << 10;
const INPUT_BYTES: usize = 64 << 10;

pub(super) fn input(context: &Context) -> Vec<KeyValue> {
    let mut bytes = 0;
    let latest = context.messages().iter().rev().map(messages).take_while(|messages| {
        let had_room = bytes < INPUT_BYTES;
        bytes += messages.iter().map(|message| message.to_string().len()).sum::<usize>();
        had_room
    });
    let latest: Value = latest.collect::<Vec<_>>().into_iter().rev().flatten().collect();
    let mut attributes = vec![KeyValue::new("gen_ai.input.messages", latest.to_string())];
    if !context.system().is_empty() {
        let system = json!([text("text", context.system())]).to_string();
        attributes.push(KeyValue::new("gen_ai.system_instructions", system));
    }
    attributes
}

pub(super) fn output(step: u32, reply: &Reply, finish_reason: &str) -> KeyValue {
    let mut message = assistant(step, reply);
    message["finish_reason"] = finish_reason.into();
    KeyValue::new("gen_ai.output.messages", json!([message]).to_string())
}

pub(super) fn arguments(args: &Value) -> KeyValue {
    KeyValue::new("gen_ai.tool.call.arguments", bounded(args).to_string())
}

pub(super) fn result(observation: &Observation) -> KeyValue {
    KeyValue::new("gen_ai.tool.call.result", ends(&observation.text, TEXT_BYTES))
}

fn messages(message: &Message) -> Vec<Value> {
    let user = |words: &str| vec![json!({"role": "user", "parts": [text("text", words)]})];
    match message {
        Message::User { text, images } => user(&with_pictures(text, images)),
        Message::Notice { text } => user(text),
        Message::Step { step, reply, observations } => {
            let results = (1..).zip(observations).map(|(index, seen)| {
                let (id, response) = (CallId { step: *step, index }, ends(&seen.text, TEXT_BYTES));
                let part = json!({"type": "tool_call_response", "id": id, "response": response});
                json!({"role": "tool", "parts": [part]})
            });
            [assistant(*step, reply)].into_iter().chain(results).collect()
        }
    }
}

fn assistant(step: u32, reply: &Reply) -> Value {
    let mut index = 0;
    let parts = reply.blocks.iter().filter_map(|block| match block {
        Block::Text { text: words, .. } => Some(text("text", words)),
        Block::Reasoning { text: words, .. } => Some(text("reasoning", words)),
        Block::Call(call) => {
            index += 1;
            let (id, args) = (CallId { step, index }, bounded(&call.args));
            Some(json!({"type": "tool_call", "id": id, "name": call.name, "arguments": args}))
        }
        _ => None,
    });
    json!({"role": "assistant", "parts": parts.collect::<Value>()})
}

fn text(kind: &str, words: &str) -> Value {
    json!({"type": kind, "content": ends(words, TEXT_BYTES)})
}

/// Arguments as they are or, if they are long, the ends of their JSON as a string.
fn bounded(args: &Value) -> Value {
    let json = args.to_string();
    if json.len() > TEXT_BYTES { ends(&json, TEXT_BYTES).into() } else { args.clone() }
}
