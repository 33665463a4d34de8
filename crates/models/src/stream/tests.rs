//! Framing, and what holds for every decoder whatever it is fed.

use std::slice::from_ref;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use windlass_core::Fault;

use super::*;
use crate::chat::ChatDecoder;
use crate::messages::MessagesDecoder;
use crate::responses::ResponsesDecoder;

type Decoded = (Result<Reply, Failure>, Vec<Delta>);

fn feed<'a, D: ReplyDecoder + Default + 'static>(
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> Decoded {
    let deltas = Arc::new(Mutex::new(Vec::new()));
    let sink = deltas.clone();
    let progress = Progress::new(move |delta| sink.lock().unwrap().push(delta));
    let mut stream = Stream::new(Box::<D>::default(), progress);
    let reply =
        reads.into_iter().try_for_each(|read| stream.feed(read)).and_then(|()| stream.end());
    (reply, std::mem::take(&mut deltas.lock().unwrap()))
}

/// Decodes `text`, having checked that no split of its bytes changes the outcome.
pub(crate) fn decode_with_deltas<D: ReplyDecoder + Default + 'static>(text: &str) -> Decoded {
    let (bytes, whole) = (text.as_bytes(), feed::<D>([text.as_bytes()]));
    assert_eq!(feed::<D>(bytes.chunks(1)), whole, "byte by byte");
    for at in 0..bytes.len() {
        assert_eq!(feed::<D>([&bytes[..at], &bytes[at..]]), whole, "split at {at}");
    }
    whole
}

pub(crate) fn decode<D: ReplyDecoder + Default + 'static>(text: &str) -> Result<Reply, Failure> {
    decode_with_deltas::<D>(text).0
}

pub(crate) fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Each call as `[id, name, args]`.
pub(crate) fn calls(reply: &Reply) -> Value {
    reply.calls().map(|call| json!([call.id, call.name, call.args])).collect()
}

const STOP: &str = r#"data: {"choices":[{"delta":{},"finish_reason":"stop"}]}"#;
const HALF: &str = r#"data: {"choices":[{"delta":{"content":"half"}}]}"#;

#[test]
fn comments_empty_data_and_every_line_ending_are_taken() {
    for end in ["\n", "\r\n", "\r"] {
        let lines = [
            "\u{feff}: OPENROUTER PROCESSING\n\n",
            "data:{\"choices\":[{\"delta\":{\"content\":\"你\"}}]}\n\ndata:\n\n",
            "id: 1\ndata: {\"choices\":\ndata: [{\"delta\":{\"content\":\"好\"}}]}\n\n",
            "data: [DONE]\n\n",
        ];
        assert_eq!(
            decode::<ChatDecoder>(&lines.concat().replace('\n', end)).unwrap().text(),
            "你好"
        );
    }
}

#[test]
fn a_finish_reason_is_enough_to_end_a_reply() {
    for tail in ["", "\n", "\n\n", "\n\ndata: {\"usa"] {
        assert_eq!(
            decode::<ChatDecoder>(&format!("{HALF}\n\n{STOP}{tail}")).unwrap().text(),
            "half"
        );
    }
}

#[test]
fn a_stream_that_just_ends_is_a_passing_fault() {
    for text in [format!("{HALF}\n\n"), format!("{HALF}\n\ndata: {{\"cho"), String::new()] {
        let failure = decode::<ChatDecoder>(&text).unwrap_err();
        assert_eq!(failure.fault, Fault::Transient);
        assert!(failure.message.contains("cut"), "{failure:?}");
    }
}

#[test]
fn done_does_not_hide_the_cut_of_a_protocol_that_has_its_own_end() {
    let done = |events: &[Value]| sse(events) + "data: [DONE]\n\n";
    let call = json!({"type": "content_block_start",
        "content_block": {"type": "tool_use", "id": "a", "name": "deploy", "input": {}}});
    let half = json!({"type": "response.output_text.delta", "delta": "half"});
    for cut in [
        decode::<MessagesDecoder>(&done(from_ref(&call))),
        decode::<ResponsesDecoder>(&done(&[half])),
    ] {
        assert_eq!(cut.unwrap_err(), Failure::transient(CUT));
    }
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}});
    assert_eq!(decode::<MessagesDecoder>(&done(&[call, end])).unwrap().calls().count(), 1);
}

#[test]
fn an_unreadable_event_is_never_skipped() {
    let failure =
        decode::<ChatDecoder>(&format!("{HALF}\n\ndata: {{oops\n\n{STOP}\n\n")).unwrap_err();
    assert!(failure.message.contains("{oops"), "{failure:?}");
}

#[test]
fn an_error_inside_http_200_is_classified_like_any_other() {
    let cases = [
        (r#"data: {"error":{"code":502,"message":"upstream"}}"#, Fault::Transient, "upstream"),
        (r#"data: {"error":{"code":"402","message":"pay"}}"#, Fault::Billing, "pay"),
        (
            r#"data: {"error":{"code":null,"message":"prompt is too long"}}"#,
            Fault::Overflow,
            "long",
        ),
        (
            r#"data: {"error":{"code":400,"message":"x","metadata":{"raw":"why"}}}"#,
            Fault::Fatal,
            "why",
        ),
        (r#"data: {"choices":[{"delta":{},"finish_reason":"error"}]}"#, Fault::Transient, "error"),
        ("event: error\ndata: Overloaded", Fault::Transient, "Overloaded"),
        ("[{\n  \"error\": {\"code\": 401, \"message\": \"who\"}\n}]", Fault::Auth, "who"),
        (r#"{"code":401,"msg":"token expired","success":false}"#, Fault::Auth, "token expired"),
        ("<html>\n<h1>Gateway</h1>\n</html>", Fault::Transient, "<h1>Gateway"),
    ];
    for (text, fault, words) in cases {
        let failure = decode::<ChatDecoder>(&format!("{text}\n\n")).unwrap_err();
        assert_eq!((failure.fault, failure.message.contains(words)), (fault, true), "{failure:?}");
    }
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    let body = json!({"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]});
    assert_eq!(decode::<ChatDecoder>(&format!("{body:#}")).unwrap().text(), "whole");
    let message = json!({"type": "message", "stop_reason": "tool_use", "usage": {"input_tokens": 9},
        "content": [{"type": "text", "text": "whole"},
            {"type": "tool_use", "id": "a", "name": "ls", "input": {"p": 1}}]});
    let response = json!({"status": "completed", "error": null, "usage": {"input_tokens": 9},
        "output": [{"type": "message", "content": [{"text": "whole"}]},
            {"type": "function_call", "call_id": "a", "name": "ls", "arguments": "{\"p\":1}"}]});
    for reply in [
        decode::<MessagesDecoder>(&message.to_string()),
        decode::<ResponsesDecoder>(&format!("{response:#}")),
    ] {
        let reply = reply.unwrap();
        assert_eq!((&*reply.text(), reply.usage.input_tokens), ("whole", 9));
        assert_eq!(calls(&reply), json!([["a", "ls", {"p": 1}]]));
    }
}

#[test]
fn an_endless_line_event_or_list_of_calls_is_cut_off() {
    let filler = "x".repeat(1 << 16);
    let call = r#"{"function":{"name":"a","arguments":"{}"}}"#;
    let call = format!("data: {{\"choices\":[{{\"delta\":{{\"tool_calls\":[{call}]}}}}]}}\n\n");
    for piece in [filler.clone(), format!("data: {filler}\n"), format!("{filler}\n"), call] {
        let failure = feed::<ChatDecoder>(std::iter::repeat(piece.as_bytes())).0.unwrap_err();
        assert!(failure.message.contains("over"), "{failure:?}");
    }
}

#[test]
fn private_data_too_deep_for_the_journal_is_dropped() {
    let deep = (0..100).fold(json!(0), |inner, _| json!([inner]));
    let call = json!({"id": "a", "function": {"name": "ls"}, "extra_content": deep});
    let chunk = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]});
    assert_eq!(decode::<ChatDecoder>(&sse(&[chunk])).unwrap().calls().next().unwrap().opaque, None);
}

/// Events of the three protocols, with any value in the places where a decoder looks.
fn odd_event() -> impl Strategy<Value = Value> {
    let words = "message reasoning function_call text thinking tool_use reasoning.text stop length \
        refusal <think> </think> < { } {} \"{}\" 你 a";
    let leaf = prop_oneof![
        6 => prop::sample::select(words.split(' ').collect::<Vec<_>>()).prop_map(Value::from),
        3 => prop::sample::select(vec![json!(0), json!(1), json!(-1), json!(u64::MAX), json!(null)]),
        1 => prop::sample::select(vec![json!([]), json!({}), json!([{"text": "a"}]), json!([[1]])]),
    ];
    let kinds = "message_start content_block_start content_block_delta message_delta \
        response.output_item.added response.output_item.done response.output_text.delta \
        response.function_call_arguments.delta response.incomplete";
    let kind = prop::sample::select(kinds.split(' ').collect::<Vec<_>>());
    (kind, prop::array::uniform6(leaf)).prop_map(|(kind, [a, b, c, d, e, f])| {
        let item = json!({"type": a, "id": b, "index": c, "text": d, "content": d, "input": e,
            "arguments": e, "summary": f, "function": {"name": a, "arguments": e}});
        let usage = json!({"prompt_tokens": c, "completion_tokens": d, "total_tokens": e,
            "input_tokens": c, "cache_read_input_tokens": d});
        let delta = json!({"content": a, "text": a, "partial_json": b, "stop_reason": f,
            "tool_calls": [item, b], "reasoning_details": [item, d]});
        json!({"type": kind, "index": c, "item": item, "content_block": item, "usage": usage,
            "delta": if kind.starts_with("response") { &b } else { &delta },
            "choices": [{"delta": delta, "finish_reason": f}],
            "response": {"output": [item, a], "usage": usage}})
    })
}

fn holds_for_every_decoder(bytes: &[u8], read: usize) {
    fn holds<D: ReplyDecoder + Default + 'static>(bytes: &[u8], read: usize) {
        let whole = feed::<D>([bytes]);
        assert_eq!(feed::<D>(bytes.chunks(read)), whole);
        if let Ok(reply) = whole.0 {
            assert!(serde_json::to_vec(&reply).unwrap().len() <= 200 + 4 * bytes.len());
            assert!(reply.calls().all(|call| call.args.is_object()));
        }
    }
    holds::<ChatDecoder>(bytes, read);
    holds::<ResponsesDecoder>(bytes, read);
    holds::<MessagesDecoder>(bytes, read);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_bytes_cause_no_panic_and_no_growth(
        pieces in prop::collection::vec(prop_oneof![
            prop::collection::vec(any::<u8>(), 0..20),
            prop::sample::select(vec!["data:", "\n", "\r", "\n\n", "event: error", "[DONE]", HALF, STOP])
                .prop_map(Vec::from),
        ], 0..30),
        read in 1..40usize,
    ) {
        holds_for_every_decoder(&pieces.concat(), read);
    }

    #[test]
    fn events_of_odd_shapes_cause_no_panic_and_no_growth(
        events in prop::collection::vec(odd_event(), 0..8),
        read in 1..400usize,
    ) {
        holds_for_every_decoder((sse(&events) + "data: [DONE]\n\n").as_bytes(), read);
    }
}
