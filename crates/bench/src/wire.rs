//! A scripted reply as a stream of events, in the two protocols that the harnesses speak.

use serde_json::{Value, json};

use crate::work::Call;

const ANSWER: &str = "All is done.";
const OUTPUT_TOKENS: usize = 30;

/// Chat Completions, for Windlass and pi. Without a call, the reply is an answer.
pub(crate) fn chat(step: u32, call: Option<Call>, input_tokens: usize) -> String {
    let called = call.map(|call| match call {
        Call::Shell(command) => ("bash", json!({"command": command})),
        Call::Search(pattern) => ("search_files", json!({"pattern": pattern})),
        Call::Read(path) => ("read_file", json!({"path": path})),
    });
    let (delta, reason) = match called {
        Some((name, args)) => {
            let call = json!({"index": 0, "id": format!("call_{step}"), "type": "function",
                "function": {"name": name, "arguments": args.to_string()}});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": ANSWER}), "stop"),
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        json!({"id": format!("reply_{step}"), "object": "chat.completion.chunk", "model": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    };
    let (first, mut last) = (chunk(delta, None), chunk(json!({}), Some(reason)));
    last["usage"] = json!({"prompt_tokens": input_tokens, "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": input_tokens + OUTPUT_TOKENS});
    format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n")
}

/// Responses, for Codex, which is only ever asked for commands.
pub(crate) fn responses(step: u32, call: Option<Call>, input_tokens: usize) -> String {
    let item = match call {
        Some(Call::Shell(command)) => json!({"type": "function_call", "id": format!("fc_{step}"),
            "call_id": format!("call_{step}"), "name": "exec_command",
            "arguments": json!({"cmd": command}).to_string()}),
        _ => json!({"type": "message", "id": format!("msg_{step}"), "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}]}),
    };
    let id = format!("reply_{step}");
    let usage = json!({"input_tokens": input_tokens, "output_tokens": OUTPUT_TOKENS,
        "total_tokens": input_tokens + OUTPUT_TOKENS});
    let events = [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ];
    events.map(|event| format!("data: {event}\n\n")).concat()
}
