//! The sum of what a run has spent.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Money, Price, Usage, is_default};

/// What has been spent, by a run and its sub-agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Totals {
    /// Model replies that were steps.
    pub steps: u64,
    /// Tool calls, apart from those that never ran because the run was ending.
    pub tool_calls: u64,
    /// Input of all model calls, cached or not.
    pub input_tokens: u64,
    /// Output of all model calls, reasoning included.
    pub output_tokens: u64,
    /// The cost of the calls whose price is known; `None` if none is.
    pub cost_usd: Option<Money>,
    /// The part of the input that was read from a cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached_tokens: u64,
    /// The part of the output that was reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
    /// Whether some tokens are our estimate, since a provider reported none.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
}

impl Totals {
    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn add_usage(&mut self, usage: &Usage, price: Option<Price>) {
        self.add(&Self {
            input_tokens: usage.input_tokens.saturating_add(usage.discarded_tokens),
            output_tokens: usage.output_tokens,
            cost_usd: usage.cost(price),
            cached_tokens: usage.cached_tokens,
            reasoning_tokens: usage.reasoning_tokens,
            estimated: usage.estimated,
            ..Self::default()
        });
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.steps, other.steps),
            (&mut self.tool_calls, other.tool_calls),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.cached_tokens, other.cached_tokens),
            (&mut self.reasoning_tokens, other.reasoning_tokens),
        ] {
            *sum = sum.saturating_add(more);
        }
        if let Some(Money(more)) = other.cost_usd {
            self.cost_usd = Some(Money(self.cost_usd.unwrap_or_default().0.saturating_add(more)));
        }
        self.estimated |= other.estimated;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: u64| if count == 1 { "" } else { "s" };
        let Self { steps, tool_calls, input_tokens, output_tokens, .. } = *self;
        write!(f, "{steps} step{}, {tool_calls} tool call{}", plural(steps), plural(tool_calls))?;
        write!(f, ", {input_tokens} tokens in, {output_tokens} out")?;
        if self.estimated {
            write!(f, " (estimated)")?;
        }
        self.cost_usd.map_or(Ok(()), |cost| write!(f, ", {cost}"))
    }
}
