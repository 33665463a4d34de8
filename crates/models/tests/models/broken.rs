//! A broken reply is never the answer.

use windlass_core::{Block, Fault, Finish};

use crate::*;

#[tokio::test]
async fn a_reply_that_stops_for_an_unknown_or_broken_reason_is_a_passing_fault() {
    let reasons =
        ["malformed_response", "function_call_filter: MALFORMED_FUNCTION_CALL", "OTHER", "新"];
    for name in ALL {
        for reason in reasons {
            let error = Talk::new()
                .meet(name, Turn::answer("Half").finish_reason(reason))
                .await
                .unwrap_err();
            assert!(error.fault == Fault::Transient && error.message.contains(reason), "{error}");
        }
    }
}

#[tokio::test]
async fn a_filtered_reply_is_a_refusal_however_the_reason_is_spelt() {
    for name in ALL {
        for reason in ["content_filter: RECITATION", "PROHIBITED_CONTENT", "guardrail_intervened"] {
            let reply =
                Talk::new().meet(name, Turn::answer("Half").finish_reason(reason)).await.unwrap();
            assert!(
                matches!(reply.finish, Finish::Refused(_)) && reply.blocks.is_empty(),
                "{reason}"
            );
        }
    }
}

#[tokio::test]
async fn openrouters_stop_does_not_hide_how_the_model_ended() {
    let ended = async |native| {
        let choice = json!({"delta": {"content": "Half"}, "finish_reason": "stop", "native_finish_reason": native});
        Talk::new().meet(CHAT, sse(&[json!({"choices": [choice]})])).await.map(|reply| reply.finish)
    };
    assert_eq!(ended("MALFORMED_RESPONSE").await.unwrap_err().fault, Fault::Transient);
    assert_eq!(ended("max_tokens").await.unwrap(), Finish::Truncated);
    assert_eq!(ended("a_word_of_its_own").await.unwrap(), Finish::Complete);
}

#[tokio::test]
async fn the_remark_beside_a_call_that_never_came_is_no_answer() {
    for (name, reason) in [(CHAT, "tool_calls"), (MESSAGES, "tool_use")] {
        let reply =
            Talk::new().meet(name, Turn::answer("Let me look.").finish_reason(reason)).await;
        assert!(matches!(reply.unwrap().finish, Finish::Unreadable(_)));
    }
}

fn invoke(mark: &str, around: &str) -> String {
    format!(
        "<{mark}{around}>\n<{mark}invoke name=\"read\">\n\
         <{mark}parameter name=\"p\" string=\"true\">a\n<b></{mark}parameter>\n\
         <{mark}parameter name=\"n\" string=\"false\">7</{mark}parameter>\n\
         </{mark}invoke>\n</{mark}{around}>"
    )
}

#[tokio::test]
async fn calls_in_deepseeks_claudes_and_glms_markup_are_run() {
    let glm = "<tool_call>read\n<arg_key>p</arg_key><arg_value>a\n<b></arg_value>\n\
        <arg_key>n</arg_key>\n<arg_value>7</arg_value></tool_call>";
    let markups = [
        invoke("｜DSML｜", "tool_calls"),
        invoke("｜｜DSML｜｜", "function_calls"),
        invoke("|DSML| ", "calls"),
        invoke("", "function_calls"),
        invoke("minimax:", "tool_call"),
        glm.into(),
    ];
    for (markup, name) in markups.iter().flat_map(|markup| ALL.map(|name| (markup, name))) {
        let reply =
            Talk::new().meet(name, Turn::answer(format!("我先看看{markup}"))).await.unwrap();
        let calls: Value = reply.calls().map(|call| json!([call.name, call.args])).collect();
        assert_eq!(calls, json!([["read", {"p": "a\n<b>", "n": 7}]]), "{markup}");
        assert_eq!((&*reply.text(), reply.finish), ("我先看看", Finish::Complete));
    }
}

#[tokio::test]
async fn calls_in_any_other_markup_are_asked_for_again() {
    let dsml = invoke("｜DSML｜", "tool_calls");
    let markups = [
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{}<｜tool▁call▁end｜>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{}",
        "<|open|>tools<|sep|><|open|>call tool=\"read\" index=\"1\"<|sep|><|close|>call<|sep|>",
        "<|start|>assistant<|channel|>commentary to=functions.read <|message|>{}<|call|>",
        "assistant to=functions.read {\"p\":\"a\"}",
        "call:default_api:read{p:a}",
        "\n```tool_code\nprint(default_api.read(p='a'))\n```",
        "<|tool_call>call:read{p:a}<tool_call|>",
        "[TOOL_CALLS]read[ARGS]{}",
        "<|python_tag|>{\"name\": \"read\"}",
        "functions.read:0 {\"p\":\"a\"}",
        "read[ARGS]{}",
        "function<｜tool▁sep｜>read\n```json\n{}\n```",
        "\n<parameter=p>\na\n</parameter>\n</function>",
        r#"{"tool_uses":[{"recipient_name":"functions.read","parameters":{}}]}"#,
        "\n\n{\"name\": \"read\", \"arguments\": {}}",
        "\n<tools>\n{\"name\": \"read\", \"arguments\": {}}\n</tools>",
        "a</｜DSML｜parameter></｜DSML｜invoke>",
        dsml.split_once("</").unwrap().0,
        &format!("{dsml}\nDone: all tests pass."),
        &format!("{} Done.", dsml.replace('\n', " ")),
    ];
    let texts = markups.map(|markup| format!("Looking. {markup}"));
    let json = r#"{"name": "read", "arguments": {}}"#;
    let alone = [
        json.into(),
        json.replace("arguments", "parameters"),
        format!("{json}\n{json}"),
        format!("[{json}]"),
        format!(r#"{{"type": "function", "function": {json}}}"#),
        format!("```json\n{json}\n```"),
        format!("```xml\n<tool_call>\n{json}\n</tool_call>\n```\n"),
    ];
    for text in texts.into_iter().chain(alone) {
        let reply = Talk::new().meet(CHAT, Turn::answer(&text)).await.unwrap();
        assert!(
            matches!(reply.finish, Finish::Unreadable(_)) && reply.calls().count() == 0,
            "{text}"
        );
    }
}

#[tokio::test]
async fn an_answer_may_talk_about_markup() {
    let answers = [
        format!("It looks like this:\n```\n{}\n```", invoke("｜DSML｜", "tool_calls")),
        "DeepSeek opens a call with <｜DSML｜invoke name=\"x\"> and closes it later.".into(),
        "Kimi writes `<|tool_call_begin|>`".into(),
        r#"{"name": "Ada", "arguments": 3}"#.into(),
        "Strip everything up to `</think>`.".into(),
        "The tag </think> ends the reasoning.".into(),
        "Like so:\n```\nhm\n</think>\n```".into(),
        "It now strips:\n- </think>\n\nAll tests pass.".into(),
        "The parser failed on </think>\nI fixed it.".into(),
        "The last tag is: </think>".into(),
        r#"{"content": "Hm.</think>Yes"}"#.into(),
        r#"{"name": "read", "description": "Reads.", "parameters": {}}"#.into(),
        "A call looks like this:\n```json\n{\"name\": \"read\", \"arguments\": {}}\n```".into(),
        "```json\n{\"name\": \"Ada\"}\n```".into(),
        "The bug is at functions.py:12".into(),
    ];
    for (text, name) in answers.iter().flat_map(|text| ALL.map(|name| (text.clone(), name))) {
        let reply = Talk::new().meet(name, Turn::answer(&text)).await.unwrap();
        assert_eq!((reply.text(), reply.finish), (text, Finish::Complete));
    }
}

#[tokio::test]
async fn reasoning_that_has_only_its_closing_tag_is_not_part_of_the_answer() {
    let cases = [
        ("Six sevens.\n", "\n\n"),
        ("six sevens", ""),
        ("Six sevens. ", " "),
        ("six sevens, so ", "\n\n"),
        ("One ` is a tick.", ""),
        ("I could write `<think>` or\n```\ncode\n```\n", "\n"),
    ];
    for (thought, gap) in cases {
        let reply = Talk::new().meet(CHAT, Turn::answer(format!("{thought}</think>{gap}42"))).await;
        let reasoning = Block::Reasoning { text: thought.into(), opaque: None };
        assert_eq!(reply.unwrap().blocks, [reasoning, Block::text("42")]);
    }
}

#[tokio::test]
async fn reasoning_in_tags_is_kept_out_of_the_answer_under_every_protocol() {
    for name in ALL {
        for text in ["Hm.\n</think>\n\n42", "<think>Hm.</think>\n42"] {
            let reply = Talk::new().meet(name, Turn::answer(text)).await.unwrap();
            assert_eq!(reply.text(), "42", "{name}: {text}");
        }
    }
    let twice = Talk::new().meet(CHAT, Turn::answer("<think>Hm.</think>Or not.</think>42")).await;
    assert_eq!(twice.unwrap().text(), "42");
}

#[tokio::test]
async fn commentary_with_nothing_after_it_is_no_answer() {
    let ended = async |phase| {
        let content = [json!({"type": "output_text", "text": "I will look."})];
        let output = [json!({"type": "message", "phase": phase, "content": content})];
        let event = json!({"type": "response.completed", "response": {"output": output}});
        Talk::new().meet(RESPONSES, sse(&[event])).await.unwrap().finish
    };
    assert!(matches!(ended("commentary").await, Finish::Unreadable(_)));
    assert_eq!(ended("final_answer").await, Finish::Complete);
}
