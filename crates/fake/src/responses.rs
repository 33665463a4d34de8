//! OpenAI Responses: its rules and its events.

use serde_json::{Value, json};

use crate::request::{Entry, items, string, text_of};
use crate::rules::{self, Verdict, is_name, require, sign};
use crate::turn::{Events, halves};
use crate::{Request, Turn};

/// Ends the id of an item that came after reasoning, and must not come back without it.
const PAIRED: &str = "_r";

pub(crate) fn read(request: &mut Request) -> Verdict {
    let (body, entries) = (&request.body, &mut request.entries);
    require(body["store"] == false, "this provider stores nothing; send `store: false`")?;
    let cap = body["max_output_tokens"].as_u64();
    require(cap.is_none_or(|cap| cap >= 16), "the output cap must be at least 16")?;
    for tool in items(&body["tools"]) {
        require(tool["strict"] == false, "a strict tool must require all its properties")?;
        request.tools.push((string(&tool["name"]).into(), tool["parameters"].clone()));
    }
    entries.extend(body["instructions"].as_str().map(|text| Entry::System(text.into())));
    let (input, mut reasoned) = (items(&body["input"]), false);
    for (at, item) in input.iter().enumerate() {
        let paired = string(&item["id"]).ends_with(PAIRED);
        require(reasoned || !paired, "an item was provided without its required 'reasoning' item")?;
        let (mut text, mut call) = (text_of(&item["content"]), None);
        match (string(&item["type"]), string(&item["role"])) {
            ("reasoning", _) => {
                reasoning(item, input.get(at + 1))?;
                reasoned = true;
                continue;
            }
            ("function_call", _) => {
                require(is_name(string(&item["call_id"])), "invalid `call_id`")?;
                require(item["status"] == "completed", "a replayed call needs its `status`")?;
                rules::call(&item["name"], &item["arguments"])?;
                call = Some(string(&item["call_id"]).to_owned());
            }
            (_, "assistant") => require(!text.trim().is_empty(), "an assistant message is empty")?,
            ("function_call_output", _) => {
                text = text_of(&item["output"]);
                entries.push(Entry::Result { id: string(&item["call_id"]).into(), text });
                reasoned = false;
                continue;
            }
            (_, "user") => {
                entries.push(Entry::User(text));
                reasoned = false;
                continue;
            }
            _ => return Err(format!("unknown item: {item}")),
        }
        match entries.last_mut() {
            Some(Entry::Assistant { text: said, calls }) => {
                *said += &text;
                calls.extend(call);
            }
            _ => entries.push(Entry::Assistant { text, calls: Vec::from_iter(call) }),
        }
    }
    Ok(())
}

fn reasoning(item: &Value, next: Option<&Value>) -> Verdict {
    let encrypted = item["encrypted_content"].as_str();
    require(encrypted.is_some(), "Items are not persisted when `store` is set to false")?;
    let intact = encrypted == Some(&sign(&item["summary"]));
    require(intact, "The encrypted content could not be verified")?;
    let followed = next.is_some_and(|next| next["id"].is_string());
    require(followed, "a 'reasoning' item was provided without its required following item")
}

pub(crate) fn events(turn: &Turn, request: &Request) -> Events {
    let mut response = json!({"id": "resp_1", "object": "response", "created_at": 0,
        "model": request.body["model"], "status": "in_progress", "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": []});
    let mut events = Events::default();
    events.opening.push(json!({"type": "response.created", "response": response}));
    let suffix = if turn.reasoning.is_empty() { "" } else { PAIRED };
    let mut output = Vec::new();
    // `empty` holds the fields that are still empty when the item is added.
    let mut stream = |item: Value, empty: Value, kind: &str, text: &str| {
        let (at, mut begun) = (output.len(), item.clone());
        empty.as_object().into_iter().flatten().for_each(|(key, value)| begun[key] = value.clone());
        let edge =
            |kind: &str, item: &Value| json!({"type": kind, "output_index": at, "item": item});
        let mut events = vec![edge("response.output_item.added", &begun)];
        for half in halves(text) {
            let mut delta = json!({"type": format!("response.{kind}.delta"), "item_id": item["id"],
                "output_index": at, "delta": half});
            match kind {
                "output_text" => {
                    (delta["content_index"], delta["logprobs"]) = (json!(0), json!([]))
                }
                "reasoning_summary_text" => delta["summary_index"] = json!(0),
                _ => {}
            }
            events.push(delta);
        }
        events.push(edge("response.output_item.done", &item));
        output.push(item);
        events
    };
    if !turn.reasoning.is_empty() {
        let summary = json!([{"type": "summary_text", "text": turn.reasoning}]);
        let item = json!({"type": "reasoning", "id": format!("rs_{}", request.index),
            "encrypted_content": sign(&summary), "summary": summary});
        let empty = json!({"summary": [], "encrypted_content": "incomplete"});
        events.opening.extend(stream(item, empty, "reasoning_summary_text", &turn.reasoning));
    }
    if !turn.text.is_empty() {
        let phase = if turn.calls.is_empty() { "final_answer" } else { "commentary" };
        let item = json!({"type": "message", "id": format!("msg_{}{suffix}", request.index),
            "role": "assistant", "status": "completed", "phase": phase,
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}]});
        let mut all = stream(item, json!({"content": []}), "output_text", &turn.text);
        events.calls.extend(all.pop());
        events.text = all.split_off(1);
        events.opening.extend(all);
    }
    for (index, (name, args)) in turn.calls.iter().enumerate() {
        let item = json!({"type": "function_call", "id": format!("fc_{}_{index}{suffix}", request.index),
            "call_id": format!("call_{}_{index}", request.index), "name": name, "arguments": args,
            "status": "completed"});
        events.calls.extend(stream(
            item,
            json!({"arguments": "", "status": "in_progress"}),
            "function_call_arguments",
            args,
        ));
    }
    let reason = turn.reason.as_deref().or(turn.truncated.then_some("max_output_tokens"));
    let status = if reason.is_some() { "incomplete" } else { "completed" };
    (response["status"], response["output"]) = (status.into(), output.into());
    if let Some(reason) = reason {
        response["incomplete_details"] = json!({"reason": reason});
    }
    if let Some(counts) = turn.counts(request) {
        response["usage"] = json!({"input_tokens": counts.input, "output_tokens": counts.output,
            "total_tokens": counts.input.saturating_add(counts.output),
            "input_tokens_details": {"cached_tokens": counts.cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": counts.reasoning}});
    }
    events.closing.push(json!({"type": format!("response.{status}"), "response": response}));
    let all = [&mut events.opening, &mut events.text, &mut events.calls, &mut events.closing];
    for (number, event) in all.into_iter().flatten().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}
