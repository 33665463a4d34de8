//! Excel and OpenDocument workbooks: the stored value of each cell, sheet by sheet.

mod survey;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{
    Data, Dimensions, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx,
    XlsxFormulaMetadata,
};
use tokio_util::sync::CancellationToken;

pub(in crate::sql) use self::survey::kind;
use self::survey::{Budget, Survey, WorkbookKind, unreadable};
use super::row::{Cell, MOST_COLUMNS, Row, Stored, first_few};

pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) rows: Vec<Row>,
    pub(super) notes: Vec<String>,
}

/// The sheets that hold anything.
pub(super) fn read(
    path: &Path,
    is_zip: bool,
    abandoned: &CancellationToken,
) -> Result<Vec<Sheet>, String> {
    let kind = kind(path, is_zip)?;
    let mut surveys = survey::of(path, kind, abandoned)?;
    let file = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    let mut book = match kind {
        WorkbookKind::Xlsx => Sheets::Xlsx(Xlsx::new(file).map_err(unreadable)?),
        WorkbookKind::Xls => Sheets::Xls(Xls::new(file).map_err(unreadable)?),
        WorkbookKind::Ods => Sheets::Ods(Ods::new(file).map_err(unreadable)?),
    };
    let (mut sheets, mut budget) = (Vec::new(), Budget::new(abandoned));
    surveys.resize_with(book.sheets_metadata().len(), Survey::default);
    for (about, mut survey) in book.sheets_metadata().to_vec().into_iter().zip(surveys) {
        if about.typ != SheetType::WorkSheet {
            continue;
        }
        let mut cells = Cells::default();
        // Cell by cell, since a range is as large as the rectangle round its cells.
        if let Sheets::Xlsx(book) = &mut book {
            let mut reader = book.worksheet_cells_reader(&about.name).map_err(unreadable)?;
            while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
                let value = Data::from(cell.value);
                match &value {
                    _ if cell.formula.is_none() => {}
                    Data::Empty => cells.uncomputed.push(cell.pos),
                    Data::Float(0.0) => cells.zeros.push(cell.pos),
                    _ => cells.has_result = true,
                }
                if let Some(
                    XlsxFormulaMetadata::Normal { formula, .. }
                    | XlsxFormulaMetadata::Shared { formula, .. },
                ) = &cell.formula
                {
                    cells.read_formula(cell.pos, formula);
                }
                cells.read(cell.pos, &value, &mut budget)?;
            }
        } else {
            let range = book.worksheet_range(&about.name).map_err(unreadable)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                cells.read((top + row as u32, left + column as u32), value, &mut budget)?;
            }
            let formulas = book.worksheet_formula(&about.name).unwrap_or_default();
            let (top, left) = formulas.start().unwrap_or_default();
            for (row, column, formula) in formulas.used_cells() {
                cells.read_formula((top + row as u32, left + column as u32), formula);
            }
        }
        if let Sheets::Xls(book) = &book {
            survey.merged = book.merge_cells_by_sheet_name(&about.name).map_err(unreadable)?;
        }
        let mut sheet = cells.into_sheet(about.name, &survey, &mut budget)?;
        if about.visible != SheetVisible::Visible {
            sheet.notes.push(format!("the sheet `{}` is hidden in the workbook.", sheet.name));
        }
        sheets.extend(Some(sheet).filter(|sheet| !sheet.rows.is_empty()));
    }
    if sheets.is_empty() { Err("its sheets are empty.".into()) } else { Ok(sheets) }
}

/// A row and a column, from 0.
type Place = (u32, u32);

/// One sheet's cells, as they arrive.
#[derive(Default)]
struct Cells {
    rows: BTreeMap<u32, Vec<Cell>>,
    errors: Vec<Place>,
    uncomputed: Vec<Place>,
    /// The formulas whose value is 0, and whether any has another.
    zeros: Vec<Place>,
    has_result: bool,
    sum_formulas: BTreeMap<u32, Vec<usize>>,
}

impl Cells {
    /// Notes a formula that is nothing but the sum of the rows next to it in its own column, or that
    /// of the total row of an Excel table.
    fn read_formula(&mut self, (row, column): Place, formula: &str) {
        let formula = formula.trim_start_matches("of:").trim_start_matches(['=', '+']);
        let Some((function, arguments)) = formula.strip_suffix(')').and_then(|f| f.split_once('('))
        else {
            return;
        };
        let range = match (function, arguments.split_once([',', ';'])) {
            ("SUM", None) => arguments,
            ("SUBTOTAL", Some(("9" | "109", range))) => range,
            _ => return,
        };
        let is_table_column = function == "SUBTOTAL"
            && range.ends_with(']')
            && range.matches('[').count() == 1
            && !range.contains([':', '@']);
        // OpenDocument writes B2:B9 as [.B2:.B9].
        let is_own_column = survey::area(&range.replace(['$', '[', ']', '.'], "")).is_some_and(
            |Dimensions { start, end }| {
                // A range further off belongs to another table, which this row only quotes.
                let is_near = row.abs_diff(end.0).min(row.abs_diff(start.0)) <= 3;
                start.1 == column && end.1 == column && is_near
            },
        );
        // A table's sum may also be shown beside it, in a row of data.
        let is_under_table = is_table_column
            && self
                .rows
                .get(&row.wrapping_sub(1))
                .is_some_and(|above| above.get(column as usize).is_some_and(Cell::is_number));
        if is_own_column || is_under_table {
            self.sum_formulas.entry(row).or_default().push(column as usize);
        }
    }

    fn read(&mut self, place: Place, value: &Data, budget: &mut Budget<'_>) -> Result<(), String> {
        let cell = match value {
            Data::Empty => Cell::default(),
            Data::Error(_) => {
                self.errors.push(place);
                Cell::default()
            }
            Data::Int(whole) => Cell::stored(Stored::Number, whole),
            // A spreadsheet shows, and compares, 15 digits.
            Data::Float(real) if real.fract() != 0.0 => {
                Cell::stored(Stored::Number, format!("{real:.14e}").parse().unwrap_or(*real))
            }
            Data::Float(real) => Cell::stored(Stored::Number, real),
            Data::Bool(flag) => Cell::stored(Stored::Boolean, flag),
            Data::DateTime(moment) => Cell::new(&date_or_time(moment)),
            Data::DurationIso(text) => Cell::new(
                &text
                    .parse()
                    .map_or(text.clone(), |time: jiff::SignedDuration| clock(time.as_secs_f64())),
            ),
            Data::String(text) | Data::DateTimeIso(text) => Cell::unguarded(text),
        };
        self.put(place, cell, budget)
    }

    fn put(
        &mut self,
        (row, column): Place,
        cell: Cell,
        budget: &mut Budget<'_>,
    ) -> Result<(), String> {
        if cell.is_empty() {
            return Ok(());
        }
        let (row, column) = (self.rows.entry(row).or_default(), MOST_COLUMNS.min(column as usize));
        budget
            .spend((column + 1).saturating_sub(row.len()).max(1) as u64, cell.text.len() as u64)?;
        row.resize(row.len().max(column + 1), Cell::default());
        row[column] = cell;
        Ok(())
    }

    /// Repeats a merged cell's text in the cells that it covers, but not a title across the table,
    /// nor a number, which would then be counted twice. Says whether it is a number over several rows.
    fn unmerge(
        &mut self,
        Dimensions { start, end }: Dimensions,
        indent: usize,
        budget: &mut Budget<'_>,
    ) -> Result<bool, String> {
        let Some(row) = self.rows.get(&start.0) else { return Ok(false) };
        let Some(cell) = row.get(start.1 as usize).filter(|cell| !cell.is_empty()).cloned() else {
            return Ok(false);
        };
        if cell.is_number() {
            return Ok(end.0 > start.0);
        }
        let is_title = (start.1 as usize == indent && row.len() == indent + 1)
            || cell.text.contains([':', '：']);
        let right = if is_title { start.1 } else { end.1.min(MOST_COLUMNS as u32) };
        let covered: Vec<u32> =
            self.rows.range(start.0..=end.0.max(start.0)).map(|(row, _)| *row).collect();
        for row in covered {
            (start.1..=right)
                .try_for_each(|column| self.put((row, column), cell.clone(), budget))?;
        }
        Ok(false)
    }

    fn into_sheet(
        mut self,
        name: String,
        survey: &Survey,
        budget: &mut Budget<'_>,
    ) -> Result<Sheet, String> {
        let indents =
            self.rows.values().filter_map(|row| row.iter().position(|cell| !cell.is_empty()));
        let (indent, mut merged_numbers) = (indents.min().unwrap_or(0), Vec::new());
        for area in &survey.merged {
            if self.unmerge(*area, indent, budget)? {
                merged_numbers.push(area.start);
            }
        }
        let mut notes = Vec::new();
        if self.has_result {
            self.zeros.clear();
        }
        for (places, what) in [
            (
                &self.zeros,
                "every formula has the stored value 0, as if none was ever computed; open the workbook and save it",
            ),
            (&self.errors, "cells with an error such as #DIV/0! are NULL, so sums leave them out"),
            (
                &self.uncomputed,
                "formulas without a stored value are NULL; open the workbook and save it to compute them",
            ),
            (&merged_numbers, "a number merged over several rows is only in the first of them"),
        ] {
            if !places.is_empty() {
                notes.push(format!("{what}: {}.", first_few(places.iter().map(address))));
            }
        }
        let hidden = survey.hidden_rows.iter().flat_map(|rows| self.rows.range(rows.clone()));
        let hidden: Vec<_> = hidden.map(|(row, _)| u64::from(*row) + 1).collect();
        if !hidden.is_empty() {
            let rows = first_few(hidden.iter().map(u64::to_string));
            notes.push(format!(
                "rows that are hidden or filtered out in the workbook are included: {rows}."
            ));
        }
        let mut last = 0;
        let rows = self.rows.into_iter().map(|(row, mut cells)| {
            let line = row as usize + 1;
            cells.drain(..indent);
            let summed = self.sum_formulas.remove(&row).unwrap_or_default();
            Row {
                line,
                cells,
                follows_gap: line > std::mem::replace(&mut last, line) + 1,
                sum_formulas: summed
                    .iter()
                    .filter_map(|column| column.checked_sub(indent))
                    .collect(),
                ..Row::default()
            }
        });
        Ok(Sheet { name, rows: rows.collect(), notes })
    }
}

/// Such as `B7`.
fn address((row, column): &Place) -> String {
    let numbers = std::iter::successors(Some(*column), |column| (column / 26).checked_sub(1));
    let letters: Vec<char> = numbers.map(|column| char::from(b'A' + (column % 26) as u8)).collect();
    format!("{}{}", String::from_iter(letters.iter().rev()), u64::from(*row) + 1)
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        return clock(days * 86_400.0);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date} {hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}

fn clock(seconds: f64) -> String {
    let (sign, seconds) = (if seconds < 0.0 { "-" } else { "" }, seconds.abs().round() as u64);
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
