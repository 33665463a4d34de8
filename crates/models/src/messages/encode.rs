//! Writes a Messages request.

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::{self, HistoryPart};
use crate::history::{Content, Entry, Part, calls};
use crate::outgoing::OutgoingRequest;

#[derive(Serialize)]
struct Opening<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Marked<'a>; 1]>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Marked<'a>>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct CacheMark {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Base64<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        is_error: bool,
    },
    #[serde(untagged)]
    Untouched(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Base64<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(crate) fn encode(out: &OutgoingRequest<'_>) -> serde_json::Result<Bytes> {
    let mut own = json!({"max_tokens": out.request.max_output_tokens});
    if out.request.must_answer {
        own["tool_choice"] = json!({"type": "none"});
    }
    let mut settings = out.settings(own);
    let on_budget = settings.get("thinking").is_some_and(|thinking| thinking["type"] == "enabled");
    if on_budget && is_in_turn_without_thinking(&out.entries) {
        settings.shift_remove("thinking");
    }
    let tools = out.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: tool.description,
        input_schema: &tool.parameters,
    });
    let marked = |text| [Marked { block: Block::Text { text }, cache_control: Some(CacheMark {}) }];
    let opening =
        Opening { tools: tools.collect(), system: out.system().map(marked), messages: vec![] };
    let items = |entries, part| {
        let mut messages = messages(entries);
        // Writing to the cache costs extra, which a review or a summary would never earn back.
        if part == HistoryPart::Latest && out.request.is_step {
            mark(&mut messages);
        }
        messages
    };
    body::write(out, &opening, items, &settings)
}

fn messages<'a>(entries: &'a [Entry<'a>]) -> Vec<Message<'a>> {
    // The server joins messages of one role, so none that was sent ever has to change.
    let mut messages = Vec::new();
    for entry in entries {
        match entry {
            Entry::User(said) => messages.push(message(Role::User, content(said))),
            Entry::Step(parts) => {
                messages.push(message(Role::Assistant, parts.iter().filter_map(block)));
                let results = calls(parts).map(|call| Block::ToolResult {
                    tool_use_id: &call.id,
                    content: content(&call.result).collect(),
                    // An error may hold only text. The text says that the call failed.
                    is_error: call.failed && call.result.images.is_empty(),
                });
                messages
                    .extend(Some(message(Role::User, results)).filter(|it| !it.content.is_empty()));
            }
        }
    }
    messages
}

fn message<'a>(role: Role, blocks: impl Iterator<Item = Block<'a>>) -> Message<'a> {
    Message { role, content: blocks.map(|block| Marked { block, cache_control: None }).collect() }
}

fn content<'a>(said: &'a Content<'a>) -> impl Iterator<Item = Block<'a>> {
    let sources =
        said.images.iter().map(|it| Base64 { media_type: &it.media_type, data: &it.data });
    [Block::Text { text: &said.text }]
        .into_iter()
        .chain(sources.map(|source| Block::Image { source }))
}

fn block<'a>(part: &'a Part<'a>) -> Option<Block<'a>> {
    match part {
        Part::Text { text, .. } => Some(Block::Text { text }),
        Part::Call(call) => {
            Some(Block::ToolUse { id: &call.id, name: &call.name, input: call.args })
        }
        Part::Reasoning { text, opaque } => match opaque["signature"].as_str() {
            Some(signature) => Some(Block::Thinking { thinking: text, signature }),
            None => opaque.get("block").map(Block::Untouched),
        },
    }
}

/// Marks where this request ends, and where the last one did: a mark finds a cached prefix only
/// within 20 blocks, and one batch of calls can be longer.
fn mark(messages: &mut [Message<'_>]) {
    let turns = messages.chunk_by_mut(|one, next| one.role == next.role).rev();
    let ends = turns.filter_map(<[_]>::last_mut).filter(|message| message.role == Role::User);
    for last in ends.take(2).filter_map(|message| message.content.last_mut()) {
        last.cache_control = Some(CacheMark {});
    }
}

/// Thinking on a budget can't be turned on in the middle of a turn's calls, as it would be after a
/// compaction or a change of model.
fn is_in_turn_without_thinking(entries: &[Entry<'_>]) -> bool {
    let steps = entries.iter().rev().filter_map(|entry| match entry {
        Entry::Step(parts) => Some(parts),
        Entry::User(_) => None,
    });
    let first = steps.take_while(|parts| calls(parts).next().is_some()).last();
    first.is_some_and(|parts| !matches!(parts.first(), Some(Part::Reasoning { .. })))
}
