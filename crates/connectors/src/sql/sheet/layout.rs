//! Where the table is in a delimited file: its separator, its header and its rows.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord};
use windlass_core::text;

use super::date::{self, Order};
use super::number::{self, Mark};
use crate::sql::{Failure, names};

/// From the likeliest to be part of a value to the least, which wins a tie.
const SEPARATORS: [u8; 4] = *b",|;\t";
const SAMPLE_ROWS: usize = 200;
/// The most that SQLite takes.
const MOST_COLUMNS: usize = 2000;
const LINE_BYTES: usize = 16 << 20;
/// Short rows are filled up, so a small file with a wide header could make a vast table.
const MOST_CELLS: usize = 500_000_000;
/// A footer is a few lines. More are rows whose other columns happen to be empty.
const FOOTER_ROWS: usize = 5;
const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "合计",
    "总计",
    "小计",
    "汇总",
    "合計",
];

pub(super) struct Layout<'a> {
    text: &'a str,
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    /// The row that opens the table: its header, or else its first row of data.
    first: Row,
    has_header: bool,
}

#[derive(Clone)]
struct Row {
    line: usize,
    /// Without the empty ones at the end, and at most one more than a table may have.
    cells: Vec<String>,
    /// How many cells there were, those included.
    written: usize,
    /// A quote that is never closed swallows the rest of the file.
    is_unclosed: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// A year, a month or a day can head a column, though hardly the first one.
    fn looks_like_data(&self) -> bool {
        let is_date = |cell: &str| {
            [Order::DayFirst, Order::MonthFirst]
                .iter()
                .any(|order| date::parse(cell, *order).is_some())
        };
        let is_figure =
            |cell: &String| is_number(cell) && !matches!(cell.parse(), Ok(1..=12 | 1900..=2100));
        is_number(&self.cells[0]) || is_date(&self.cells[0]) || self.cells.iter().any(is_figure)
    }

    /// Such as `,kg,$` or `,(ms),[m]`, under a header.
    fn looks_like_units(&self) -> bool {
        let is_marked =
            |cell: &String| number::unit(cell).is_some() || cell.starts_with(['(', '[', '（']);
        let is_unit = |cell: &String| cell.chars().count() < 8 && !cell.contains(char::is_numeric);
        self.cells[0].is_empty()
            && self.cells.iter().all(is_unit)
            && self.cells.iter().any(is_marked)
    }

    fn is_total(&self) -> bool {
        let label = self.cells.iter().find(|cell| !cell.is_empty());
        let label = label.map_or("", |label| label.trim_end_matches([':', '：']));
        self.cells.len() > 1 && TOTALS.iter().any(|total| total.eq_ignore_ascii_case(label))
    }

    fn quote(&self) -> String {
        format!("line {} ({})", self.line, text::one_line(&self.cells.join(" "), 60))
    }
}

impl<'a> Layout<'a> {
    pub(super) fn find(text: &'a str) -> Result<Self, String> {
        if let Some(at) = text.split('\n').position(|line| line.len() > LINE_BYTES) {
            let (line, most) = (at + 1, LINE_BYTES >> 20);
            return Err(format!("line {line} is over {most} MiB. Import it into a database."));
        }
        let sample = |separator| rows(text, separator).take(SAMPLE_ROWS).collect::<Vec<_>>();
        let regularity = |separator: &u8| {
            let sample = sample(*separator);
            let (width, times) = commonest(sample.iter().map(|row| row.written).filter(|n| *n > 1));
            (if times * 3 > sample.len() { times } else { 0 }, width > 1)
        };
        let separator = SEPARATORS.into_iter().max_by_key(regularity).unwrap_or(b',');
        // A file of one column has no separator, and no text holds a NUL.
        let is_one_column = regularity(&separator).0 == 0 || is_name_over_numbers(&sample(0));
        let separator = if is_one_column { 0 } else { separator };
        let sample = sample(separator);
        let (usual, _) = commonest(sample.iter().map(|row| row.cells.len()));
        let (written, _) = commonest(sample.iter().map(|row| row.written));
        // A title is a row that fills few of the columns.
        let spans = |row: &&Row| {
            let fills =
                row.filled() * 2 > usual || (row.filled() + 1 == usual && row.cells[0].is_empty());
            fills && row.cells.len() >= usual.max(written.min(2))
        };
        let first = sample.iter().find(spans).or(sample.first()).ok_or("it has no rows.")?.clone();
        let has_header = !first.looks_like_data();
        let width = if has_header { first.cells.len() } else { first.written };
        if width > MOST_COLUMNS {
            return Err(format!("it has over {MOST_COLUMNS} columns. Save only those you need."));
        }
        if width.saturating_mul(text.lines().filter(|line| !line.is_empty()).count()) > MOST_CELLS {
            return Err(format!("it has over {MOST_CELLS} cells. Import it into a database."));
        }
        let names = (0..width).map(|index| match first.cells.get(index) {
            Some(name) if has_header && !name.is_empty() => text::one_line(name, 200),
            _ => format!("column{}", index + 1),
        });
        Ok(Self { text, separator, names: names::distinct(names), first, has_header })
    }

    /// Gives `take` each row of data with its line, and returns notes on what was left out.
    pub(super) fn each_row(
        &self,
        mut take: impl FnMut(usize, &[String]) -> Result<(), Failure>,
    ) -> Result<Vec<String>, Failure> {
        let (width, mut notes) = (self.names.len(), Vec::new());
        if !self.has_header {
            notes.push(format!("{} looks like data, so it is not the header.", self.first.quote()));
        }
        let mut subtotal = None;
        let mut give = |mut row: Row| {
            if subtotal.is_none() && row.is_total() {
                subtotal = Some(format!("{} may be a subtotal. Such rows are kept.", row.quote()));
            }
            row.cells.resize(width, String::new());
            take(row.line, &row.cells)
        };
        // Rows that are a footer if nothing but the like follows them.
        let (mut held, mut in_a_row) = (Vec::new(), 0);
        for row in rows(self.text, self.separator) {
            if row.is_unclosed {
                let why = format!("a quote in {} is never closed.", row.quote());
                return Err(Failure::Other(why));
            }
            if row.line < self.first.line || (self.has_header && row.cells == self.first.cells) {
                if row.line < self.first.line && row.filled() > 2 {
                    notes.push(format!("{} is above the header, and is left out.", row.quote()));
                }
                continue;
            }
            if row.cells.len() > width {
                return Err(Failure::Other(format!(
                    "{} has {}{} values, but the header in line {} has {width} names. \
                     Put quotes round any value that holds the separator.",
                    row.quote(),
                    if row.cells.len() > MOST_COLUMNS { "over " } else { "" },
                    row.cells.len().min(MOST_COLUMNS),
                    self.first.line,
                )));
            }
            if row.line == self.first.line + 1 && row.looks_like_units() {
                notes.push(format!("{} looks like units, and is left out.", row.quote()));
                continue;
            }
            let may_be_footer = row.is_total() || (width > 2 && row.cells.len() == 1);
            in_a_row = if may_be_footer { in_a_row + 1 } else { 0 };
            held.push(row);
            if !(1..=FOOTER_ROWS).contains(&in_a_row) {
                held.drain(..).try_for_each(&mut give)?;
            }
        }
        notes.extend(
            held.iter().map(|row| format!("{} looks like a footer, and is left out.", row.quote())),
        );
        notes.extend(subtotal);
        Ok(notes)
    }
}

fn is_number(cell: &str) -> bool {
    [Mark::Point, Mark::Comma].iter().any(|mark| number::parse(cell, *mark).is_some())
}

/// Under a single name, the comma in `1,5` separates nothing.
fn is_name_over_numbers(lines: &[Row]) -> bool {
    lines.split_first().is_some_and(|(name, rest)| {
        !name.cells[0].bytes().any(|byte| SEPARATORS.contains(&byte))
            && rest.iter().all(|line| is_number(&line.cells[0]) && !line.cells[0].contains('\t'))
    })
}

/// The rows that hold anything.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = ReaderBuilder::new();
    let mut reader =
        builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = StringRecord::new();
    let all = std::iter::from_fn(move || {
        let (from, line) = (reader.position().byte() as usize, reader.position().line() as usize);
        reader.read_record(&mut record).ok().filter(|more| *more)?;
        let raw = text.get(from..reader.position().byte() as usize).unwrap_or_default();
        let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
        let blanks = record.iter().rev().take_while(|cell| clean(cell).is_empty()).count();
        let kept = record.iter().take((record.len() - blanks).min(MOST_COLUMNS + 1));
        let cells = kept.map(|cell| clean(cell).to_owned()).collect();
        let is_unclosed =
            record.iter().any(|cell| cell.contains('\n')) && raw.matches('"').count() % 2 == 1;
        Some(Row { line: line + blank_lines, cells, written: record.len(), is_unclosed })
    });
    // Excel reads a first line `sep=;` as the name of the separator.
    all.filter(|row| {
        row.cells.first().is_some_and(|cell| row.line > 1 || !cell.starts_with("sep="))
    })
}

/// Also undoes `="007"`, which keeps a spreadsheet from dropping the zeros, and quotes that a
/// space after the separator hid from the reader.
fn clean(cell: &str) -> &str {
    let trimmed =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    let opened =
        trimmed.strip_prefix("=\"").or(trimmed.strip_prefix('"').filter(|_| cell.starts_with(' ')));
    opened.and_then(|rest| rest.strip_suffix('"')).unwrap_or(trimmed)
}

/// The value that occurs most, the largest of them in a tie, and how often.
fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut times = BTreeMap::new();
    values.for_each(|value| *times.entry(value).or_insert(0) += 1);
    times.into_iter().max_by_key(|(_, times)| *times).unwrap_or_default()
}
