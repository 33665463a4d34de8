//! Providers as data: the presets, and the user's own laid over them.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::fields::Fields;
use crate::{BuildError, Catalogue, CatalogueEntry, ModelConfig, PriceConfig};

/// A longer chain of `like` is taken for a circle.
const MOST_LIKES: usize = 8;

static PRESETS: LazyLock<BTreeMap<String, ProviderConfig>> =
    LazyLock::new(|| toml::from_str(include_str!("presets.toml")).expect("the presets are valid"));

/// A wire protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// Chat Completions, at `BASE/chat/completions`.
    #[default]
    Chat,
    /// OpenAI Responses, at `BASE/responses`.
    Responses,
    /// Anthropic Messages, at `BASE/v1/messages`.
    Messages,
}

/// Where a kind of server tells of its models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Discovery {
    /// Nowhere, so it is not asked.
    None,
    /// `/v1/models`, as vLLM and OpenRouter fill it.
    Models,
    /// llama.cpp's `/props`.
    Llamacpp,
    /// Ollama's `/api/ps` and `/api/show`.
    Ollama,
}

/// A `[providers.NAME]` table. A field that is set replaces that of the preset of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProviderConfig {
    /// The provider that gives the fields which are not set here.
    pub like: Option<String>,
    /// The protocol; Chat Completions by default.
    pub api: Option<Api>,
    /// Where it is. `/v1` is never added for Chat Completions or Responses. One `{VARIABLE}` in
    /// it is filled in.
    pub base_url: Option<String>,
    /// A variable that overrides `base_url`.
    pub base_url_env: Option<String>,
    /// The variables that may hold the key; the first that is set counts.
    #[serde(deserialize_with = "one_or_many")]
    pub key_env: Option<Vec<String>>,
    /// A variable with a bearer token, for when there is no key.
    pub bearer_env: Option<String>,
    /// Whether it may do without a key.
    pub key_optional: Option<bool>,
    /// The header that carries the bare key, in place of the protocol's usual one.
    pub key_header: Option<String>,
    /// More headers.
    pub headers: Option<BTreeMap<String, String>>,
    /// More headers, each with the variable that holds its secret value.
    pub env_headers: Option<BTreeMap<String, String>>,
    /// More fields for the request's body.
    pub body: Option<Fields>,
    /// More fields for the models whose names start with the key.
    pub body_for: Option<BTreeMap<String, Fields>>,
    /// Fields to leave out of the body, such as `stream_options`.
    pub omit: Option<Vec<String>>,
    /// The fields that turn reasoning off.
    pub reasoning_off: Option<Fields>,
    /// The fields that turn it on. `"$effort"` becomes the level, and `"$budget"` a token count.
    pub reasoning_on: Option<Fields>,
    /// The fields for a model that reasons, when no level is asked for.
    pub reasoning_default: Option<Fields>,
    /// What Chat Completions calls the output cap; `max_tokens` by default.
    pub max_tokens_field: Option<String>,
    /// Whether every assistant message must have `reasoning_content`.
    pub needs_reasoning: Option<bool>,
    /// Whether every batch of calls must have one of Gemini's thought signatures.
    pub needs_signature: Option<bool>,
    /// Whether tools' schemas must keep to Gemini's subset.
    pub plain_schemas: Option<bool>,
    /// Whether it drops input that does not fit, without an error.
    pub truncates_silently: Option<bool>,
    /// Its name in the catalogue.
    pub catalogue: Option<String>,
    /// The model to offer to someone who has named none, or a retired one.
    pub default_model: Option<String>,
    /// The price of all its models, as under a subscription.
    pub price: Option<PriceConfig>,
    /// Whether it is the user's own server, which charges nothing.
    pub self_hosted: Option<bool>,
    /// Whether `usage.cost` in its replies is what it billed, in dollars.
    pub reports_cost: Option<bool>,
    /// Where it tells a model's real window.
    pub discovery: Option<Discovery>,
    /// How long a reply may take to begin; 300 seconds by default.
    pub first_token_timeout_s: Option<NonZeroU64>,
    /// How long a reply may then be silent; 180 seconds by default.
    pub idle_timeout_s: Option<NonZeroU64>,
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a variable's name, or a list of them")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(Option::deserialize(from)?.map(|names| match names {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    }))
}

impl ProviderConfig {
    pub(crate) fn key_variables(&self) -> Vec<String> {
        self.key_env.iter().flatten().chain(&self.bearer_env).cloned().collect()
    }
}

/// The presets and the catalogue, with the user's additions. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Providers {
    providers: BTreeMap<String, ProviderConfig>,
    pub(crate) models: BTreeMap<String, ModelConfig>,
    pub(crate) catalogue: Catalogue,
}

/// A provider that can be named.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preset {
    /// The part before the `/` in a model's name.
    pub name: String,
    /// Where it is, unless the user has to say.
    pub base_url: Option<String>,
    /// The variable that overrides that.
    pub base_url_variable: Option<String>,
    /// The variables that may hold its key.
    pub key_variables: Vec<String>,
    /// The model to offer to someone who has named none, without the provider's name.
    pub default_model: Option<String>,
}

impl Providers {
    /// Adds the `[providers.NAME]` and `[models."PROVIDER/NAME"]` tables of a config.
    pub fn new(
        providers: BTreeMap<String, ProviderConfig>,
        models: BTreeMap<String, ModelConfig>,
    ) -> Self {
        Self { providers, models, catalogue: Catalogue::default() }
    }

    /// Takes figures from `catalogue`, in place of the built-in one.
    #[must_use]
    pub fn with_catalogue(self, catalogue: Catalogue) -> Self {
        Self { catalogue, ..self }
    }

    /// The catalogue in use.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// Every model that the catalogue or the config describes, named as `PROVIDER/NAME`.
    pub fn models(&self) -> Vec<CatalogueEntry> {
        let mut all = BTreeMap::new();
        for name in self.names() {
            let Ok(ProviderConfig { catalogue: Some(list), price, .. }) = self.get(name) else {
                continue;
            };
            for mut listing in self.catalogue.listings(&list) {
                let successor = self.catalogue.successor(&list, &listing);
                listing.successor = successor.map(|successor| format!("{name}/{successor}"));
                listing.name = format!("{name}/{}", listing.name);
                listing.model.price = price.clone().or(listing.model.price);
                all.insert(listing.name.clone(), listing);
            }
        }
        for (name, own) in &self.models {
            let model = ModelConfig::default();
            let new = CatalogueEntry { name: name.clone(), model, retires: None, successor: None };
            let listing = all.entry(name.clone()).or_insert(new);
            listing.model = overlay(&listing.model, own);
        }
        all.into_values().collect()
    }

    /// Every usable provider, by name.
    pub fn list(&self) -> Vec<Preset> {
        let preset = |name: &str| {
            let config = self.get(name).ok()?;
            let key_variables = config.key_variables();
            let ProviderConfig { base_url, base_url_env: base_url_variable, default_model, .. } =
                config;
            Some(Preset {
                name: name.to_owned(),
                base_url,
                base_url_variable,
                key_variables,
                default_model,
            })
        };
        self.names().into_iter().filter_map(preset).collect()
    }

    /// Every variable that may hold a secret of any provider, to be kept from children and logs.
    pub fn key_variables(&self) -> Vec<String> {
        let secrets = PRESETS.values().chain(self.providers.values()).flat_map(|config| {
            let in_headers = config.env_headers.iter().flat_map(BTreeMap::values).cloned();
            config.key_variables().into_iter().chain(in_headers)
        });
        secrets.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn names(&self) -> BTreeSet<&str> {
        PRESETS.keys().chain(self.providers.keys()).map(String::as_str).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Result<ProviderConfig, BuildError> {
        let mut config = self.own_fields(name)?;
        for _ in 0..MOST_LIKES {
            let Some(like) = config.like.take() else { return Ok(config) };
            let mut base = self.own_fields(&like)?;
            base.base_url_env.take_if(|_| config.base_url.is_some());
            config = overlay(&base, &config);
        }
        Err(BuildError::Invalid(format!("`like` goes in a circle from [providers.{name}]")))
    }

    fn own_fields(&self, name: &str) -> Result<ProviderConfig, BuildError> {
        match (PRESETS.get(name), self.providers.get(name)) {
            (Some(preset), Some(user)) => Ok(overlay(preset, user)),
            (Some(only), None) | (None, Some(only)) => Ok(only.clone()),
            (None, None) => Err(BuildError::UnknownProvider {
                name: name.to_owned(),
                known: self.names().into_iter().map(str::to_owned).collect(),
            }),
        }
    }
}

/// `base` with each field that `top` sets replaced.
pub(crate) fn overlay<T: Serialize + DeserializeOwned>(base: &T, top: &T) -> T {
    let fields = |config| match serde_json::to_value(config) {
        Ok(Value::Object(fields)) => fields.into_iter().filter(|(_, value)| !value.is_null()),
        _ => unreachable!("a config is a struct"),
    };
    let merged = Value::Object(fields(base).chain(fields(top)).collect());
    serde_json::from_value(merged).expect("a config reads its own fields")
}
