//! How each failure is classified and explained.

use std::time::{Duration, SystemTime};

use windlass_core::Fault;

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
async fn ollama_dropping_the_prompt_is_noticed_once_and_its_count_is_not_believed() {
    let fake =
        Fake::with(|request| Turn::answer("ok").usage([2051, 2051, 16_000][request.index], 1));
    let model = builder("ollama/scripted", &fake).build().unwrap();
    let mut talk = Talk::new();
    talk.notice(&"word ".repeat(16_000));
    for believed in [0, 0, 16_000] {
        assert_eq!(talk.step(&model).await.unwrap().usage.input_tokens, believed);
    }
    assert!(matches!(&talk.statuses()[..], [line] if line.contains("OLLAMA_CONTEXT_LENGTH")));
}
