//! What a column holds, judged from all of its cells. Where that is in doubt, it stays text and
//! a note says why.

use std::collections::{BTreeSet, HashMap};

use rusqlite::types::Value;
use windlass_core::text;

use super::date::{self, FIRST_SHORT_YEAR, Order};
use super::number::{self, Mark};
use super::row::{Cell, Stored};

/// A column with more different values than this holds measurements, not versions.
const MOST_VERSIONS: usize = 2000;

/// A way to read a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Integer(Mark),
    Real(Mark),
    Date(Order),
    DateTime(Order),
    Boolean,
    Text,
}

impl Kind {
    pub(super) fn sql_type(self) -> &'static str {
        match self {
            Self::Integer(_) => "INTEGER",
            Self::Real(_) => "REAL",
            Self::Date(_) => "DATE",
            Self::DateTime(_) => "DATETIME",
            Self::Boolean => "BOOLEAN",
            Self::Text => "TEXT",
        }
    }

    /// The column's type makes a number of this text.
    pub(super) fn value(self, cell: &Cell) -> Value {
        let text = cell.text.as_str();
        let read = match self {
            Self::Integer(mark) | Self::Real(mark) => amount(cell, mark),
            Self::Date(order) => date::parse(text, order).map(|moment| moment.day()),
            Self::DateTime(order) => date::parse(text, order).map(|moment| moment.day_and_time()),
            Self::Boolean => text.parse().ok().map(|flag: bool| u8::from(flag).to_string()),
            Self::Text => (!matches!(text, "" | "NULL" | "\\N")).then(|| text.to_owned()),
        };
        read.map_or(Value::Null, Value::Text)
    }
}

/// A number, which may have a unit beside it.
fn amount(cell: &Cell, mark: Mark) -> Option<String> {
    cell.number(mark).or_else(|| {
        let (number, _) =
            number::split_unit(&cell.text).filter(|(_, word)| date::month_named(word).is_none())?;
        number::parse(number, mark)
    })
}

#[derive(Clone, Default)]
pub(super) struct Evidence {
    cells: usize,
    booleans: usize,
    numbers: Rivals,
    dates: Rivals,
    has_identifier: bool,
    /// How many cells could be a spreadsheet's count of days, from 1982 to 2064.
    serials: usize,
    units: BTreeSet<String>,
    has_bare_number: bool,
    has_fraction: [bool; 2],
    versions: Versions,
    has_time: bool,
    zones: BTreeSet<String>,
    short_year: Option<String>,
}

/// How two readings fared: a decimal point and comma, or the day and the month first.
#[derive(Clone, Default)]
struct Rivals {
    misses: [usize; 2],
    first_miss: [Option<String>; 2],
    /// The first cell that they read differently.
    disputed: Option<String>,
}

impl Rivals {
    fn see<T: PartialEq>(
        &mut self,
        cells: usize,
        quote: impl Fn() -> String,
        read: impl Fn(usize) -> Option<T>,
    ) -> [Option<T>; 2] {
        // A reading that has failed this often is not worth its time.
        let is_hopeless = self.misses.iter().all(|misses| *misses > 100 + cells / 2);
        let values = [0, 1].map(|rival| if is_hopeless { None } else { read(rival) });
        for rival in [0, 1].into_iter().filter(|rival| values[*rival].is_none()) {
            self.misses[rival] += 1;
            self.first_miss[rival].get_or_insert_with(&quote);
        }
        if values[0] != values[1] {
            self.disputed.get_or_insert_with(&quote);
        }
        values
    }

    /// The one that reads every cell, if the other does not.
    fn proven(&self) -> Option<usize> {
        match self.misses.map(|misses| misses == 0) {
            [true, false] => Some(0),
            [false, true] => Some(1),
            _ => None,
        }
    }

    /// The one to take, or none if most cells are something else. `habit` is the one that the rest
    /// of the table speaks for.
    fn choose(
        &self,
        cells: usize,
        habit: Option<usize>,
        what: &str,
        fix: &str,
    ) -> Result<Option<usize>, String> {
        let best = usize::from(self.misses[1] < self.misses[0]);
        match (&self.first_miss[best], self.proven().or(habit), &self.disputed) {
            (Some(miss), ..) if self.misses[best] * 2 <= cells => {
                Err(format!("{miss} is not a {what} like the others"))
            }
            (Some(_), ..) => Ok(None),
            (None, None, Some(cell)) => {
                Err(format!("{cell} can be read in two ways; write {what}s {fix}"))
            }
            (None, rival, _) => Ok(rival.or(Some(0))),
        }
    }
}

/// Whether the zero of `1.10` means something, as it does beside `1.1`.
#[derive(Clone, Default)]
struct Versions {
    is_ruled_out: bool,
    /// Each value without its last zeros, and how it was first written.
    spellings: HashMap<String, String>,
    clash: Option<String>,
    /// A cell that ends in a zero and its decimals, and the fewest decimals of any cell.
    padded: Option<(String, usize)>,
    fewest_decimals: Option<usize>,
}

impl Versions {
    fn see(&mut self, cell: &Cell, quote: impl Fn() -> String) {
        let is_plain = || cell.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if self.is_ruled_out
            || cell.stored != Stored::Text
            || !is_plain()
            || self.spellings.len() > MOST_VERSIONS
        {
            *self = Self { is_ruled_out: true, ..Self::default() };
            return;
        }
        let Some((_, fraction)) = cell.text.split_once('.') else { return };
        // No version has 05 after its point.
        self.is_ruled_out = fraction.len() > 1 && fraction.starts_with('0');
        self.fewest_decimals = Some(self.fewest_decimals.unwrap_or(usize::MAX).min(fraction.len()));
        if fraction.len() > 1 && fraction.ends_with('0') {
            self.padded.get_or_insert_with(|| (quote(), fraction.len()));
        }
        let first = self
            .spellings
            .entry(cell.text.trim_end_matches('0').into())
            .or_insert_with(|| cell.text.clone());
        if *first != cell.text {
            self.clash.get_or_insert_with(|| {
                format!("{} would be the same number as `{first}`", quote())
            });
        }
    }

    fn clash(&self) -> Option<&String> {
        self.clash.as_ref().filter(|_| !self.is_ruled_out)
    }

    /// A cell with a last zero, in a column that is not written to a fixed number of decimals.
    fn lost_zero(&self) -> Option<&String> {
        let (cell, decimals) = self.padded.as_ref().filter(|_| !self.is_ruled_out)?;
        (self.fewest_decimals < Some(*decimals)).then_some(cell)
    }
}

impl Evidence {
    pub(super) fn see(&mut self, line: usize, cell: &Cell) {
        if cell.is_blank() {
            return;
        }
        let text = cell.text.as_str();
        let quote = || format!("`{}` in line {line}", text::one_line(text, 40));
        self.cells += 1;
        self.booleans += usize::from(cell.stored == Stored::Boolean);
        self.has_identifier |= number::is_identifier(text);
        self.serials += usize::from(matches!(text.parse(), Ok(30_000..60_000)));

        let numbers = self.numbers.see(self.cells, quote, |rival| amount(cell, Mark::BOTH[rival]));
        for (has_fraction, number) in self.has_fraction.iter_mut().zip(&numbers) {
            *has_fraction |= number.as_ref().is_some_and(|number| number.contains(['.', 'e', 'E']));
        }
        if let Some(number) = numbers.iter().flatten().next() {
            let word = number::split_unit(text).map(|(_, word)| word.to_owned());
            match number::sign(text).map(String::from).or(word) {
                Some(unit) if self.units.len() < 2 => _ = self.units.insert(unit),
                Some(_) => {}
                None => self.has_bare_number |= number.parse() != Ok(0.0),
            }
            self.versions.see(cell, quote);
        }
        let dates =
            self.dates.see(self.cells, quote, |rival| date::parse(text, Order::BOTH[rival]));
        if let Some(moment) = dates.into_iter().flatten().next() {
            self.has_time |= moment.has_time();
            if moment.has_short_year {
                self.short_year.get_or_insert_with(quote);
            }
            self.zones.insert(moment.zone);
        }
    }

    /// The column's kind, or why it has to stay text.
    fn judge(&self, [mark, order]: [Option<usize>; 2]) -> Result<Kind, String> {
        if self.cells == 0 || self.has_identifier {
            return Ok(Kind::Text);
        }
        if self.booleans == self.cells {
            return Ok(Kind::Boolean);
        }
        if let Some(rival) =
            self.numbers.choose(self.cells, mark, "number", "without thousands separators")?
        {
            // A currency sign is often written only once. 15% beside 0.15 is another matter.
            let is_scale = |unit: &String| {
                unit.contains(|c: char| c.is_alphabetic() && c != '元' || "%％".contains(c))
            };
            if self.units.len() > 1 || (self.has_bare_number && self.units.iter().any(is_scale)) {
                return Err("it mixes units".into());
            }
            return match self.versions.clash() {
                Some(clash) => Err(format!("{clash}; if they are amounts, use CAST(… AS REAL)")),
                None if self.has_fraction[rival] => Ok(Kind::Real(Mark::BOTH[rival])),
                None => Ok(Kind::Integer(Mark::BOTH[rival])),
            };
        }
        Ok(match self.dates.choose(self.cells, order, "date", "as YYYY-MM-DD")? {
            Some(rival) if self.has_time => Kind::DateTime(Order::BOTH[rival]),
            Some(rival) => Kind::Date(Order::BOTH[rival]),
            None => Kind::Text,
        })
    }

    /// What was dropped or guessed in reading it as `kind`.
    fn explain(&self, name: &str, kind: Kind, notes: &mut Vec<String>) {
        if let Kind::Integer(_) | Kind::Real(_) = kind {
            notes.extend(
                self.units.first().map(|unit| format!("the values of `{name}` are in {unit}.")),
            );
            notes.extend(self.versions.lost_zero().map(|cell| {
                format!("`{name}` is read as numbers, so {cell} lost its last zero. That matters if they are versions.")
            }));
            let is_named_as_date =
                ["date", "day", "日期"].iter().any(|word| name.to_lowercase().ends_with(word));
            if is_named_as_date && self.serials == self.cells {
                notes.push(format!(
                    "`{name}` may hold a spreadsheet's day numbers: see date('1899-12-30', \"{name}\" || ' days')."
                ));
            }
        }
        if let Kind::Date(_) | Kind::DateTime(_) = kind {
            notes.extend(self.short_year.as_ref().map(|cell| {
                let last = FIRST_SHORT_YEAR + 99;
                format!("the century of `{name}` is a guess: years with two digits, as in {cell}, are read as {FIRST_SHORT_YEAR} to {last}.")
            }));
            if self.has_time && self.zones.len() > 1 {
                notes.push(format!(
                    "`{name}` mixes time zones: compare datetime(\"{name}\"), which is UTC."
                ));
            }
        }
    }
}

/// Each column's kind. `usual_mark` holds where no column shows which decimal mark the file has.
pub(super) fn decide(
    columns: &[Evidence],
    names: &[String],
    usual_mark: Option<Mark>,
    notes: &mut Vec<String>,
) -> Vec<Kind> {
    let habit = |rivals: fn(&Evidence) -> &Rivals, usual| {
        let proven: BTreeSet<_> =
            columns.iter().filter_map(|column| rivals(column).proven()).collect();
        if proven.len() > 1 { None } else { proven.first().copied().or(usual) }
    };
    let usual_mark = Mark::BOTH.iter().position(|mark| Some(*mark) == usual_mark);
    let habits = [habit(|column| &column.numbers, usual_mark), habit(|column| &column.dates, None)];
    let each = columns.iter().zip(names).map(|(column, name)| match column.judge(habits) {
        Ok(kind) => {
            column.explain(name, kind, notes);
            kind
        }
        Err(why) => {
            notes.push(format!("`{name}` is text, so sums and comparisons may be wrong: {why}."));
            Kind::Text
        }
    });
    each.collect()
}
