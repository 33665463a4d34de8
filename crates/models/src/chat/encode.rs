//! Writes a Chat Completions request.

use std::borrow::Cow;
use std::sync::LazyLock;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use windlass_core::Image;
use windlass_runtime::Form;

use crate::body;
use crate::history::{DataUrl, Entry, Part, as_string, calls};
use crate::outgoing::OutgoingRequest;
use crate::schema::Function;

/// Stands in for the reasoning of a reply that has none. Some servers take no empty string.
const NO_REASONING: &str = "(not recorded)";
/// What Google documents for calls that its model did not make.
static UNSIGNED: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));

#[derive(Serialize)]
struct Opening<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a Function<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: &'a str },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Pieces(Vec<Piece<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece<'a> {
    Text { text: Cow<'a, str> },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    #[serde(serialize_with = "as_string")]
    arguments: &'a Value,
}

pub(crate) fn encode(out: &OutgoingRequest<'_>) -> serde_json::Result<Bytes> {
    let cap = match out.repairs.renamed_cap {
        true => "max_completion_tokens",
        false => out.provider.max_tokens_field.as_deref().unwrap_or("max_tokens"),
    };
    let mut own =
        json!({cap: out.request.max_output_tokens, "stream_options": {"include_usage": true}});
    // llama.cpp and vLLM enforce this with a grammar. Ollama ignores it.
    if let Some(form) = out.request.form {
        own["tool_choice"] = json!(if matches!(form, Form::Call(_)) { "required" } else { "none" });
    }
    let opening = Opening {
        tools: out.tools.iter().map(|function| Tool { function }).collect(),
        messages: Vec::from_iter(out.system().map(|content| Message::System { content })),
    };
    body::write(out, &opening, |entries, _| messages(entries, out), &out.settings(own))
}

fn messages<'a>(entries: &'a [Entry<'a>], out: &OutgoingRequest<'_>) -> Vec<Message<'a>> {
    let mut messages = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(said) => match messages.last_mut() {
                Some(Message::User { content }) if out.repairs.alternate => {
                    content.append(&said.text, &said.images);
                }
                _ => messages.push(user(said.text.as_ref().into(), &said.images)),
            },
            Entry::Step(parts) => {
                messages.push(Message::Assistant(assistant(parts, out)));
                let results = calls(parts).map(|call| (&call.id, &call.result.text));
                messages.extend(
                    results.map(|(id, content)| Message::Tool { tool_call_id: id, content }),
                );
                // A tool message holds only text, and nothing may come between two of them.
                for call in calls(parts).filter(|call| !call.result.images.is_empty()) {
                    let label = format!("The image from call {}:", call.id);
                    messages.push(user(label.into(), &call.result.images));
                }
            }
        }
    }
    messages
}

fn user<'a>(text: Cow<'a, str>, images: &[&'a Image]) -> Message<'a> {
    let content = match images {
        [] => Content::Text(text),
        _ => Content::Pieces(pieces(text, images).collect()),
    };
    Message::User { content }
}

fn pieces<'a>(text: Cow<'a, str>, images: &[&'a Image]) -> impl Iterator<Item = Piece<'a>> {
    let image = |image: &&'a Image| Piece::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } };
    [Piece::Text { text }].into_iter().chain(images.iter().map(image))
}

impl<'a> Content<'a> {
    fn append(&mut self, more: &'a str, images: &[&'a Image]) {
        match self {
            Self::Text(text) if images.is_empty() => add_paragraph(text, more),
            Self::Text(text) => {
                *self = Self::Pieces(vec![Piece::Text { text: std::mem::take(text) }]);
                self.append(more, images);
            }
            Self::Pieces(all) => all.extend(pieces(more.into(), images)),
        }
    }
}

fn add_paragraph<'a>(text: &mut Cow<'a, str>, more: &'a str) {
    *text = if text.is_empty() { more.into() } else { format!("{text}\n\n{more}").into() };
}

fn assistant<'a>(parts: &'a [Part<'a>], out: &OutgoingRequest<'_>) -> Assistant<'a> {
    let mut message = Assistant::default();
    for part in parts {
        match part {
            Part::Text { text, .. } => add_paragraph(&mut message.content, text),
            Part::Reasoning { text, opaque } => match opaque.as_str() {
                Some("reasoning_content") => message.reasoning_content = Some(text),
                Some("reasoning") => message.reasoning = Some(text),
                _ => message.reasoning_details = opaque.get("reasoning_details"),
            },
            Part::Call(call) => message.tool_calls.push(ToolCall {
                id: &call.id,
                function: Invocation { name: &call.name, arguments: call.args },
                extra_content: call.opaque.and_then(|opaque| opaque.get("extra_content")),
            }),
        }
    }
    let provider = out.provider;
    if provider.needs_reasoning == Some(true) || out.repairs.needs_reasoning {
        message.reasoning_content.get_or_insert(message.reasoning.unwrap_or(NO_REASONING));
    }
    if provider.needs_signature == Some(true)
        && let Some(first) = message.tool_calls.first_mut()
    {
        first.extra_content.get_or_insert(&UNSIGNED);
    }
    message
}
