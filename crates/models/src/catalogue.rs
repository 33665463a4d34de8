//! What is known of each model: a table derived from models.dev, and the user's overrides.

use std::num::NonZeroU64;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use windlass_core::{Money, Price};

use crate::fields::Fields;

/// Written by `scripts/catalogue.py`. It is searched as text, so there is nothing to load.
const TABLE: &str = include_str!("catalogue.tsv");

/// A `[models."PROVIDER/NAME"]` table. A field that is set replaces the catalogue's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelConfig {
    /// Input and output together, in tokens.
    pub context_window: Option<NonZeroU64>,
    /// The most output to ask for, in tokens.
    pub max_output: Option<NonZeroU64>,
    /// What it costs.
    pub price: Option<PriceConfig>,
    /// Whether it takes images.
    pub images: Option<bool>,
    /// How its reasoning can be set: any of `toggle`, `budget` and the names of efforts. An empty
    /// list means that it can't be.
    pub reasoning: Option<Vec<String>>,
    /// More fields for the request's body.
    pub body: Option<Fields>,
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceConfig {
    #[serde(deserialize_with = "dollars")]
    input: Money,
    #[serde(deserialize_with = "dollars")]
    output: Money,
    cache_read: Option<Money>,
    cache_write: Option<Money>,
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Money, D::Error> {
    f64::deserialize(from)?.to_string().parse().map_err(D::Error::custom)
}

impl From<PriceConfig> for Price {
    fn from(config: PriceConfig) -> Self {
        let mut price = Self::new(config.input, config.output);
        price.cache_read = config.cache_read.unwrap_or(config.input);
        price.cache_write = config.cache_write.unwrap_or(config.input);
        price
    }
}

/// The entry for `model`, or for the model of which it is a dated snapshot.
pub(crate) fn look_up(provider: &str, model: &str) -> Option<ModelConfig> {
    let row = |model: &str| Some(TABLE.split_once(&format!("\n{provider}\t{model}\t"))?.1);
    let mut cells = row(model).or_else(|| row(undated(model)?))?.lines().next()?.split('\t');
    let mut next = || cells.next().unwrap_or_default();
    let (context_window, max_output) = (next().parse().ok(), next().parse().ok());
    let [input, output, cache_read, cache_write] = [(); 4].map(|()| next().parse().ok());
    let price = |(input, output)| PriceConfig { input, output, cache_read, cache_write };
    Some(ModelConfig {
        context_window,
        max_output,
        price: input.zip(output).map(price),
        images: Some(next() == "y"),
        reasoning: Some(next()).filter(|controls| *controls != "?").map(|controls| {
            controls.split(',').filter(|one| *one != "-").map(Into::into).collect()
        }),
        body: None,
    })
}

fn undated(model: &str) -> Option<&str> {
    let (name, date) = model.rsplit_once("-20")?;
    let digits = date.replace('-', "");
    (digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}
