//! What all runs of a user spend: a ledger of model calls, and a daily cap that is kept by it.

mod ledger;
mod metered;

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::ToSpan;
use serde::Serialize;
use windlass_core::Money;

use ledger::Ledger;
pub(crate) use ledger::today;
pub(crate) use metered::Metered;

use crate::{Error, Home, Host};

/// What was spent over some days, three ways.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// All of it.
    pub total: Spent,
    /// By local date, as `YYYY-MM-DD`.
    pub by_day: BTreeMap<String, Spent>,
    /// By `PROVIDER/NAME`.
    pub by_model: BTreeMap<String, Spent>,
    /// By the project's directory.
    pub by_project: BTreeMap<PathBuf, Spent>,
}

/// The sum of some model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spent {
    /// How many there were.
    pub requests: u64,
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of it that was read from a cache.
    pub cached_tokens: u64,
    /// That part as a share, from 0 to 1.
    pub cache_hit_rate: f64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// The cost of the calls whose price is known; `None` if none is.
    pub cost_usd: Option<Money>,
    /// Whether some tokens are our estimate, as for a call that was cut short.
    pub estimated: bool,
}

impl Spent {
    fn add(&mut self, usage: &windlass_core::Usage) {
        self.requests += 1;
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(usage.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        self.cache_hit_rate = self.cached_tokens as f64 / self.input_tokens.max(1) as f64;
        let costs = [self.cost_usd, usage.cost_usd].into_iter().flatten();
        self.cost_usd = self.cost_usd.or(usage.cost_usd).map(|_| costs.sum());
        self.estimated |= usage.estimated;
    }
}

impl Host {
    /// What this user's runs have spent in the last `days` days, of which today is one.
    pub fn spending(&self, days: u16) -> Result<Spending, Error> {
        let ledger = Ledger::of(&Home::find(&self.environment)?);
        let before = today().saturating_sub(i32::from(days).days());
        let unreadable = |error| Error::Refused(ledger.explain(&error));
        let mut spending = Spending::default();
        for day in ledger.days().map_err(unreadable)?.into_iter().filter(|day| *day > before) {
            for charge in ledger.charges(day).map_err(unreadable)? {
                let sums = [
                    &mut spending.total,
                    spending.by_day.entry(day.to_string()).or_default(),
                    spending.by_model.entry(charge.model).or_default(),
                    spending.by_project.entry(charge.project.into()).or_default(),
                ];
                sums.into_iter().for_each(|sum| sum.add(&charge.usage));
            }
        }
        Ok(spending)
    }
}
