//! Queries against SQLite, which an authorizer keeps to reading.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};
use url::Url;

use super::query::{FETCH_BYTES, Failure, Query};
use super::rows::{Cell, Rows};

/// A view or virtual table that is broken counts no columns. Asking for them would fail the list.
pub(super) const COLUMNS: &str = r#"
    SELECT iif(t.name GLOB '*[ -/:-@]*', '"' || t.name || '"', t.name),
           iif(c.name GLOB '*[ -/:-@]*' OR c.name GLOB '[0-9]*', '"' || c.name || '"', c.name),
           ifnull(nullif(c.type, ''), 'ANY')
    FROM pragma_table_list t JOIN pragma_table_xinfo(iif(t.ncol, t.name, '')) c
    WHERE t.type != 'shadow' AND t.name NOT GLOB 'sqlite_*' AND c.hidden != 1
    ORDER BY t.name, c.cid"#;

/// SQLite holds a whole row at once, so the columns of a wide one share this.
const ROW_BYTES: usize = 16 * FETCH_BYTES;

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

/// For a database in WAL mode, a reader makes two files beside it and can't remove them. So one
/// that nobody has open is read as it lies, and read again in the usual way if that has changed.
pub(super) fn query_file(path: &Path, is_wal: bool, query: Query) -> Result<Rows, Failure> {
    if is_wal && let Some(before) = at_rest(path) {
        let uri = format!("{}?immutable=1", before.0);
        let outcome = open_and_fetch(Path::new(&uri), OpenFlags::SQLITE_OPEN_URI, query.clone());
        if at_rest(path) == Some(before) {
            return outcome;
        }
    }
    open_and_fetch(path, OpenFlags::empty(), query)
}

/// Where the file is and when it last changed, unless it has a write-ahead log.
fn at_rest(path: &Path) -> Option<(Url, SystemTime)> {
    let real = path.canonicalize().ok()?;
    let mut log = real.clone().into_os_string();
    log.push("-wal");
    if PathBuf::from(log).exists() {
        return None;
    }
    Some((Url::from_file_path(&real).ok()?, real.metadata().ok()?.modified().ok()?))
}

fn open_and_fetch(name: &Path, flags: OpenFlags, query: Query) -> Result<Rows, Failure> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_ONLY;
    let mut connection = Connection::open_with_flags(name, flags)?;
    connection.busy_timeout(Duration::from_secs(3))?;
    confine(&mut connection)?;
    fetch(&mut connection, query)
}

/// A read-only handle could still make files with ATTACH and VACUUM INTO.
pub(super) fn confine(connection: &mut Connection) -> Result<(), Error> {
    connection.pragma_update(None, "query_only", true)?;
    // Left on, a misspelt "column" is taken for a string, and sums to 0.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.authorizer(Some(authorize))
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

pub(super) fn fetch(connection: &mut Connection, query: Query) -> Result<Rows, Failure> {
    let Query { sql, mut rows, halt, .. } = query;
    connection.progress_handler(1000, Some(move || halt.is_cancelled()))?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, FETCH_BYTES as i32)?;
    let mut statement = connection.prepare(&sql)?;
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
