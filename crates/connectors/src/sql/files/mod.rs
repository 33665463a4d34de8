//! Workbooks, CSV, TSV and JSON Lines files as the tables of one private SQLite database.
//!
//! A reader (`delimited`, `workbook`, `json_lines`) gives rows of cells. `layout` finds the tables
//! among them, with `header` and `totals`. `column` decides what each column holds.

mod column;
mod date;
mod delimited;
mod header;
mod json_lines;
mod layout;
mod load;
mod looks;
mod number;
mod outline;
mod preview;
mod row;
mod running_sums;
mod side_by_side;
mod totals;
mod workbook;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rusqlite::Connection;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use windlass_core::text;

use self::load::Loader;
pub(super) use self::preview::describe_workbook;
pub(super) use self::workbook::kind as workbook_kind;
use super::names::{self, Names};
use super::paths::TableFile;
use super::query::{Failure, Query};
use super::rows::Rows;
use super::{schema, sqlite};

const NOTES_BYTES: usize = 2000;

pub(super) struct FileTables {
    shared: Arc<Shared>,
    _abandon_if_dropped: DropGuard,
}

/// What the thread that loads the files needs.
struct Shared {
    files: Vec<TableFile>,
    /// The SQLite databases that a query may join to the files, and their names.
    attached: Vec<(String, sqlite::Database)>,
    loaded: Mutex<Option<(Vec<Option<Stamp>>, Connection)>>,
    /// A table's name, and something about its file that could change an answer.
    notes: Mutex<Vec<(String, String)>>,
    /// Why each file that is not loaded is not.
    unloaded: Mutex<Vec<String>>,
    /// Notes on encodings, which are only under the schema.
    decodings: Mutex<Vec<(String, String)>>,
    abandoned: CancellationToken,
}

/// Tells whether a file has changed since it was loaded.
type Stamp = (u64, SystemTime);

impl FileTables {
    pub(super) fn new(files: Vec<TableFile>, attached: Vec<(String, sqlite::Database)>) -> Self {
        let abandoned = CancellationToken::new();
        let _abandon_if_dropped = abandoned.clone().drop_guard();
        let shared = Shared {
            files,
            attached,
            loaded: Mutex::default(),
            notes: Mutex::default(),
            unloaded: Mutex::default(),
            decodings: Mutex::default(),
            abandoned,
        };
        Self { shared: Arc::new(shared), _abandon_if_dropped }
    }

    /// Loading carries on after a halt, or a file that outlasts one query would never be read.
    /// It has a thread of its own, since a runtime waits for its blocking tasks as it ends.
    pub(super) async fn query(&self, query: Query) -> Result<Rows, Failure> {
        let (halt, shared, (done, outcome)) =
            (query.halt.clone(), self.shared.clone(), oneshot::channel());
        std::thread::spawn(move || done.send(shared.load_and_fetch(query)));
        let outcome = halt.run_until_cancelled(outcome).await.ok_or(Failure::Halted)?;
        outcome.map_err(|_| Failure::Other("The reader of the files crashed.".into()))?
    }

    pub(super) fn attached(&self) -> impl Iterator<Item = &str> {
        self.shared.attached.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn unloaded(&self) -> Vec<String> {
        lock(&self.shared.unloaded).clone()
    }

    pub(super) fn notes(&self, sql: Option<&str>) -> String {
        let notes = lock(&self.shared.notes);
        let apt =
            notes.iter().filter(|(table, _)| sql.is_none_or(|sql| schema::mentions(sql, table)));
        let decodings = lock(&self.shared.decodings);
        let all: String = apt
            .chain(decodings.iter().filter(|_| sql.is_none()))
            .map(|(table, note)| format!("\nNote on {table}: {note}"))
            .collect();
        text::ends(&all, NOTES_BYTES)
    }
}

impl Shared {
    fn load_and_fetch(&self, query: Query) -> Result<Rows, Failure> {
        let stamp = |file: &TableFile| {
            file.path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()
        };
        let mut loaded = lock(&self.loaded);
        let stamps: Vec<_> = self.files.iter().map(stamp).collect();
        let connection = match loaded.take() {
            Some((then, connection)) if then == stamps => connection,
            _ => self.load()?,
        };
        sqlite::fetch_joined(&mut loaded.insert((stamps, connection)).1, &self.attached, query)
    }

    fn load(&self) -> Result<Connection, Failure> {
        let mut names = Names::default();
        let own_names: Vec<_> =
            self.files.iter().map(|file| names.claim(&names::stem(&file.path))).collect();
        let wait = |name: &String| (name.clone(), "it is still loading. Try again.".into());
        *lock(&self.notes) = own_names.iter().map(wait).collect();
        // A database without a name spills into a temporary file that nobody else can open.
        let mut connection = Connection::open("")?;
        let (mut notes, mut unloaded, mut decodings) = (Vec::new(), Vec::new(), Vec::new());
        for (file, name) in self.files.iter().zip(own_names) {
            let transaction = connection.transaction()?;
            let mut loader = Loader {
                connection: &transaction,
                abandoned: &self.abandoned,
                names: &mut names,
                notes: Vec::new(),
                decoding: None,
            };
            // One bad file leaves the others usable.
            match loader.file(file, &name) {
                Ok(()) => {
                    notes.append(&mut loader.notes);
                    let advice = "If its text looks wrong, the user can name another: --db 'FILE?encoding=gbk'.";
                    decodings
                        .extend(loader.decoding.map(|note| (name, format!("{note} {advice}"))));
                    transaction.commit()?;
                }
                Err(Failure::Other(why)) => {
                    let (path, why) = (file.path.display(), why.trim_end_matches('.'));
                    let note = format!("{path} was not loaded: {why}.");
                    unloaded.push(note.clone());
                    notes.push((name, note));
                }
                Err(failure) => return Err(failure),
            }
        }
        sqlite::confine(&mut connection, number::is_ambiguous)?;
        (*lock(&self.notes), *lock(&self.unloaded)) = (notes, unloaded);
        *lock(&self.decodings) = decodings;
        Ok(connection)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
