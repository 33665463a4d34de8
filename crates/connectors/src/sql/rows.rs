//! A result, bounded as its rows arrive, and its text.

use std::borrow::Cow;
use std::fmt;

use windlass_core::text;
use windlass_runtime::Secrets;

const CELL_BYTES: usize = 1000;
/// Kept free for the closing line and notes.
const CLOSING_BYTES: usize = 600;

/// One value, as an engine hands it over.
pub(super) enum Cell<'a> {
    Null,
    Text(Cow<'a, str>),
    /// The size of a value that is not text.
    Binary(usize),
}

#[derive(Clone)]
pub(super) struct Rows {
    header: String,
    pub(super) rows: Vec<Vec<String>>,
    /// Set when a row was turned away.
    pub(super) is_cut: bool,
    /// What the engine knows against the result.
    pub(super) warnings: Vec<String>,
    pub(super) max_rows: usize,
    room: usize,
    secrets: Secrets,
}

impl Rows {
    pub(super) fn new(max_rows: usize, max_bytes: usize) -> Self {
        let (room, secrets) = (max_bytes.saturating_sub(CLOSING_BYTES), Secrets::default());
        let (header, rows, warnings) = Default::default();
        Self { header, rows, is_cut: false, warnings, max_rows, room, secrets }
    }

    pub(super) fn masking(self, secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), ..self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty() && !self.is_cut
    }

    /// Whether it is what a query gives that matches no row: none, or only NULL and 0.
    pub(super) fn is_blank(&self) -> bool {
        let is_blank = |row: &Vec<String>| row.iter().all(|cell| cell == "NULL" || cell == "0");
        !self.is_cut && self.rows.iter().all(is_blank)
    }

    pub(super) fn name_columns(&mut self, names: impl Iterator<Item = impl AsRef<str>>) {
        let names: Vec<_> = names.map(|name| text::one_line(name.as_ref(), 200)).collect();
        self.header = names.join(" | ");
        self.room = self.room.saturating_sub(self.header.len());
    }

    /// Takes a row, or sets `is_cut`, after which the engine must stop fetching.
    pub(super) fn push<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) {
        let row: Vec<String> = cells.map(|cell| self.show(cell)).collect();
        let bytes: usize = row.iter().map(|cell| cell.len() + " | ".len()).sum();
        self.is_cut =
            self.rows.len() == self.max_rows || (bytes > self.room && !self.rows.is_empty());
        if !self.is_cut {
            self.room = self.room.saturating_sub(bytes);
            self.rows.push(row);
        }
    }

    /// The header and the rows.
    pub(super) fn lines(&self) -> String {
        self.rows.iter().fold(self.header.clone(), |lines, row| lines + "\n" + &row.join(" | "))
    }

    fn show(&self, cell: Cell<'_>) -> String {
        let mut whole = match cell {
            Cell::Null => return "NULL".into(),
            Cell::Binary(bytes) => return format!("[{bytes} bytes of binary data]"),
            Cell::Text(whole) => whole,
        };
        if self.secrets.is_in(&whole) {
            self.secrets.mask(whole.to_mut());
        }
        let start = text::head(&whole, CELL_BYTES);
        let is_unclear = matches!(start, "" | "NULL")
            || start.trim() != start
            || start.contains(|c: char| c == '|' || c.is_control());
        let shown = if is_unclear { serde_json::json!(start).to_string() } else { start.into() };
        if start.len() < whole.len() {
            return format!("{shown}… [cut from {} bytes]", whole.len());
        }
        shown
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.lines())?;
        match self.rows.len() {
            count if self.is_cut => write!(
                f,
                "(Cut: there are more rows than these first {count}. \
                 Aggregate, filter, or page with LIMIT and OFFSET.)"
            ),
            0 => write!(f, "(0 rows: the result is empty.)"),
            1 => write!(f, "(1 row)"),
            count => write!(f, "({count} rows)"),
        }?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nWarning: {warning}"))
    }
}
