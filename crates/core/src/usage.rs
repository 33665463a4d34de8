//! The tokens of a model call, and their price.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Money, is_default};

const TOKENS_PER_PRICE: u128 = 1_000_000;
/// No provider has more, and a fixed number lets a [`Price`] be `Copy`.
const MOST_TIERS: usize = 3;

/// The tokens of one model call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached_tokens: u64,
    /// The part of the input that was written to it.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
    /// The input of further requests that this reply took, such as a draft that was begun again.
    #[serde(skip_serializing_if = "is_default")]
    pub discarded_tokens: u64,
    /// Whether a figure is our estimate, since the provider gave none.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// What was charged, where the model knows better than its [`Price`]: the provider's own bill,
    /// or a rate for the hour.
    #[serde(skip_serializing_if = "is_default")]
    pub cost_usd: Option<Money>,
}

impl Usage {
    /// Usage as a provider reported it.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// This, with an estimate for each count that the provider left out.
    #[must_use]
    pub fn or_estimate(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        let counts =
            [(&mut self.input_tokens, input_tokens), (&mut self.output_tokens, output_tokens)];
        for (count, estimate) in counts {
            if *count == 0 && estimate > 0 {
                (*count, self.estimated) = (estimate, true);
            }
        }
        self
    }

    /// What it cost on a model with this `price`, if that can be known.
    pub fn cost(&self, price: Option<Price>) -> Option<Money> {
        self.cost_usd.or_else(|| Some(price?.of(self)))
    }
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    /// Input that is neither read from nor written to the provider's cache.
    pub input: Money,
    /// Output, reasoning included.
    pub output: Money,
    /// Input read from the cache.
    pub cache_read: Money,
    /// Input written to the cache.
    pub cache_write: Money,
    /// In rising order.
    #[serde(default, skip_serializing_if = "is_default")]
    tiers: [Option<Tier>; MOST_TIERS],
}

/// The rates of a whole request whose input is over `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Tier {
    above: u64,
    input: Money,
    output: Money,
    cache_read: Money,
    cache_write: Money,
}

impl Price {
    /// A price at which cached input costs as much as any other.
    pub fn new(input: Money, output: Money) -> Self {
        Self { input, output, cache_read: input, cache_write: input, tiers: Default::default() }
    }

    /// Adds a tier: a request of over `tokens` of input is charged wholly at `rates`. Of more than
    /// three tiers, the lowest are merged at the higher rate.
    #[must_use]
    pub fn above(self, tokens: u64, rates: Self) -> Self {
        let Self { input, output, cache_read, cache_write, .. } = rates;
        let new = Tier { above: tokens, input, output, cache_read, cache_write };
        let mut tiers: Vec<_> = self.tiers.into_iter().flatten().chain([new]).collect();
        tiers.sort_by_key(|tier| tier.above);
        if tiers.len() > MOST_TIERS {
            tiers[0].above = tiers.remove(0).above;
        }
        Self { tiers: std::array::from_fn(|at| tiers.get(at).copied()), ..self }
    }

    /// The rates for a request with this much input.
    fn at(&self, input_tokens: u64) -> Self {
        let tier = self.tiers.into_iter().flatten().rfind(|tier| input_tokens > tier.above);
        tier.map_or(*self, |Tier { input, output, cache_read, cache_write, .. }| Self {
            cache_read,
            cache_write,
            ..Self::new(input, output)
        })
    }

    /// What `usage` costs, rounded up.
    pub fn of(&self, usage: &Usage) -> Money {
        let rates = self.at(usage.input_tokens);
        let cached = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        let parts = [
            (usage.input_tokens.saturating_sub(cached), rates.input),
            (usage.cached_tokens, rates.cache_read),
            (usage.cache_write_tokens, rates.cache_write),
            (usage.output_tokens, rates.output),
        ];
        let total = parts.iter().fold(0u128, |sum, (tokens, price)| {
            sum.saturating_add(u128::from(*tokens) * u128::from(price.0))
        });
        Money(total.div_ceil(TOKENS_PER_PRICE).try_into().unwrap_or(u64::MAX))
    }

    /// How many output tokens `money` buys after `input` tokens at the dearest input rate.
    pub fn output_for(&self, money: Money, input: u64) -> u64 {
        let rates = self.at(input);
        let rate = rates.input.max(rates.cache_write).max(rates.cache_read);
        let owed = u128::from(input) * u128::from(rate.0);
        let Some(left) = (u128::from(money.0) * TOKENS_PER_PRICE).checked_sub(owed) else {
            return 0;
        };
        let tokens = left.checked_div(u128::from(rates.output.0));
        tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(u64::MAX)
    }
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (input, output) = text
            .split_once(',')
            .ok_or("give IN,OUT in dollars per million tokens, such as 0.27,1.10")?;
        Ok(Self::new(input.parse()?, output.parse()?))
    }
}
