//! Amounts of money and the price of tokens, in integers.

use std::fmt;
use std::iter::Sum;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Usage, is_default};

const NANOS_PER_DOLLAR: f64 = 1e9;
const TOKENS_PER_PRICE: u128 = 1_000_000;
/// No provider has more, and a fixed number lets a [`Price`] be `Copy`.
const MOST_TIERS: usize = 3;

/// US dollars, exact to a billionth. In JSON it is a number of dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Money(pub(crate) u64);

impl Money {
    /// Rounds to the nearest billionth. A negative amount becomes zero.
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * NANOS_PER_DOLLAR).round() as u64)
    }

    /// The amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR
    }

    /// This less `other`, or zero.
    #[must_use]
    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}

impl From<f64> for Money {
    fn from(dollars: f64) -> Self {
        Self::from_dollars(dollars)
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> Self {
        money.dollars()
    }
}

impl FromStr for Money {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_start_matches('$').parse::<f64>() {
            Ok(dollars) if dollars.is_finite() && dollars >= 0.0 => Ok(Self::from_dollars(dollars)),
            _ => Err(format!("`{text}` is not an amount of dollars such as 0.50")),
        }
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = if self.0.is_multiple_of(10_000_000) { 2 } else { 4 };
        write!(f, "${:.places$}", self.dollars())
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
