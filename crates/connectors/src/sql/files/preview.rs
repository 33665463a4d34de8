//! What a workbook holds, for a reader of files that cannot show it as text.

use std::path::Path;

use rusqlite::Connection;
use tokio_util::sync::CancellationToken;

use super::load::Loader;
use crate::sql::names::{self, Names, quoted};
use crate::sql::paths::{Format, TableFile, extension};
use crate::sql::query::Failure;
use crate::sql::rows::Rows;
use crate::sql::sqlite;

/// Nothing can interrupt a preview, so it is not made of a workbook that takes long to read.
const WORKBOOK_BYTES: u64 = 5 << 20;
const FIRST_ROWS: usize = 5;
const TABLE_BYTES: usize = 2500;

pub(in crate::sql) fn describe_workbook(path: &Path) -> Option<String> {
    let file = TableFile::new(path.into(), None);
    let is_named_so = ["xlsx", "xlsm", "xls", "ods"].contains(&extension(path).as_str());
    if !is_named_so || !matches!(file.format(), Ok(Format::Workbook { .. })) {
        return None;
    }
    let contents = match path.metadata().ok()?.len() {
        ..=WORKBOOK_BYTES => match tables(&file) {
            Ok(tables) => tables,
            Err(Failure::Other(why)) => {
                return Some(format!("This workbook cannot be read: {why}"));
            }
            Err(_) => return None,
        },
        _ => format!("\n\nIt is over {} MiB, too large for a preview.", WORKBOOK_BYTES >> 20),
    };
    Some(format!(
        "This is a workbook. query_sql reads all of it, as SQLite tables, if the run was started \
         with `--db {}`. Otherwise ask the user for that, or read it with a script.{contents}",
        path.display()
    ))
}

fn tables(file: &TableFile) -> Result<String, Failure> {
    let (mut connection, mut names) = (Connection::open("")?, Names::default());
    let connection = connection.transaction()?;
    let name = names.claim(&names::stem(&file.path));
    let abandoned = &CancellationToken::new();
    let mut loader = Loader {
        connection: &connection,
        abandoned,
        names: &mut names,
        notes: Vec::new(),
        decoding: None,
    };
    loader.file(file, &name)?;

    let mut text = String::new();
    let mut tables = connection.prepare("SELECT name FROM sqlite_schema ORDER BY rowid")?;
    for table in tables.query_map([], |row| row.get::<_, String>(0))? {
        let (table, rows) = (table?, Rows::new(FIRST_ROWS, TABLE_BYTES));
        let from = quoted(&table);
        let count: i64 =
            connection.query_row(&format!("SELECT count(*) FROM {from}"), [], |row| row.get(0))?;
        let rows = sqlite::read_rows(&connection, &format!("SELECT * FROM {from}"), rows)?;
        let shown = if rows.is_cut {
            format!(", of which these are the first {}", rows.rows.len())
        } else {
            String::new()
        };
        text += &format!("\n\nTable {table}. Rows: {count}{shown}.\n{}", rows.lines());
    }
    text.extend(loader.notes.iter().map(|(table, note)| format!("\nNote on {table}: {note}")));
    Ok(text)
}
