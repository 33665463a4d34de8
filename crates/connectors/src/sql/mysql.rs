//! Queries against MySQL and MariaDB, each on a connection of its own, in a read-only session.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, OptsBuilder, SslOpts, Value};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::query::{FETCH_BYTES, Failure, HALT_TIME, Query};
use super::rows::{Cell, Rows};
use super::server::Server;
use super::tls::Mode;
use windlass_net::with_causes;

pub(super) const COLUMNS: &str = "
    SELECT IF(DATABASE() IS NULL, CONCAT(table_schema, '.', table_name), table_name),
           IF(column_name REGEXP '[ -/:-@]', CONCAT('`', column_name, '`'), column_name), column_type,
           target, NULLIF(column_comment, ''), IF(table_type = 'VIEW', NULL, NULLIF(table_comment, ''))
    FROM information_schema.columns
    JOIN (SELECT DISTINCT table_schema, table_name, table_type, table_comment
          FROM information_schema.tables WHERE table_schema = IFNULL(DATABASE(), table_schema)
         ) t USING (table_schema, table_name)
    LEFT JOIN (SELECT table_schema, table_name, column_name,
                      MIN(CONCAT(IF(referenced_table_schema <=> DATABASE(), '', CONCAT(referenced_table_schema, '.')),
                                 referenced_table_name, '(', referenced_column_name, ')')) AS target
               FROM information_schema.key_column_usage
               WHERE table_schema = IFNULL(DATABASE(), table_schema) GROUP BY 1, 2, 3
              ) k USING (table_schema, table_name, column_name)
    WHERE table_schema = IFNULL(DATABASE(), table_schema)
      AND table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
    ORDER BY table_schema, table_name, ordinal_position";

pub(super) fn options(server: &Server) -> Result<OptsBuilder, String> {
    // Text always travels as utf8mb4, whatever a URL written for another client says.
    if let Some((key, _)) = server.options.iter().find(|(key, _)| key != "charset") {
        return Err(format!(
            "unknown parameter `{key}`; there are schema, ssl-mode, ssl-ca and socket"
        ));
    }
    Ok(OptsBuilder::default()
        .ip_or_hostname(&server.host)
        .tcp_port(server.port.unwrap_or(3306))
        .socket(server.is_socket().then_some(&server.host))
        .prefer_socket(false)
        .user(Some(&server.user))
        .pass(server.password.as_ref())
        .db_name(
            Some(server.schema.as_ref().unwrap_or(&server.database))
                .filter(|name| !name.is_empty()),
        )
        .max_allowed_packet(Some(FETCH_BYTES)))
}

async fn connect(server: &Server) -> Result<Conn, String> {
    let (plain, mode) = (options(server)?, server.tls.mode());
    if mode != Mode::Disable && !server.is_socket() {
        windlass_net::tls_provider();
        let roots = server.tls.roots()?.into_iter().map(|root| root.to_vec().into());
        let tls = SslOpts::default()
            .with_root_certs(roots.collect())
            .with_disable_built_in_roots(mode >= Mode::VerifyCa)
            .with_danger_accept_invalid_certs(mode < Mode::VerifyCa)
            .with_danger_skip_domain_validation(mode < Mode::VerifyFull);
        match Conn::new(plain.clone().ssl_opts(tls)).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if mode == Mode::Prefer => {}
            outcome => return outcome.map_err(|error| with_causes(&error)),
        }
    }
    Conn::new(plain).await.map_err(|error| with_causes(&error))
}

pub(super) async fn query(server: &Server, mut query: Query) -> Result<Rows, Failure> {
    let halt = query.halt.clone();
    let connected = halt.run_until_cancelled(connect(server)).await.ok_or(Failure::Halted)?;
    let mut connection = connected.map_err(|why| server.unreachable(&why))?;
    let outcome = halt.run_until_cancelled(fetch(&mut connection, &mut query)).await;
    let is_running = outcome.is_none() || query.rows.is_cut;
    let ending = async {
        if is_running {
            let mut other = connect(server).await.ok()?;
            other.query_drop(format!("KILL {}", connection.id())).await.ok()?;
            connection = other;
        }
        connection.disconnect().await.ok()
    };
    let _ = tokio::time::timeout(HALT_TIME, ending).await;
    outcome.ok_or(Failure::Halted)?.map(|()| query.rows)
}

async fn fetch(connection: &mut Conn, query: &mut Query) -> Result<(), Failure> {
    if names_load_file(&query.sql) {
        return Err(Failure::Refused("LOAD_FILE reads the server's own files".into()));
    }
    // MariaDB knows the first and MySQL the second.
    let seconds = format!("SET max_statement_time = {}", query.backstop.as_secs_f64());
    if connection.query_drop(seconds).await.is_err() {
        let millis = format!("SET max_execution_time = {}", query.backstop.as_millis());
        let _ = connection.query_drop(millis).await;
    }
    let begin = "SET NAMES utf8mb4; SET SESSION TRANSACTION READ ONLY; START TRANSACTION READ ONLY";
    connection.query_drop(begin).await?;
    // The server prepares only a single statement. A read-only session still lets SET GLOBAL,
    // KILL and INTO OUTFILE through, but none of them has columns.
    let has_columns = connection.prep(query.sql.as_str()).await?.num_columns() > 0;
    let is_query = match first_word(&query.sql).as_str() {
        "SELECT" | "WITH" | "VALUES" | "TABLE" => has_columns,
        "SHOW" | "DESCRIBE" | "DESC" | "EXPLAIN" => true,
        _ => false,
    };
    if !is_query {
        return Err(Failure::Refused("This statement is not a query".into()));
    }
    // As text, every type arrives as the server spells it, and a decimal loses no digit.
    let mut result = connection.query_iter(query.sql.as_str()).await?;
    query.rows.name_columns(result.columns_ref().iter().map(|column| column.name_str()));
    while !query.rows.is_cut
        && let Some(row) = result.next().await?
    {
        query.rows.push(row.columns_ref().iter().enumerate().map(|(index, column)| {
            let Some(Value::Bytes(bytes)) = row.as_ref(index) else { return Cell::Null };
            if column.column_type() == mysql_async::consts::ColumnType::MYSQL_TYPE_BIT {
                let bits = bytes.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
                return Cell::Text(bits.to_string().into());
            }
            str::from_utf8(bytes).map_or(Cell::Binary(bytes.len()), |text| Cell::Text(text.into()))
        }));
    }
    if !query.rows.is_cut {
        drop(result);
        // The server counts a word in a sum as 0, and says so only in a warning.
        let mut warnings: Vec<(String, u32, String)> =
            connection.query("SHOW WARNINGS LIMIT 20").await?;
        warnings.retain(|(level, ..)| level != "Note");
        warnings.dedup_by_key(|(_, code, _)| *code);
        let each = warnings.into_iter().map(|(.., why)| format!("the result may be wrong: {why}."));
        query.rows.warnings = each.collect();
    }
    Ok(())
}

/// A query cannot build a function's name at run time, so looking at its text is enough. The
/// server ignores case and accents in such a name.
fn names_load_file(sql: &str) -> bool {
    let bare: String =
        sql.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_uppercase).collect();
    let mut words = bare.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
    words.any(|word| word == "LOAD_FILE")
}

/// Skips brackets and comments, but not `/*!` and `/*M!`, which the server runs.
fn first_word(mut sql: &str) -> String {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
        let end = match sql.as_bytes() {
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => return String::new(),
            [b'/', b'*', ..] => sql[2..].split_once("*/"),
            [b'-', b'-', ..] | [b'#', ..] => sql.split_once('\n'),
            _ => {
                return sql
                    .chars()
                    .take_while(char::is_ascii_alphabetic)
                    .collect::<String>()
                    .to_uppercase();
            }
        };
        sql = end.map_or("", |(_, rest)| rest);
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Error::Server(error) = error else { return Self::lost(&error) };
        match error.state.as_str() {
            "25006" => Self::Refused(error.message),
            "42S02" | "42S22" => Self::Unknown(error.message),
            _ if error.code == 1064 => {
                Self::Other(format!("{}. Send only one statement per call.", error.message))
            }
            _ => Self::Other(error.message),
        }
    }
}
