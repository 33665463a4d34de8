//! Refusals that name their own remedy.

use windlass_core::Fault;
use windlass_models::Reasoning;

use crate::*;

/// Goes on with `talk` for two steps against a provider that answers `message` to whatever is
/// `wrong`, and returns how many requests that took.
async fn requests(
    mut talk: Talk,
    name: &str,
    message: &'static str,
    wrong: fn(&windlass_fake::Request) -> bool,
) -> usize {
    let fake = Fake::with(move |request| match wrong(request) {
        true => Turn::error(400, message),
        false => Turn::answer("ok"),
    });
    let model = builder(name, &fake).build().unwrap();
    for _ in 0..2 {
        assert_eq!(talk.step(&model).await.unwrap().text(), "ok");
        talk.notice("Go on.");
    }
    fake.count()
}

#[tokio::test]
async fn the_output_cap_is_renamed_once() {
    let message =
        "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'.";
    let wrong = |request: &windlass_fake::Request| request.body["max_completion_tokens"] != CAP;
    assert_eq!(requests(Talk::new(), CHAT, message, wrong).await, 3);
    assert_eq!(requests(Talk::new(), "openai-chat/scripted", message, wrong).await, 2);
}

#[tokio::test]
async fn a_cap_above_the_models_own_is_lowered_for_good() {
    let messages = [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
        "max_tokens: 8192 > 4096, which is the maximum allowed for claude-3-5000",
    ];
    for message in messages {
        assert_eq!(
            requests(Talk::new(), CHAT, message, |it| it.max_output() != Some(4096)).await,
            3
        );
    }
}

#[tokio::test]
async fn when_only_the_reserved_output_overflows_the_cap_is_lowered_for_that_request() {
    let messages = [
        "input length and `max_tokens` exceed context limit: 197000 + 8192 > 200000",
        "This model's maximum context length is 8000 tokens. However, you requested 13192 tokens \
            (5000 in the messages, 8192 in the completion).",
        "'max_tokens' is too large: 8192. This model's maximum context length is 8000 tokens and \
            your request has 5000 input tokens (8192 > 8000 - 5000).",
    ];
    for message in messages {
        assert_eq!(
            requests(Talk::new(), CHAT, message, |it| it.max_output() != Some(3000)).await,
            4
        );
    }
}

#[tokio::test]
async fn refused_reasoning_is_stripped_for_good() {
    let cases = [
        (MESSAGES, "Invalid `signature` in `thinking` block"),
        (RESPONSES, "invalid_encrypted_content"),
    ];
    for (name, message) in cases {
        let mut talk = Talk::new();
        talk.meet(name, read("a").thinking("STALE")).await.unwrap();
        assert_eq!(
            requests(talk, name, message, |it| it.body.to_string().contains("STALE")).await,
            3
        );
    }
}

#[tokio::test]
async fn thinking_that_comes_after_a_repair_is_kept() {
    let mut talk = Talk::new();
    talk.meet(MESSAGES, read("a").thinking("STALE")).await.unwrap();
    talk.tools[0].description = "Changed behind its back.".into();
    let fake = Fake::script([Turn::answer("ok").thinking("FRESH"), Turn::answer("ok")]);
    let model = builder(MESSAGES, &fake).build().unwrap();
    talk.step(&model).await.unwrap();
    talk.step(&model).await.unwrap();
    assert!(fake.requests()[1].body.to_string().contains("FRESH") && fake.rejections().len() == 1);
}

#[tokio::test]
async fn a_refused_image_is_replaced_by_a_note() {
    let mut talk = Talk::new();
    talk.messages[0] = Message::User { text: "Look.".into(), images: vec![picture()] };
    let wrong = |request: &windlass_fake::Request| !request.text().contains("left out");
    assert_eq!(requests(talk, CHAT, "unknown variant `image_url`", wrong).await, 3);
}

#[tokio::test]
async fn a_server_that_wants_reasoning_back_gets_a_placeholder() {
    let mut talk = Talk::new();
    talk.meet(CHAT, read("a")).await.unwrap();
    let wrong = |it: &windlass_fake::Request| it.body["messages"][2]["reasoning_content"].is_null();
    assert_eq!(requests(talk, CHAT, "Missing `reasoning_content` field", wrong).await, 3);
}

#[tokio::test]
async fn a_template_that_wants_turns_gets_user_messages_joined() {
    let mut talk = Talk::new();
    talk.notice("Also this.");
    let wrong = |it: &windlass_fake::Request| it.user_texts()[0] != "看看 a\n\nAlso this.";
    assert_eq!(requests(talk, CHAT, "Conversation roles must alternate", wrong).await, 3);
}

#[tokio::test]
async fn a_refused_field_that_the_request_can_do_without_is_left_out_for_good() {
    let cases = [
        (CHAT, "/stream_options", "Unrecognized request argument supplied: stream_options"),
        ("qwen/scripted", "/parallel_tool_calls", "parallel_tool_calls is not supported"),
        (RESPONSES, "/prompt_cache_key", "Unknown parameter: 'prompt_cache_key'."),
        (RESPONSES, "/include", "Encrypted content is not supported with this model."),
        (RESPONSES, "/reasoning/summary", "You must be verified to generate reasoning summaries."),
    ];
    for (name, field, message) in cases {
        let fake = Fake::with(move |request| match request.body.pointer(field) {
            Some(_) => Turn::error(400, message),
            None => Turn::answer("ok"),
        });
        let model = builder(name, &fake).reasoning(Reasoning::Low).build().unwrap();
        let mut talk = Talk::new();
        for _ in 0..2 {
            talk.step(&model).await.unwrap();
            talk.notice("Go on.");
        }
        assert_eq!((fake.count(), talk.statuses().len()), (3, 1), "{field}");
    }
}

#[tokio::test]
async fn a_repair_that_does_not_help_is_not_tried_again() {
    let mut talk = Talk::new();
    talk.meet(MESSAGES, read("a").thinking("hm")).await.unwrap();
    let fake = Fake::with(|_| Turn::error(400, "Invalid `signature`"));
    let error = talk.step(&builder(MESSAGES, &fake).build().unwrap()).await.unwrap_err();
    assert_eq!((error.fault, fake.count()), (Fault::Fatal, 2));
}
