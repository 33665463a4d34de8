//! Writes a Responses request.

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::body;
use crate::history::{self, DataUrl, Entry, Part, as_string, calls};
use crate::outgoing::OutgoingRequest;
use crate::schema::Function;

/// OpenAI refuses a smaller cap.
const LEAST_CAP: u64 = 16;

#[derive(Serialize)]
struct Opening<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: &'a Function<'a>,
    /// Left out, this makes every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        call_id: &'a str,
        name: &'a str,
        #[serde(serialize_with = "as_string")]
        arguments: &'a Value,
        status: &'static str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Pieces(Vec<Piece<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece<'a> {
    InputText { text: &'a str },
    InputImage { image_url: DataUrl<'a>, detail: &'static str },
    OutputText { text: &'a str, annotations: [(); 0] },
}

pub(crate) fn encode(out: &OutgoingRequest<'_>) -> serde_json::Result<Bytes> {
    let mut own = json!({
        "max_output_tokens": out.request.max_output_tokens.max(LEAST_CAP),
        "store": false,
        "prompt_cache_key": cache_key(out),
    });
    // A model that does not reason refuses this. An unknown one is likely new, and is asked.
    if out.model.reasoning.as_ref().is_none_or(|controls| !controls.is_empty()) {
        own["include"] = json!(["reasoning.encrypted_content"]);
    }
    if out.request.must_answer {
        own["tool_choice"] = "none".into();
    }
    let tools = out.tools.iter().map(|function| Tool { function, strict: false }).collect();
    let opening = Opening { instructions: out.system(), tools, input: vec![] };
    body::write(out, &opening, |entries, _| input(entries), &out.settings(own))
}

fn input<'a>(entries: &'a [Entry<'a>]) -> Vec<Item<'a>> {
    let mut input = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(said) => {
                let (role, content) = ("user", content(said));
                input.push(Item::Message { role, content, id: None, status: None, phase: None });
            }
            Entry::Step(parts) => step(parts, &mut input),
        }
    }
    input
}

/// Sends the requests of one run to the same cache.
fn cache_key(out: &OutgoingRequest<'_>) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(out.system().unwrap_or_default().as_bytes());
    if let Some(Entry::User(task)) = out.entries.first() {
        hasher.update(task.text.as_bytes());
    }
    hasher.finalize().to_hex()[..32].to_owned()
}

fn content<'a>(said: &'a history::Content<'a>) -> Content<'a> {
    if said.images.is_empty() {
        return Content::Text(&said.text);
    }
    let image = |image| Piece::InputImage { image_url: DataUrl(image), detail: "auto" };
    let images = said.images.iter().copied().map(image);
    Content::Pieces([Piece::InputText { text: &said.text }].into_iter().chain(images).collect())
}

/// The server pairs a reasoning item with the id of the item after it, and refuses either alone.
fn step<'a>(parts: &'a [Part<'a>], input: &mut Vec<Item<'a>>) {
    let (mut waiting, mut paired) = (Vec::new(), false);
    for part in parts {
        let opaque = match part {
            Part::Reasoning { opaque, .. } => {
                waiting.extend((opaque["type"] == "reasoning").then_some(Item::Reasoning(opaque)));
                continue;
            }
            Part::Text { opaque, .. } => *opaque,
            Part::Call(call) => call.opaque,
        };
        if opaque.is_some() && !waiting.is_empty() {
            input.append(&mut waiting);
            paired = true;
        }
        waiting.clear();
        let field = |name| opaque?.get(name)?.as_str();
        let id = field("id").filter(|_| paired);
        input.push(match part {
            Part::Call(call) => Item::FunctionCall {
                id,
                call_id: &call.id,
                name: &call.name,
                arguments: call.args,
                status: "completed",
            },
            Part::Text { text, .. } | Part::Reasoning { text, .. } => Item::Message {
                role: "assistant",
                content: match id {
                    Some(_) => Content::Pieces(vec![Piece::OutputText { text, annotations: [] }]),
                    None => Content::Text(text),
                },
                id,
                status: id.and(Some("completed")),
                phase: field("phase"),
            },
        });
    }
    let results = calls(parts).map(|call| (&call.id, content(&call.result)));
    input.extend(results.map(|(call_id, output)| Item::FunctionCallOutput { call_id, output }));
}
