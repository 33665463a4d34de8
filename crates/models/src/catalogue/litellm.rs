//! Updates a catalogue from LiteLLM's table of models.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use jiff::civil::Date;
use reqwest::Url;
use serde_json::{Map, Value};
use windlass_core::Money;

use super::{Catalogue, CatalogueEntry, CatalogueError, DATE_LINE, ModelConfig, today};
use crate::PriceConfig;
use crate::price::OffPeak;
use crate::stream::{items, text};

/// LiteLLM's names for providers, and the lists of ours that each fills.
const LISTS: &[(&str, &[&str])] = &[
    ("anthropic", &["anthropic"]),
    ("azure", &["azure"]),
    ("bedrock_mantle", &["amazon-bedrock"]),
    ("dashscope", &["alibaba"]),
    ("deepseek", &["deepseek"]),
    ("gemini", &["google"]),
    ("moonshot", &["moonshotai", "moonshotai-cn"]),
    ("openai", &["openai"]),
    ("qwen_ai_platform", &["alibaba-cn"]),
    ("zai", &["zai", "zhipuai"]),
];

impl Catalogue {
    /// Where LiteLLM publishes its table.
    pub const SOURCE: &str = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

    /// This catalogue with the models of the table at `source`, a URL or a file.
    pub async fn updated_from(&self, source: &str) -> Result<Self, CatalogueError> {
        let table = match Url::parse(source).ok().filter(|url| url.scheme().starts_with("http")) {
            Some(url) => crate::transport::download(url).await,
            None => std::fs::read(source).map_err(|error| error.to_string()),
        };
        let updated = table.and_then(|table| self.updated(&table));
        updated.map_err(|why| {
            CatalogueError(format!("can't update the catalogue from {source}: {why}"))
        })
    }

    fn updated(&self, table: &[u8]) -> Result<Self, String> {
        let table = windlass_text::decode(table, None).text;
        let table: Map<String, Value> = serde_json::from_str(&table)
            .map_err(|error| format!("it is not a JSON object ({error})"))?;
        let listed = |row: super::Row<'_>| {
            Some(((row.list.to_owned(), row.name.to_owned()), row.listing()?))
        };
        let mut all: BTreeMap<_, _> = self.rows().filter_map(listed).collect();
        let mut found = false;
        for (key, entry) in &table {
            let provider = LISTS.iter().find(|(name, _)| entry["litellm_provider"] == *name);
            let Some((provider, lists)) = provider else { continue };
            let Some(new) = listing(provider, key, entry) else { continue };
            found = true;
            for list in *lists {
                let old = all.entry((list.to_string(), new.name.clone())).or_insert(new.clone());
                // The table says little of how reasoning is set, so what is known stays.
                let reasoning = old.model.reasoning.take().or(new.model.reasoning.clone());
                let model = crate::provider::overlay(&old.model, &new.model);
                *old = CatalogueEntry { model: ModelConfig { reasoning, ..model }, ..new.clone() };
            }
        }
        if !found {
            return Err("it lists no model in LiteLLM's format".into());
        }
        let credits =
            self.text.lines().filter(|it| it.starts_with('#') && !it.starts_with(DATE_LINE));
        let mut text: String = credits.flat_map(|line| [line, "\n"]).collect();
        text += &format!("{DATE_LINE}{}\n", today().max(self.date().to_owned()));
        for ((list, _), CatalogueEntry { name, model, retires, successor }) in all {
            let model = serde_json::to_string(&model).map_err(|error| error.to_string())?;
            let cells =
                [list, name, retires.unwrap_or_default(), successor.unwrap_or_default(), model];
            text += &(cells.join("\t") + "\n");
        }
        Ok(Self { text: text.into() })
    }
}

fn listing(provider: &str, key: &str, entry: &Value) -> Option<CatalogueEntry> {
    // What is left of a longer path names a region or a tier of service.
    let own_name = |key: &str| {
        let name = key.strip_prefix(provider).and_then(|it| it.strip_prefix('/')).unwrap_or(key);
        let is_plain = name.chars().all(|char| char.is_ascii_graphic() && char != '/');
        (is_plain && !name.is_empty()).then(|| name.to_owned())
    };
    let retires = text(&entry["deprecation_date"]).and_then(|day| day.parse::<Date>().ok());
    let successor = text(&entry["successor_model"]).and_then(own_name);
    let calls_tools = entry["supports_function_calling"] == true;
    let is_chat = matches!(text(&entry["mode"]), Some("chat" | "responses"));
    let tokens = |field: &str| NonZeroU64::new(entry[field].as_f64()? as u64);
    let model = ModelConfig {
        weights: None,
        context_window: tokens("max_input_tokens"),
        max_output: tokens("max_output_tokens"),
        price: price(entry),
        images: entry["supports_vision"].as_bool(),
        reasoning: reasoning(entry),
        body: None,
    };
    let retires = retires.map(|day| day.to_string());
    let listing = CatalogueEntry { name: own_name(key)?, model, retires, successor };
    (is_chat && (calls_tools || listing.successor.is_some())).then_some(listing)
}

fn reasoning(entry: &Value) -> Option<Vec<String>> {
    let has = |feature: &str| entry[format!("supports_{feature}")] == true;
    let listed = items(&entry["reasoning_effort_levels"]).iter().filter_map(text);
    let mut controls: Vec<&str> = listed.collect();
    if controls.is_empty() {
        let by_effort = entry.get("supports_none_reasoning_effort").is_some();
        if !by_effort && !has("adaptive_thinking") {
            return None;
        }
        controls.extend(["low", "medium", "high"]);
        let more = ["none", "minimal"].into_iter();
        controls.extend(more.filter(|effort| has(&format!("{effort}_reasoning_effort"))));
    }
    if has("adaptive_thinking") && entry["thinking_always_on"] != true {
        controls.push("toggle");
    }
    Some(controls.into_iter().map(Into::into).collect())
}

/// The rates in the fields of `entry` whose names end in `suffix`.
fn rates(entry: &Value, suffix: &str) -> Option<PriceConfig> {
    let rate = |field: &str| {
        let dollars = entry[format!("{field}{suffix}")].as_f64().filter(|it| *it >= 0.0)?;
        Some(Money::from_dollars(dollars * 1e6))
    };
    // A zero here means that the cache has no rate of its own.
    let cache = |field| rate(field).filter(|rate| rate.dollars() > 0.0);
    Some(PriceConfig {
        input: rate("input_cost_per_token")?,
        output: rate("output_cost_per_token")?,
        cache_read: cache("cache_read_input_token_cost"),
        cache_write: cache("cache_creation_input_token_cost"),
        ..PriceConfig::default()
    })
}

fn price(entry: &Value) -> Option<PriceConfig> {
    let by_range = items(&entry["tiered_pricing"]).iter();
    let by_range =
        by_range.filter_map(|it| Some((it["range"][0].as_f64()? as u64, rates(it, "")?)));
    let by_suffix = entry.as_object()?.keys().filter_map(|field| {
        let suffix = field.strip_prefix("input_cost_per_token")?;
        let thousands: u32 =
            suffix.strip_prefix("_above_")?.strip_suffix("k_tokens")?.parse().ok()?;
        Some((u64::from(thousands) * 1000, rates(entry, suffix)?))
    });
    let mut tiers: BTreeMap<_, _> = by_range.chain(by_suffix).collect();
    let base = tiers.remove(&0).or_else(|| rates(entry, ""))?;
    let off_peak = off_peak(&entry["off_peak_pricing"]).map(Box::new);
    Some(PriceConfig { tiers: tiers.into_iter().collect(), off_peak, ..base })
}

fn off_peak(entry: &Value) -> Option<OffPeak> {
    let hour = |time: &str| {
        let (hours, minutes) = time.split_once(':')?;
        Some(f64::from(hours.parse::<u8>().ok()?) + f64::from(minutes.parse::<u8>().ok()?) / 60.0)
    };
    let mut hours = Vec::new();
    for window in items(&entry["windows"]).iter().chain([entry]) {
        let (spans, days) = (&window["hours_utc"], items(&window["weekdays"]));
        let applies = |day: &u8| days.is_empty() || days.contains(&(day + 1).into());
        for span in items(spans).iter().chain([spans]).filter_map(text) {
            let (start, end) = span.split_once('-')?;
            let (start, end) = (hour(start)?, hour(end)?);
            let end = if end <= start { end + 24.0 } else { end };
            let midnights = (0..7).filter(applies).map(|day| f64::from(day) * 24.0);
            hours.extend(midnights.map(|midnight| (midnight + start, midnight + end)));
        }
    }
    Some(OffPeak { price: rates(entry, "")?, hours })
}
