//! Reading and writing the JSON protocol.

use serde_json::json;
use windlass_core::json_protocol::{decode, encode, keep};
use windlass_core::*;

use crate::bench::{Bench, setup};

const CALL: &str = r#"{"thought":"look","action":{"name":"read_file","args":{"path":"a{.py"}}}"#;

fn read(text: &str) -> Reply {
    decode(Reply::new(vec![Block::text(text)]))
}

#[test]
fn a_call_is_found_among_fences_and_prose() {
    let wrapped = [
        CALL.to_owned(),
        format!("```json\n{CALL}\n```"),
        format!(
            "我先看看 {{这个}} and {{\"action\": \"list\"}}: {CALL} Observation: {{\"action\": 1}}"
        ),
    ];
    for text in wrapped {
        assert_eq!(
            read(&text).blocks,
            [Block::text("look"), Block::call("read_file", json!({"path": "a{.py"}))]
        );
    }
}

#[test]
fn finish_gives_the_answer_without_the_thought() {
    for action in [
        json!({"name": "FINISH", "final_answer": "42"}),
        json!({"name": "finish", "args": {"final_answer": 42}}),
    ] {
        let reply = read(&json!({"thought": "sure", "action": action}).to_string());
        assert_eq!((reply.text().as_str(), reply.calls().count()), ("42", 0));
    }
}

#[test]
fn an_unreadable_reply_runs_nothing_and_says_what_was_wrong() {
    let nested =
        format!(r#"{{"thought":"x","action":{{"name":"write_file","args":{{"content":{CALL}"#);
    let cases = [
        ("I will run `ls`.", "no JSON object"),
        (r#"{"thought":"x"}"#, "no \"action\""),
        (r#"{"action":"ls"}"#, "\"name\""),
        (r#"{"action":{"name":"FINISH"}}"#, "final_answer"),
        ("{'thought': 'x'}", "invalid"),
        (&nested, "invalid"),
    ];
    for (text, problem) in cases {
        let reply = read(text);
        assert!(
            matches!(&reply.finish, Finish::Unreadable(why) if why.lines().next().unwrap().contains(problem)),
            "{text}"
        );
        assert_eq!(reply.calls().count(), 0);
    }
}

#[test]
fn a_native_history_is_written_as_alternating_text() {
    let mut bench = Bench::new(setup());
    bench.reply(read(CALL).blocks.into_iter().chain([Block::call("bash", json!({}))]).collect());
    ["one", "two"].into_iter().for_each(|result| bench.run_call(result.into(), 1));
    let encoded = encode(&bench.context);
    assert!(encoded.tools().is_empty() && encoded.system().contains("- read_file: A tool."));
    let texts = encoded.messages().iter().map(|message| match message {
        Message::Step { reply, .. } => reply.text(),
        Message::User { text, .. } | Message::Notice { text } => text.clone(),
    });
    let second = r#"{"thought":"","action":{"name":"bash","args":{}}}"#;
    assert_eq!(
        texts.collect::<Vec<_>>(),
        ["The task.", CALL, "Observation:\none", second, "Observation:\ntwo"]
    );
}

#[test]
fn a_kept_encoding_equals_a_fresh_one_however_the_history_changes() {
    let mut bench = Bench::new(setup());
    let call = CallId { step: 1, index: 1 };
    for step in 1..=6 {
        bench.step("bash", json!({"command": step}), format!("output {step}"));
        match step {
            3 => bench.record(Event::Condensed { call, text: "shorter".into() }),
            5 => bench.record(Event::Compacted {
                through: 2,
                summary: Some("So far.".into()),
                stubs: vec![],
            }),
            _ => {}
        }
        let encoded = encode(&bench.context);
        assert_eq!(encoded.messages(), encode(&bench.context.clone()).messages());
        keep(&bench.context, encoded);
    }
}
