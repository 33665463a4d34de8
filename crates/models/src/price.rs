//! A model's price as the catalogue and the config give it: rates, tiers and off-peak hours.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use windlass_core::{Money, Price, Usage};

/// Dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceConfig {
    #[serde(deserialize_with = "dollars")]
    pub(crate) input: Money,
    #[serde(deserialize_with = "dollars")]
    pub(crate) output: Money,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_read: Option<Money>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_write: Option<Money>,
    /// The rates of a whole request whose input is over a number of tokens, by that number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tiers: Vec<(u64, Self)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) off_peak: Option<Box<OffPeak>>,
}

/// A lower price for some hours of the week.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OffPeak {
    pub(crate) price: PriceConfig,
    /// Spans of hours since Monday 00:00 UTC, each from its start up to its end.
    pub(crate) hours: Vec<(f64, f64)>,
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Money, D::Error> {
    f64::deserialize(from)?.to_string().parse().map_err(D::Error::custom)
}

impl PriceConfig {
    /// The input, in tokens, above which other rates apply.
    pub fn first_tier(&self) -> Option<u64> {
        self.tiers.iter().map(|(above, _)| *above).min()
    }

    /// Whether it is lower in some hours.
    pub fn has_off_peak(&self) -> bool {
        self.off_peak.is_some()
    }

    /// What `usage` costs, if the request both began and ended in off-peak hours.
    pub(crate) fn off_peak_cost(&self, usage: &Usage, span: [Timestamp; 2]) -> Option<Money> {
        let OffPeak { price, hours } = self.off_peak.as_deref()?;
        let is_off_peak = |time: Timestamp| {
            let utc = time.to_zoned_datetime(TimeZone::UTC);
            let hour = f64::from(utc.weekday().to_monday_zero_offset()) * 24.0
                + f64::from(utc.hour())
                + f64::from(utc.minute()) / 60.0;
            hours.iter().any(|(start, end)| (*start..*end).contains(&hour))
        };
        span.into_iter().all(is_off_peak).then(|| Price::from(price.clone()).of(usage))
    }

    /// What a typical step of an agent costs, by which prices are compared.
    pub(crate) fn of_a_step(&self) -> Money {
        Price::from(self.clone()).of(&Usage::new(50_000, 2_000))
    }
}

/// The price in peak hours, which is what a budget has to allow for.
impl From<PriceConfig> for Price {
    fn from(config: PriceConfig) -> Self {
        let mut price = Self::new(config.input, config.output);
        price.cache_read = config.cache_read.unwrap_or(config.input);
        price.cache_write = config.cache_write.unwrap_or(config.input);
        config.tiers.into_iter().fold(price, |price, (above, tier)| price.above(above, tier.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalogue;

    #[test]
    fn deepseek_costs_half_outside_its_peak_hours() {
        let listing = Catalogue::default().find("deepseek", "deepseek-v4-pro").unwrap();
        let (price, usage) = (listing.model.price.unwrap(), Usage::new(95_000, 10_000));
        assert_eq!(Price::from(price.clone()).of(&usage), Money::from_dollars(0.165));
        let half = Some(Money::from_dollars(0.0825));
        // The 4th of January 2027 is a Monday.
        let cases = [
            ("04T02:00", "04T02:01", None),
            ("04T00:59", "04T01:00", None),
            ("04T09:59", "04T10:00", None),
            ("04T10:00", "05T00:30", half),
            ("09T02:00", "09T02:01", half),
        ];
        for (start, end, cost) in cases {
            let span = [start, end].map(|time| format!("2027-01-{time}Z").parse().unwrap());
            assert_eq!(price.off_peak_cost(&usage, span), cost, "{start}");
        }
    }
}
