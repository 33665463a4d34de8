//! Queries against PostgreSQL, each on a connection of its own, in a read-only transaction.

use std::io;
use std::pin::pin;

use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncReadExt, Join, ReadHalf, Take, WriteHalf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::either::Either;

use super::query::{FETCH_BYTES, Failure, HALT_TIME, Query};
use super::rows::{Cell, Rows};
use super::server::Server;
use super::tls::Mode;
use windlass_net::with_causes;

pub(super) const COLUMNS: &str = "
    SELECT t.oid::regclass::text, quote_ident(c.attname), format_type(c.atttypid, c.atttypmod)
    FROM pg_class t JOIN pg_namespace s ON s.oid = t.relnamespace
    JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
    WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition
      AND s.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(s.oid, 'USAGE')
      AND has_column_privilege(t.oid, c.attnum, 'SELECT')
    ORDER BY NOT pg_table_is_visible(t.oid), 1, c.attnum";

/// A superuser's functions can write files even in a read-only transaction, so it steps down
/// where the server has a role for that. It gets an error rather than rows silently hidden by a
/// policy. Being a query, this also fixes the transaction as read-only for good.
const STEP_DOWN: &str = "
    SELECT set_config('role', rolname, true), set_config('row_security', 'off', true),
           set_config('search_path', replace(current_setting('search_path'), '\"$user\"', quote_ident(session_user)), true)
    FROM pg_roles WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'";

/// The driver holds a whole row before it shows any of it, so the socket itself is rationed.
type Stream = Join<Take<ReadHalf<Socket>>, WriteHalf<Socket>>;
type Socket = Either<UnixStream, TcpStream>;

pub(super) fn config(server: &Server) -> Result<Config, String> {
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let options = server.options.iter().map(|(key, value)| format!("{key}={}", encode(value)));
    let url = format!("postgres://?{}", options.collect::<Vec<_>>().join("&"));
    let mut config: Config = url.parse().map_err(|error| with_causes(&error))?;
    config.user(&server.user).dbname(server.name(&server.user));
    if let Some(password) = &server.password {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("windlass");
    }
    config.ssl_mode(match server.tls.mode() {
        _ if server.is_socket() => SslMode::Disable,
        Mode::Disable => SslMode::Disable,
        Mode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    Ok(config)
}

async fn open(server: &Server) -> io::Result<Stream> {
    let port = server.port.unwrap_or(5432);
    let socket = if server.is_socket() {
        Either::Left(UnixStream::connect(format!("{}/.s.PGSQL.{port}", server.host)).await?)
    } else {
        let socket = TcpStream::connect((server.host.as_str(), port)).await?;
        socket.set_nodelay(true)?;
        Either::Right(socket)
    };
    let (read, write) = tokio::io::split(socket);
    Ok(tokio::io::join(read.take(FETCH_BYTES as u64), write))
}

pub(super) async fn query(server: &Server, mut query: Query) -> Result<Rows, Failure> {
    let unreachable = |why: String| server.unreachable(&why);
    let mut tls = MakeRustlsConnect::new(server.tls.client().map_err(unreachable)?);
    let mut handshake = || {
        let Ok(tls) = MakeTlsConnect::<Stream>::make_tls_connect(&mut tls, &server.host);
        tls
    };
    let connecting = async {
        let socket = open(server).await.map_err(|error| error.to_string())?;
        config(server)?.connect_raw(socket, handshake()).await.map_err(|e| with_causes(&e))
    };
    let halt = query.halt.clone();
    let connected = halt.run_until_cancelled(connecting).await.ok_or(Failure::Halted)?;
    let (client, connection) = connected.map_err(unreachable)?;
    let mut driving = tokio::task::JoinSet::new();
    driving.spawn(connection);

    let outcome = halt.run_until_cancelled(fetch(&client, &mut query)).await;
    if outcome.is_none() || query.rows.is_cut {
        let cancelling = async {
            let socket = open(server).await.ok()?;
            client.cancel_token().cancel_query_raw(socket, handshake()).await.ok()
        };
        let _ = tokio::time::timeout(HALT_TIME, cancelling).await;
    } else {
        // A proper goodbye keeps the server's log clean. Nothing is ever committed.
        drop(client);
        let _ = tokio::time::timeout(HALT_TIME, driving.join_next()).await;
    }
    outcome.ok_or(Failure::Halted)?.map(|()| query.rows)
}

async fn fetch(client: &Client, query: &mut Query) -> Result<(), Failure> {
    let begin = format!(
        "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL DateStyle = ISO; {STEP_DOWN}",
        query.backstop.as_millis()
    );
    client.batch_execute(&begin).await?;
    // The server prepares only a single statement. COMMIT, COPY, DO and SET have no columns.
    let statement = client.prepare(&query.sql).await?;
    if statement.columns().is_empty() {
        return Err(Failure::Refused("This statement is not a query".into()));
    }
    query.rows.name_columns(statement.columns().iter().map(|column| column.name()));
    // As text, every type arrives as the server spells it, and a decimal loses no digit.
    let mut messages = pin!(client.simple_query_raw(&query.sql).await?);
    while !query.rows.is_cut
        && let Some(message) = messages.try_next().await?
    {
        let SimpleQueryMessage::Row(row) = message else { continue };
        query.rows.push(statement.columns().iter().enumerate().map(|(index, column)| {
            match (row.try_get(index).ok().flatten(), column.type_().name()) {
                (None, _) => Cell::Null,
                (Some(hex), "bytea") => Cell::Binary(hex.len().saturating_sub(2) / 2),
                (Some(flag), "bool") => Cell::Text((flag == "t").to_string().into()),
                (Some(text), _) => Cell::Text(text.into()),
            }
        }));
    }
    Ok(())
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Some(error) = error.as_db_error() else {
            return Self::lost(&error);
        };
        let parts = [Some(error.message()), error.detail(), error.hint()];
        let message = parts.into_iter().flatten().collect::<Vec<_>>().join(". ");
        match *error.code() {
            SqlState::READ_ONLY_SQL_TRANSACTION | SqlState::INSUFFICIENT_PRIVILEGE => {
                Self::Refused(message)
            }
            SqlState::SYNTAX_ERROR if message.contains("multiple commands") => {
                Self::Refused("There are several statements".into())
            }
            SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_COLUMN => Self::Unknown(message),
            _ => Self::Other(message),
        }
    }
}
