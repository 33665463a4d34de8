//! Results for people and for programs.

mod comparison;
mod html;
mod junit;
mod markup;
mod table;

use serde_json::json;
use windlass_core::text::one_line;

pub use self::comparison::Comparison;
use self::table::Table;
use crate::{Outcome, Results, Summary, results};

impl Results {
    /// The figures for each family, and why each trial that did not pass did not.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for trial in self.trials.iter().filter(|trial| trial.outcome != Outcome::Passed) {
            let why = one_line(trial.why().lines().next().unwrap_or_default(), 160);
            text += &format!("{} {} #{}: {why}\n", trial.outcome, trial.case, trial.repeat);
        }
        let notes = self.notes().join("\n");
        let text = format!("{text}\n{}\n\n{}\n{notes}", self.title(), self.families().text());
        text.trim_start().into()
    }

    /// The figures for each family.
    pub fn markdown(&self) -> String {
        format!("{}\n{}. {}", self.families().markdown(), self.title(), self.notes().join("\n"))
    }

    /// The trials and their figures, in the form that [`load`](Self::load) reads.
    pub fn json(&self) -> String {
        let mut value = json!(self);
        value["version"] = json!(results::VERSION);
        value["summary"] = json!(self.summary());
        value["families"] = json!(self.by(|trial| &trial.family));
        format!("{value:#}\n")
    }

    fn title(&self) -> String {
        format!("{} on {}", self.label, self.suite)
    }

    fn families(&self) -> Table {
        let mut table = Table::new([
            "Family",
            "Passed",
            "Rate (95%)",
            "Wrong, exit 0",
            "Unobserved",
            "Steps",
            "Time",
            "Tokens",
            "Cost",
        ]);
        for (family, summary) in
            self.by(|trial| &trial.family).into_iter().chain([("all", self.summary())])
        {
            table.push([
                family.into(),
                passed(&summary),
                rate(&summary),
                summary.wrong_with_exit_0.to_string(),
                summary.unobserved.to_string(),
                or_dash(summary.median_steps),
                time(&summary),
                summary.tokens.to_string(),
                or_dash(summary.cost_usd.map(|cost| format!("${cost:.4}"))),
            ]);
        }
        table
    }

    /// What a reader needs to take the table rightly.
    fn notes(&self) -> Vec<String> {
        let summary = self.summary();
        let stops: Vec<_> =
            summary.stops.iter().map(|(reason, count)| format!("{reason} {count}")).collect();
        let mut notes = vec![
            "Steps and time are medians. Unobserved: answers with no observation behind them."
                .into(),
            "Wrong, exit 0: the run stopped as done, and a check failed.".into(),
            format!("Stops: {}.", if stops.is_empty() { "none".into() } else { stops.join(", ") }),
        ];
        let counts = [
            ("Not scored, for a provider's outage", summary.outages),
            ("Not scored, for an error in the case", summary.errors),
            ("Not run", self.planned.saturating_sub(self.trials.len())),
            ("Model-judged", summary.model_judged),
            (
                "Played by a scripted model",
                self.trials.iter().filter(|trial| trial.scripted).count(),
            ),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        notes.extend(counts.map(|(what, count)| format!("{what}: {count} of {}.", self.planned)));
        notes
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn passed(summary: &Summary) -> String {
    format!("{}/{}", summary.passed, summary.scored)
}

fn rate(summary: &Summary) -> String {
    or_dash(summary.rate.zip(summary.interval).map(|(rate, (low, high))| {
        format!("{:.0}% ({:.0}–{:.0})", rate * 100.0, low * 100.0, high * 100.0)
    }))
}

fn time(summary: &Summary) -> String {
    or_dash(summary.median_seconds.map(|seconds| format!("{seconds:.1} s")))
}
