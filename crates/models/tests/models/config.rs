//! Presets, the catalogue, and the user's changes to both.

use windlass_core::Money;
use windlass_models::{ModelConfig, ProviderConfig, Reasoning};

use crate::*;

fn offline(name: &str) -> HostedBuilder {
    Hosted::builder(name).environment([])
}

#[test]
fn every_preset_builds_and_names_its_missing_key() {
    for preset in Providers::default().list() {
        let name = format!("{}/model", preset.name);
        let Some(base_url) = preset.base_url.filter(|url| !url.contains('{')) else { continue };
        let model = offline(&name).api_key(KEY).build().unwrap();
        assert!(format!("{model:?}").contains(&base_url) && !format!("{model:?}").contains(KEY));
        let error = offline(&name).build().err().map(|error| error.to_string());
        let named = error.is_some_and(|error| error.contains(&preset.key_variables[0]));
        assert_eq!(named, base_url.starts_with("https"), "{name}");
    }
}

#[test]
fn a_mistake_says_what_to_do() {
    let circle = providers("providers.a.like = 'b'\nproviders.b.like = 'a'");
    let cases = [
        (offline("gpt-5"), "PROVIDER/NAME"),
        (offline("openai/"), "PROVIDER/NAME"),
        (offline("opnai/x"), "openai, "),
        (offline(CHAT), "--base-url"),
        (offline(CHAT).base_url("localhost:8000"), "http://localhost:8000/v1"),
        (offline("openai/x").environment([("OPENAI_API_KEY", " ")]), "set OPENAI_API_KEY"),
        (
            offline("openai/x").environment([("OPENAI_API_KEY", "密钥")]),
            "OPENAI_API_KEY can't be sent",
        ),
        (offline("ollama/x").context_window(0), "more than 0"),
        (offline("a/x").providers(circle), "circle"),
    ];
    for (builder, words) in cases {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert!(toml::from_str::<ProviderConfig>("base_uri = 'x'").is_err());
    assert!(toml::from_str::<ModelConfig>("price = { input = -1, output = 1 }").is_err());
}

#[test]
fn the_route_is_added_once_and_v1_only_for_messages() {
    let cases = [
        (CHAT, "http://host/v4/", "http://host/v4/chat/completions"),
        (CHAT, "http://host/v1/chat/completions", "http://host/v1/chat/completions"),
        (RESPONSES, "http://host", "http://host/responses"),
        (MESSAGES, "http://host/anthropic", "http://host/anthropic/v1/messages"),
        (MESSAGES, "http://host/v1", "http://host/v1/messages"),
    ];
    for (name, base, url) in cases {
        let model = offline(name).api_key(KEY).base_url(base).build().unwrap();
        assert_eq!(format!("{model:?}"), format!("{name} at {url}"));
    }
}

#[tokio::test]
async fn each_key_travels_in_one_header_of_its_providers_kind() {
    let bearer = Some("Bearer k");
    let cases = [
        (CHAT, vec![("OPENAI_API_KEY", "k")], (None, None)),
        (CHAT, vec![("WINDLASS_API_KEY", "k\n")], (bearer, None)),
        ("gemini/x", vec![("GOOGLE_API_KEY", "k")], (bearer, None)),
        (MESSAGES, vec![("ANTHROPIC_AUTH_TOKEN", "k")], (bearer, None)),
        (
            MESSAGES,
            vec![("ANTHROPIC_AUTH_TOKEN", "t"), ("ANTHROPIC_API_KEY", "k")],
            (None, Some("k")),
        ),
    ];
    for (name, variables, expected) in cases {
        let fake = Fake::script([Turn::answer("ok")]);
        let model =
            Hosted::builder(name).environment(variables).base_url(fake.url()).build().unwrap();
        Talk::new().step(&model).await.unwrap();
        let request = &fake.requests()[0];
        assert_eq!((request.header("authorization"), request.header("x-api-key")), expected);
    }
}

#[tokio::test]
async fn a_users_provider_has_its_own_headers_and_fields() {
    let fake = Fake::script([Turn::answer("ok")]);
    let providers = providers(&format!(
        "[providers.corp]
        like = 'openai-chat'
        base_url = '{}/v1?api-version=1'
        key_env = 'CORP_KEY'
        key_header = 'api-key'
        headers = {{ x-team = 'tools' }}
        env_headers = {{ x-token = 'CORP_TOKEN' }}
        body = {{ temperature = 0.5, extra = {{ a = 1 }} }}
        omit = ['stream_options']
        [models.'corp/gpt-4o']
        body = {{ extra = {{ b = 2 }} }}",
        fake.url()
    ));
    assert!(
        ["CORP_KEY", "CORP_TOKEN", "KIMI_API_KEY"]
            .iter()
            .all(|it| providers.key_variables().contains(&it.to_string()))
    );
    let variables = [("CORP_KEY", "k"), ("CORP_TOKEN", "t"), ("OPENAI_BASE_URL", "not inherited")];
    let model =
        Hosted::builder("corp/gpt-4o").environment(variables).providers(providers).build().unwrap();
    Talk::new().step(&model).await.unwrap();
    let request = &fake.requests()[0];
    assert_eq!(request.path, "/v1/chat/completions?api-version=1");
    let headers =
        ["api-key", "x-team", "x-token", "authorization"].map(|name| request.header(name));
    assert_eq!(headers, [Some("k"), Some("tools"), Some("t"), None]);
    let fields = ["temperature", "extra", "stream_options"].map(|name| &request.body[name]);
    assert_eq!(json!(fields), json!([0.5, {"a": 1, "b": 2}, null]));
    assert!(model.info().price.is_some());
}

#[test]
fn a_window_and_price_come_from_the_option_the_config_the_catalogue_or_the_default() {
    let info = |builder: HostedBuilder| builder.api_key(KEY).build().unwrap().info();
    let unknown = info(offline("openai/unheard-of"));
    assert_eq!((unknown.context_window, unknown.max_output), (32_768, 8_192));
    for name in ["openai/gpt-4o", "openai/gpt-4o-2031-01-01"] {
        let listed = info(offline(name));
        assert_eq!((listed.context_window, listed.max_output), (128_000, 16_384));
        assert!(listed.price.is_some_and(|price| price.cache_read < price.input));
    }
    let config =
        "models.'openai/gpt-4o' = { context_window = 9000, price = { input = 1, output = 2 } }";
    let configured = || offline("openai/gpt-4o").providers(providers(config));
    let own = info(configured());
    assert_eq!((own.context_window, own.max_output), (9000, 16_384));
    assert_eq!(own.price.unwrap().output, Money::from_dollars(2.0));
    let price = "3,4".parse().unwrap();
    let given = info(configured().context_window(5000).price(price));
    assert_eq!((given.context_window, given.price), (5000, Some(price)));
}

#[tokio::test]
async fn a_level_of_reasoning_is_said_in_each_models_own_terms() {
    use Reasoning::{High, Low, Medium, Off};
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    let cases = [
        (CHAT, Medium, json!({"reasoning_effort": "medium"})),
        ("openai/gpt-5.4", Off, json!({"reasoning": {"effort": "none"}})),
        ("openai/gpt-5", Off, json!({"reasoning": {"effort": "minimal", "summary": "auto"}})),
        ("openai/o3", High, json!({"reasoning": {"effort": "high", "summary": "auto"}})),
        ("openai/gpt-4o", High, json!({})),
        (
            "anthropic/claude-haiku-4-5",
            High,
            json!({"thinking": {"type": "enabled", "budget_tokens": 6144}}),
        ),
        ("anthropic/claude-haiku-4-5", Off, json!({"thinking": {"type": "disabled"}})),
        (
            "anthropic/claude-fable-5",
            Off,
            json!({"thinking": adaptive, "output_config": {"effort": "low"}}),
        ),
        (MESSAGES, High, json!({"thinking": adaptive, "output_config": {"effort": "high"}})),
        (
            "deepseek/deepseek-v4-pro",
            Low,
            json!({"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ),
        ("kimi/kimi-k3", High, json!({"reasoning_effort": "high"})),
        ("kimi/kimi-k3", Off, json!({"reasoning_effort": "low"})),
        ("kimi/kimi-k2.7-code", Off, json!({})),
        ("kimi/kimi-k2.6", Off, json!({"thinking": {"type": "disabled"}})),
        ("kimi-coding/k3", Medium, json!({"reasoning_effort": "high"})),
        (
            "qwen/qwen3.8-max",
            Medium,
            json!({"enable_thinking": true, "reasoning_effort": "medium"}),
        ),
        ("qwen/qwen3.7-max", Low, json!({"enable_thinking": true, "thinking_budget": 2048})),
        ("glm/glm-5.2", High, json!({"reasoning_effort": "high"})),
        ("glm-coding/glm-5.3", Off, json!({"reasoning_effort": "low"})),
        ("glm/glm-9", Off, json!({"reasoning_effort": "low"})),
        ("glm/glm-4.7", High, json!({})),
        (
            "anthropic/claude-sonnet-5-5",
            Off,
            json!({"thinking": adaptive, "output_config": {"effort": "low"}}),
        ),
        ("gemini/gemini-3.8-flash", Off, json!({"reasoning_effort": "low"})),
        ("glm/scripted", Off, json!({"thinking": {"type": "disabled"}})),
        ("qwen/scripted", Low, json!({"enable_thinking": true, "thinking_budget": 2048})),
        ("openrouter/a/b", Low, json!({"reasoning": {"effort": "low"}})),
    ];
    for (name, level, expected) in cases {
        let unset = Talk::new().body(name).await;
        let mut body = Talk::new().sent(name, |builder| builder.reasoning(level)).await.body;
        body.as_object_mut().unwrap().retain(|key, value| unset.get(key) != Some(value));
        assert_eq!(body, expected, "{name}");
    }
}

#[tokio::test]
async fn a_level_of_reasoning_that_cannot_be_set_is_not_dropped_in_silence() {
    use Reasoning::{High, Off};
    for (name, level, warnings) in
        [("openai/gpt-4o", High, 1), ("glm/glm-5.3", Off, 1), ("glm/glm-5.3", High, 0)]
    {
        let mut talk = Talk::new();
        talk.sent(name, |builder| builder.reasoning(level)).await;
        let statuses = talk.statuses();
        assert_eq!(statuses.iter().filter(|line| line.contains("--reasoning")).count(), warnings);
    }
}

#[tokio::test]
async fn caching_and_encrypted_reasoning_are_asked_for_only_where_they_exist() {
    let cases = [
        ("openrouter/anthropic/scripted", "cache_control", true),
        ("openrouter/qwen/scripted", "cache_control", false),
        ("openai/gpt-5", "include", true),
        (RESPONSES, "include", true),
        ("openai/gpt-4o", "include", false),
        ("openai/gpt-4o", "prompt_cache_key", true),
    ];
    for (name, field, sent) in cases {
        assert_eq!(Talk::new().body(name).await.get(field).is_some(), sent, "{name}");
    }
}

#[tokio::test]
async fn glm_streams_its_calls_and_keeps_its_reasoning() {
    for name in ["glm/glm-5.3", "glm-coding-cn/glm-5.4"] {
        let body = Talk::new().body(name).await;
        let kept = json!({"type": "enabled", "clear_thinking": false});
        assert_eq!((&body["tool_stream"], &body["thinking"]), (&json!(true), &kept));
        let without_tools = Talk { tools: vec![], ..Talk::new() }.body(name).await;
        assert!(without_tools.get("tool_stream").is_none());
    }
}

#[tokio::test]
async fn azure_and_bedrock_need_only_a_key_and_a_place() {
    let variables = [
        ("AZURE_OPENAI_ENDPOINT", "https://a.example.com/"),
        ("AZURE_OPENAI_API_KEY", "k"),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_BEARER_TOKEN_BEDROCK", "t"),
    ];
    let cases = [
        ("azure/x", "a.example.com/openai/v1/responses", "api-key", "k"),
        (
            "bedrock/x",
            "bedrock-mantle.eu-west-1.api.aws/anthropic/v1/messages",
            "authorization",
            "Bearer t",
        ),
        (
            "bedrock-openai/x",
            "bedrock-mantle.eu-west-1.api.aws/openai/v1/responses",
            "authorization",
            "Bearer t",
        ),
    ];
    for (name, address, header, value) in cases {
        let configured = || Hosted::builder(name).environment(variables);
        assert_eq!(
            format!("{:?}", configured().build().unwrap()),
            format!("{name} at https://{address}")
        );
        let fake = Fake::script([Turn::answer("ok")]);
        Talk::new().step(&configured().base_url(fake.url()).build().unwrap()).await.unwrap();
        assert_eq!(fake.requests()[0].header(header), Some(value));
    }
    assert!(offline("bedrock/x").build().unwrap_err().to_string().contains("set AWS_REGION"));
}

#[test]
fn azures_endpoint_may_have_a_route_on_it() {
    let routes =
        ["", "/openai", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=1"];
    for (base, route) in ["https://openai.example.com", "https://example.com/team"]
        .into_iter()
        .flat_map(|base| routes.map(|route| (base, route)))
    {
        let endpoint = format!("{base}{route}");
        let variables = [("AZURE_OPENAI_ENDPOINT", &*endpoint), ("AZURE_OPENAI_API_KEY", "k")];
        let model = Hosted::builder("azure/x").environment(variables).build().unwrap();
        assert_eq!(format!("{model:?}"), format!("azure/x at {base}/openai/v1/responses"));
    }
}
