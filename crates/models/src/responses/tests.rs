//! The ways in which Responses servers really stream.

use serde_json::{Value, json};
use windlass_core::{Block, Fault, Finish};

use super::ResponsesDecoder;
use crate::stream::tests::{calls, decode, sse};

fn item(edge: &str, item: &Value) -> Value {
    json!({"type": format!("response.output_item.{edge}"), "item": item})
}

fn arguments(delta: &str) -> Value {
    json!({"type": "response.function_call_arguments.delta", "delta": delta})
}

fn end(kind: &str, response: Value) -> Value {
    json!({"type": format!("response.{kind}"), "response": response})
}

fn call(arguments: &str) -> Value {
    json!({"type": "function_call", "call_id": "call_1", "name": "ls", "arguments": arguments})
}

#[test]
fn the_completed_item_wins_over_its_first_copy_and_its_deltas() {
    let thought =
        |data| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": data});
    let events = [
        item("added", &thought("PART")),
        item("done", &thought("WHOLE")),
        item("added", &call("")),
        arguments("{\"p\":"),
        item("done", &call("{\"p\":1}")),
        end("completed", json!({})),
    ];
    let reply = decode::<ResponsesDecoder>(&sse(&events)).unwrap();
    assert_eq!(
        reply.blocks[0],
        Block::Reasoning { text: String::new(), opaque: Some(thought("WHOLE")) }
    );
    assert_eq!(calls(&reply), json!([["call_1", "ls", {"p": 1}]]));
}

#[test]
fn deltas_find_their_call_by_the_id_of_the_item() {
    let added = |n| {
        item(
            "added",
            &json!({"type": "function_call", "id": n, "call_id": format!("call_{n}"), "name": "ls"}),
        )
    };
    let mut events = vec![added("a"), added("b")];
    for (id, delta) in [("a", "{\"p\":"), ("b", "{\"p\":2}"), ("a", "1}")] {
        events.push(arguments(delta));
        events.last_mut().unwrap()["item_id"] = id.into();
    }
    events.push(end("completed", json!({})));
    let reply = decode::<ResponsesDecoder>(&sse(&events)).unwrap();
    assert_eq!(calls(&reply), json!([["call_a", "ls", {"p": 1}], ["call_b", "ls", {"p": 2}]]));
}

#[test]
fn an_item_reported_done_twice_is_one_call() {
    let mut done = item("done", &call("{}"));
    done["item"]["id"] = "fc_1".into();
    let reply =
        decode::<ResponsesDecoder>(&sse(&[done.clone(), done, end("completed", json!({}))]))
            .unwrap();
    assert_eq!(reply.calls().count(), 1);
}

#[test]
fn output_that_comes_only_at_the_end_is_read() {
    let reply =
        decode::<ResponsesDecoder>(&sse(&[end("completed", json!({"output": [call("{}")]}))]))
            .unwrap();
    assert_eq!(calls(&reply), json!([["call_1", "ls", {}]]));
}

#[test]
fn reasoning_that_the_server_alone_could_look_up_is_not_kept() {
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": [{"text": "hm"}]}]);
    let reply =
        decode::<ResponsesDecoder>(&sse(&[end("completed", json!({"output": output}))])).unwrap();
    assert_eq!(reply.blocks, [Block::Reasoning { text: "hm".into(), opaque: None }]);
}

#[test]
fn an_incomplete_response_leaves_its_last_call_defective() {
    let details = json!({"incomplete_details": {"reason": "max_output_tokens"}});
    let events = [item("added", &call("")), arguments("{\"p"), end("incomplete", details)];
    let reply = decode::<ResponsesDecoder>(&sse(&events)).unwrap();
    assert!(reply.finish == Finish::Truncated && reply.calls().next().unwrap().defect.is_some());
}

#[test]
fn a_failed_or_unended_response_is_a_fault() {
    let failed = |code| end("failed", json!({"error": {"code": code, "message": "no"}}));
    let cases = [
        (failed("server_error"), Fault::Transient),
        (failed("context_length_exceeded"), Fault::Overflow),
        (failed("insufficient_quota"), Fault::Billing),
        (json!({"type": "error", "code": "invalid_prompt", "message": "no"}), Fault::Fatal),
        (item("done", &call("{}")), Fault::Transient),
    ];
    for (event, fault) in cases {
        assert_eq!(decode::<ResponsesDecoder>(&sse(&[event])).unwrap_err().fault, fault);
    }
}

#[test]
fn a_refusal_gives_its_words() {
    let output = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
    let reply =
        decode::<ResponsesDecoder>(&sse(&[end("completed", json!({"output": output}))])).unwrap();
    assert_eq!(reply.finish, Finish::Refused("No.".into()));
}
