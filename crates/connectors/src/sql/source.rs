//! What the user gave as sources, checked and named, and the engine behind each.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::names::{distinct, stem};
use super::rows::Rows;
use super::server::{Server, without_password};
use super::sheet::Sheets;
use super::{Failure, Query, SqlError, mysql, postgres, sqlite};

const KINDS: &str = "give a postgres://, mysql:// or mariadb:// URL, or a SQLite, CSV or TSV file";

pub(super) struct Source {
    pub(super) name: String,
    engine: Engine,
}

enum Engine {
    Sqlite { path: PathBuf, is_wal: bool },
    Sheets(Arc<Sheets>),
    Postgres(Server),
    MySql(Server),
}

pub(super) fn parse_all(
    given: impl IntoIterator<Item = impl AsRef<str>>,
    base_dir: &Path,
) -> Result<Vec<Source>, SqlError> {
    let (mut engines, mut sheets) = (Vec::new(), Vec::new());
    for given in given {
        let given = given.as_ref();
        let wrong = |problem| SqlError { given: without_password(given), problem };
        // A scheme may name a driver too, as in `postgresql+psycopg`.
        let url = given.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest));
        let path = match url.as_ref().map(|(scheme, rest)| (scheme.split('+').next(), *rest)) {
            Some((Some("postgres" | "postgresql"), _)) => {
                let server = Server::parse(given, "PGPASSWORD").map_err(wrong)?;
                postgres::config(&server).map_err(wrong)?;
                engines.push((server.name("postgres"), Engine::Postgres(server)));
                continue;
            }
            Some((Some("mysql" | "mariadb"), _)) => {
                let server = Server::parse(given, "MYSQL_PWD").map_err(wrong)?;
                mysql::options(&server).map_err(wrong)?;
                engines.push((server.name("mysql"), Engine::MySql(server)));
                continue;
            }
            // Tools disagree on whether `sqlite:///a.db` is absolute.
            Some((Some("sqlite" | "file"), path)) if base_dir.join(path).exists() => path,
            Some((Some("sqlite" | "file"), path)) => path.strip_prefix('/').unwrap_or(path),
            Some(_) => return Err(wrong(KINDS.into())),
            None => given.strip_prefix("sqlite:").unwrap_or(given),
        };
        let path = base_dir.join(path);
        if let Format::Sqlite { is_wal } = format_of(&path).map_err(wrong)? {
            engines.push((stem(&path), Engine::Sqlite { path, is_wal }));
        } else if !sheets.contains(&path) {
            sheets.push(path);
        }
    }
    if !sheets.is_empty() {
        engines.push(("files".into(), Engine::Sheets(Arc::new(Sheets::new(sheets)))));
    }
    if engines.is_empty() {
        return Err(SqlError { given: "list".into(), problem: format!("it is empty; {KINDS}") });
    }
    let names = distinct(engines.iter().map(|(name, _)| name.clone()));
    Ok(names.into_iter().zip(engines).map(|(name, (_, engine))| Source { name, engine }).collect())
}

enum Format {
    Sqlite { is_wal: bool },
    Delimited,
}

/// Tells a SQLite file from delimited text, and refuses anything else.
fn format_of(path: &Path) -> Result<Format, String> {
    if !path.exists() {
        return Err(format!("there is no such file; {KINDS}"));
    }
    if !path.is_file() {
        return Err(format!("it is not a plain file; {KINDS}"));
    }
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(20).read_to_end(&mut start));
    read.map_err(|error| error.to_string())?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    match start.as_slice() {
        [.., version] if start.starts_with(b"SQLite format 3\0") => {
            Ok(Format::Sqlite { is_wal: *version == 2 })
        }
        [] => Err("the file is empty".into()),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("it is a spreadsheet or an archive; save the sheet as CSV".into())
        }
        _ if ["csv", "tsv", "tab", "txt"].iter().any(|known| extension == *known) => {
            Ok(Format::Delimited)
        }
        _ => Err(format!("it is not a SQLite file, nor named *.csv or *.tsv; {KINDS}")),
    }
}

impl Source {
    pub(super) async fn query(&self, query: Query) -> Result<Rows, Failure> {
        match &self.engine {
            Engine::Postgres(server) => postgres::query(server, query).await,
            Engine::MySql(server) => mysql::query(server, query).await,
            Engine::Sheets(sheets) => sheets.clone().query(query).await,
            Engine::Sqlite { path, is_wal } => {
                let (path, is_wal) = (path.clone(), *is_wal);
                let blocking =
                    tokio::task::spawn_blocking(move || sqlite::query_file(&path, is_wal, query));
                blocking.await.map_err(|error| Failure::Other(error.to_string()))?
            }
        }
    }

    pub(super) fn dialect(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite { .. } | Engine::Sheets(_) => "SQLite",
            Engine::Postgres(_) => "PostgreSQL",
            Engine::MySql(_) => "MySQL or MariaDB",
        }
    }

    /// A query that gives table, column and type, ordered by table.
    pub(super) fn columns_query(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite { .. } | Engine::Sheets(_) => sqlite::COLUMNS,
            Engine::Postgres(_) => postgres::COLUMNS,
            Engine::MySql(_) => mysql::COLUMNS,
        }
    }

    pub(super) fn columns_hint(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite { .. } | Engine::Sheets(_) => {
                "Query sqlite_schema or PRAGMA table_info(TABLE)."
            }
            Engine::Postgres(_) | Engine::MySql(_) => "Query information_schema.columns.",
        }
    }

    /// What must be known about how the tables in `sql`, or all tables, were read.
    pub(super) fn notes(&self, sql: Option<&str>) -> String {
        match &self.engine {
            Engine::Sheets(sheets) => sheets.notes(sql),
            _ => String::new(),
        }
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        match &self.engine {
            Engine::Postgres(server) | Engine::MySql(server) => server.secrets.clone(),
            _ => Vec::new(),
        }
    }
}
