//! How each failure is classified and explained.

use std::time::{Duration, SystemTime};

use windlass_core::{ErrorCode, Fault, Retry};

use crate::*;

async fn failure(turn: Turn) -> ModelError {
    Talk::new().meet(CHAT, turn).await.unwrap_err()
}

#[tokio::test]
async fn an_overflow_is_known_in_the_words_of_each_provider() {
    let messages = [
        "This model's maximum context length is 65536 tokens. However, you requested 70000 tokens",
        "Your input exceeds the context window of this model.",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 199900 + 8192 > 200000",
        "Range of input length should be [1, 30720]",
        "Your request exceeded model token limit: 262144",
        "Prompt exceeds max length",
        "The input token count (1200000) exceeds the maximum number of tokens allowed",
        "Input length 300000 exceeds the maximum allowed input length",
        "Input length exceeds model's maximum context length",
        "the request exceeds the available context size, try increasing it",
        "the prompt is longer than the context length",
        "This model's maximum prompt length is 131072",
        "Please reduce the length of the messages or completion.",
        "context window exceeds limit",
        "prompt too long; exceeded max context length by 12 tokens",
        "tokens to keep is greater than the context length",
    ];
    let codes = ["context_length_exceeded", "1261"];
    let by_code =
        codes.map(|code| Turn::http(400, format!("{:#}", json!({"error": {"code": code}}))));
    let by_status = [Turn::http(413, ""), Turn::error(500, "no user query found in messages")];
    for turn in
        messages.map(|text| Turn::error(400, text)).into_iter().chain(by_code).chain(by_status)
    {
        let error = failure(turn).await;
        assert_eq!(error.fault, Fault::Overflow, "{error}");
    }
    for name in ALL {
        let fake = Fake::builder().max_tokens(10).script([]);
        let error = Talk::new().step(&builder(name, &fake).build().unwrap()).await.unwrap_err();
        assert_eq!(error.fault, Fault::Overflow, "{error}");
    }
}

#[tokio::test]
async fn a_throttle_is_told_from_an_empty_balance_and_a_bad_key() {
    let quota = |message| json!({"code": "insufficient_quota", "message": message});
    let gemini =
        |id| json!({"message": "You exceeded your current quota", "details": [{"quotaId": id}]});
    let cases = [
        (429, quota("You exceeded your current quota"), Fault::Billing),
        (
            429,
            quota("You exceeded your current quota, see error-code#token-limit"),
            Fault::Transient,
        ),
        (429, gemini("RequestsPerMinute"), Fault::Transient),
        (429, gemini("RequestsPerDay"), Fault::Billing),
        (429, json!({"code": "1113", "message": "余额不足或无可用资源包"}), Fault::Billing),
        (429, json!("Too many tokens; reduce the length of the messages"), Fault::Transient),
        (402, json!("Add credits"), Fault::Billing),
        (400, json!("Your credit balance is too low"), Fault::Billing),
        (401, json!("Who?"), Fault::Auth),
        (400, json!("API key not valid."), Fault::Auth),
        (400, json!("the valid range of max_tokens is [1, 8192]"), Fault::Fatal),
        (408, json!("x"), Fault::Transient),
        (409, json!("x"), Fault::Transient),
        (529, json!({"type": "overloaded_error"}), Fault::Transient),
    ];
    for (status, error, fault) in cases {
        let error = failure(Turn::http(status, json!({"error": error}).to_string())).await;
        assert_eq!(error.fault, fault, "{error}");
    }
}

#[tokio::test]
async fn the_wait_is_read_from_headers_or_the_body_and_nonsense_is_ignored() {
    let busy = || Turn::error(429, "busy");
    let in_body = json!([{"error": {"details": [{"retryDelay": "4.5s"}]}}]);
    let cases = [
        (busy().header("retry-after", "9").header("retry-after-ms", "250"), Some(250)),
        (busy().header("retry-after", "1.5"), Some(1500)),
        (Turn::http(429, in_body.to_string()), Some(4500)),
        (busy().header("retry-after", "-1"), None),
        (busy().header("retry-after", "inf"), None),
        (busy().header("retry-after", "NaN"), None),
    ];
    for (turn, wait) in cases {
        assert_eq!(failure(turn).await.retry_after_ms, wait);
    }
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(7200));
    let wait = failure(busy().header("retry-after", &date)).await.retry_after_ms.unwrap();
    assert!((3_600_000..=7_200_000).contains(&wait));
}

#[tokio::test]
async fn a_refused_key_is_explained_and_not_repeated() {
    let fake = Fake::script([Turn::error(401, &format!("Incorrect key: {KEY}."))]);
    let builder = Hosted::builder("deepseek/x").environment([("DEEPSEEK_API_KEY", KEY)]);
    let error = Talk::new().step(&builder.base_url(fake.url()).build().unwrap()).await.unwrap_err();
    let expected = "deepseek/x answered HTTP 401: Incorrect key: [key]. \
        Check the key in DEEPSEEK_API_KEY, and that it is for this host.";
    assert_eq!(error.message, expected);
}

#[tokio::test]
async fn a_cut_or_silent_stream_is_a_passing_fault() {
    for name in ALL {
        let provider = name.split('/').next().unwrap();
        let config =
            format!("providers.{provider} = {{ idle_timeout_s = 1, first_token_timeout_s = 1 }}");
        for (turn, words) in
            [(read("a").cut(), "cut"), (read("a").then_silence(), "nothing for 1 s")]
        {
            let fake = Fake::script([turn]);
            let builder = builder(name, &fake);
            let builder =
                if words == "cut" { builder } else { builder.providers(providers(&config)) };
            let error = Talk::new().step(&builder.build().unwrap()).await.unwrap_err();
            assert!(error.fault == Fault::Transient && error.message.contains(words), "{error}");
        }
    }
}

#[tokio::test]
async fn a_whole_reply_counts_though_the_server_never_ends_the_body() {
    let turn =
        Turn::sse("data: {\"choices\":[{\"delta\":{\"content\":\"ok\"}}]}\n\ndata: [DONE]\n\n");
    assert_eq!(Talk::new().meet(CHAT, turn.then_silence()).await.unwrap().text(), "ok");
}

#[tokio::test]
async fn a_kept_connection_that_the_server_closed_is_replaced_once() {
    let fake =
        Fake::script([read("a"), Turn::hang_up(), read("b"), Turn::hang_up(), Turn::hang_up()]);
    let (model, mut talk) = (builder(CHAT, &fake).build().unwrap(), Talk::new());
    talk.step(&model).await.unwrap();
    talk.step(&model).await.unwrap();
    assert_eq!((talk.step(&model).await.unwrap_err().fault, fake.count()), (Fault::Transient, 5));
}

#[tokio::test]
async fn a_redirect_is_not_followed_with_the_key() {
    let elsewhere = Fake::script([]);
    let error = failure(Turn::http(307, "").header("location", &elsewhere.url())).await;
    assert!(error.fault == Fault::Fatal && error.message.contains("base URL"), "{error}");
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_the_secrets_in_its_url() {
    // The test keeps the port, and never listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let url = format!("http://user:SECRET@{address}/v1?key=SECRET");
    let model = Hosted::builder(CHAT).environment([]).base_url(url).build().unwrap();
    let error = Talk::new().step(&model).await.unwrap_err();
    assert_eq!(error.fault, Fault::Transient);
    assert!(error.message.contains(&format!("{address}/v1")) && !error.message.contains("SECRET"));
}

#[tokio::test]
async fn a_reply_to_a_prompt_that_ollama_cut_is_discarded_as_an_overflow() {
    let fake =
        Fake::with(|request| Turn::answer("ok").usage([2051, 2051, 16_000][request.index], 1));
    let model = builder("ollama/scripted", &fake).build().unwrap();
    let mut talk = Talk::new();
    talk.notice(&"word ".repeat(16_000));
    for fault in [Some(Fault::Overflow), Some(Fault::Overflow), None] {
        assert_eq!(talk.step(&model).await.err().map(|error| error.fault), fault);
    }
    assert!(matches!(&talk.statuses()[..], [line] if line.contains("OLLAMA_CONTEXT_LENGTH")));
}

#[tokio::test]
async fn keep_alives_neither_put_off_the_idle_timeout_nor_hold_a_finished_reply() {
    let step = async |name: &str, turn: Turn| {
        let (provider, fake) = (name.split('/').next().unwrap(), Fake::script([turn]));
        let config = providers(&format!("providers.{provider}.idle_timeout_s = 1"));
        Talk::new().step(&builder(name, &fake).providers(config).build().unwrap()).await
    };
    for name in ALL {
        let error = step(name, read("a").then_pings(false)).await.unwrap_err();
        assert!(error.fault == Fault::Transient && error.message.contains("for 1 s"), "{error}");
    }
    let finished = async |name| {
        Talk::new().meet(name, Turn::answer("ok").then_pings(true)).await.unwrap().text()
    };
    let texts = tokio::join!(finished(CHAT), finished(RESPONSES), finished(MESSAGES));
    assert_eq!(<[_; 3]>::from(texts), ["ok"; 3]);
}

#[tokio::test]
async fn a_limit_by_the_minute_is_waited_out_and_one_of_hours_is_not() {
    let glm =
        |code| Turn::http(429, json!({"error": {"code": code, "message": "上限"}}).to_string());
    let cases = [
        (Turn::error(429, "Too many requests"), Retry::OverAMinute),
        (sse(&[json!({"error": {"type": "rate_limit_error"}})]), Retry::OverAMinute),
        (glm("1302"), Retry::OverAMinute),
        (glm("1308"), Retry::Never),
        (glm("1310"), Retry::Never),
        (Turn::error(403, "You've reached your usage limit for this cycle"), Retry::Never),
        (Turn::error(503, "x").header("x-should-retry", "false"), Retry::Never),
        (Turn::error(503, "x").header("x-should-retry", "true"), Retry::Soon),
    ];
    for (turn, retry) in cases {
        let error = failure(turn).await;
        assert_eq!((error.fault, error.retry), (Fault::Transient, retry), "{error}");
    }
}

#[tokio::test]
async fn a_policy_stop_is_known_in_a_stream_and_its_403_is_not_about_the_key() {
    for code in ["misalignment_policy_violation", "cyber_policy", "bio_policy"] {
        let error =
            json!({"code": code, "message": "Blocked over an image; see the rate limit page."});
        let turns = [
            sse(&[json!({"type": "response.failed", "response": {"error": error}})]),
            sse(&[json!({"type": "error", "code": code})]),
            Turn::http(403, json!({"error": error}).to_string()),
        ];
        for turn in turns {
            let error = Talk::new().meet(RESPONSES, turn).await.unwrap_err();
            assert!(error.fault == Fault::Policy && !error.message.contains("key"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_filter_on_the_input_is_told_from_one_on_the_output() {
    let cases = [
        (
            "data_inspection_failed",
            "Input data may contain inappropriate content.",
            Fault::Filtered,
        ),
        ("data_inspection_failed", "Output data may contain inappropriate content.", Fault::Policy),
        ("invalid_request_error", "Content Exists Risk", Fault::Filtered),
        ("1301", "可能包含不安全或敏感内容", Fault::Filtered),
    ];
    for (code, message, fault) in cases {
        let body = json!({"error": {"code": code, "message": message}});
        assert_eq!(failure(Turn::http(400, body.to_string())).await.fault, fault, "{message}");
    }
}

#[tokio::test]
async fn a_model_that_takes_no_tools_in_chat_completions_is_pointed_to_responses() {
    let error = Talk::new().meet("openai-chat/gpt-5.6-sol", read("a")).await.unwrap_err();
    assert!(error.message.contains("use openai/gpt-5.6-sol"), "{error}");
    Talk::new().meet("openai/gpt-5.6-sol", read("a")).await.unwrap();
}

#[tokio::test]
async fn the_picture_of_a_failed_call_reaches_anthropic() {
    let mut talk = Talk::new();
    talk.meet(MESSAGES, read("a")).await.unwrap();
    *talk.last_observation() = Observation::error(ErrorCode::CommandFailed, "no such button");
    talk.last_observation().images.push(picture());
    let fake = Fake::script([Turn::answer("ok")]);
    talk.step(&builder(MESSAGES, &fake).build().unwrap()).await.unwrap();
    assert!(
        fake.rejections().is_empty()
            && fake.requests()[0].body.to_string().contains(&picture().data)
    );
}

#[tokio::test]
async fn ollama_dropping_only_the_oldest_messages_is_seen_from_its_window() {
    let running = json!({"models": [{"name": "m", "context_length": 4096}]});
    let fake =
        Fake::builder().page("/api/ps", [running]).with(|_| Turn::answer("ok").usage(3900, 1));
    let model = builder("ollama/m", &fake).build().unwrap();
    for (tokens, fault) in [(3900, None), (5000, Some(Fault::Overflow))] {
        let context = Context::from_prompt("oak ".repeat(tokens));
        let mut request = Request::new(&context, 100);
        request.input_tokens = tokens as u64;
        let reply = model.reply(request, &Progress::default()).await;
        assert_eq!(reply.err().map(|error| error.fault), fault);
    }
}
