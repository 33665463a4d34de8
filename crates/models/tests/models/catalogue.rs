//! Windows and prices: listed, assumed, asked of the server, and updated.

use std::path::Path;

use windlass_core::{Money, Usage};
use windlass_models::Catalogue;

use crate::*;

fn hosted(name: &str) -> Hosted {
    let builder = Hosted::builder(name).environment([]).api_key(KEY);
    builder.base_url("https://example.com/v1").build().unwrap()
}

fn cost(model: &Hosted, input: u64, output: u64) -> f64 {
    model.info().price.unwrap().of(&Usage::new(input, output)).dollars()
}

fn is_current(name: &str) -> bool {
    // By the catalogue's own date, so that the test does not age.
    let (providers, today) = (Providers::default(), Catalogue::default().date().to_owned());
    let listing = providers.models().into_iter().find(|listing| listing.name == name);
    listing.is_some_and(|listing| listing.retires.is_none_or(|day| day > today))
}

#[test]
fn every_line_of_the_built_in_catalogue_can_be_read() {
    Catalogue::parse(Catalogue::default().to_string()).unwrap();
}

#[test]
fn every_default_model_is_current_and_needs_no_warning() {
    for preset in Providers::default().list() {
        let Some(name) = preset.default_model.map(|it| format!("{}/{it}", preset.name)) else {
            continue;
        };
        assert!(is_current(&name), "{name}");
        assert!(!hosted(&name).warnings().concat().contains("no known"), "{name}");
    }
}

fn read_all(path: &Path, texts: &mut Vec<(String, String)>) {
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| read_all(&entry.unwrap().path(), texts));
    } else if let Ok(text) = std::fs::read_to_string(path) {
        // What follows this line in a source file is its tests, which make names up.
        let shipped = text.split("#[cfg(test)]").next().unwrap();
        texts.push((path.display().to_string(), shipped.into()));
    }
}

#[test]
fn every_model_that_the_manual_or_the_help_names_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut texts = Vec::new();
    let places = "README.md README.zh-CN.md docs examples crates/cli/src crates/host/src \
        crates/temporal/src crates/windlass/src crates/windlass/examples";
    places.split(' ').for_each(|place| read_all(&root.join(place), &mut texts));
    let listed = Providers::default().list().into_iter().filter(|it| it.default_model.is_some());
    let providers: Vec<_> = listed.map(|preset| preset.name).collect();
    let pattern = format!(r"[ `\x22=]((?:{})/[a-z][a-z0-9./-]*[a-z0-9])", providers.join("|"));
    let (pattern, mut found) = (regex::Regex::new(&pattern).unwrap(), 0);
    let mut stale = Vec::new();
    for (path, text) in &texts {
        let names: Vec<_> = pattern.captures_iter(text).map(|it| it[1].to_owned()).collect();
        found += names.len();
        stale.extend(
            names.iter().filter(|name| !is_current(name)).map(|name| format!("{path}: {name}")),
        );
    }
    assert!(found > 0 && stale.is_empty(), "{stale:#?}");
}

#[test]
fn a_long_request_is_charged_wholly_at_its_tier() {
    let gpt = hosted("openai/gpt-5.5");
    assert_eq!((cost(&gpt, 500_000, 10_000), cost(&gpt, 272_000, 0)), (5.45, 1.36));
    let qwen = hosted("qwen/qwen3-coder-plus");
    assert_eq!(
        [10_000, 100_000, 200_000, 500_000].map(|n| cost(&qwen, n, 0)),
        [0.01, 0.18, 0.6, 3.0]
    );
}

#[tokio::test]
async fn only_openrouters_bill_replaces_the_price() {
    let own_key =
        json!({"cost": 0.01, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.2}});
    let cases = [
        ("openrouter/a/b", json!({"cost": 0.5}), Some(0.5)),
        ("openrouter/a/b", own_key, Some(0.21)),
        ("openrouter/a/b", json!({"cost": 0.01, "is_byok": true}), None),
        ("openrouter/a/b", json!({"cost": -1}), None),
        (CHAT, json!({"cost": 500}), None),
    ];
    for (name, usage, billed) in cases {
        let chunk = json!({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]});
        let reply = Talk::new().meet(name, sse(&[chunk, json!({"usage": usage})])).await.unwrap();
        assert_eq!(reply.usage.cost_usd, billed.map(Money::from_dollars));
    }
}

#[test]
fn an_unlisted_model_is_announced_and_costs_no_less_than_any_of_its_relatives() {
    let cases = [
        ("anthropic/claude-opus-9", "anthropic/claude-opus-"),
        ("anthropic/claude-unheard-of", "anthropic/claude-"),
        ("bedrock/us.anthropic.claude-sonnet-9-v1:0", "bedrock/anthropic.claude-sonnet-"),
        ("compatible/Vendor/Claude-Sonnet-9", "anthropic/claude-sonnet-"),
        ("glm/glm-9", "glm/glm-5"),
    ];
    for (name, family) in cases {
        let model = hosted(name);
        let all = Providers::default().models();
        let relatives = all.iter().filter(|it| it.name.starts_with(family) && !it.is_retired());
        let costs: Vec<_> = relatives.map(|it| cost(&hosted(&it.name), 50_000, 2000)).collect();
        assert!(
            costs.len() > 1 && costs.iter().all(|it| *it <= cost(&model, 50_000, 2000)),
            "{name}"
        );
        assert!(model.info().context_window >= 200_000, "{name}");
        assert!(model.warnings()[0].contains("no known window or price"), "{name}");
    }
}

#[test]
fn a_model_with_no_relative_is_free_only_on_a_private_server_that_gets_no_key() {
    let price = |name: &str, url: &str, key: &str| {
        let builder = Hosted::builder(name).environment([("WINDLASS_API_KEY", key)]);
        builder.base_url(url).build().unwrap().info().price
    };
    assert!(cost(&hosted("azure/my-deployment"), 1_000_000, 0) >= 5.0);
    assert!(price(CHAT, "https://example.com/v1", "").is_some());
    assert!(price(CHAT, "http://localhost:4000/v1", KEY).is_some());
    assert!(price("compatible/claude-opus-9", "http://localhost:4000/v1", "").is_some());
    assert!(price(CHAT, "http://localhost:4000/v1", "").is_none());
    assert!(price("vllm/qwen3", "https://example.com/v1", "").is_none());
}

#[tokio::test]
async fn a_retired_name_gets_its_successor_in_the_error() {
    let cases = [
        ("deepseek/deepseek-chat", "was retired on 2026-07-24; use deepseek/deepseek-flash"),
        ("qwen/qwen3-coder-plus", "use qwen/qwen3.8-max"),
        ("kimi-coding/k2p7", "use kimi-coding/kimi-for-coding"),
    ];
    for (name, advice) in cases {
        let error = Talk::new().meet(name, Turn::answer("ok")).await.unwrap_err();
        assert!(error.message.contains(advice), "{error}");
    }
    assert!(hosted(cases[0].0).warnings()[0].contains(cases[0].1));
}

#[tokio::test]
async fn a_server_is_asked_for_its_real_window() {
    let running = json!({"models": [{"name": "other:1b", "context_length": 1}, {"name": "m:latest", "context_length": 40_000}]});
    let routed = json!({"id": "a/m", "context_length": 90_000, "top_provider": {"context_length": 50_000},
        "pricing": {"prompt": "0.000002", "completion": "0.00001"}});
    let cases = [
        (
            "vllm/m",
            "/v1/models",
            vec![json!({"data": [{"id": "m", "max_model_len": 20_000}]})],
            20_000,
        ),
        (
            "llamacpp/m",
            "/props",
            vec![json!({"default_generation_settings": {"n_ctx": 70_000}})],
            70_000,
        ),
        ("ollama/m", "/api/ps", vec![running.clone()], 40_000),
        ("ollama/m", "/api/ps", vec![json!({"models": []}), running], 40_000),
        (
            "ollama/m",
            "/api/show",
            vec![json!({"parameters": "top_k 20\nnum_ctx    60000"})],
            60_000,
        ),
        ("openrouter/a/m:nitro", "/v1/models", vec![json!({"data": [routed]})], 50_000),
    ];
    for (name, path, bodies, window) in cases {
        let fake = Fake::builder().page(path, bodies).script([]);
        let model =
            builder(name, &fake).base_url(fake.url() + "/v1").build().unwrap().discover(true).await;
        assert_eq!((model.info().context_window, model.warnings()), (window, vec![]), "{name}");
        assert_eq!(
            model.info().price.map(|it| it.input.dollars()),
            name.contains(':').then_some(2.0)
        );
    }
}

#[tokio::test]
async fn a_server_that_gives_less_than_the_user_says_wins_and_a_mute_one_is_announced() {
    let fake = Fake::builder()
        .page("/api/ps", [json!({"models": [{"name": "m", "context_length": 4096}]})])
        .script([]);
    let small =
        builder("ollama/m", &fake).context_window(64_000).build().unwrap().discover(true).await;
    assert!(
        small.info().context_window == 4096
            && small.warnings()[0].contains("OLLAMA_CONTEXT_LENGTH")
    );
    let mute = builder("vllm/m", &fake).build().unwrap().discover(true).await;
    assert!(mute.warnings()[0].contains("assumes a window of 32768 tokens"));
}

#[test]
fn a_model_that_ollama_hands_on_to_its_cloud_is_not_taken_to_be_free() {
    let build = |name| windlass_models::Hosted::builder(name).environment([]).build().unwrap();
    for name in ["ollama/glm-5.2:cloud", "ollama/gpt-oss:120b-cloud", "ollama/novel:cloud"] {
        let model = build(name);
        assert!(model.info().price.unwrap().output.dollars() > 0.0, "{name}");
        assert!(model.warnings()[0].contains("--price"), "{name}");
    }
    assert_eq!(build("ollama/word-cloud").info().price, None);
}

#[tokio::test]
async fn an_update_adds_and_reprices_models_and_keeps_the_rest() {
    let entry = json!({"litellm_provider": "zai", "mode": "chat", "supports_function_calling": true,
        "max_input_tokens": 123_000, "input_cost_per_token": 7e-6, "output_cost_per_token": 9e-6,
        "input_cost_per_token_above_100k_tokens": 1e-5, "output_cost_per_token_above_100k_tokens": 2e-5});
    let table = json!({"sample_spec": {"mode": 1}, "zai/glm-new": entry, "zai/glm-5.3": entry, "zai/a\tb": entry});
    let fake = Fake::builder().page("/table", [table]).page("/empty", [json!({})]).script([]);
    let old = Catalogue::default();
    let new = old.updated_from(&(fake.url() + "/table")).await.unwrap();
    let providers = Providers::default().with_catalogue(Catalogue::parse(new.to_string()).unwrap());
    for name in ["glm/glm-new", "glm-cn/glm-5.3"] {
        let model = builder(name, &fake).providers(providers.clone()).build().unwrap();
        let figures =
            (model.info().context_window, cost(&model, 100_000, 0), cost(&model, 110_000, 0));
        assert_eq!(figures, (123_000, 0.7, 1.1));
    }
    let changed = new.to_string().lines().filter(|line| line.contains("123000")).count();
    assert_eq!(
        (changed, new.to_string().lines().count()),
        (4, old.to_string().lines().count() + 2)
    );
    for (path, why) in [("/empty", "no model"), ("/gone", "HTTP 404")] {
        let error = old.updated_from(&(fake.url() + path)).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_saved_catalogue_that_is_damaged_or_older_than_the_program_is_not_used() {
    let text = Catalogue::default().to_string();
    assert!(Catalogue::parse(text[..text.len() - 9].into()).is_err());
    assert!(Catalogue::parse(String::new()).is_err());
    assert_eq!(Catalogue::parse("# date: 2020-01-01\n".into()).unwrap().to_string(), text);
}
