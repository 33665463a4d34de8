//! Anthropic Messages: its rules and its events.

use serde_json::{Value, json};

use crate::request::{Entry, items, string, text_of, unmarked};
use crate::rules::{Verdict, is_name, require, sign};
use crate::turn::{Events, halves};
use crate::{Request, Turn};

/// Ends the id of a call that came after thinking.
const THOUGHT: &str = "_r";

pub(crate) fn read(request: &mut Request) -> Verdict {
    require(request.header("anthropic-version").is_some(), "`anthropic-version` is required")?;
    let both = request.header("x-api-key").and(request.header("authorization"));
    require(both.is_none(), "send either `x-api-key` or `authorization`")?;
    let (body, entries) = (&request.body, &mut request.entries);
    let cap = body["max_tokens"].as_u64().ok_or("the output cap is required")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|budget| (1024..cap).contains(&budget)), "invalid `budget_tokens`")?;
    for tool in items(&body["tools"]) {
        request.tools.push((string(&tool["name"]).into(), tool["input_schema"].clone()));
    }
    let messages = items(&body["messages"]);
    let contents = messages.iter().map(|message| &message["content"]).chain([&body["system"]]);
    blocks(contents.flat_map(items).chain(items(&body["tools"])))?;
    thinking(body)?;
    entries.extend(body.get("system").map(|system| Entry::System(text_of(system))));
    for message in messages {
        let content = &message["content"];
        require(content != &json!([]) && content != "", "messages must have non-empty content")?;
        if message["role"] == "assistant" {
            let uses = items(content).iter().filter(|block| block["type"] == "tool_use");
            let calls = uses.map(|block| string(&block["id"]).to_owned()).collect();
            entries.push(Entry::Assistant { text: text_of(content), calls });
            continue;
        }
        entries.extend(content.as_str().map(|text| Entry::User(text.into())));
        entries.extend(items(content).iter().filter_map(|block| match string(&block["type"]) {
            "text" => Some(Entry::User(string(&block["text"]).into())),
            "tool_result" => Some(Entry::Result {
                id: string(&block["tool_use_id"]).into(),
                text: text_of(&block["content"]),
            }),
            _ => None,
        }));
    }
    Ok(())
}

fn blocks<'a>(all: impl Iterator<Item = &'a Value>) -> Verdict {
    let mut marks = 0;
    for block in all.flat_map(|block| items(&block["content"]).iter().chain([block])) {
        let marked = block.get("cache_control").is_some();
        marks += usize::from(marked);
        match string(&block["type"]) {
            "text" => {
                let blank = string(&block["text"]).trim().is_empty();
                require(!blank, "text content blocks must be non-empty")?;
            }
            "tool_use" => {
                let plain = is_name(string(&block["id"])) && is_name(string(&block["name"]));
                require(plain, "String should match pattern '^[a-zA-Z0-9_-]+$'")?;
                require(block["input"].is_object(), "`input` should be a valid dictionary")?;
            }
            "tool_result" if block["is_error"] == true => {
                let is_text = items(&block["content"]).iter().all(|part| part["type"] == "text");
                require(is_text, "all content must be type `text` if `is_error` is true")?;
            }
            "thinking" | "redacted_thinking" => require(!marked, "thinking can't be marked")?,
            _ => {}
        }
    }
    require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided")
}

/// A hash of all that precedes each message, and then of the whole request.
fn prefixes(body: &Value) -> Vec<String> {
    let mut hashes = vec![sign([unmarked(&body["system"]), unmarked(&body["tools"])])];
    for message in items(&body["messages"]) {
        hashes.push(sign((hashes.last(), unmarked(message))));
    }
    hashes
}

/// Thinking is bound to all before it, and may be dropped only from the front.
fn thinking(body: &Value) -> Verdict {
    let (mut any_kept, mut turn_thinks) = (false, None);
    for (message, prefix) in items(&body["messages"]).iter().zip(prefixes(body)) {
        if message["role"] != "assistant" {
            continue;
        }
        let of_type = |kind| items(&message["content"]).iter().filter(move |it| it["type"] == kind);
        for block in of_type("thinking") {
            let intact = block["signature"] == sign((&prefix, string(&block["thinking"])));
            require(
                intact,
                "Invalid `signature`: the block is changed or bound to a different conversation",
            )?;
        }
        let thinks = of_type("thinking").next().is_some();
        let thought = of_type("tool_use").any(|block| string(&block["id"]).ends_with(THOUGHT));
        require(thinks || !thought || !any_kept, "`thinking` blocks cannot be modified")?;
        any_kept |= thinks;
        turn_thinks = of_type("tool_use").next().map(|_| turn_thinks.unwrap_or(thinks));
    }
    let on_budget = body["thinking"]["type"] == "enabled";
    require(!on_budget || turn_thinks != Some(false), "Expected `thinking`, but found `tool_use`")
}

pub(crate) fn events(turn: &Turn, request: &Request) -> Events {
    let counts = turn.counts(request);
    let (input, cached) = counts.as_ref().map_or((0, 0), |counts| (counts.input, counts.cached));
    let usage = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached,
        "output_tokens": u64::from(counts.is_some())});
    let mut events = Events::default();
    events
        .opening
        .push(json!({"type": "message_start", "message": {"id": "msg_1", "type": "message",
        "role": "assistant", "model": request.body["model"], "content": [], "usage": usage}}));
    let mut next = 0;
    let mut stream = |block: Value, deltas: Vec<Value>| {
        let index = next;
        next += 1;
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let mut all =
            vec![json!({"type": "content_block_start", "index": index, "content_block": block})];
        all.extend(deltas.into_iter().map(delta));
        all.push(json!({"type": "content_block_stop", "index": index}));
        all
    };
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        halves(text).map(|half| json!({"type": kind, field: half})).collect()
    };
    if !turn.reasoning.is_empty() {
        let signature = sign((prefixes(&request.body).pop().unwrap_or_default(), &turn.reasoning));
        let mut deltas = deltas("thinking_delta", "thinking", &turn.reasoning);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        events
            .opening
            .extend(stream(json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !turn.text.is_empty() {
        let mut all =
            stream(json!({"type": "text", "text": ""}), deltas("text_delta", "text", &turn.text));
        events.calls.extend(all.pop());
        events.text = all.split_off(1);
        events.opening.extend(all);
    }
    let suffix = if turn.reasoning.is_empty() { "" } else { THOUGHT };
    for (index, (name, args)) in turn.calls.iter().enumerate() {
        let id = format!("toolu_{}_{index}{suffix}", request.index);
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        events.calls.extend(stream(block, deltas("input_json_delta", "partial_json", args)));
    }
    let reason = match (turn.truncated, turn.calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    };
    let reason = turn.reason.as_deref().unwrap_or(reason);
    let (output, thinking) = counts.map_or((0, 0), |counts| (counts.output, counts.reasoning));
    let usage =
        json!({"output_tokens": output, "output_tokens_details": {"thinking_tokens": thinking}});
    events
        .closing
        .push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.closing.push(json!({"type": "message_stop"}));
    events
}
