//! Tables that stand beside each other on a sheet.

use std::ops::Range;

use super::layout::{self, Table};
use super::row::Row;

const MOST_PARTS: usize = 10;

/// The sheet cut at its empty columns, or else whole. One table may have an empty column too, so
/// it is cut only if a line is a total or a remark in one part and a named row of data in another.
pub(super) fn parts(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut filled = vec![false; rows.iter().map(|row| row.cells.len()).max().unwrap_or(0)];
    for row in &rows {
        filled.iter_mut().zip(&row.cells).for_each(|(filled, cell)| *filled |= !cell.is_empty());
    }
    let (mut spans, mut at) = (Vec::new(), 0);
    for run in filled.chunk_by(|one, other| one == other) {
        spans.extend(run[0].then_some(at..at + run.len()));
        at += run.len();
    }
    if !(2..=MOST_PARTS).contains(&spans.len()) {
        return vec![rows];
    }
    let parts: Vec<_> = spans.into_iter().map(|span| cut(&rows, span)).collect();
    let tables = |part: &Vec<Row>| layout::tables(part.iter().cloned()).unwrap_or_default();
    let tables: Vec<_> = parts.iter().map(tables).collect();
    let is_torn = parts.iter().zip(&tables).any(|(part, own)| {
        part.iter().any(|row| {
            own.iter().any(|table| table.holds(row.line))
                && tables.iter().flatten().any(|table: &Table| table.left_out.contains(&row.line))
                && row.filled() > 1
                && (row.cell(0).is_word() || row.cell(0).is_date())
        })
    });
    if is_torn { parts } else { vec![rows] }
}

fn cut(rows: &[Row], columns: Range<usize>) -> Vec<Row> {
    let mut last = 0;
    let each = rows.iter().filter_map(|row| {
        let end = columns.clone().rfind(|column| !row.cell(*column).is_empty())?;
        Some(Row {
            line: row.line,
            cells: row.cells[columns.start..=end].to_vec(),
            follows_gap: row.line > std::mem::replace(&mut last, row.line) + 1,
            sum_formulas: row
                .sum_formulas
                .iter()
                .filter(|column| columns.contains(column))
                .map(|column| column - columns.start)
                .collect(),
            ..Row::default()
        })
    });
    each.collect()
}
