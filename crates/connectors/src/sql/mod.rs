//! The `query_sql` tool: one bounded, read-only statement against one of the user's sources.

mod error;
mod files;
mod mysql;
mod names;
mod near;
mod paths;
mod postgres;
mod query;
mod rows;
mod schema;
mod server;
mod source;
mod sqlite;
mod sums;
mod tls;

use std::future::pending;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use windlass_core::{Access, ErrorCode, Observation, ToolKind, ToolSpec};
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

pub use self::error::SqlError;
use self::query::{Failure, HALT_TIME, Query};
use self::rows::Rows;
use self::source::Source;

/// How long a source has to list its tables.
const SCHEMA_TIME: Duration = Duration::from_secs(10);
/// How long it may take to look up a value that a query did not find.
const PROBE_TIME: Duration = Duration::from_secs(2);
const SCHEMA_BYTES: usize = 6000;
const SCHEMA_COLUMNS: usize = 20_000;
const STATEMENT_BYTES: usize = 64 << 10;

/// The `query_sql` tool. Nothing is opened until it is needed.
///
/// ```no_run
/// # async fn example() -> Result<(), windlass_connectors::SqlError> {
/// let sql = windlass_connectors::Sql::new(["orders.csv", "postgres://me@db/shop"], ".")?;
/// let instructions = sql.schema().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Sql {
    sources: Arc<[Source]>,
    time: Duration,
    max_rows: usize,
}

impl Sql {
    /// A tool over these sources: `postgres://`, `mysql://` or `mariadb://` URLs, SQLite files,
    /// and workbooks, CSV, TSV or JSON Lines files, which together make one database. A folder, or
    /// a pattern such as `*.csv`, stands for the files in it. Paths start from `base_dir`.
    pub fn new(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        base_dir: impl AsRef<Path>,
    ) -> Result<Self, SqlError> {
        Self::with_filter(sources, base_dir, |_| true)
    }

    /// Like [`Sql::new`], but takes from a folder or a pattern only the files that `may_read`.
    pub fn with_filter(
        sources: impl IntoIterator<Item = impl AsRef<str>>,
        base_dir: impl AsRef<Path>,
        may_read: impl Fn(&Path) -> bool,
    ) -> Result<Self, SqlError> {
        let sources = source::parse_all(sources, base_dir.as_ref(), &may_read)?.into();
        Ok(Self { sources, time: Duration::from_secs(30), max_rows: 200 })
    }

    /// Sets how long one query may take. The default is 30 seconds.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.time = time;
        self
    }

    /// Sets the most rows in one result. The default is 200.
    pub fn max_rows(mut self, rows: usize) -> Self {
        self.max_rows = rows.max(1);
        self
    }

    /// The sources' passwords in each of their spellings, for masking.
    pub fn secrets(&self) -> Vec<String> {
        self.sources.iter().flat_map(Source::secrets).collect()
    }

    /// `source` in a form that is safe to store or show. Given that form, the tool takes the
    /// password from `PGPASSWORD` or `MYSQL_PWD`.
    pub fn without_password(source: &str) -> String {
        server::without_password(source)
    }

    /// The tables and columns of every source in about 6 kB, for the system prompt.
    /// For a source that cannot be read, it says why.
    pub async fn schema(&self) -> String {
        let room = SCHEMA_BYTES / self.sources.len();
        let each = self.sources.iter().map(|source| self.describe(source, "", room));
        format!("Databases for query_sql:\n\n{}{}", join_all(each).await.join("\n\n"), self.joins())
    }

    /// What one query can join, and what it cannot.
    fn joins(&self) -> String {
        let mut text = String::new();
        if let Some(joining) = self.joining() {
            let tables = joining.attached().join(".TABLE, ");
            text += &format!("\n\nA query on `{}` can also join {tables}.TABLE.", joining.name);
        }
        if !self.is_all_joined() {
            let others = if text.is_empty() { "Tables" } else { "Other tables" };
            text += &format!(
                "\n\n{others} of different databases cannot be joined. Query one, and put its \
                 values into a query on the other."
            );
        }
        text
    }

    /// The source whose queries reach others too.
    fn joining(&self) -> Option<&Source> {
        self.sources.iter().find(|source| !source.attached().is_empty())
    }

    fn is_all_joined(&self) -> bool {
        self.joining().map_or(0, |source| source.attached().len()) + 1 == self.sources.len()
    }

    /// The sheets of the workbook at `path` as tables, with their columns, sizes and first rows,
    /// and how to query them. It gives nothing for any other file. It blocks while it reads.
    pub fn describe_workbook(path: &Path) -> Option<String> {
        files::describe_workbook(path)
    }

    /// For each file that [`Sql::schema`] or the last query could not load, a sentence that says why.
    pub fn unloaded(&self) -> Vec<String> {
        self.sources.iter().flat_map(Source::unloaded).collect()
    }

    /// Opens every source and lists its tables, to learn whether it can be used.
    pub async fn check(&self) -> Result<(), SqlError> {
        for source in self.sources.iter() {
            let problem = match self.columns(source).await {
                Ok(_) if source.unloaded().is_empty() => continue,
                Ok(_) => source.unloaded().join(" "),
                Err(Failure::Timeout | Failure::Halted) => "it did not answer in time".into(),
                Err(Failure::Refused(why) | Failure::Unknown(why) | Failure::Other(why)) => why,
            };
            return Err(SqlError { given: source.name.clone(), problem });
        }
        Ok(())
    }

    async fn columns(&self, source: &Source) -> Result<Rows, Failure> {
        let (rows, time) = (Rows::new(SCHEMA_COLUMNS, usize::MAX), self.time.min(SCHEMA_TIME));
        run(source, source.columns_query(), rows, time, pending()).await
    }

    /// A line for each text in `sql` that its column does not hold.
    async fn absent_values(&self, source: &Source, sql: &str, context: &CallContext) -> String {
        let mut notes = String::new();
        let Ok(columns) = self.columns(source).await else { return notes };
        for comparison in near::comparisons(sql, &columns) {
            let rows = Rows::new(near::MOST_VALUES, usize::MAX).masking(context.secrets());
            let (probe, time) = (comparison.probe(), self.time.min(PROBE_TIME));
            let values = run(source, &probe, rows, time, context.cancelled()).await;
            notes.extend(values.ok().and_then(|values| comparison.note(&values)));
        }
        notes
    }

    /// One source's tables, those that `sql` names first.
    async fn describe(&self, source: &Source, sql: &str, room: usize) -> String {
        let tables = match self.columns(source).await {
            Ok(columns) => schema::summary(&columns, sql, room, source.columns_hint()),
            Err(Failure::Timeout | Failure::Halted) => {
                format!("Its tables were not listed in time. {}", source.columns_hint())
            }
            Err(Failure::Refused(why) | Failure::Unknown(why) | Failure::Other(why)) => {
                format!("Its tables could not be listed: {why}")
            }
        };
        format!("`{}` ({}):\n{tables}{}", source.name, source.dialect(), source.notes(None))
    }

    fn names(&self) -> Vec<&str> {
        self.sources.iter().map(|source| source.name.as_str()).collect()
    }

    fn choose(&self, db: Option<&str>) -> Result<&Source, ToolError> {
        if let [only] = &*self.sources {
            return Ok(only);
        }
        let named = self.sources.iter().find(|source| Some(source.name.as_str()) == db);
        named.or(self.joining().filter(|_| db.is_none() && self.is_all_joined())).ok_or_else(|| {
            let message = format!("Set `db` to one of: {}.", self.names().join(", "));
            ToolError::new(ErrorCode::InvalidArguments, message)
        })
    }
}

#[async_trait]
impl Tool for Sql {
    fn spec(&self) -> ToolSpec {
        let each = self.sources.iter().map(|one| format!("{} ({})", one.name, one.dialect()));
        let databases = each.collect::<Vec<_>>().join(", ");
        let description =
            format!("{} Databases: {databases}.", include_str!("description.txt").trim());
        let parameters = json!({
            "type": "object",
            "properties": {
                "sql": {"type": "string", "description": "One statement, in the database's dialect."},
                "db": {"type": "string", "description": "The database's name, if there are several."},
            },
            "required": ["sql"],
        });
        ToolSpec::new("query_sql", description, parameters, Access::Read).kind(ToolKind::Query)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let mut source = self.choose(args["db"].as_str())?;
        let sql = args["sql"].as_str().unwrap_or_default().trim();
        if sql.is_empty() {
            return Err(ToolError::new(ErrorCode::InvalidArguments, "`sql` is empty."));
        }
        if sql.len() > STATEMENT_BYTES {
            let message = format!("`sql` is over {} KiB. Ask in parts.", STATEMENT_BYTES >> 10);
            return Err(ToolError::new(ErrorCode::InvalidArguments, message));
        }
        // Masked before a cell is cut, since half a secret would no longer be recognised.
        let rows = Rows::new(self.max_rows, context.max_bytes()).masking(context.secrets());
        let mut outcome = run(source, sql, rows.clone(), self.time, context.cancelled()).await;
        // A query that joins a SQLite database to the files may name either.
        if matches!(outcome, Err(Failure::Unknown(_)))
            && let Some(joining) = self.joining().filter(|_| source.is_sqlite())
            && let Ok(joined) = run(joining, sql, rows, self.time, context.cancelled()).await
        {
            (source, outcome) = (joining, Ok(joined));
        }
        let (code, message) = match outcome {
            Ok(rows) => {
                let notes = source.notes(Some(sql));
                let absent = match rows.is_blank() && sql.contains('\'') {
                    true => self.absent_values(source, sql, &context).await,
                    false => String::new(),
                };
                let mut observation = Observation::from(format!("{rows}{absent}{notes}"));
                observation.facts.cut = rows.is_cut;
                observation.facts.silent = rows.is_empty() || !absent.is_empty();
                return Ok(observation);
            }
            Err(Failure::Refused(why)) => (
                ErrorCode::Denied,
                format!("{why}. query_sql only reads: send one SELECT statement per call."),
            ),
            Err(Failure::Unknown(why)) => {
                let tables = self.describe(source, sql, SCHEMA_BYTES / 2).await;
                let columns = self.columns(source).await.ok();
                let owners =
                    columns.and_then(|it| near::owners(&why, sql, &it)).unwrap_or_default();
                (
                    ErrorCode::ToolFailed,
                    format!("{why}{owners}\nThese exist in {tables}{}", self.joins()),
                )
            }
            Err(Failure::Other(why)) => (ErrorCode::ToolFailed, why + &source.notes(Some(sql))),
            Err(Failure::Timeout) => (
                ErrorCode::Timeout,
                format!(
                    "The query was cancelled after {:?}. Make it read less.{}",
                    self.time,
                    source.notes(Some(sql))
                ),
            ),
            Err(Failure::Halted) => (ErrorCode::Interrupted, "The query was cancelled.".into()),
        };
        Err(ToolError::new(code, message))
    }
}

async fn run(
    source: &Source,
    sql: &str,
    rows: Rows,
    time: Duration,
    cancelled: impl Future<Output = ()>,
) -> Result<Rows, Failure> {
    let halt = CancellationToken::new();
    let _halt_if_dropped = halt.clone().drop_guard();
    let backstop = time.saturating_add(HALT_TIME).min(Duration::from_secs(86_400));
    let query = Query { sql: sql.to_owned(), rows, backstop, halt: halt.clone() };
    let mut running = pin!(source.query(query));
    let failure = tokio::select! {
        outcome = &mut running => return outcome,
        () = sleep(time) => Failure::Timeout,
        () = cancelled => Failure::Halted,
    };
    halt.cancel();
    let _ = timeout(HALT_TIME, running).await;
    Err(failure)
}
