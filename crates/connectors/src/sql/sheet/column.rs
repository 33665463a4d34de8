//! What a column holds, judged from all of its cells. Where that is in doubt, it stays text and
//! a note says why.

use std::collections::BTreeSet;

use rusqlite::types::Value;
use windlass_core::text;

use super::date::{self, Order};
use super::layout::Layout;
use super::number::{self, Mark};

/// These mean "no value" among numbers or dates. Among words they may be words.
const BLANKS: [&str; 12] =
    ["", "null", "\\n", "na", "n/a", "#n/a", "nan", "none", "-", "--", "–", "—"];

/// A way to read a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Integer(Mark),
    Real(Mark),
    Date(Order),
    Text,
}

/// The readings that are tried: two rivals for numbers, and two for dates.
const READINGS: [[Kind; 2]; 2] = [
    [Kind::Real(Mark::Point), Kind::Real(Mark::Comma)],
    [Kind::Date(Order::DayFirst), Kind::Date(Order::MonthFirst)],
];

#[derive(Clone, Default)]
pub(super) struct Evidence {
    cells: usize,
    has_identifier: bool,
    /// How many cells could be a spreadsheet's count of days, from 1982 to 2064.
    serials: usize,
    units: BTreeSet<char>,
    trials: [[Trial; 2]; 2],
    /// For numbers and for dates, the first cell that the rivals read differently.
    disputed: [Option<String>; 2],
}

/// How one reading fared.
#[derive(Clone, Default)]
struct Trial {
    misses: usize,
    first_miss: Option<String>,
    has_fraction: bool,
}

impl Kind {
    pub(super) fn sql_type(self) -> &'static str {
        match self {
            Self::Integer(_) => "INTEGER",
            Self::Real(_) => "REAL",
            Self::Date(_) => "DATE",
            Self::Text => "TEXT",
        }
    }

    /// The column's type makes a number of this text.
    pub(super) fn value(self, cell: &str) -> Value {
        self.read(cell).map_or(Value::Null, Value::Text)
    }

    fn read(self, cell: &str) -> Option<String> {
        match self {
            Self::Integer(mark) | Self::Real(mark) => number::parse(cell, mark),
            Self::Date(order) => date::parse(cell, order),
            Self::Text => (!matches!(cell, "" | "NULL" | "\\N")).then(|| cell.to_owned()),
        }
    }
}

impl Evidence {
    pub(super) fn see(&mut self, line: usize, cell: &str) {
        if BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(cell)) {
            return;
        }
        self.cells += 1;
        self.has_identifier |= number::is_identifier(cell);
        self.serials += usize::from(matches!(cell.parse(), Ok(30_000..60_000)));
        let quote = || format!("`{}` in line {line}", text::one_line(cell, 40));
        for (family, rivals) in READINGS.iter().enumerate() {
            let trials = &mut self.trials[family];
            // A reading that has failed this often is not worth its time.
            let is_hopeless = trials.iter().all(|trial| trial.misses > 100 + self.cells / 2);
            let values = rivals.map(|kind| if is_hopeless { None } else { kind.read(cell) });
            for (trial, value) in trials.iter_mut().zip(&values) {
                match value {
                    Some(value) => trial.has_fraction |= value.contains(['.', 'e', 'E']),
                    None => {
                        trial.misses += 1;
                        trial.first_miss.get_or_insert_with(quote);
                    }
                }
            }
            if values[0] != values[1] {
                self.disputed[family].get_or_insert_with(quote);
            }
            if family == 0 && values.iter().any(Option::is_some) {
                self.units.extend(number::unit(cell));
            }
        }
    }

    /// The one rival that reads every cell, if the other does not.
    fn proves(&self, family: usize) -> Option<usize> {
        match self.trials[family].each_ref().map(|trial| trial.misses == 0) {
            [true, false] => Some(0),
            [false, true] => Some(1),
            _ => None,
        }
    }

    /// The column's kind, or why it has to stay text. `habits` holds the rivals that the rest of
    /// the file speaks for.
    fn judge(&self, habits: [Option<usize>; 2]) -> Result<Kind, String> {
        if self.cells == 0 || self.has_identifier {
            return Ok(Kind::Text);
        }
        for (family, what) in ["number", "date"].into_iter().enumerate() {
            let [first, second] = &self.trials[family];
            let best = if first.misses <= second.misses { first } else { second };
            match &best.first_miss {
                Some(miss) if best.misses * 2 <= self.cells => {
                    return Err(format!("{miss} is not a {what} like the others"));
                }
                Some(_) => continue,
                None => {}
            }
            let rival = match (self.proves(family).or(habits[family]), &self.disputed[family]) {
                (Some(rival), _) => rival,
                (None, None) => 0,
                (None, Some(cell)) => {
                    let fix = ["without thousands separators", "as YYYY-MM-DD"][family];
                    return Err(format!("{cell} can be read in two ways; write {what}s {fix}"));
                }
            };
            return match READINGS[family][rival] {
                Kind::Real(_) if self.units.len() > 1 => Err("it mixes units".into()),
                Kind::Real(mark) if !self.trials[0][rival].has_fraction => Ok(Kind::Integer(mark)),
                kind => Ok(kind),
            };
        }
        Ok(Kind::Text)
    }
}

pub(super) fn decide(
    columns: &[Evidence],
    layout: &Layout<'_>,
    notes: &mut Vec<String>,
) -> Vec<Kind> {
    let habits = [0, 1].map(|family| {
        let proven: BTreeSet<_> =
            columns.iter().filter_map(|column| column.proves(family)).collect();
        match proven.len() {
            // Where the comma is a decimal mark, files are not separated by it.
            0 if family == 0 && layout.separator == b',' => Some(0),
            1 => proven.first().copied(),
            _ => None,
        }
    });
    let each = columns.iter().zip(&layout.names).map(|(column, name)| match column.judge(habits) {
        Ok(kind) => {
            if let Some(unit) = column.units.first().filter(|_| kind != Kind::Text) {
                notes.push(format!("the values of `{name}` are in {unit}."));
            }
            let is_named_as_date = ["date", "day", "日期"].iter().any(|word| name.to_lowercase().ends_with(word));
            if is_named_as_date && column.serials == column.cells.max(1) {
                notes.push(format!(
                    "`{name}` may hold a spreadsheet's day numbers: see date('1899-12-30', \"{name}\" || ' days')."
                ));
            }
            kind
        }
        Err(why) => {
            notes.push(format!("`{name}` is text, so sums and comparisons may be wrong: {why}."));
            Kind::Text
        }
    });
    each.collect()
}
