//! The ways in which Messages servers really stream.

use serde_json::{Value, json};
use windlass_core::{Block, Fault, Finish, Reply};

use super::MessagesDecoder;
use crate::failure::Failure;
use crate::stream::tests::{decode, sse};

fn start(block: Value) -> Value {
    json!({"type": "content_block_start", "content_block": block})
}

fn stopped(events: &[Value], delta: Value) -> Result<Reply, Failure> {
    let end = [json!({"type": "message_delta", "delta": delta}), json!({"type": "message_stop"})];
    decode::<MessagesDecoder>(&(sse(events) + &sse(&end)))
}

fn call() -> Value {
    start(json!({"type": "tool_use", "id": "a", "name": "ls", "input": {}}))
}

#[test]
fn usage_adds_the_cache_counters_and_does_not_sum_its_updates() {
    let first = json!({"input_tokens": 10, "cache_read_input_tokens": 80,
        "cache_creation_input_tokens": 5, "output_tokens": 1});
    let events = [
        json!({"type": "message_start", "message": {"usage": first}}),
        json!({"type": "ping"}),
        json!({"type": "message_delta", "usage": {"output_tokens": 4}}),
        json!({"type": "message_delta", "usage": {"input_tokens": 10, "output_tokens": 7}}),
    ];
    let usage = stopped(&events, json!({"stop_reason": "end_turn"})).unwrap().usage;
    let counts =
        (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens);
    assert_eq!(counts, (95, 80, 5, 7));
}

#[test]
fn a_call_without_arguments_is_whole_unless_the_cap_ended_it() {
    for (reason, defective) in [("tool_use", false), ("max_tokens", true)] {
        let reply = stopped(&[call()], json!({"stop_reason": reason})).unwrap();
        assert_eq!(reply.calls().next().unwrap().defect.is_some(), defective);
    }
}

#[test]
fn unsigned_thinking_is_shown_and_not_kept() {
    let events = [start(json!({"type": "thinking", "thinking": "hm"}))];
    let reply = stopped(&events, json!({"stop_reason": "max_tokens"})).unwrap();
    assert_eq!(reply.blocks, [Block::Reasoning { text: "hm".into(), opaque: None }]);
}

#[test]
fn a_pause_a_refusal_and_a_full_window_are_told_apart() {
    assert_eq!(stopped(&[], json!({"stop_reason": "pause_turn"})).unwrap().finish, Finish::Paused);
    let refusal = json!({"stop_reason": "refusal", "stop_details": {"explanation": "No."}});
    let reply = stopped(&[call()], refusal).unwrap();
    assert_eq!((reply.finish, reply.blocks), (Finish::Refused("No.".into()), vec![]));
    let full = stopped(&[], json!({"stop_reason": "model_context_window_exceeded"}));
    assert_eq!(full.unwrap_err().fault, Fault::Overflow);
}

#[test]
fn an_overload_or_a_cut_after_a_call_is_a_passing_fault() {
    let overload =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for last in [overload, json!({"type": "content_block_stop"})] {
        assert_eq!(
            decode::<MessagesDecoder>(&sse(&[call(), last])).unwrap_err().fault,
            Fault::Transient
        );
    }
}
