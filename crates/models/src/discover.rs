//! Asks a server for the window that it really gives a model, and for the model's size.

use std::num::NonZeroU64;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use windlass_core::Money;

use crate::stream::items;
use crate::transport::Endpoint;
use crate::{Discovery, ModelConfig, PriceConfig};

const TO_ANSWER: Duration = Duration::from_secs(5);
const TO_LOAD: Duration = Duration::from_secs(300);

impl Discovery {
    /// What the server says of the model called `id`. A server that says nothing is no error.
    pub(crate) async fn ask(self, server: &Endpoint, id: &str, may_load: bool) -> ModelConfig {
        let ask =
            |path, body| async move { timeout(TO_ANSWER, server.ask(path, body)).await.ok()? };
        let mut model = ModelConfig::default();
        match self {
            Self::None => {}
            Self::Models => {
                let list = ask("v1/models", None).await.unwrap_or_default();
                // OpenRouter's `:nitro` and the like only choose a route.
                let named = |id: &str| items(&list["data"]).iter().find(|it| it["id"] == id);
                if let Some(entry) = named(id).or_else(|| named(id.rsplit_once(':')?.0)) {
                    model = listed(entry);
                }
            }
            Self::Llamacpp => {
                let props = ask("props", None).await.unwrap_or_default();
                model.context_window = tokens(&props["default_generation_settings"]["n_ctx"]);
                let list = ask("v1/models", None).await.unwrap_or_default();
                model.weights = list["data"][0]["meta"]["n_params"].as_u64();
            }
            Self::Ollama => {
                // Ollama picks the window as it loads a model, often far below the model's own.
                let loaded = || async { running(&ask("api/ps", None).await?, id) };
                let named = || Some(json!({"model": id, "stream": false}));
                model = loaded().await.unwrap_or_default();
                if model.context_window.is_none() && may_load {
                    let _ = timeout(TO_LOAD, server.ask("api/generate", named())).await;
                    model = loaded().await.unwrap_or_default();
                }
                if model.context_window.is_none() {
                    model.context_window =
                        ask("api/show", named()).await.as_ref().and_then(num_ctx);
                }
            }
        }
        model
    }
}

fn tokens(count: &Value) -> Option<NonZeroU64> {
    NonZeroU64::new(count.as_u64()?)
}

fn listed(entry: &Value) -> ModelConfig {
    let route = &entry["top_provider"];
    let windows = [&entry["max_model_len"], &entry["context_length"], &route["context_length"]];
    let rate = |name: &str| {
        let dollars = entry["pricing"][name].as_str()?.parse::<f64>().ok()?;
        // A router, whose price depends on the model that it picks, is listed at -1.
        (dollars >= 0.0).then(|| Money::from_dollars(dollars * 1e6))
    };
    let price = rate("prompt").zip(rate("completion")).map(|(input, output)| PriceConfig {
        input,
        output,
        cache_read: rate("input_cache_read"),
        cache_write: rate("input_cache_write"),
        ..PriceConfig::default()
    });
    let context_window = windows.into_iter().filter_map(tokens).min();
    ModelConfig { context_window, price, ..ModelConfig::default() }
}

fn running(running: &Value, id: &str) -> Option<ModelConfig> {
    let is_it = |name: &Value| {
        let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        name.as_str().map(untagged) == Some(untagged(id))
    };
    let found =
        items(&running["models"]).iter().find(|it| is_it(&it["name"]) || is_it(&it["model"]))?;
    let weights = found["details"]["parameter_size"].as_str().and_then(weights);
    Some(ModelConfig {
        context_window: tokens(&found["context_length"]),
        weights,
        ..ModelConfig::default()
    })
}

/// A size such as `3.1B` or `494.03M`.
fn weights(size: &str) -> Option<u64> {
    let number = size.replace('B', "e9").replace('M', "e6");
    Some(number.parse::<f64>().ok()? as u64)
}

/// The window that a model's own Modelfile sets.
fn num_ctx(shown: &Value) -> Option<NonZeroU64> {
    let mut lines = shown["parameters"].as_str()?.lines();
    lines.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok())
}
