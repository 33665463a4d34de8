//! What the user gave as sources, checked and named, and the engine behind each.

use std::collections::HashSet;
use std::path::Path;

use super::files::{FileTables, workbook_kind};
use super::names::{distinct, stem};
use super::paths::{self, Format, KINDS, TableFile};
use super::rows::Rows;
use super::server::{Server, without_password};
use super::{Failure, Query, SqlError, mysql, postgres, sqlite};

pub(super) struct Source {
    pub(super) name: String,
    engine: Engine,
}

enum Engine {
    Sqlite(sqlite::Database),
    /// With remarks on what their folders hold besides.
    Files(FileTables, Vec<String>),
    Postgres(Server),
    MySql(Server),
}

pub(super) fn parse_all(
    given: impl IntoIterator<Item = impl AsRef<str>>,
    base_dir: &Path,
    may_read: &dyn Fn(&Path) -> bool,
) -> Result<Vec<Source>, SqlError> {
    let (mut engines, mut files, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    let mut seen = HashSet::new();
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
        let (path, label) = path
            .rsplit_once("?encoding=")
            .map_or((path, None), |(path, label)| (path, Some(label)));
        let encoding = label
            .map(windlass_text::encoding)
            .transpose()
            .map_err(|error| wrong(error.to_string()))?;
        let path = base_dir.join(path);
        let paths = match paths::list(&path, may_read).map_err(wrong)? {
            // One bad file of many gets a note when they are loaded.
            Some(listing) => {
                remarks.extend(listing.remark);
                listing.files
            }
            None => {
                if let Format::Workbook { is_zip } = paths::format_of(&path).map_err(wrong)? {
                    workbook_kind(&path, is_zip).map_err(wrong)?;
                }
                vec![path]
            }
        };
        for path in paths {
            // A file that is given twice would be counted twice.
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                continue;
            }
            match paths::format_of(&path) {
                Ok(Format::Sqlite { is_wal }) => {
                    engines.push((stem(&path), Engine::Sqlite(sqlite::Database { path, is_wal })));
                }
                _ => files.push(TableFile::new(path, encoding)),
            }
        }
    }
    let has_files = !files.is_empty();
    let mut names = distinct(
        engines.iter().map(|(name, _)| name.clone()).chain(has_files.then(|| "files".into())),
    );
    let files_name = names.pop_if(|_| has_files);
    let mut sources: Vec<_> =
        names.into_iter().zip(engines).map(|(name, (_, engine))| Source { name, engine }).collect();
    if let Some(name) = files_name {
        let attached = sources.iter().filter_map(|source| match &source.engine {
            // SQLite keeps these two names for itself.
            Engine::Sqlite(database)
                if ["main", "temp"].contains(&&*source.name.to_lowercase()) =>
            {
                Some((format!("{}_db", source.name), database.clone()))
            }
            Engine::Sqlite(database) => Some((source.name.clone(), database.clone())),
            _ => None,
        });
        let tables = FileTables::new(files, attached.take(sqlite::MOST_ATTACHED).collect());
        sources.push(Source { name, engine: Engine::Files(tables, remarks) });
    }
    if sources.is_empty() {
        return Err(SqlError { given: "list".into(), problem: format!("it is empty; {KINDS}") });
    }
    Ok(sources)
}

impl Source {
    pub(super) async fn query(&self, query: Query) -> Result<Rows, Failure> {
        match &self.engine {
            Engine::Postgres(server) => postgres::query(server, query).await,
            Engine::MySql(server) => mysql::query(server, query).await,
            Engine::Files(files, _) => files.query(query).await,
            Engine::Sqlite(database) => {
                let database = database.clone();
                let blocking =
                    tokio::task::spawn_blocking(move || sqlite::query(&database, &query));
                blocking.await.map_err(|error| Failure::Other(error.to_string()))?
            }
        }
    }

    pub(super) fn dialect(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite(_) | Engine::Files(..) => "SQLite",
            Engine::Postgres(_) => "PostgreSQL",
            Engine::MySql(_) => "MySQL or MariaDB",
        }
    }

    /// A query that gives what `schema::summary` takes, ordered by table.
    pub(super) fn columns_query(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite(_) | Engine::Files(..) => sqlite::COLUMNS,
            Engine::Postgres(_) => postgres::COLUMNS,
            Engine::MySql(_) => mysql::COLUMNS,
        }
    }

    pub(super) fn columns_hint(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite(_) | Engine::Files(..) => {
                "Query sqlite_schema or PRAGMA table_info(TABLE)."
            }
            Engine::Postgres(_) | Engine::MySql(_) => "Query information_schema.columns.",
        }
    }

    /// What must be known about how the tables in `sql`, or all tables, were read.
    pub(super) fn notes(&self, sql: Option<&str>) -> String {
        match &self.engine {
            Engine::Files(files, _) if sql.is_some() => files.notes(sql),
            Engine::Files(files, remarks) => {
                remarks.iter().fold(files.notes(None), |notes, remark| notes + "\n" + remark)
            }
            _ => String::new(),
        }
    }

    /// The names by which its queries reach the SQLite databases among the other sources.
    pub(super) fn attached(&self) -> Vec<&str> {
        match &self.engine {
            Engine::Files(files, _) => files.attached().collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn unloaded(&self) -> Vec<String> {
        match &self.engine {
            Engine::Files(files, _) => files.unloaded(),
            _ => Vec::new(),
        }
    }

    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self.engine, Engine::Sqlite(_))
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        match &self.engine {
            Engine::Postgres(server) | Engine::MySql(server) => server.secrets.clone(),
            _ => Vec::new(),
        }
    }
}
