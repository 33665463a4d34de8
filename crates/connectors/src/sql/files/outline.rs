//! Subtotals that stand above their rows, as a pivot table writes them.

use super::running_sums::{Numbers, digits};

/// A pivot table is a summary. Past this many cells, a table is taken not to be one.
const MOST_CELLS: usize = 100_000;
const MOST_LEVELS: usize = 4;

/// A table's rows, for as long as it is small: the line, a quote and the numbers of each.
#[derive(Default)]
pub(super) struct Outline {
    rows: Vec<(usize, String, Numbers)>,
    cells: usize,
}

impl Outline {
    pub(super) fn see(&mut self, line: usize, quote: impl Fn() -> String, numbers: &Numbers) {
        self.cells += numbers.len();
        if self.cells > MOST_CELLS {
            self.rows = Vec::new();
        } else {
            self.rows.push((line, quote(), numbers.clone()));
        }
    }

    /// The subtotals and the grand total, if in some column the whole table divides into groups
    /// that each add up to their first row, and those rows add up to the last.
    pub(super) fn totals(&self, ends_with_label: bool) -> Option<Vec<(usize, String)>> {
        let (.., last) = self.rows.last()?;
        let readings = (0..last.len()).flat_map(|column| [(column, 0), (column, 1)]);
        readings.into_iter().find_map(|(column, mark)| {
            let grand = last[column][mark].filter(|sum| ends_with_label || digits(*sum) > 2)?;
            let read = |numbers: &Numbers| numbers.get(column).and_then(|cell| cell[mark]);
            let values: Vec<_> =
                self.rows.iter().map(|(.., row)| read(row).unwrap_or(0.0)).collect();
            let end = values.len() - 1;
            (1..=MOST_LEVELS).find_map(|levels| {
                let (mut at, mut heads, mut sum, mut groups) = (0, vec![end], 0.0, 0);
                while at < end {
                    sum += group(&values[..end], &mut at, levels, &mut heads)?;
                    groups += 1;
                }
                let quote = |at: &usize| (self.rows[*at].0, self.rows[*at].1.clone());
                // With one row to each group, the subtotals may as well be the ones below.
                let is_grouped = groups > 1 && values.len() - heads.len() > groups;
                (is_grouped && grand != 0.0 && agree(sum, grand))
                    .then(|| heads.iter().map(quote).collect())
            })
        })
    }
}

/// Takes the row at `at` and the `levels` of rows under it that add up to it, and gives its value.
fn group(values: &[f64], at: &mut usize, levels: usize, heads: &mut Vec<usize>) -> Option<f64> {
    let value = *values.get(*at)?;
    heads.extend((levels > 0).then_some(*at));
    *at += 1;
    if levels > 0 {
        let mut sum = group(values, at, levels - 1, heads)?;
        while !agree(sum, value) || (levels == 1 && values.get(*at) == Some(&0.0)) {
            sum += group(values, at, levels - 1, heads)?;
        }
    }
    Some(value)
}

fn agree(sum: f64, total: f64) -> bool {
    (sum - total).abs() <= total.abs() * 1e-13 + 1e-6
}
