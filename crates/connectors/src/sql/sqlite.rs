//! Queries against SQLite, which an authorizer keeps to reading.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};
use url::Url;

use super::names::quoted;
use super::query::{FETCH_BYTES, Failure, Query};
use super::rows::{Cell, Rows};
use super::{schema, sums};

/// A view or virtual table that is broken counts no columns. Asking for them would fail the list.
pub(super) const COLUMNS: &str = r#"
    SELECT iif(t.name GLOB '*[ -/:-@]*', '"' || t.name || '"', t.name),
           iif(c.name GLOB '*[ -/:-@]*' OR c.name GLOB '[0-9]*', '"' || c.name || '"', c.name),
           ifnull(nullif(c.type, ''), 'ANY'),
           (SELECT k."table" || ifnull('(' || k."to" || ')', '')
            FROM pragma_foreign_key_list(t.name) k WHERE k."from" = c.name),
           NULL, NULL
    FROM pragma_table_list t JOIN pragma_table_xinfo(iif(t.ncol, t.name, '')) c
    WHERE t.schema = 'main' AND t.type != 'shadow' AND t.name NOT GLOB 'sqlite_*' AND c.hidden != 1
    ORDER BY t.name, c.cid"#;

/// SQLite holds a whole row at once, so the columns of a wide one share this.
const ROW_BYTES: usize = 16 * FETCH_BYTES;

/// The most databases that one connection can attach.
pub(super) const MOST_ATTACHED: usize = 10;
/// How many thousand steps the search for text in a summed column may take: a few million rows.
const PROBE_STEPS: usize = 30_000;

/// These take the name of what to describe. Any other pragma's argument is a value to set.
const DESCRIBING_PRAGMAS: [&str; 7] = [
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "table_info",
    "table_list",
    "table_xinfo",
];
const READING_PRAGMAS: [&str; 6] =
    ["data_version", "encoding", "page_count", "page_size", "schema_version", "user_version"];

/// A SQLite file of the user's.
#[derive(Clone)]
pub(super) struct Database {
    pub(super) path: PathBuf,
    pub(super) is_wal: bool,
}

impl Database {
    /// When a database in WAL mode last changed, if nobody has it open.
    fn at_rest(&self) -> Option<SystemTime> {
        let real = self.path.canonicalize().ok().filter(|_| self.is_wal)?;
        let mut log = real.clone().into_os_string();
        log.push("-wal");
        real.metadata().ok().filter(|_| !PathBuf::from(log).exists())?.modified().ok()
    }

    fn uri(&self, is_at_rest: bool) -> String {
        let real = self.path.canonicalize().ok().and_then(|real| Url::from_file_path(real).ok());
        let file = real.map_or("file:/dev/null/gone".into(), String::from);
        format!("{file}?mode=ro&immutable={}", u8::from(is_at_rest))
    }
}

/// Gives `read` the databases' URIs. For a database in WAL mode, a reader makes two files beside
/// it and can't remove them. So one that nobody has open is read as it lies, and read again in
/// the usual way if that has changed.
fn with_uris(
    databases: &[&Database],
    mut read: impl FnMut(Vec<String>) -> Result<Rows, Failure>,
) -> Result<Rows, Failure> {
    let rests = || databases.iter().map(|database| database.at_rest()).collect::<Vec<_>>();
    let before = rests();
    let outcome =
        read(databases.iter().zip(&before).map(|(one, rest)| one.uri(rest.is_some())).collect());
    if before.iter().zip(rests()).all(|(before, after)| before.is_none() || *before == after) {
        return outcome;
    }
    read(databases.iter().map(|database| database.uri(false)).collect())
}

pub(super) fn query(database: &Database, query: &Query) -> Result<Rows, Failure> {
    with_uris(&[database], |uris| {
        let flags = OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_READ_ONLY;
        let mut connection = Connection::open_with_flags(&uris[0], flags)?;
        confine(&mut connection, |_| false)?;
        fetch(&mut connection, query.clone())
    })
}

/// Runs a query on a confined connection, with `others` attached under their names.
pub(super) fn fetch_joined(
    connection: &mut Connection,
    others: &[(String, Database)],
    query: Query,
) -> Result<Rows, Failure> {
    with_uris(&Vec::from_iter(others.iter().map(|(_, database)| database)), |uris| {
        let mut attached = Vec::new();
        unconfined(connection, |connection| {
            for ((name, _), uri) in others.iter().zip(uris) {
                // A database that is locked or gone must not keep the files from being read.
                if connection.execute("ATTACH ?1 AS ?2", [&uri, name]).is_ok() {
                    attached.push(name);
                }
            }
        })?;
        let outcome =
            name_clashes(connection, &query.sql).map_err(Failure::from).and_then(|clashes| {
                let mut rows = fetch(connection, query.clone())?;
                rows.warnings.extend(clashes);
                Ok(rows)
            });
        unconfined(connection, |connection| {
            attached
                .iter()
                .try_for_each(|name| connection.execute_batch(&format!("DETACH {}", quoted(name))))
        })??;
        outcome
    })
}

/// A warning for each table in `sql` whose name more than one database has.
fn name_clashes(connection: &Connection, sql: &str) -> Result<Vec<String>, Error> {
    let mut clashes = connection.prepare(
        "SELECT name, group_concat(schema || '.' || name, ' or ') FROM pragma_table_list
         WHERE name NOT GLOB 'sqlite_*' GROUP BY lower(name) HAVING count(*) > 1",
    )?;
    let clashes: Vec<(String, String)> =
        clashes.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let apt = clashes.into_iter().filter(|(name, _)| {
        schema::mentions(sql, name) && !schema::mentions(sql, &format!(".{name}"))
    });
    Ok(apt
        .map(|(name, each)| {
            format!("`{name}` may be {each}, and the first was taken. Write the one that you mean.")
        })
        .collect())
}

fn unconfined<T>(
    connection: &mut Connection,
    act: impl FnOnce(&Connection) -> T,
) -> Result<T, Error> {
    connection.progress_handler(0, None::<fn() -> bool>)?;
    connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, MOST_ATTACHED as i32)?;
    let outcome = act(connection);
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.authorizer(Some(authorize)).map(|()| outcome)
}

/// A read-only handle could still make files with ATTACH and VACUUM INTO. Sums refuse text that
/// `is_doubtful`, as they do words.
pub(super) fn confine(
    connection: &mut Connection,
    is_doubtful: fn(&str) -> bool,
) -> Result<(), Error> {
    connection.busy_timeout(Duration::from_secs(3))?;
    sums::guard(connection, is_doubtful)?;
    // Left on, a misspelt "column" is taken for a string, and sums to 0.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    unconfined(connection, |connection| connection.pragma_update(None, "query_only", true))?
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    let reads = match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        // An R*Tree prepares its writes as it opens. The connection would refuse to run them.
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => true,
        AuthAction::Function { function_name } => function_name != "load_extension",
        AuthAction::Pragma { pragma_name, pragma_value } => {
            let name = pragma_name.to_lowercase();
            DESCRIBING_PRAGMAS.contains(&name.as_str())
                || (pragma_value.is_none() && READING_PRAGMAS.contains(&name.as_str()))
        }
        _ => false,
    };
    if reads { Authorization::Allow } else { Authorization::Deny }
}

fn fetch(connection: &mut Connection, query: Query) -> Result<Rows, Failure> {
    let Query { sql, rows, halt, .. } = query;
    connection.progress_handler(1000, Some(move || halt.is_cancelled()))?;
    let mut rows = read_rows(connection, &sql, rows)?;
    let mut steps = 0..PROBE_STEPS;
    connection.progress_handler(1000, Some(move || steps.next().is_none()))?;
    rows.warnings = sums::warnings(connection, &sql).unwrap_or_default();
    Ok(rows)
}

pub(super) fn read_rows(
    connection: &Connection,
    sql: &str,
    mut rows: Rows,
) -> Result<Rows, Failure> {
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, FETCH_BYTES as i32)?;
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    if width == 0 || !statement.readonly() {
        return Err(Failure::Refused("This statement is not a query".into()));
    }
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, FETCH_BYTES.min(ROW_BYTES / width) as i32)?;
    rows.name_columns(statement.column_names());
    let mut found = statement.query([])?;
    while !rows.is_cut
        && let Some(row) = found.next()?
    {
        rows.push((0..width).map(|index| row.get_ref(index).map_or(Cell::Null, cell)));
    }
    Ok(rows)
}

fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(whole) => Cell::Text(whole.to_string().into()),
        // A float holds 15 digits. Any more are noise, as in 0.30000000000000004.
        ValueRef::Real(real) => {
            let rounded = format!("{real:.14e}").parse().unwrap_or(real);
            Cell::Text(format!("{rounded:?}").into())
        }
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => Cell::Binary(bytes.len()),
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (code, message) = match &error {
            Error::MultipleStatement => {
                return Self::Refused("There are several statements".into());
            }
            Error::SqlInputError { error, msg, .. } => (Some(error.code), msg.clone()),
            _ => (error.sqlite_error_code(), error.to_string()),
        };
        match code {
            Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => {
                Self::Refused(format!("SQLite refused the statement ({message})"))
            }
            Some(ErrorCode::TooBig) => Self::Other(format!(
                "{message}: a value may have {} MiB, and less in a row of over {} columns. Select \
                 fewer columns, or leave the long one out.",
                FETCH_BYTES >> 20,
                ROW_BYTES / FETCH_BYTES
            )),
            _ if message.starts_with("no such table") || message.starts_with("no such column") => {
                Self::Unknown(message)
            }
            _ => Self::Other(message),
        }
    }
}
