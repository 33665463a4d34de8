//! Queries against PostgreSQL, each on a connection of its own, in a read-only transaction.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::{AsyncReadExt, Join, ReadHalf, Take, WriteHalf};
use tokio::net::{TcpStream, UnixStream};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Error, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::either::Either;

use super::names::quoted;
use super::query::{FETCH_BYTES, Failure, HALT_TIME, Query};
use super::rows::{Cell, Rows};
use super::server::Server;
use super::tls::Mode;
use windlass_net::with_causes;

pub(super) const COLUMNS: &str = "
    SELECT t.oid::regclass::text, quote_ident(c.attname), format_type(c.atttypid, c.atttypmod),
           (SELECT min(format('%s(%I)', k.confrelid::regclass, target.attname))
            FROM pg_constraint k JOIN pg_attribute target ON target.attrelid = k.confrelid
             AND target.attnum = k.confkey[array_position(k.conkey, c.attnum)]
            WHERE k.conrelid = t.oid AND k.contype = 'f'),
           col_description(t.oid, c.attnum), obj_description(t.oid, 'pg_class')
    FROM pg_class t JOIN pg_namespace s ON s.oid = t.relnamespace
    JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
    WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition
      AND s.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(s.oid, 'USAGE')
      AND has_column_privilege(t.oid, c.attnum, 'SELECT')
    ORDER BY NOT pg_table_is_visible(t.oid), 1, c.attnum";

/// The role in use, and a superuser that the login is or may become.
const ROLES: &str = "
    SELECT current_user::text, current_setting('is_superuser') = 'on',
           (SELECT rolname::text FROM pg_roles WHERE rolsuper AND pg_has_role(session_user, oid,
                CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
            ORDER BY rolname != session_user LIMIT 1)";

/// Fails for a schema that does not exist, which the server would pass over in silence.
const SET_SCHEMAS: &str = "
    SELECT set_config('search_path', string_agg(coalesce(
        (SELECT oid FROM pg_namespace WHERE nspname = trim(name)), name::regnamespace)::regnamespace::text, ','), false)
    FROM unnest(string_to_array($1, ',')) name";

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

    let outcome = halt.run_until_cancelled(fetch(&client, server, &mut query)).await;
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

/// Begins a read-only transaction, and says whether the statement has to go through the guard.
///
/// A superuser's query could end sessions and read or write files even there. So it gets the
/// rights of `pg_read_all_data`, in a function that is never committed.
async fn begin(client: &Client, server: &Server, backstop: Duration) -> Result<bool, Failure> {
    client
        .batch_execute(&format!(
            "SET statement_timeout = {}; SET DateStyle = ISO",
            backstop.as_millis()
        ))
        .await?;
    if let Some(schemas) = &server.schema {
        client.query_typed(SET_SCHEMAS, &[(schemas, Type::TEXT)]).await?;
    }
    let roles = client.query_typed_one(ROLES, &[]).await?;
    let (own, is_superuser): (&str, bool) = (roles.try_get(0)?, roles.try_get(1)?);
    // A query fixes the transaction as read-only for good.
    let Some(superuser) = roles.try_get::<_, Option<&str>>(2)? else {
        return Ok(client.batch_execute("BEGIN READ ONLY; SELECT 1").await.map(|()| false)?);
    };
    let reader = quoted(if is_superuser { "pg_read_all_data" } else { own });
    // As a replica, the session fires no event triggers. A superuser would see every row, so it
    // gets an error rather than rows silently hidden by a policy.
    let step_down = format!(
        "BEGIN READ WRITE;
         SELECT set_config('search_path', replace(current_setting('search_path'), '\"$user\"', quote_ident(current_user)), true);
         SET LOCAL ROLE {}; SET LOCAL session_replication_role = replica; SET LOCAL row_security = {};
         {};
         ALTER FUNCTION pg_temp.windlass_query OWNER TO {reader}; SET LOCAL ROLE {reader};
         SET TRANSACTION READ ONLY",
        quoted(superuser),
        !is_superuser,
        include_str!("postgres_guard.sql"),
    );
    client.batch_execute(&step_down).await.map(|()| true).map_err(|error| {
        Failure::Other(format!(
            "{} has a superuser's rights, which cannot be given up on a standby or before \
             PostgreSQL 14 ({}). Log in as a user that can only read.",
            server.user,
            with_causes(&error)
        ))
    })
}

async fn fetch(client: &Client, server: &Server, query: &mut Query) -> Result<(), Failure> {
    let is_guarded = begin(client, server, query.backstop).await?;
    // The server prepares only a single statement. COMMIT, COPY, DO and SET have no columns.
    let statement = client.prepare(&query.sql).await?;
    if statement.columns().is_empty() {
        return Err(Failure::Refused("This statement is not a query".into()));
    }
    query.rows.name_columns(statement.columns().iter().map(|column| column.name()));
    let most = i64::try_from(query.rows.max_rows).unwrap_or(i64::MAX).saturating_add(1);
    let mut push = |fields: Vec<Option<String>>| {
        query.rows.push(statement.columns().iter().zip(fields).map(|(column, field)| {
            match (field, column.type_().name()) {
                (None, _) => Cell::Null,
                (Some(hex), "bytea") => Cell::Binary(hex.len().saturating_sub(2) / 2),
                (Some(flag), "bool") => Cell::Text((flag == "t").to_string().into()),
                (Some(text), _) => Cell::Text(text.into()),
            }
        }));
        query.rows.is_cut
    };
    // As text, every type arrives as the server spells it, and a decimal loses no digit.
    if is_guarded {
        let arguments: [(&(dyn ToSql + Sync), _); 2] =
            [(&query.sql, Type::TEXT), (&most, Type::INT8)];
        let mut records =
            pin!(client.query_typed_raw("SELECT pg_temp.windlass_query($1, $2)", arguments).await?);
        while let Some(record) = records.try_next().await?
            && !push(fields(record.try_get(0)?))
        {}
        return Ok(());
    }
    let mut messages = pin!(client.simple_query_raw(&query.sql).await?);
    while let Some(message) = messages.try_next().await? {
        if let SimpleQueryMessage::Row(row) = message
            && push(
                (0..row.len()).map(|at| row.try_get(at).ok().flatten().map(String::from)).collect(),
            )
        {
            break;
        }
    }
    Ok(())
}

/// The fields of a record such as `(1,,"a ""b""")`, in which nothing at all is NULL.
fn fields(record: &str) -> Vec<Option<String>> {
    let mut inner =
        record.get(1..record.len().saturating_sub(1)).unwrap_or_default().chars().peekable();
    let (mut fields, mut field, mut is_quoted) = (Vec::new(), None::<String>, false);
    while let Some(c) = inner.next() {
        match c {
            ',' if !is_quoted => fields.push(field.take()),
            '\\' => field.get_or_insert_default().extend(inner.next()),
            '"' if is_quoted && inner.peek() == Some(&'"') => {
                field.get_or_insert_default().extend(inner.next())
            }
            '"' => {
                is_quoted = !is_quoted;
                field.get_or_insert_default();
            }
            _ => field.get_or_insert_default().push(c),
        }
    }
    fields.push(field);
    fields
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
