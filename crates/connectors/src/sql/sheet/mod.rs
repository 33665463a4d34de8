//! CSV and TSV files as the tables of one private SQLite database.

mod column;
mod date;
mod layout;
mod number;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rusqlite::{Connection, params_from_iter};
use tokio::sync::oneshot;
use windlass_core::text;

use self::column::Evidence;
use self::layout::Layout;
use super::rows::Rows;
use super::{Failure, Query, names, schema, sqlite};

const FILE_BYTES: u64 = 512 << 20;
const NOTES_BYTES: usize = 2000;

pub(super) struct Sheets {
    /// Each table's name and file.
    files: Vec<(String, PathBuf)>,
    loaded: Mutex<Option<(Vec<Option<Stamp>>, Connection)>>,
    /// A table's name, and something about its file that could change an answer.
    notes: Mutex<Vec<(String, String)>>,
}

/// Tells whether a file has changed since it was loaded.
type Stamp = (u64, SystemTime);

impl Sheets {
    pub(super) fn new(paths: Vec<PathBuf>) -> Self {
        let names = names::distinct(paths.iter().map(|path| names::stem(path)));
        let files = names.into_iter().zip(paths).collect();
        Self { files, loaded: Mutex::default(), notes: Mutex::default() }
    }

    /// Loading carries on after a halt, or a file that outlasts one query would never be read.
    /// It has a thread of its own, since a runtime waits for its blocking tasks as it ends.
    pub(super) async fn query(self: Arc<Self>, query: Query) -> Result<Rows, Failure> {
        let (halt, (done, outcome)) = (query.halt.clone(), oneshot::channel());
        std::thread::spawn(move || done.send(self.load_and_fetch(query)));
        let outcome = halt.run_until_cancelled(outcome).await.ok_or(Failure::Halted)?;
        outcome.map_err(|_| Failure::Other("The reader of the files crashed.".into()))?
    }

    fn load_and_fetch(&self, query: Query) -> Result<Rows, Failure> {
        let stamps: Vec<_> = self.files.iter().map(|(_, path)| stamp(path)).collect();
        let mut loaded = lock(&self.loaded);
        let connection = match loaded.take() {
            Some((then, connection)) if then == stamps => connection,
            _ => self.load()?,
        };
        sqlite::fetch(&mut loaded.insert((stamps, connection)).1, query)
    }

    pub(super) fn notes(&self, sql: Option<&str>) -> String {
        let notes = lock(&self.notes);
        let apt =
            notes.iter().filter(|(table, _)| sql.is_none_or(|sql| schema::mentions(sql, table)));
        let all: String = apt.map(|(table, note)| format!("\nNote on {table}: {note}")).collect();
        text::ends(&all, NOTES_BYTES)
    }

    fn load(&self) -> Result<Connection, Failure> {
        let wait =
            |(table, _): &(String, _)| (table.clone(), "it is still loading. Try again.".into());
        *lock(&self.notes) = self.files.iter().map(wait).collect();
        // A database without a name spills into a temporary file that nobody else can open.
        let mut connection = Connection::open("")?;
        let mut notes = Vec::new();
        for (table, path) in &self.files {
            let transaction = connection.transaction()?;
            // One bad file leaves the others usable.
            let remarks = match load_file(&transaction, table, path) {
                Ok(remarks) => transaction.commit().map(|()| remarks)?,
                Err(Failure::Other(why)) => {
                    vec![format!("{} was not loaded: {why}", path.display())]
                }
                Err(failure) => return Err(failure),
            };
            notes.extend(remarks.into_iter().map(|remark| (table.clone(), remark)));
        }
        sqlite::confine(&mut connection)?;
        *lock(&self.notes) = notes;
        Ok(connection)
    }
}

/// Reads the file twice: for what its columns hold, then for their values. Gives its notes.
fn load_file(connection: &Connection, table: &str, path: &Path) -> Result<Vec<String>, Failure> {
    let text = read(path).map_err(Failure::Other)?;
    let layout = Layout::find(&text).map_err(Failure::Other)?;
    let mut evidence = vec![Evidence::default(); layout.names.len()];
    let mut notes = layout.each_row(|line, cells| {
        evidence.iter_mut().zip(cells).for_each(|(column, cell)| column.see(line, cell));
        Ok(())
    })?;
    let kinds = column::decide(&evidence, &layout, &mut notes);

    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let columns = layout.names.iter().zip(&kinds);
    let columns: Vec<_> =
        columns.map(|(name, kind)| quoted(name) + " " + kind.sql_type()).collect();
    connection.execute(&format!("CREATE TABLE {} ({})", quoted(table), columns.join(", ")), [])?;
    let places = vec!["?"; kinds.len()].join(", ");
    let mut insert =
        connection.prepare(&format!("INSERT INTO {} VALUES ({places})", quoted(table)))?;
    layout.each_row(|_, cells| {
        insert.execute(params_from_iter(
            kinds.iter().zip(cells).map(|(kind, cell)| kind.value(cell)),
        ))?;
        Ok(())
    })?;
    if let Some(at) = text.find('\u{fffd}') {
        let line = text[..at].matches('\n').count() + 1;
        notes.push(format!("line {line} has damaged characters. Save the file as UTF-8."));
    }
    Ok(notes)
}

fn read(path: &Path) -> Result<String, String> {
    if stamp(path).is_some_and(|(bytes, _)| bytes > FILE_BYTES) {
        return Err(format!("it is over {} MiB. Import it into a database.", FILE_BYTES >> 20));
    }
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let (text, ..) = crate::charset::detect(&bytes).decode(&bytes);
    // DOS ended a file with Ctrl-Z, and some exporters still do.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
    if text.contains('\0') {
        return Err("it is not text.".into());
    }
    let text = text.replace("\r\n", "\n");
    Ok(if text.contains('\r') { text.replace('\r', "\n") } else { text })
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
