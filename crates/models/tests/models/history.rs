//! What goes back to each provider.

use windlass_core::{Block, ErrorCode, Event, Purpose, ToolCall};
use windlass_models::Reasoning;

use crate::*;

fn chunk(delta: Value) -> Turn {
    sse(&[json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})])
}

fn calling(model: &str, calls: &[(&str, &str)]) -> Reply {
    let block = |(id, name): &(&str, &str)| {
        let mut call = ToolCall::default();
        (call.id, call.name) = (id.to_string(), name.to_string());
        Block::Call(call)
    };
    let mut reply = Reply::new(calls.iter().map(block).collect());
    reply.model = model.into();
    reply
}

fn chat_ids(body: &Value) -> Vec<&str> {
    body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["tool_call_id"].as_str())
        .collect()
}

#[tokio::test]
async fn ids_are_kept_for_their_issuer_and_made_valid_and_unique_for_all() {
    let mut talk = Talk::new();
    let odd = [("functions.read:0", "read"), ("functions.read:0", "read"), ("", "read")];
    talk.push(calling(CHAT, &odd));
    talk.push(calling(CHAT, &odd));
    let own = talk.body(CHAT).await;
    assert_eq!((chat_ids(&own)[0], chat_ids(&own).len()), ("functions.read:0", 6));
    let other = talk.body("compatible/mistral").await;
    assert!(
        chat_ids(&other).iter().all(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric))
    );
    for name in [RESPONSES, MESSAGES] {
        assert_eq!(talk.sent(name, |builder| builder).await.results().len(), 6);
    }
}

#[tokio::test]
async fn invented_names_and_blank_text_do_not_spoil_a_history() {
    for name in ALL {
        let mut talk = Talk::new();
        let mut reply = calling(name, &[("a", ""), ("b", "读 文件"), ("c", &"x".repeat(99))]);
        reply.blocks.insert(0, Block::text(" \n"));
        talk.push(reply);
        talk.last_observation().text = " ".into();
        talk.push(Reply::new(vec![Block::text("")]));
        talk.notice("");
        let request = talk.sent(name, |builder| builder).await;
        assert_eq!((request.replies(), request.results()[2]), (1, "(no text)"));
    }
}

#[tokio::test]
async fn deepseek_and_kimi_get_reasoning_in_every_reply_and_others_get_none() {
    for name in ["deepseek/scripted", "kimi/scripted"] {
        let mut talk = Talk::new();
        talk.push(calling("other/model", &[("a", "read")]));
        talk.meet(name, Turn::answer("Done.").thinking("mine")).await.unwrap();
        talk.notice("Go on.");
        let messages = &talk.body(name).await["messages"];
        assert_eq!(messages[2]["reasoning_content"], "(not recorded)");
        assert_eq!(messages[4]["reasoning_content"], "mine");
        assert!(!talk.body(CHAT).await.to_string().contains("reasoning"));
    }
}

#[tokio::test]
async fn reasoning_goes_back_in_the_field_that_it_came_in() {
    let details = json!([{"type": "reasoning.encrypted", "id": "c1", "data": "OPAQUE"}]);
    for (field, value) in [("reasoning", json!("hm")), ("reasoning_details", details)] {
        let mut talk = Talk::new();
        talk.meet(CHAT, chunk(json!({field: value, "content": "ok"}))).await.unwrap();
        let expected = json!({"role": "assistant", "content": "ok", field: value});
        assert_eq!(talk.body(CHAT).await["messages"][2], expected);
    }
}

#[tokio::test]
async fn gemini_gets_its_signature_back_and_a_placeholder_for_other_calls() {
    let signed = json!({"google": {"thought_signature": "OPAQUE"}});
    let calls = json!([{"id": "c1", "function": {"name": "read"}, "extra_content": signed},
        {"id": "c2", "function": {"name": "read"}}]);
    let mut talk = Talk::new();
    talk.meet("gemini/scripted", chunk(json!({"tool_calls": calls}))).await.unwrap();
    talk.push(calling("other/model", &[("a", "read"), ("b", "read")]));
    let body = talk.body("gemini/scripted").await;
    let extra = |message: usize, call: usize| &body["messages"][message]["tool_calls"][call]["extra_content"];
    assert_eq!((extra(2, 0), extra(2, 1), extra(5, 1)), (&signed, &Value::Null, &Value::Null));
    assert_eq!(extra(5, 0)["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[tokio::test]
async fn anthropic_gets_results_first_and_cache_marks_at_the_last_two_ends() {
    let mut talk = Talk::new();
    for _ in 0..5 {
        talk.push(calling(MESSAGES, &[("a", "read"), ("b", "read")]));
    }
    *talk.last_observation() = Observation::error(ErrorCode::Denied, "no");
    talk.notice("Note.");
    let body = talk.body(MESSAGES).await;
    let messages = body["messages"].as_array().unwrap();
    assert_eq!(messages[10]["content"][1]["is_error"], true);
    let marked =
        (0..messages.len()).filter(|at| messages[*at].to_string().contains("cache_control"));
    assert_eq!(marked.collect::<Vec<_>>(), [8, 11]);
    assert_eq!(body["system"][0]["cache_control"], json!({"type": "ephemeral"}));
}

#[tokio::test]
async fn empty_redacted_and_interleaved_thinking_goes_back_unchanged_and_in_order() {
    // The scripted provider takes only its own signatures, so two are fetched from it.
    let mut signed = Vec::new();
    for thought in ["first", "next"] {
        let mut talk = Talk::new();
        talk.meet(MESSAGES, Turn::answer("ok").thinking(thought)).await.unwrap();
        signed.push(talk.body(MESSAGES).await["messages"][1]["content"][0].clone());
    }
    let content = json!([signed[0], {"type": "redacted_thinking", "data": "OPAQUE"},
        {"type": "text", "text": "ok"}, signed[1],
        {"type": "tool_use", "id": "a", "name": "read", "input": {"p": "a"}}]);
    let start = |block| json!({"type": "content_block_start", "content_block": block});
    let mut events: Vec<_> = content.as_array().unwrap().iter().map(start).collect();
    events.push(json!({"type": "message_stop"}));
    let mut talk = Talk::new();
    talk.meet(MESSAGES, sse(&events)).await.unwrap();
    assert_eq!(talk.body(MESSAGES).await["messages"][1]["content"], content);

    // Hidden thinking has a signature and no text. Here the signature is refused, so it was sent.
    events[0] = start(&json!({"type": "thinking", "thinking": "", "signature": "SIG"}));
    let mut talk = Talk::new();
    talk.meet(MESSAGES, sse(&events)).await.unwrap();
    talk.body(MESSAGES).await;
    assert!(talk.statuses()[0].contains("signature"));
}

#[tokio::test]
async fn thinking_from_before_a_compaction_is_left_out_and_later_thinking_is_kept() {
    let fake = Fake::with(|request| read("a").thinking(format!("thought {}", request.index)));
    let model = builder(MESSAGES, &fake).build().unwrap();
    let mut context = Context::from_prompt("Go.");
    for step in 1..=4 {
        let reply = model.reply(Request::new(&context, CAP), &Progress::default()).await.unwrap();
        context.apply(&Event::Replied { purpose: Purpose::Step, step, reply });
        if step == 2 {
            let stubs = vec![("1.1".parse().unwrap(), "stub".into())];
            context.apply(&Event::Compacted { through: 1, summary: None, stubs });
        }
    }
    let last = fake.requests()[3].body.to_string();
    let kept = [0, 1, 2].map(|number| last.contains(&format!("thought {number}")));
    assert_eq!((kept, fake.rejections()), ([false, false, true], vec![]));
}

#[tokio::test]
async fn thinking_on_a_budget_waits_for_the_end_of_a_turn_begun_without_it() {
    let (name, mut talk) = ("anthropic/claude-haiku-4-5", Talk::new());
    let low = |builder: HostedBuilder| builder.reasoning(Reasoning::Low);
    talk.push(calling("other/model", &[("a", "read")]));
    assert_eq!(talk.sent(name, low).await.body["thinking"], Value::Null);
    talk.push(Reply::new(vec![Block::text("Done.")]));
    talk.notice("Go on.");
    assert_eq!(talk.sent(name, low).await.body["thinking"]["type"], "enabled");
}

#[tokio::test]
async fn responses_gets_reasoning_with_its_follower_and_the_phase_of_each_message() {
    let mut talk = Talk::new();
    talk.meet(RESPONSES, read("a").saying("Looking.").thinking("hm")).await.unwrap();
    let body = talk.body(RESPONSES).await;
    let field = |name| {
        body["input"].as_array().unwrap().iter().map(|it| &it[name]).cloned().collect::<Value>()
    };
    assert_eq!(field("id"), json!([null, "rs_0", "msg_0_r", "fc_0_0_r", null]));
    assert_eq!(field("call_id"), json!([null, null, null, "call_0_0", "call_0_0"]));
    assert_eq!(field("phase")[2], "commentary");

    // The JSON protocol keeps the reasoning and replaces what followed it.
    let Message::Step { reply, .. } = &mut talk.messages[1] else { panic!() };
    reply.blocks.splice(1.., [Block::call("read", json!({}))]);
    assert!(!talk.body(RESPONSES).await.to_string().contains("rs_0"));
    assert_eq!(talk.statuses(), [""; 0]);
}

/// A request is written as an addition to the last one, which must never show.
#[tokio::test]
async fn a_context_that_was_sent_before_gives_the_same_request_as_a_fresh_copy() {
    let fake = Fake::with(|_| Turn::answer("ok"));
    let sent = async |model: &Hosted, context: &Context| {
        model.reply(Request::new(context, CAP), &Progress::default()).await.unwrap();
        String::from_utf8(fake.requests().pop().unwrap().raw).unwrap()
    };
    for (name, other) in [(CHAT, "deepseek/scripted"), (RESPONSES, CHAT), (MESSAGES, RESPONSES)] {
        let [model, other] = [name, other].map(|name| builder(name, &fake).build().unwrap());
        let mut context = Context::new("Be brief.", Talk::new().tools, Talk::new().messages);
        let id = |step: u32| format!("{step}.1").parse().unwrap();
        for step in 1..=24 {
            let reply = calling(name, &[("repeated", "read")]);
            context.apply(&Event::Replied { purpose: Purpose::Step, step, reply });
            let observation = Observation::new(format!("result {step} ["));
            context.apply(&Event::Observed { call: id(step), name: "read".into(), observation });
            let (stubs, summary) = (vec![(id(5), "stub".into())], Some("summary".into()));
            context.apply(&match step {
                4 | 5 => Event::User { text: "And this.".into(), images: vec![picture()] },
                8 => Event::Condensed { call: id(2), text: "short".into() },
                12 => Event::Compacted { through: 5, summary: None, stubs },
                16 => Event::Compacted { through: 10, summary, stubs: vec![] },
                _ => Event::Resumed,
            });
            let (model, fresh) = (if step == 20 { &other } else { &model }, context.clone());
            assert_eq!(sent(model, &context).await, sent(model, &fresh).await, "{name}, {step}");
            assert_eq!(context.digest(), fresh.digest());
        }
    }
}
