//! Whole conversations, in each of the three protocols.

use windlass_core::Finish;
use windlass_models::Reasoning;

use crate::*;

#[tokio::test]
async fn each_request_extends_the_last_on_one_connection() {
    for name in ALL {
        let fake = Fake::script([
            read("a").and_call("read", json!({"p": "b"})).saying("Looking.").thinking("想一想"),
            read("c").thinking("More."),
            Turn::answer("Done.").thinking("Enough."),
            Turn::answer("Welcome."),
        ]);
        let model = builder(name, &fake).reasoning(Reasoning::High).build().unwrap();
        let mut talk = Talk::new();
        assert_eq!(talk.step(&model).await.unwrap().calls().count(), 2);
        talk.notice("Wrap up.");
        talk.step(&model).await.unwrap();
        assert_eq!(talk.step(&model).await.unwrap().text(), "Done.");
        talk.messages.push(Message::User { text: "Thanks.".into(), images: vec![picture()] });
        talk.step(&model).await.unwrap();

        let requests = fake.requests();
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{name}");
        assert!(!requests[0].extends(&requests[1]));
        let last = &requests[3];
        assert_eq!(
            last.results(),
            ["a", "b", "c"].map(|path| format!("saw {}", json!({"p": path})))
        );
        assert_eq!(last.user_texts(), ["看看 a", "Wrap up.", "Thanks."]);
        assert_eq!((last.system(), last.max_output()), ("Be brief.", Some(CAP)));
        assert!(["想一想", "More.", "Enough."].iter().all(|it| last.body.to_string().contains(it)));
        assert_eq!((fake.connections(), fake.rejections()), (1, vec![]));
    }
}

#[tokio::test]
async fn usage_includes_cached_and_reasoning_tokens() {
    for name in ALL {
        let turn = Turn::answer("ok").thinking("12345678").usage(100, 9).cached(60);
        let usage = Talk::new().meet(name, turn).await.unwrap().usage;
        let counts =
            (usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.reasoning_tokens);
        assert_eq!(counts, (100, 60, 9, 2), "{name}");
        let absent = Talk::new().meet(name, Turn::answer("ok").no_usage()).await.unwrap().usage;
        assert_eq!(absent, Default::default());
    }
}

#[tokio::test]
async fn a_reply_is_reported_as_it_comes() {
    for name in ALL {
        let mut talk = Talk::new();
        talk.meet(name, Turn::call("read", json!({})).saying("ok").thinking("h")).await.unwrap();
        let expected = [
            Delta::Accepted,
            Delta::Reasoning("h".into()),
            Delta::Text("o".into()),
            Delta::Text("k".into()),
            Delta::Arguments("{".into()),
            Delta::Arguments("}".into()),
        ];
        assert_eq!(*talk.deltas.lock().unwrap(), expected, "{name}");
    }
}

#[tokio::test]
async fn a_history_is_valid_on_every_other_provider_and_back() {
    for first in ALL {
        for second in ALL.into_iter().chain(["deepseek/scripted"]).filter(|other| *other != first) {
            let turn = |thought: &str| {
                read("a").and_call("read", json!({})).saying("Hm.").thinking(thought)
            };
            let mut talk = Talk::new();
            talk.meet(first, turn("PRIVATE")).await.unwrap();
            assert!(!talk.body(second).await.to_string().contains("PRIVATE"));
            talk.meet(second, turn("other")).await.unwrap();
            let back = talk.sent(first, |builder| builder).await;
            assert!(back.body.to_string().contains("PRIVATE") && back.results().len() == 4);
            assert_eq!(talk.statuses(), [""; 0], "{first} to {second} needed a repair");
        }
    }
}

#[tokio::test]
async fn a_cut_off_call_leaves_a_history_that_is_still_valid() {
    for name in ALL {
        let mut talk = Talk::new();
        let reply =
            talk.meet(name, Turn::call_raw("read", "{\"p\":\"ha").truncated()).await.unwrap();
        assert!(reply.calls().next().unwrap().defect.is_some(), "{name}");
        assert_eq!(talk.sent(name, |builder| builder).await.results(), ["saw {}"]);
    }
}

#[tokio::test]
async fn an_answer_that_fills_the_cap_is_truncated_whatever_the_server_says() {
    for (output, finish) in [(CAP, Finish::Truncated), (CAP - 1, Finish::Complete)] {
        let reply = Talk::new().meet(RESPONSES, Turn::answer("ha").usage(9, output)).await;
        assert_eq!(reply.unwrap().finish, finish);
    }
}

#[tokio::test]
async fn images_reach_models_that_take_them_and_others_get_a_note() {
    for name in ALL {
        let mut talk = Talk::new();
        talk.messages[0] = Message::User { text: "Look.".into(), images: vec![picture()] };
        talk.meet(name, read("a").and_call("read", json!({}))).await.unwrap();
        talk.last_observation().images.push(picture());
        assert_eq!(talk.body(name).await.to_string().matches(&picture().data).count(), 2);

        let blind = providers(&format!("models.'{name}'.images = false"));
        let body =
            talk.sent(name, |builder| builder.providers(blind.clone())).await.body.to_string();
        assert!(!body.contains(&picture().data) && body.matches("image was left out").count() == 2);
    }
}

#[tokio::test]
async fn the_scripted_provider_rejects_what_a_real_one_would() {
    let edits = [
        (CHAT, "想", "改"),
        (CHAT, "\"tool_call_id\":\"", "\"tool_call_id\":\"x"),
        (CHAT, "\"arguments\":\"{", "\"arguments\":\""),
        (CHAT, "\"name\":\"read\"", "\"name\":\"re.ad\""),
        (RESPONSES, "想", "改"),
        (RESPONSES, "\"id\":\"fc_", "\"was\":\"fc_"),
        (RESPONSES, "encrypted_content\":", "lost\":"),
        (MESSAGES, "想", "改"),
        (MESSAGES, "Be brief.", "Be long."),
        (MESSAGES, "toolu_", "toolu:"),
        (MESSAGES, "saw {}", " "),
        (MESSAGES, "\"name\":", "\"cache_control\":{\"type\":\"ephemeral\"},\"name\":"),
    ];
    for (name, old, new) in edits {
        let mut talk = Talk::new();
        talk.meet(name, Turn::call("read", json!({})).thinking("想")).await.unwrap();
        let valid = talk.sent(name, |builder| builder).await;
        let fake = Fake::script([Turn::answer("ok")]);
        for (body, status) in
            [(valid.body.to_string().replace(old, new), 400), (valid.body.to_string(), 200)]
        {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let request =
                client.post(fake.url() + &valid.path).header("anthropic-version", "2023-06-01");
            assert_eq!(request.body(body).send().await.unwrap().status(), status, "{name}: {old}");
        }
    }
}
