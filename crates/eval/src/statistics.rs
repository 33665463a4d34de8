//! The figures over a set of trials.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Outcome, Trial};

/// The normal quantile for 95%.
const Z: f64 = 1.959_964;

/// The figures over a set of trials. Steps and time are those of the scored ones.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Trials that passed.
    pub passed: usize,
    /// Trials that passed or failed.
    pub scored: usize,
    /// Trials that a provider's failure ended.
    pub outages: usize,
    /// Trials that could not be set up.
    pub errors: usize,
    /// `passed / scored`.
    pub rate: Option<f64>,
    /// Its 95% Wilson interval. Repeats of a case are not independent, so the sample's size is the
    /// number of cases.
    pub interval: Option<(f64, f64)>,
    /// Failed trials whose run stopped as done.
    pub wrong_with_exit_0: usize,
    /// Answers with no observation behind them.
    pub unobserved: usize,
    /// Trials with a model-judged check.
    pub model_judged: usize,
    /// The median number of steps.
    pub median_steps: Option<f64>,
    /// The median working time.
    pub median_seconds: Option<f64>,
    /// Input and output of all trials.
    pub tokens: u64,
    /// The cost of all trials, where the price is known.
    pub cost_usd: Option<f64>,
    /// How many runs stopped for each reason.
    pub stops: BTreeMap<String, usize>,
}

impl Summary {
    pub(crate) fn of<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let (mut summary, mut scored) = (Self::default(), Vec::new());
        for trial in trials {
            summary.passed += usize::from(trial.outcome == Outcome::Passed);
            summary.outages += usize::from(trial.outcome == Outcome::Outage);
            summary.errors += usize::from(trial.outcome == Outcome::Error);
            summary.wrong_with_exit_0 += usize::from(trial.is_wrong_with_exit_0());
            summary.unobserved += usize::from(trial.unobserved);
            summary.model_judged += usize::from(trial.is_judged());
            summary.tokens = summary.tokens.saturating_add(trial.usage.tokens());
            if let Some(cost) = trial.usage.cost_usd {
                *summary.cost_usd.get_or_insert(0.0) += cost.dollars();
            }
            if let Some(reason) = trial.reason {
                *summary.stops.entry(reason.to_string()).or_default() += 1;
            }
            scored.extend(trial.outcome.is_scored().then_some(trial));
        }
        let cases: BTreeSet<_> = scored.iter().map(|trial| &trial.case).collect();
        let rate = (!scored.is_empty()).then(|| summary.passed as f64 / scored.len() as f64);
        Self {
            scored: scored.len(),
            rate,
            interval: rate.map(|rate| wilson(rate, cases.len() as f64)),
            median_steps: median(scored.iter().map(|trial| trial.usage.steps as f64)),
            median_seconds: median(scored.iter().map(|trial| trial.time_ms as f64 / 1000.0)),
            ..summary
        }
    }
}

fn wilson(rate: f64, size: f64) -> (f64, f64) {
    let pull = Z * Z / size;
    let centre = rate + pull / 2.0;
    let spread = Z * ((rate * (1.0 - rate) + pull / 4.0) / size).sqrt();
    let bound = |value: f64| (value / (1.0 + pull)).clamp(0.0, 1.0);
    (bound(centre - spread), bound(centre + spread))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}

/// The two-sided exact sign test: how often chance alone splits changes this unevenly.
pub(crate) fn sign_test(better: usize, worse: usize) -> f64 {
    let size = (better + worse) as f64;
    // Logarithms, since 2^-n is zero for a large suite.
    let terms = (0..=better.min(worse)).scan(-size * 2f64.ln(), |term, count| {
        let chance = term.exp();
        *term += ((size - count as f64) / (count as f64 + 1.0)).ln();
        Some(chance)
    });
    (2.0 * terms.sum::<f64>()).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilson_intervals_are_the_known_ones() {
        let rounded = |passed: f64, size: f64| {
            let (low, high) = wilson(passed / size, size);
            format!("{low:.4} {high:.4}")
        };
        assert_eq!(rounded(81.0, 263.0), "0.2553 0.3662");
        assert_eq!(rounded(0.0, 20.0), "0.0000 0.1611");
        assert_eq!(rounded(20.0, 20.0), "0.8389 1.0000");
    }

    #[test]
    fn the_sign_test_is_the_binomial_tail() {
        assert!((sign_test(8, 1) - 20.0 / 512.0).abs() < 1e-12);
        assert_eq!(sign_test(0, 0), 1.0);
        assert_eq!(sign_test(2000, 2000), 1.0);
    }

    #[test]
    fn an_even_count_has_its_median_between_the_middle_two() {
        assert_eq!(median([9.0, 1.0, 2.0, 4.0].into_iter()), Some(3.0));
        assert_eq!(median([].into_iter()), None);
    }
}
