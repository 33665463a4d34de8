//! The table that is printed.

use std::fmt;

pub(crate) const HEADER: &str =
    "| What | Windlass | Beside it | Target | Met |\n|---|---|---|---|---|";

pub(crate) struct Row {
    pub(crate) what: String,
    pub(crate) windlass: String,
    pub(crate) beside: Vec<String>,
    pub(crate) target: &'static str,
    /// `None` if the target names a peer, and none was run.
    pub(crate) met: Option<bool>,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, windlass, beside, target, met } = self;
        let met = met.map_or("no peer was run", |met| if met { "yes" } else { "**no**" });
        write!(f, "| {what} | {windlass} | {} | {target} | {met} |", beside.join(", "))
    }
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub(crate) fn ms(value: f64) -> String {
    format!("{value:.*} ms", usize::from(value < 100.0))
}

pub(crate) fn mib(value: f64) -> String {
    format!("{value:.*} MiB", usize::from(value < 100.0))
}
