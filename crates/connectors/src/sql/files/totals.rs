//! The rows of a table that are not data: totals, subtotals and remarks.
//!
//! A total is known by its sum. Sums also agree by chance, as in 10, 20, 30, so the weaker the
//! arithmetic, the more the row must differ from the others. A doubtful row is kept, with a note.

use std::collections::{BTreeSet, VecDeque};

use super::looks::{has_label, has_shape, is_label, is_named_total, shape, wording, words};
use super::number::Mark;
use super::outline::Outline;
use super::row::{Cell, Row, first_few};
use super::running_sums::{Fit, Leeway, Numbers, Sums, digits};

/// A footer is a few lines. More are rows whose other columns happen to be empty.
const FOOTER_ROWS: usize = 12;
/// How many earlier subtotals a later one may reach back over.
const MOST_GROUPS: usize = 64;
const MOST_WORDINGS: usize = 50_000;
/// Past this, a number is an order's or an account's, and floating point loses its last digits.
const LARGEST_AMOUNT: f64 = 1e15;

#[derive(Default)]
pub(super) struct Totals {
    /// The last rows, which are judged once it is known how much follows them.
    tail: VecDeque<Row>,
    columns: Vec<Pattern>,
    /// The cells of the shortest row. A row takes time by its own length, not the table's width.
    shortest: usize,
    rows: usize,
    has_gaps: bool,
    has_lone_cells: bool,
    /// The sums so far, without and with the rows in `suspects`.
    sums: [Sums; 2],
    /// Those sums where each group of rows began, and the line there.
    groups: Vec<([Sums; 2], usize)>,
    /// Subtotals that have no label to say so. The rest of the table confirms or clears them.
    suspects: Vec<Suspect>,
    first: Option<(Row, Numbers)>,
    /// How many rows of data have come since the last total, and the first of them.
    since_total: Option<(usize, Option<Row>)>,
    totals: Vec<(usize, String)>,
    remarks: Vec<(usize, String)>,
    doubts: Vec<String>,
    /// The totals that the rows above them do not add up to.
    mismatches: Vec<String>,
    outline: Outline,
    /// The words of the rows that were kept, until a total may no longer be told by its own.
    wordings: BTreeSet<u64>,
}

struct Suspect {
    row: Row,
    fit: Fit,
    /// Only a footer follows it, or a grand total adds up without it.
    is_confirmed: bool,
    /// It has a date, a code or words like the other rows, so its sum alone never settles it.
    is_plain: bool,
}

/// What a column's cells have had in common.
#[derive(Clone, Default)]
struct Pattern {
    has_blank: bool,
    shape: Option<String>,
    is_free_text: bool,
}

impl Totals {
    pub(super) fn push(&mut self, row: Row, width: usize) {
        self.columns.resize(width, Pattern::default());
        self.tail.push_back(row);
        if self.tail.len() > FOOTER_ROWS
            && let Some(row) = self.tail.pop_front()
        {
            self.judge(row, false);
        }
    }

    /// The lines to leave out.
    pub(super) fn finish(mut self, notes: &mut Vec<String>) -> BTreeSet<usize> {
        let ends_with_label = self.tail.back().is_some_and(has_label);
        while let Some(row) = self.tail.pop_front() {
            let mut is_apart = row.follows_gap && !self.has_gaps;
            let is_last = self.tail.iter().all(|later| {
                is_apart |= later.follows_gap && !self.has_gaps;
                self.is_footer(later, is_apart)
            });
            self.judge(row, is_last);
        }
        self.settle_suspects();
        self.judge_first();
        if let Some(totals) = self.outline.totals(ends_with_label) {
            self = Self { totals, ..Self::default() };
        }
        if let Some((..=3, Some(row))) = &self.since_total {
            notes.push(format!("{} comes after a total, and is kept.", row.quote()));
        }
        self.totals.sort();
        let quotes =
            |rows: &[(usize, String)]| first_few(rows.iter().map(|(_, quote)| quote.clone()));
        match self.totals.len() {
            0 => {}
            1 => notes.push(format!("{} is a total, and is left out.", quotes(&self.totals))),
            _ => notes.push(format!("{} are totals, and are left out.", quotes(&self.totals))),
        }
        if !self.mismatches.is_empty() {
            notes.push(format!(
                "the rows above do not add up to {}: look for subtotals, or hidden or missing rows, \
                 before you sum.",
                first_few(self.mismatches.into_iter())
            ));
        }
        match self.remarks.len() {
            0 => {}
            1 => notes.push(format!(
                "{} is not a row like the others, and is left out.",
                quotes(&self.remarks)
            )),
            _ => notes.push(format!(
                "{} are not rows like the others, and are left out.",
                quotes(&self.remarks)
            )),
        }
        if !self.doubts.is_empty() {
            let doubts = first_few(self.doubts.into_iter());
            notes.push(format!("{doubts} may be a total, but is kept: check it before you sum."));
        }
        self.totals.iter().chain(&self.remarks).map(|(line, _)| *line).collect()
    }

    fn judge(&mut self, row: Row, is_last: bool) {
        let is_amount = |number: &f64| number.abs() < LARGEST_AMOUNT;
        let read =
            |cell: &Cell| Mark::BOTH.map(|mark| cell.number(mark)?.parse().ok().filter(is_amount));
        let numbers: Numbers = row.cells.iter().map(read).collect();
        self.outline.see(row.line, || row.quote(), &numbers);
        let (is_named, is_labelled) =
            (is_named_total(&row), row.has_sum_formula() || has_label(&row));
        let leeway = match is_labelled || self.is_odd(&row, self.columns.len()) {
            _ if is_last => Leeway::Own,
            true => Leeway::Parts,
            false => Leeway::Exact,
        };
        let (fit, group) = self.best_fit(&numbers, leeway);
        let is_odd = fit.columns.first().is_some_and(|first| self.is_odd(&row, *first));
        let is_apart = row.follows_gap && !self.has_gaps;
        if is_last && is_named && self.is_namesake(&row, &fit) {
            self.doubts.push(row.quote());
            return self.keep(row, numbers);
        }
        let is_in_series = !is_odd && self.continues_series(&row, &fit);
        // In a row with a date like the others, "Lump sum" or "Total Wine" is likelier a name.
        let is_labelled = is_labelled
            && (!is_in_series
                || row.has_sum_formula()
                || fit.weight > 0
                || row.cells.iter().any(|cell| is_label(&cell.text)));
        let is_familiar = fit.addends > 0
            && !is_odd
            && words(&row).next().is_some()
            && self.wordings.contains(&wording(&row));
        let is_plain = (is_in_series || is_familiar) && !is_labelled;
        let is_after_total = matches!(self.since_total, Some((0, _)));

        // Each day's subtotal has that day's date, and words that only the other subtotals have.
        let is_kin = |other: &Suspect| other.is_plain && words(&row).eq(words(&other.row));
        let kin = self.suspects.last().filter(|last| {
            group.is_none()
                && !fit.is_whole
                && fit.addends > 0
                && fit.misses == 0
                && is_kin(last)
                && self.wordings.len() < MOST_WORDINGS
                && !self.wordings.contains(&wording(&row))
        });
        let (has_kin, is_echo) =
            (kin.is_some(), kin.is_some_and(|last| last.is_confirmed || fit.addends > 1));
        if is_echo {
            let earlier = self.suspects.iter_mut().rev();
            earlier
                .take_while(|one| !one.is_confirmed && is_kin(one))
                .for_each(|one| one.is_confirmed = true);
        }

        let is_total = match fit.addends {
            _ if row.has_sum_formula() || is_echo => true,
            0 => is_last && is_named && self.rows > 0 && !self.is_complete(&row),
            1 => {
                (is_named && (!is_in_series || fit.misses == 0))
                    || (is_labelled && is_last && !is_in_series && self.rows == 1)
                    || ((is_labelled || (is_odd && is_last))
                        && !(self.totals.is_empty() && self.suspects.is_empty()))
            }
            _ if is_labelled => true,
            _ if is_plain => is_last && fit.addends > 2 && fit.weight > 1 + fit.misses,
            _ => {
                let stands_out = is_apart || (fit.weight == 0 && self.is_uneven(&numbers, &fit));
                is_last && (is_odd || fit.weight + usize::from(stands_out) > fit.misses)
            }
        };
        let is_suspect = !is_last
            && match fit.addends {
                _ if has_kin => true,
                0 | 1 => is_odd && fit.misses == 0,
                _ => is_odd || (fit.misses == 0 && (!is_plain || fit.weight > 0)),
            };
        if is_total && is_last && fit.addends == 0 && fit.misses > 0 && !fit.has_mean {
            self.mismatches.push(row.quote());
        }
        if is_total || is_suspect {
            if let Some((sums, line)) = group.map(|group| self.groups[group].clone()) {
                // It adds up only with the suspects, so they are data.
                self.suspects.retain(|suspect| suspect.row.line <= line);
                self.sums[0] = self.sums[1].plus(&sums[1], -1.0).plus(&sums[0], 1.0);
            }
            let line = row.line;
            self.since_total = is_total.then_some((0, None));
            if is_total && fit.is_whole {
                self.doubts.clear();
                self.suspects.iter_mut().for_each(|suspect| suspect.is_confirmed = true);
            }
            // A total in the footer may yet show an unlabelled one to be the last row of data.
            if is_total && (is_labelled || self.tail.is_empty()) {
                self.totals.push((line, row.quote()));
            } else {
                self.sums[1].add(&numbers);
                self.suspects.push(Suspect { row, fit, is_confirmed: is_total, is_plain });
            }
            if self.groups.len() == MOST_GROUPS {
                self.groups.remove(1);
            }
            return self.groups.push((self.sums.clone(), line));
        }
        let is_heading = row.filled() == 1 && self.columns.len() > 2 && self.breaks_shape(&row);
        let has_footer_begun = is_apart
            || is_after_total
            || self.remarks.last().is_some_and(|(line, _)| line + 1 == row.line);
        if is_heading
            || (is_last
                && (self.is_footer(&row, has_footer_begun)
                    || (is_after_total && fit.has_mean && !is_plain)))
        {
            return self.remarks.push((row.line, row.quote()));
        }
        if is_named
            || (is_labelled && (is_last || !is_in_series) && self.rows > 0)
            || (is_last && fit.addends > 1 && (fit.weight > 0 || (!is_plain && fit.misses == 0)))
            || (fit.is_near && !is_in_series && self.tail.is_empty())
        {
            self.doubts.push(row.quote());
        }
        self.keep(row, numbers);
    }

    fn keep(&mut self, row: Row, numbers: Numbers) {
        for (column, (pattern, cell)) in self.columns.iter_mut().zip(&row.cells).enumerate() {
            if cell.is_blank() {
                pattern.has_blank = true;
            } else if !pattern.is_free_text {
                let is_number = numbers[column].iter().any(Option::is_some);
                let shape = if is_number { "9".into() } else { shape(cell) };
                pattern.is_free_text = !shape.contains('9')
                    || *pattern.shape.get_or_insert_with(|| shape.clone()) != shape;
            }
        }
        self.shortest =
            if self.rows == 0 { row.cells.len() } else { self.shortest.min(row.cells.len()) };
        self.has_gaps |= row.follows_gap && self.rows > 0;
        if self.wordings.len() < MOST_WORDINGS {
            self.wordings.insert(wording(&row));
        }
        self.has_lone_cells |= row.filled() == 1;
        self.sums.iter_mut().for_each(|sums| sums.add(&numbers));
        if let Some((count, first)) = &mut self.since_total {
            *count += 1;
            first.get_or_insert_with(|| row.clone());
        }
        if self.rows == 0 {
            self.groups.push(Default::default());
            self.first = Some((row, numbers));
        }
        self.rows += 1;
    }

    /// The best fit with the rows since some group began, and that group if the fit counts the
    /// suspects as data. A row that nothing marks out is tried on the last group and on the whole.
    fn best_fit(&self, numbers: &Numbers, leeway: Leeway) -> (Fit, Option<usize>) {
        let mut best = (Fit::default(), None);
        let views = if self.suspects.is_empty() { 1 } else { 2 };
        for (group, (then, _)) in self.groups.iter().enumerate().rev() {
            if leeway != Leeway::Exact || group == 0 || group + 1 == self.groups.len() {
                for (view, (now, then)) in self.sums.iter().zip(then).enumerate().take(views) {
                    let mut fit = now.fit(then, numbers, leeway);
                    fit.is_whole = group == 0 && fit.addends > 1;
                    let has_mean = fit.has_mean || best.0.has_mean;
                    // Sums that agree without the suspects win a tie.
                    let rank = (fit.columns.len(), view == 0);
                    if best.0.columns.is_empty() || rank > (best.0.columns.len(), best.1.is_none())
                    {
                        let is_with_suspects = view == 1 && !fit.columns.is_empty();
                        best = (fit, is_with_suspects.then_some(group));
                    }
                    best.0.has_mean = has_mean;
                }
            }
        }
        best
    }

    /// Whether it lacks a date, or something before column `until`, that every other row has, or
    /// has something else in its place.
    fn is_odd(&self, row: &Row, until: usize) -> bool {
        let matters = |column: usize| {
            column < until || self.columns[column].series().is_some_and(|shape| shape != "9")
        };
        self.rows > 0 && (self.lacking(row).any(matters) || self.breaks_shape(row))
    }

    /// Whether a sum of two is neither round, as 50 is, nor the next step, as in 5, 10, 15.
    fn is_uneven(&self, numbers: &Numbers, fit: &Fit) -> bool {
        fit.columns.iter().any(|column| {
            let read = |numbers: &Numbers| numbers.get(*column)?.iter().flatten().next().copied();
            let first = self.first.as_ref().and_then(|(_, first)| read(first));
            read(numbers).zip(first).is_some_and(|(sum, first)| {
                digits(sum) > 1 && sum != 2.0 * first && sum != 3.0 * first
            })
        })
    }

    /// Whether a row named "Total" is the firm: a row like the others, too small to be their total.
    fn is_namesake(&self, row: &Row, fit: &Fit) -> bool {
        let is_summary = fit.addends > 0 || fit.covers_sum || fit.has_mean || fit.is_near;
        let is_apart = row.follows_gap && !self.has_gaps;
        row.cell(row.indent()).text == "Total"
            && fit.misses > 0
            && !(is_summary || is_apart || row.has_sum_formula())
            && self.totals.is_empty()
            && self.suspects.is_empty()
            && !self.is_odd(row, self.columns.len())
            // The total of rates is their weighted mean.
            && !row.cells.iter().any(|cell| cell.text.ends_with('%'))
    }

    /// Whether it has all that the other rows have, a date or a code among it.
    fn is_complete(&self, row: &Row) -> bool {
        !self.is_odd(row, self.columns.len()) && self.continues_series(row, &Fit::default())
    }

    /// The columns that it has nothing in, unlike every other row.
    fn lacking(&self, row: &Row) -> impl Iterator<Item = usize> {
        (0..self.shortest)
            .filter(|column| !self.columns[*column].has_blank && row.cell(*column).is_blank())
    }

    fn breaks_shape(&self, row: &Row) -> bool {
        self.columns.iter().zip(&row.cells).any(|(pattern, cell)| {
            pattern.series().is_some_and(|usual| !cell.is_blank() && !has_shape(cell, usual))
        })
    }

    /// Whether it has a date, a code or a serial number like those of the other rows.
    fn continues_series(&self, row: &Row, fit: &Fit) -> bool {
        self.columns.iter().zip(&row.cells).enumerate().any(|(column, (pattern, cell))| {
            pattern.series().is_some_and(|usual| {
                (usual != "9" || column == 0)
                    && !fit.columns.contains(&column)
                    && has_shape(cell, usual)
            })
        })
    }

    /// Whether it could be part of a footer, which an empty line or a total may have set apart.
    fn is_footer(&self, row: &Row, is_apart: bool) -> bool {
        if self.rows == 0 || self.columns.len() < 2 {
            return false;
        }
        // A footer has one label. A name and a description beside a number make a row of data.
        let is_entry = words(row).count() > 1
            && self
                .columns
                .iter()
                .zip(&row.cells)
                .any(|(pattern, cell)| pattern.series() == Some("9") && cell.is_number());
        let is_sparse = self.lacking(row).next().is_some();
        let is_lone = row.filled() == 1
            && !row.cell(row.indent()).is_value()
            && !self.has_lone_cells
            && (self.columns.len() > 2 || is_apart);
        let is_unlike = self.breaks_shape(row) || is_lone || (is_apart && is_sparse);
        row.has_sum_formula()
            || (is_named_total(row) && !self.is_complete(row))
            || (is_unlike
                && (is_apart || (is_sparse && !is_entry) || has_label(row))
                && !self.continues_series(row, &Fit::default()))
    }

    /// One subtotal may be chance. Several that still stand out are the table's structure.
    fn settle_suspects(&mut self) {
        let stands_out = |Suspect { row, fit, is_plain, .. }: &Suspect| {
            !is_plain && (self.is_odd(row, fit.columns[0]) || (fit.weight > 1 && fit.misses == 0))
        };
        let strong: Vec<_> =
            self.suspects.iter().filter(|one| one.is_confirmed || stands_out(one)).collect();
        let is_pattern = strong.len() + self.totals.len() > 1
            && (!self.totals.is_empty() || strong.iter().any(|one| one.fit.addends > 1));
        let (mut totals, mut doubts) = (Vec::new(), Vec::new());
        for Suspect { row, fit, is_confirmed, .. } in strong {
            if is_pattern || *is_confirmed || (fit.weight > 0 && self.is_odd(row, fit.columns[0])) {
                totals.push((row.line, row.quote()));
            } else if fit.addends > 1 {
                doubts.push(row.quote());
            }
        }
        let weak = self.suspects.iter().filter(|one| !one.is_confirmed && !stands_out(one));
        doubts.extend(
            weak.filter(|one| one.fit.weight > 0 && one.fit.misses == 0).map(|one| one.row.quote()),
        );
        self.totals.append(&mut totals);
        self.doubts.append(&mut doubts);
    }

    /// Reports of advertising and traffic put their total first.
    fn judge_first(&mut self) {
        let Some((row, numbers)) = &self.first else { return };
        let mut own = Sums::default();
        own.add(numbers);
        let fit = self.sums[0].fit(&own, numbers, Leeway::Exact);
        let is_plain = self.continues_series(row, &fit);
        if fit.addends > 1 && (has_label(row) || (!is_plain && fit.weight > 1 + fit.misses)) {
            let quote = row.quote();
            self.doubts.retain(|doubt| *doubt != quote);
            self.totals.push((row.line, quote));
        } else if fit.weight > 0 && !is_plain {
            self.doubts.push(row.quote());
        }
    }
}

impl Pattern {
    /// The one shape of a column of numbers, dates or codes.
    fn series(&self) -> Option<&str> {
        self.shape.as_deref().filter(|_| !self.is_free_text)
    }
}
