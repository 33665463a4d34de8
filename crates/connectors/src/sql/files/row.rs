//! Rows of cells, as every reader of files gives them.

use unicode_normalization::UnicodeNormalization;
use windlass_core::text;

use super::date::{self, Order};
use super::number::{self, Mark};

/// The most that SQLite takes.
pub(super) const MOST_COLUMNS: usize = 2000;
/// These mean "no value" among numbers or dates. Among words they may be words.
const BLANKS: [&str; 12] =
    ["", "null", "\\n", "na", "n/a", "#n/a", "nan", "none", "-", "--", "–", "—"];

/// A sheet of a workbook or a whole text file, which can be read more than once.
pub(super) trait Grid {
    /// The rows that hold anything.
    fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_>;
}

impl Grid for Vec<Row> {
    fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_> {
        Box::new(self.iter().cloned())
    }
}

/// What the file itself says that a cell holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stored {
    #[default]
    Text,
    Number,
    Boolean,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) stored: Stored,
}

static EMPTY: Cell = Cell { text: String::new(), stored: Stored::Text };

impl Cell {
    /// Accents are composed, as they will be in a query.
    pub(super) fn new(text: &str) -> Self {
        if text.is_ascii() {
            return Self { text: text.trim_matches(is_padding).into(), stored: Stored::Text };
        }
        Self { text: text.trim_matches(is_padding).nfc().collect(), stored: Stored::Text }
    }

    /// Without the backtick or apostrophe by which an export keeps a spreadsheet from changing it.
    pub(super) fn unguarded(text: &str) -> Self {
        let cell = Self::new(text);
        match cell.text.split_at_checked(1) {
            Some(("`", rest)) if !rest.contains('`') => Self::new(rest),
            Some(("'", rest)) if Self::new(rest).is_value() => Self::new(rest),
            _ => cell,
        }
    }

    pub(super) fn stored(stored: Stored, value: impl ToString) -> Self {
        Self { text: value.to_string(), stored }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn is_blank(&self) -> bool {
        BLANKS.iter().any(|blank| blank.eq_ignore_ascii_case(&self.text))
    }

    /// The number as SQL writes it.
    pub(super) fn number(&self, mark: Mark) -> Option<String> {
        match self.stored {
            Stored::Number => Some(self.text.clone()),
            Stored::Text => number::parse(&self.text, mark),
            Stored::Boolean => None,
        }
    }

    pub(super) fn is_number(&self) -> bool {
        Mark::BOTH.iter().any(|mark| self.number(*mark).is_some())
    }

    /// Whether it is a number or a date.
    pub(super) fn is_value(&self) -> bool {
        self.is_number() || self.is_date()
    }

    pub(super) fn is_date(&self) -> bool {
        Order::BOTH.iter().any(|order| date::parse(&self.text, *order).is_some())
    }

    /// Whether it could be the name of a column of values.
    pub(super) fn is_word(&self) -> bool {
        !self.is_blank() && !self.is_value()
    }
}

pub(super) fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}')
}

#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) line: usize,
    /// Without the empty ones at the end, and at most one more than a table may have.
    pub(super) cells: Vec<Cell>,
    /// How many cells a text file has in this row, the empty ones included.
    pub(super) written: Option<usize>,
    /// Whether an empty row comes just before it.
    pub(super) follows_gap: bool,
    /// A quote that is never closed swallows the rest of the file.
    pub(super) is_unclosed: bool,
    /// The columns in which a formula adds up the rows just above or below.
    pub(super) sum_formulas: Vec<usize>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&EMPTY)
    }

    pub(super) fn has_sum_formula(&self) -> bool {
        !self.sum_formulas.is_empty()
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// How many empty cells it starts with.
    pub(super) fn indent(&self) -> usize {
        self.cells.iter().take_while(|cell| cell.is_empty()).count()
    }

    /// A year, a month or a day can head a column, though hardly the first one.
    pub(super) fn looks_like_data(&self) -> bool {
        let is_figure = |cell: &Cell| {
            cell.is_number() && !matches!(cell.text.parse(), Ok(1..=12 | 1900..=2100))
        };
        self.cell(0).is_value() || self.cells.iter().any(is_figure)
    }

    /// Whether it has a word above a number or a date of `next`, as a header does.
    pub(super) fn heads(&self, next: &Self) -> bool {
        self.filled() > 1
            && self
                .cells
                .iter()
                .zip(&next.cells)
                .any(|(above, below)| above.is_word() && below.is_value())
            && !self.looks_like_data()
    }

    pub(super) fn quote(&self) -> String {
        let cells: Vec<_> = self.cells.iter().map(|cell| cell.text.as_str()).collect();
        format!("line {} ({})", self.line, text::one_line(&cells.join(" "), 60))
    }
}

/// The value that occurs most, the largest of them in a tie, and how often.
pub(super) fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut times = std::collections::BTreeMap::new();
    values.for_each(|value| *times.entry(value).or_insert(0) += 1);
    times.into_iter().max_by_key(|(_, times)| *times).unwrap_or_default()
}

/// The first few of `items`, and how many more there are.
pub(super) fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(3);
    let first = items.take(3).collect::<Vec<_>>().join(", ");
    if more == 0 { first } else { format!("{first} and {more} more") }
}
