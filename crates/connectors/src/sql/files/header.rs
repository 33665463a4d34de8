//! The rows that name a table's columns.

use std::collections::{HashSet, VecDeque};

use super::number;
use super::row::{Cell, Row, commonest};

/// A header may have groups of groups of names.
pub(super) const MOST_LEVELS: usize = 3;

pub(super) struct Header {
    /// From the top down. A table that starts with data has none.
    pub(super) levels: Vec<Row>,
    pub(super) notes: Vec<String>,
}

/// Where the commonest kind of row begins. A title is a row that fills few of the columns.
pub(super) fn start(sample: &[Row]) -> usize {
    let wide = || sample.iter().filter(|row| row.filled() > 1);
    let (usual, _) = commonest(wide().map(|row| row.cells.len()));
    let indent = wide().map(Row::indent).min().unwrap_or(0);
    let spans = |row: &Row| {
        let lacks_corner = row.filled() + 1 == usual - indent && row.cell(indent).is_empty();
        (row.filled() * 2 > usual - indent || lacks_corner) && row.cells.len() >= usual
    };
    let is_caption = |row: &Row| {
        let is_key = |cell: &Cell| cell.text.ends_with([':', '：']);
        is_key(row.cell(0)) && !row.cells.last().is_some_and(is_key)
    };
    let Some(at) = sample.iter().position(|row| spans(row) && !is_caption(row)) else {
        return 0;
    };
    // A header may leave its last columns without a name.
    let is_short_header = |above: &Row| {
        above.filled() * 2 > usual - indent
            && !is_caption(above)
            && !above.cells.iter().any(Cell::is_value)
    };
    let has_short_header = at > 0
        && sample[at].looks_like_data()
        && !sample[at].follows_gap
        && is_short_header(&sample[at - 1]);
    let mut at = at - usize::from(has_short_header);
    for _ in 1..MOST_LEVELS {
        at -= usize::from(at > 0 && is_groups(&sample[at - 1], &sample[at], sample.get(at + 1)));
    }
    at
}

impl Header {
    /// Takes the header, and any units under it, from the front of `rows`.
    pub(super) fn take(rows: &mut VecDeque<Row>) -> Self {
        let (mut levels, mut notes) = (Vec::<Row>::new(), Vec::new());
        match rows.front() {
            Some(first) if first.looks_like_data() => {
                notes.push(format!("{} looks like data, so it is not the header.", first.quote()));
                return Self { levels, notes };
            }
            _ => levels.extend(rows.pop_front()),
        }
        while let (Some(above), Some(row)) = (levels.last(), rows.front())
            && levels.len() < MOST_LEVELS
            && is_groups(above, row, rows.get(1))
        {
            levels.extend(rows.pop_front());
        }
        if let [first, .., last] = &*levels {
            notes.push(format!(
                "the names join the header's lines {} to {}.",
                first.line, last.line
            ));
        }
        if let Some(row) = rows.front().filter(|row| is_units(row, rows.get(1))) {
            notes.push(format!("{} looks like units, and is left out.", row.quote()));
            rows.pop_front();
        }
        Self { levels, notes }
    }

    pub(super) fn width(&self) -> usize {
        self.levels.iter().map(|level| level.cells.len()).max().unwrap_or(0)
    }

    /// A column's name after those of its groups. It may be empty.
    pub(super) fn name(&self, column: usize) -> String {
        let mut words = Vec::new();
        for (depth, level) in self.levels.iter().enumerate() {
            // Saved as text, a merged cell is its first cell and then empty ones.
            let carries =
                self.levels.get(depth + 1).is_some_and(|below| !below.cell(column).is_empty());
            let from = if carries { 0 } else { column };
            let cell = (from..=column).rev().map(|at| level.cell(at)).find(|cell| !cell.is_empty());
            // A workbook repeats a merged cell, unless it is a number such as a year.
            let is_own =
                |cell: &&Cell| !has_twins(level) || cell.is_number() || *cell == level.cell(column);
            words.extend(cell.filter(is_own).map(|cell| cell.text.as_str()));
        }
        words.dedup();
        words.join(" ")
    }
}

/// Whether the cells of `upper` each stand for several names in `lower`, as Q1 does for Jan to Mar.
fn is_groups(upper: &Row, lower: &Row, next: Option<&Row>) -> bool {
    if lower.follows_gap || lower.filled() < 2 || upper.looks_like_data() || lower.looks_like_data()
    {
        return false;
    }
    let is_title = (upper.filled() == 1 && upper.indent() <= lower.indent())
        || upper.cells.iter().any(|cell| cell.text.contains([':', '：']));
    let pairs = || (0..lower.cells.len()).map(|column| (upper.cell(column), lower.cell(column)));
    let has_groups = has_twins(upper)
        || pairs().skip(upper.indent()).any(|(group, name)| group.is_empty() && !name.is_empty());
    // A name without a group is written in one of the rows, or merged over both.
    let shares_name = pairs().any(|(group, name)| !group.is_empty() && group == name);
    let leaves_name = pairs().any(|(group, name)| !group.is_empty() && name.is_empty());
    let names: Vec<_> =
        lower.cells.iter().filter(|cell| !cell.is_empty()).map(|cell| &cell.text).collect();
    let repeats_name = HashSet::<_>::from_iter(&names).len() < names.len();
    let is_over_values = next.is_some_and(|next| {
        lower.heads(next) || (lower.indent() > next.indent() && next.looks_like_data())
    });
    let would_be_header = upper.filled() * 2 > lower.cells.len();
    let is_needed = leaves_name || repeats_name || has_twins(upper) || would_be_header;
    !is_title && has_groups && (shares_name || (is_over_values && is_needed))
}

/// A merged cell of a workbook repeats its text.
fn has_twins(row: &Row) -> bool {
    row.cells.windows(2).any(|pair| !pair[0].is_empty() && pair[0] == pair[1])
}

/// Such as `,kg,$` or `,(ms),[m]`: short words, and only where values follow.
fn is_units(row: &Row, next: Option<&Row>) -> bool {
    let is_marked =
        |cell: &Cell| number::sign(&cell.text).is_some() || cell.text.starts_with(['(', '[', '（']);
    let is_unit = |cell: &Cell| cell.text.chars().count() < 8 && !cell.is_value();
    let is_over_values = next.is_some_and(|next| {
        let mut units =
            row.cells.iter().enumerate().filter(|(_, cell)| !cell.is_blank()).peekable();
        units.peek().is_some() && units.all(|(column, _)| next.cell(column).is_value())
    });
    let is_partial = next.is_some_and(|next| row.filled() < next.filled());
    !row.follows_gap
        && row.cells.iter().all(is_unit)
        && ((row.cell(0).is_empty() && row.cells.iter().any(is_marked))
            || (is_over_values && is_partial))
}
