//! How a row looks, apart from its sums: its label, and the shapes of its cells.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::row::{Cell, Row};

/// These give away a total that does not add up, as in an export that was filtered.
const LABELS: [&str; 12] = [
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

/// A cell with each run of digits as `9` and each of letters as `a`: `INV-17` is `a-9`. Dates
/// have one shape, however they are written.
pub(super) fn shape(cell: &Cell) -> String {
    if cell.is_date() {
        return "9-9-9".into();
    }
    let class = |c: char| match c {
        _ if c.is_numeric() => '9',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut shape: Vec<char> = cell.text.chars().map(class).collect();
    shape.dedup();
    shape.into_iter().collect()
}

pub(super) fn has_shape(cell: &Cell, usual: &str) -> bool {
    if usual == "9" { cell.is_number() } else { shape(cell) == usual }
}

pub(super) fn words(row: &Row) -> impl Iterator<Item = &Cell> {
    row.cells.iter().filter(|cell| cell.is_word())
}

/// The same for rows that have the same words.
pub(super) fn wording(row: &Row) -> u64 {
    let mut hasher = DefaultHasher::new();
    words(row).for_each(|cell| cell.text.hash(&mut hasher));
    hasher.finish()
}

pub(super) fn is_label(text: &str) -> bool {
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(text.trim_end_matches([':', '：'])))
}

/// Whether it starts with nothing but "Total".
pub(super) fn is_named_total(row: &Row) -> bool {
    is_label(&row.cell(row.indent()).text)
}

/// Whether a cell ends or starts with such a word, as "East total" does.
pub(super) fn has_label(row: &Row) -> bool {
    row.cells.iter().filter(|cell| cell.text.len() < 60).any(|cell| {
        let mut words = cell.text.split(' ');
        words.next().into_iter().chain(words.next_back()).any(is_label)
            || (!cell.text.is_ascii()
                && LABELS.iter().any(|label| !label.is_ascii() && cell.text.contains(label)))
    })
}
