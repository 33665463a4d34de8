//! One file, made into tables of a SQLite database.

use std::collections::BTreeSet;

use rusqlite::{Connection, params_from_iter};
use tokio_util::sync::CancellationToken;
use windlass_core::text;
use windlass_text::Decoded;

use super::column::{self, Evidence};
use super::delimited::Delimited;
use super::json_lines::JsonLines;
use super::layout::{self, Table};
use super::number::Mark;
use super::row::{Grid, Row, first_few};
use super::{side_by_side, workbook};
use crate::sql::names::{self, Names, quoted};
use crate::sql::paths::{Format, TableFile};
use crate::sql::query::Failure;

const FILE_BYTES: u64 = 512 << 20;
/// Short rows are filled up, so a small file with a wide header could make a vast table.
const MOST_CELLS: usize = 500_000_000;

pub(super) struct Loader<'a> {
    pub(super) connection: &'a Connection,
    pub(super) abandoned: &'a CancellationToken,
    pub(super) names: &'a mut Names,
    /// A table's name, and something about it that could change an answer.
    pub(super) notes: Vec<(String, String)>,
    /// Says which encoding the file was read in, unless that is UTF-8.
    pub(super) decoding: Option<String>,
}

impl Loader<'_> {
    /// `name` is the file's own, which its only or main table gets.
    pub(super) fn file(&mut self, file: &TableFile, name: &str) -> Result<(), Failure> {
        let format = file.format()?;
        if let Format::Workbook { is_zip } = format {
            let sheets = workbook::read(&file.path, is_zip, self.abandoned)?;
            let is_alone = sheets.len() == 1;
            for sheet in sheets {
                let name = match is_alone {
                    true => name.to_owned(),
                    false => self.names.claim(&format!("{name}_{}", names::plain(&sheet.name))),
                };
                self.sheet(sheet, &name)?;
            }
            return Ok(());
        }
        let mut notes = Vec::new();
        let decoded = decode(file)?;
        self.decoding = decoded.note();
        let text = tidy(decoded.text, &mut notes);
        if format == Format::Json {
            let json = JsonLines::new(&text, &mut notes)?;
            let table = Table {
                columns: json.names.iter().cloned().enumerate().collect(),
                lines: 0..=usize::MAX,
                left_out: BTreeSet::new(),
                rows: json.len(),
                notes: Vec::new(),
            };
            return self.tables(&json, name, vec![table], Some(Mark::Point), notes);
        }
        let grid = Delimited::new(&text, &mut notes)?;
        // Where the comma is a decimal mark, files are not separated by it.
        let mark = (grid.separator == b',').then_some(Mark::Point);
        self.tables(&grid, name, layout::tables(self.rows(&grid))?, mark, notes)
    }

    fn sheet(&mut self, sheet: workbook::Sheet, name: &str) -> Result<(), Failure> {
        for (index, rows) in side_by_side::parts(sheet.rows).iter().enumerate() {
            let part = if index == 0 { name.to_owned() } else { self.names.claim(name) };
            if index > 0 {
                self.notes.push((name.into(), format!("a table to the right of it is {part}.")));
            }
            // One bad sheet leaves the others usable.
            match layout::tables(self.rows(rows)) {
                Ok(tables) => self.tables(rows, &part, tables, None, sheet.notes.clone())?,
                Err(why) => {
                    let note = format!("the sheet `{}` was not loaded: {why}", sheet.name);
                    self.notes.push((part, note));
                }
            }
        }
        Ok(())
    }

    /// The rows of `grid`, which end early if nobody is left to query them.
    fn rows<'g>(&self, grid: &'g dyn Grid) -> impl Iterator<Item = Row> + use<'g> {
        let abandoned = self.abandoned.clone();
        grid.rows().take_while(move |_| !abandoned.is_cancelled())
    }

    /// Gives `take` each row of data, with the index of its table.
    fn each_row(
        &self,
        grid: &dyn Grid,
        tables: &[Table],
        mut take: impl FnMut(usize, &Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        for row in self.rows(grid) {
            if let Some(index) = tables.iter().position(|table| table.holds(row.line)) {
                take(index, &row)?;
            }
        }
        if self.abandoned.is_cancelled() { Err(Failure::Halted) } else { Ok(()) }
    }

    /// Reads the grid twice more: for what its columns hold, then for their values.
    fn tables(
        &mut self,
        grid: &dyn Grid,
        name: &str,
        mut tables: Vec<Table>,
        mark: Option<Mark>,
        notes: Vec<String>,
    ) -> Result<(), Failure> {
        if tables
            .iter()
            .map(|table| (table.rows + table.left_out.len()) * table.columns.len())
            .sum::<usize>()
            > MOST_CELLS
        {
            return Err(
                format!("it has over {MOST_CELLS} cells. Import it into a database.").into()
            );
        }
        let mut evidence: Vec<_> =
            tables.iter().map(|table| vec![Evidence::default(); table.columns.len()]).collect();
        self.each_row(grid, &tables, |index, row| {
            let columns = evidence[index].iter_mut().zip(&tables[index].columns);
            columns.for_each(|(evidence, (column, _))| evidence.see(row.line, row.cell(*column)));
            Ok(())
        })?;

        let mut table_names = vec![name.to_owned()];
        table_names.extend((1..tables.len()).map(|_| self.names.claim(name)));
        if tables.len() > 1 {
            let others = tables.iter().zip(&table_names).skip(1).map(|(table, name)| {
                format!(
                    "{name} (lines {} to {})",
                    table.lines.start().min(table.lines.end()),
                    table.lines.end()
                )
            });
            let note =
                format!("rows under another header are not in it, but in {}.", first_few(others));
            tables[0].notes.push(note);
        }
        let mut inserts = Vec::new();
        for ((table, name), evidence) in tables.iter_mut().zip(&table_names).zip(&evidence) {
            let columns =
                names::distinct(table.columns.iter().enumerate().map(|(index, (_, name))| {
                    if name.is_empty() {
                        format!("column{}", index + 1)
                    } else {
                        text::one_line(name, 200)
                    }
                }));
            let kinds = column::decide(evidence, &columns, mark, &mut table.notes);
            let declared =
                columns.iter().zip(&kinds).map(|(name, kind)| quoted(name) + " " + kind.sql_type());
            let (declared, places) =
                (Vec::from_iter(declared).join(", "), vec!["?"; kinds.len()].join(", "));
            self.connection.execute(&format!("CREATE TABLE {} ({declared})", quoted(name)), [])?;
            let insert = format!("INSERT INTO {} VALUES ({places})", quoted(name));
            inserts.push((self.connection.prepare(&insert)?, kinds));
            self.notes
                .extend(table.notes.iter().chain(&notes).map(|note| (name.clone(), note.clone())));
        }
        self.each_row(grid, &tables, |index, row| {
            let (insert, kinds) = &mut inserts[index];
            let columns = kinds.iter().zip(&tables[index].columns);
            insert.execute(params_from_iter(
                columns.map(|(kind, (column, _))| kind.value(row.cell(*column))),
            ))?;
            Ok(())
        })
    }
}

fn decode(file: &TableFile) -> Result<Decoded, String> {
    if file.path.metadata().is_ok_and(|file| file.len() > FILE_BYTES) {
        return Err(format!("it is over {} MiB. Import it into a database.", FILE_BYTES >> 20));
    }
    let bytes = std::fs::read(&file.path).map_err(|error| error.to_string())?;
    if file.encoding.is_none() && windlass_text::is_binary(&bytes) {
        return Err(
            "it is not text, or is UTF-16 without a byte order mark. Save it as UTF-8.".into()
        );
    }
    Ok(windlass_text::decode(&bytes, file.encoding))
}

/// With one kind of line end, and without what is no part of the table.
fn tidy(decoded: String, notes: &mut Vec<String>) -> String {
    // DOS ended a file with Ctrl-Z, and some exporters still do.
    let text = decoded.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
    let mut text = text.replace("\r\n", "\n");
    drop(decoded);
    if text.contains('\r') {
        text = text.replace('\r', "\n");
    }
    text.retain(|c| c != '\0');
    if let Some(at) = text.find('\u{fffd}') {
        let line = text[..at].matches('\n').count() + 1;
        notes.push(format!("line {line} has damaged characters."));
    }
    // What is copied from a chat comes in a code fence. Its first line stays, for the numbering.
    let fenced = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    fenced.and_then(|inner| inner.find('\n').map(|at| inner[at..].to_owned())).unwrap_or(text)
}
