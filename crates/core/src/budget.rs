//! The five budgets: what is left of them, and what that still pays for.

use serde::{Deserialize, Serialize};

use crate::reason::Ending;
use crate::{Money, Price, Reason, Totals, Usage};

/// Some providers reject a lower output cap, and no reply would fit one.
const MIN_OUTPUT_TOKENS: u64 = 16;
/// The output that is set aside for a step, and for the findings after it.
const TYPICAL_OUTPUT_TOKENS: u64 = 256;
const LONGEST_WRAP_UP_MS: u64 = 120_000;

/// What one user message may spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Limits {
    /// Model replies. Default: 100.
    pub steps: u64,
    /// Tool calls. Default: 500.
    pub tool_calls: u64,
    /// Input and output tokens of all model calls. Default: 20 million.
    pub tokens: u64,
    /// Money, where the price is known. Default: $10.
    pub cost_usd: Money,
    /// Working time. Default: 60 minutes.
    pub time_ms: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 100,
            tool_calls: 500,
            tokens: 20_000_000,
            cost_usd: Money::from_dollars(10.0),
            time_ms: 60 * 60 * 1000,
        }
    }
}

impl Limits {
    /// What is left of these after `spent`.
    pub(crate) fn after(self, spent: &Totals) -> Self {
        let used = Self {
            steps: spent.steps,
            tool_calls: spent.tool_calls,
            tokens: spent.tokens(),
            cost_usd: spent.cost_usd.unwrap_or_default(),
            time_ms: 0,
        };
        self.without(used)
    }

    /// These less `other`. Time passes for all alike, so it is not shared out.
    pub(crate) fn without(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    /// The lower of each pair.
    pub fn min(self, other: Self) -> Self {
        Self { time_ms: self.time_ms.min(other.time_ms), ..self.combine(other, u64::min) }
    }

    fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            steps: with(self.steps, other.steps),
            tool_calls: with(self.tool_calls, other.tool_calls),
            tokens: with(self.tokens, other.tokens),
            cost_usd: Money(with(self.cost_usd.0, other.cost_usd.0)),
            time_ms: self.time_ms,
        }
    }

    /// An even share for each of `children`, after what the parent needs to report their results.
    pub(crate) fn share(self, children: u64, input: u64, price: Option<Price>) -> Self {
        let report = Usage::new(input, TYPICAL_OUTPUT_TOKENS);
        let mut kept = Totals { steps: 1, ..Totals::default() };
        kept.add_usage(&report, price);
        let left = self.after(&kept);
        let time_ms = self.time_ms - (self.time_ms / 4).min(LONGEST_WRAP_UP_MS);
        Self { time_ms, ..left.combine(left, |amount, _| amount / children.max(1)) }
    }

    /// The output that these still pay for after `input`, or the budget that can't cover it.
    pub(crate) fn output_for(self, input: u64, price: Option<Price>) -> Result<u64, Reason> {
        let by_tokens = self.tokens.saturating_sub(input);
        let by_cost = price.map_or(u64::MAX, |price| price.output_for(self.cost_usd, input));
        match (by_tokens, by_cost) {
            (..MIN_OUTPUT_TOKENS, _) => Err(Reason::MaxTokens),
            (_, ..MIN_OUTPUT_TOKENS) => Err(Reason::MaxCost),
            _ => Ok(by_tokens.min(by_cost)),
        }
    }

    /// The output that the next step may have, and still leave enough to ask for findings after it.
    pub(crate) fn spare_output(self, next: &NextStep) -> Result<u64, Reason> {
        // The step's own output is paid for twice: it is also input of the request for findings.
        let input = next.input.saturating_mul(2).saturating_add(next.growth);
        let needed = next.output.max(TYPICAL_OUTPUT_TOKENS);
        let spare = |left: Self, price| {
            left.output_for(input, price)
                .map_or(0, |tokens| tokens.saturating_sub(TYPICAL_OUTPUT_TOKENS) / 2)
        };
        match (spare(self, None), spare(self, next.price)) {
            (by_tokens, _) if by_tokens < needed => Err(Reason::MaxTokens),
            (_, by_both) if by_both < needed => Err(Reason::MaxCost),
            (_, by_both) => Ok(by_both),
        }
    }

    /// The budget, if any, that can't cover both another step and a request for findings after it.
    pub(crate) fn nearly_spent(self, next: &NextStep) -> Option<Reason> {
        let time =
            (next.time_limit_ms / 10).max(next.reply_ms.saturating_mul(2)).min(LONGEST_WRAP_UP_MS);
        if self.steps <= 1 {
            Some(Reason::MaxSteps)
        } else if self.tool_calls == 0 {
            Some(Reason::MaxToolCalls)
        } else {
            self.spare_output(next).err().or((self.time_ms < time).then_some(Reason::Timeout))
        }
    }

    /// The end of a run at the limit that `reason` names.
    pub(crate) fn reached(&self, reason: Reason) -> Ending {
        let limit = match reason {
            Reason::MaxSteps => format!("{} steps", self.steps),
            Reason::MaxToolCalls => format!("{} tool calls", self.tool_calls),
            Reason::MaxTokens => format!("{} tokens", self.tokens),
            Reason::MaxCost => self.cost_usd.to_string(),
            _ => format!("{} s", self.time_ms as f64 / 1000.0),
        };
        Ending::new(reason, format!("the limit is {limit}"))
    }
}

/// What the next step is expected to take.
pub(crate) struct NextStep {
    pub(crate) input: u64,
    pub(crate) growth: u64,
    pub(crate) output: u64,
    pub(crate) price: Option<Price>,
    pub(crate) reply_ms: u64,
    pub(crate) time_limit_ms: u64,
}
