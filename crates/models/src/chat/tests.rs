//! The ways in which Chat Completions servers really stream.

use serde_json::{Value, json};
use windlass_core::{Block, Fault, Finish, Reply};
use windlass_runtime::Delta;

use super::ChatDecoder;
use crate::stream::tests::{calls, decode, decode_with_deltas, sse};

fn stream(deltas: impl IntoIterator<Item = Value>, reason: &str) -> String {
    let mut chunks: Vec<_> =
        deltas.into_iter().map(|it| json!({"choices": [{"delta": it}]})).collect();
    chunks.last_mut().unwrap()["choices"][0]["finish_reason"] = reason.into();
    sse(&chunks)
}

fn reply(deltas: impl IntoIterator<Item = Value>) -> Reply {
    decode::<ChatDecoder>(&stream(deltas, "stop")).unwrap()
}

/// A piece of a call; a negative index is left out.
fn piece(index: i64, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": name, "arguments": arguments.into()});
    let index = (index >= 0).then_some(index);
    json!({"tool_calls": [{"index": index, "id": id, "type": "", "function": function}]})
}

fn two_reads(first: &str, second: &str) -> Value {
    json!([[first, "read", {"p": "a"}], [second, "read", {"p": "b"}]])
}

const A: &str = r#"{"p":"a"}"#;
const B: &str = r#"{"p":"b"}"#;

#[test]
fn calls_without_an_index_are_told_apart_by_id() {
    let pieces =
        [piece(-1, "c1", "read", &A[..5]), piece(-1, "", "", &A[5..]), piece(-1, "c2", "read", B)];
    assert_eq!(calls(&reply(pieces)), two_reads("c1", "c2"));
}

#[test]
fn calls_that_share_an_index_stay_apart_with_or_without_ids() {
    for (first, second) in [("c1", "c2"), ("", ""), ("same", "same")] {
        let pieces = [
            piece(0, first, "read", A),
            piece(0, second, "read", &B[..3]),
            piece(0, "", "", &B[3..]),
        ];
        assert_eq!(calls(&reply(pieces)), two_reads(first, second));
    }
}

#[test]
fn calls_may_interleave_at_any_index() {
    let far = i64::MAX;
    let starts = [piece(7, "c1", "read", &A[..4]), piece(far, "c2", "read", &B[..4])];
    let ends = [piece(7, "", "", &A[4..]), piece(far, "", "", &B[4..])];
    assert_eq!(calls(&reply([starts, ends].concat())), two_reads("c1", "c2"));
}

#[test]
fn equal_ids_at_different_indexes_are_different_calls() {
    let pieces = [piece(0, "read:0", "read", A), piece(1, "read:0", "read", B)];
    assert_eq!(calls(&reply(pieces)), two_reads("read:0", "read:0"));
}

#[test]
fn an_id_and_name_repeated_in_every_piece_are_one_call() {
    let pieces = ["{}", r#"{"p":"#, r#"{"q":1}"#, "}", ""].map(|part| piece(0, "c1", "read", part));
    assert_eq!(calls(&reply(pieces)), json!([["c1", "read", {"p": {"q": 1}}]]));
}

#[test]
fn a_call_that_is_sent_again_whole_is_one_call() {
    let pieces =
        [piece(0, "c1", "read", &A[..4]), piece(0, "", "", &A[4..]), piece(0, "c1", "read", A)];
    assert_eq!(calls(&reply(pieces)), json!([["c1", "read", {"p": "a"}]]));
}

#[test]
fn arguments_may_be_an_object_blank_absent_or_encoded_twice() {
    let twice = Value::from(A).to_string();
    let cases = [(json!({"p": "a"}), A), (json!(""), "{}"), (json!(null), "{}"), (json!(twice), A)];
    for (given, read) in cases {
        let reply = reply([piece(0, "c1", "read", given)]);
        let call = reply.calls().next().unwrap();
        assert_eq!((call.args.to_string().as_str(), &call.defect), (read, &None));
    }
}

#[test]
fn a_cut_off_call_is_never_completed_however_the_cut_is_labelled() {
    for (arguments, reason) in
        [(r#"{"t":"fn ma"#, "length"), (r#"{"t":"fn ma"#, "tool_calls"), ("", "length")]
    {
        let text = stream([piece(0, "c1", "read", A), piece(1, "c2", "write", arguments)], reason);
        let reply = decode::<ChatDecoder>(&text).unwrap();
        assert_eq!(calls(&reply), json!([["c1", "read", {"p": "a"}], ["c2", "write", {}]]));
        let defects: Vec<_> = reply.calls().map(|call| call.defect.as_deref()).collect();
        assert!(defects[0].is_none() && defects[1].unwrap().contains("smaller pieces"));
    }
}

#[test]
fn arguments_that_are_no_object_are_a_defect() {
    for arguments in ["[1]", "{'p': 1}", "\"text\""] {
        let reply = reply([piece(0, "c1", "read", arguments)]);
        assert!(
            reply.calls().next().unwrap().defect.as_ref().unwrap().contains("not a JSON object")
        );
    }
}

#[test]
fn nulls_and_unknown_values_are_taken_and_an_empty_reason_is_no_end() {
    let odd = json!({"choices": [{"delta": {"role": null, "content": "x", "tool_calls": null},
        "finish_reason": ""}], "usage": {}, "error": null});
    let text = sse(&[odd]);
    assert_eq!(decode::<ChatDecoder>(&text).unwrap_err().fault, Fault::Transient);
    let reply = decode::<ChatDecoder>(&(text + &stream([json!(null)], "end"))).unwrap();
    assert_eq!((reply.text().as_str(), reply.finish), ("x", Finish::Complete));
}

#[test]
fn usage_is_read_after_the_finish_wherever_it_is_put() {
    let openai = json!({"prompt_tokens": 90, "completion_tokens": 7, "total_tokens": 97,
        "prompt_tokens_details": {"cached_tokens": 64}, "completion_tokens_details": {"reasoning_tokens": 5}});
    let kimi = json!({"prompt_tokens": 90, "completion_tokens": 7, "cached_tokens": 64});
    let deepseek =
        json!({"prompt_tokens": 90, "completion_tokens": 7, "prompt_cache_hit_tokens": 64});
    let gemini = json!({"prompt_tokens": 90, "completion_tokens": 2, "total_tokens": 97});
    let cases = [
        (json!({"choices": [], "usage": openai}), (64, 5)),
        (json!({"choices": [{"usage": kimi}]}), (64, 0)),
        (json!({"usage": deepseek}), (64, 0)),
        (json!({"usage": gemini}), (0, 5)),
    ];
    for (last, parts) in cases {
        let text = stream([json!({})], "stop") + &sse(&[last.clone(), last]);
        let usage = decode::<ChatDecoder>(&text).unwrap().usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (90, 7));
        assert_eq!((usage.cached_tokens, usage.reasoning_tokens), parts);
    }
}

#[test]
fn reasoning_is_kept_once_with_the_name_of_its_field() {
    let cases = [
        (json!({"reasoning_content": "hm"}), "reasoning_content"),
        (json!({"reasoning": "hm", "reasoning_content": ""}), "reasoning"),
        (json!({"reasoning": "hm", "reasoning_content": "hm"}), "reasoning_content"),
    ];
    for (delta, field) in cases {
        let expected = Block::Reasoning { text: "hm".into(), opaque: Some(field.into()) };
        assert_eq!(reply([delta]).blocks, [expected]);
    }
}

#[test]
fn reasoning_details_are_joined_in_order() {
    let details = [
        json!({"type": "reasoning.text", "text": "h", "signature": ""}),
        json!({"type": "reasoning.text", "text": "m", "signature": "SIG"}),
        json!({"type": "reasoning.encrypted", "data": "X"}),
    ];
    let joined = json!([{"type": "reasoning.text", "text": "hm", "signature": "SIG"}, details[2]]);
    let reply = reply(details.map(|detail| json!({"reasoning_details": [detail]})));
    let opaque = Some(json!({"reasoning_details": joined}));
    assert_eq!(reply.blocks, [Block::Reasoning { text: String::new(), opaque }]);
}

#[test]
fn think_tags_count_only_at_the_start_however_they_are_split() {
    let cases = [
        ("\n<think>a < b</think>\n\nanswer", "a < b", "answer"),
        ("</think>answer", "", "answer"),
        ("Use <think> tags</think>.", "", "Use <think> tags</think>."),
        ("<think>unclosed</thi", "unclosed</thi", ""),
        ("  <thi", "", "  <thi"),
    ];
    for (content, thought, answer) in cases {
        for size in [1, 4, 100] {
            let pieces = content.as_bytes().chunks(size);
            let deltas = pieces.map(|piece| json!({"content": str::from_utf8(piece).unwrap()}));
            let (reply, deltas) = decode_with_deltas::<ChatDecoder>(&stream(deltas, "stop"));
            let (mut thinking, mut said) = (String::new(), String::new());
            for delta in deltas {
                match delta {
                    Delta::Reasoning(piece) => thinking += &piece,
                    Delta::Text(piece) => said += &piece,
                    other => panic!("{other:?}"),
                }
            }
            assert_eq!((&*thinking, &*said, &*reply.unwrap().text()), (thought, answer, answer));
        }
    }
}

#[test]
fn a_filtered_reply_is_a_refusal_and_keeps_no_call() {
    let reply =
        decode::<ChatDecoder>(&stream([piece(0, "c1", "read", A)], "content_filter")).unwrap();
    assert!(matches!(reply.finish, Finish::Refused(_)) && reply.blocks.is_empty());
}

#[test]
fn a_brace_inside_a_string_does_not_end_a_call() {
    let pieces = [r#"{"p":"\"}"#, "{", r#"}"}"#, " ", r#"{"p":"b"}"#];
    let both = reply(pieces.map(|arguments| piece(0, "", "read", arguments)));
    assert_eq!(calls(&both), json!([["", "read", {"p": "\"}{}"}], ["", "read", {"p": "b"}]]));
}

#[test]
fn arguments_are_unwrapped_from_at_most_three_strings() {
    for (layers, is_read) in [(3, true), (4, false)] {
        let wrapped =
            (0..layers).fold(r#"{"p":1}"#.to_owned(), |inner, _| json!(inner).to_string());
        let reply = reply([piece(0, "a", "read", wrapped)]);
        assert_eq!(reply.calls().next().unwrap().defect.is_none(), is_read);
    }
}
