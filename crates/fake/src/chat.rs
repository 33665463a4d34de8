//! Chat Completions: its rules and its chunks.

use serde_json::{Value, json};

use crate::request::{Entry, items, string, text_of};
use crate::rules::{self, Verdict, require, sign};
use crate::turn::{Events, halves};
use crate::{Request, Turn};

/// In a call's id, this precedes the signature of the reasoning that has to come back with it.
const SIGNED: &str = "_r";

pub(crate) fn read(request: &mut Request) -> Verdict {
    let body = &request.body;
    require(body["tools"] != json!([]), "`tools` must not be an empty array")?;
    for tool in items(&body["tools"]).iter().map(|tool| &tool["function"]) {
        request.tools.push((string(&tool["name"]).into(), tool["parameters"].clone()));
    }
    for message in items(&body["messages"]) {
        let text = text_of(&message["content"]);
        request.entries.push(match string(&message["role"]) {
            "system" => Entry::System(text),
            "user" => Entry::User(text),
            "assistant" => assistant(message, text)?,
            "tool" => {
                require(message["content"].is_string(), "a tool message holds only text")?;
                Entry::Result { id: string(&message["tool_call_id"]).into(), text }
            }
            role => return Err(format!("unknown role `{role}`")),
        });
    }
    Ok(())
}

fn assistant(message: &Value, text: String) -> Verdict<Entry> {
    require(message["tool_calls"] != json!([]), "`tool_calls` must not be an empty array")?;
    let mut calls = Vec::new();
    for call in items(&message["tool_calls"]) {
        let id = string(&call["id"]);
        require(id.len() <= 40, "a tool call's id is longer than 40 characters")?;
        rules::call(&call["function"]["name"], &call["function"]["arguments"])?;
        if let Some((_, signature)) = id.split_once(SIGNED) {
            let kept = sign(string(&message["reasoning_content"])) == signature;
            require(kept, "The `reasoning_content` in the thinking mode must be passed back")?;
        }
        calls.push(id.to_owned());
    }
    require(!text.trim().is_empty() || !calls.is_empty(), "an assistant message is empty")?;
    Ok(Entry::Assistant { text, calls })
}

pub(crate) fn events(turn: &Turn, request: &Request) -> Events {
    let chunk = |choices: Value| {
        json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0,
            "model": request.body["model"], "choices": choices})
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let mut events = Events::default();
    events.opening.push(delta(json!({"role": "assistant", "content": ""})));
    let reasoning = halves(&turn.reasoning).map(|half| delta(json!({"reasoning_content": half})));
    events.opening.extend(reasoning);
    events.text.extend(halves(&turn.text).map(|half| delta(json!({"content": half}))));
    for (index, (name, args)) in turn.calls.iter().enumerate() {
        let mut id = format!("call_{}_{index}", request.index);
        if !turn.reasoning.is_empty() {
            id = id + SIGNED + &sign(&turn.reasoning);
        }
        let function = json!({"name": name, "arguments": ""});
        let first = json!({"index": index, "id": id, "type": "function", "function": function});
        let rest =
            halves(args).map(|half| json!({"index": index, "function": {"arguments": half}}));
        let calls = [first].into_iter().chain(rest);
        events.calls.extend(calls.map(|call| delta(json!({"tool_calls": [call]}))));
    }
    let reason = match (turn.truncated, turn.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    };
    let reason = turn.reason.as_deref().unwrap_or(reason);
    events.closing.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}])));
    let asked = request.body["stream_options"]["include_usage"] == true;
    if let Some(counts) = turn.counts(request).filter(|_| asked) {
        let mut last = chunk(json!([]));
        last["usage"] = json!({"prompt_tokens": counts.input, "completion_tokens": counts.output,
            "total_tokens": counts.input.saturating_add(counts.output),
            "prompt_tokens_details": {"cached_tokens": counts.cached},
            "completion_tokens_details": {"reasoning_tokens": counts.reasoning}});
        events.closing.push(last);
    }
    events.closing.push("[DONE]".into());
    events
}
