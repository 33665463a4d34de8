//! `query_sql` on real PostgreSQL and MariaDB servers.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use serde_json::json;
use windlass_connectors::Sql;
use windlass_core::{ErrorCode, Reason};
use windlass_runtime::{Agent, Scripted};

use crate::kit::{assert_has, eventually, query, service};

const SHOP: &str =
    "CREATE TABLE items (name varchar(9), price decimal(30, 2), day date, note text);
    INSERT INTO items VALUES ('茶', 12345678901234567890.10, '2025-03-16', NULL)";

struct Database {
    url: String,
    sql: Sql,
    is_postgres: bool,
}

/// A new database called `name` on each server that there is.
async fn databases(name: &str) -> Vec<Database> {
    let mut made = Vec::new();
    for variable in ["WINDLASS_TEST_POSTGRES", "WINDLASS_TEST_MARIADB"] {
        let Some(server) = service(variable) else { continue };
        let (url, is_postgres) = (format!("{server}/{name}"), server.starts_with("postgres"));
        let first = format!("{server}/{}", if is_postgres { "postgres" } else { "mysql" });
        administer(&first, &format!("DROP DATABASE IF EXISTS {name}")).await;
        administer(&first, &format!("CREATE DATABASE {name}")).await;
        administer(&url, SHOP).await;
        made.push(Database { sql: Sql::new([&url], ".").unwrap(), url, is_postgres });
    }
    made
}

/// Gives the first value of the result, if there is one.
async fn administer(url: &str, statements: &str) -> Option<String> {
    if url.starts_with("mysql") {
        let mut connection =
            mysql_async::Conn::from_url(format!("{url}?prefer_socket=false")).await.unwrap();
        let first = connection.query_first(statements).await.unwrap();
        connection.disconnect().await.unwrap();
        return first;
    }
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.simple_query(statements).await.unwrap().iter().find_map(|message| match message {
        tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
        _ => None,
    })
}

impl Database {
    fn pick<T>(&self, postgres: T, mariadb: T) -> T {
        if self.is_postgres { postgres } else { mariadb }
    }

    async fn is_asleep(&self) -> bool {
        let sleepers = self.pick(
            "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
            "SELECT info FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User sleep'",
        );
        administer(&self.url, sleepers).await.is_some()
    }
}

#[tokio::test]
async fn decimals_dates_and_null_come_out_right() {
    for db in databases("windlass_values").await {
        assert_eq!(
            query(&db.sql, "/* all */ SELECT * FROM items;").await.text,
            "name | price | day | note\n茶 | 12345678901234567890.10 | 2025-03-16 | NULL\n(1 row)"
        );
        let awkward = r#"SELECT '' a, 'x, "y" (z)' b, NULL c, concat('d', chr(92)) d"#;
        assert_has(&query(&db.sql, awkward).await.text, r#""" | x, "y" (z) | NULL | d\"#);
        let binary = db.pick("SELECT '\\x00ff'::bytea", "SELECT x'00ff'");
        assert_has(&query(&db.sql, binary).await.text, "[2 bytes of binary data]");
        for reading in [
            "EXPLAIN SELECT * FROM items",
            db.pick("SHOW ALL", "SHOW TABLES"),
            "WITH t AS (SELECT 1) SELECT * FROM t",
        ] {
            let seen = query(&db.sql, reading).await;
            assert_eq!(seen.error, None, "{}", seen.text);
        }
    }
}

#[tokio::test]
async fn the_model_is_told_the_real_tables_and_columns() {
    for db in databases("windlass_schema").await {
        let price = db.pick("price numeric(30,2), day date", "price decimal(30,2), day date");
        assert_has(&db.sql.schema().await, price);
        assert_has(&query(&db.sql, "SELECT cost FROM items").await.text, price);
        assert_has(&query(&db.sql, "SELECT * FROM item").await.text, price);
    }
}

#[tokio::test]
async fn even_an_administrator_can_change_nothing() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::set_permissions(dir.path(), PermissionsExt::from_mode(0o777)).unwrap();
    let file = dir.path().join("out").display().to_string();
    for db in databases("windlass_writes").await {
        let function = db.pick(
            "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM items RETURNING 1' LANGUAGE sql SECURITY DEFINER",
            "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM items; RETURN 1; END",
        );
        administer(&db.url, function).await;
        administer(&db.url, db.pick("SELECT lo_create(7)", "SELECT 1")).await;
        let own = db.pick(
            [
                "WITH t AS (DELETE FROM items RETURNING 1) SELECT * FROM t".into(),
                "SELECT set_config('transaction_read_only', 'off', true), wipe()".into(),
                format!("COPY items TO '{file}'"),
                format!("SELECT lo_export(7, '{file}')"),
            ],
            [
                "SET STATEMENT tx_read_only = 0 FOR DELETE FROM items RETURNING 1".into(),
                "/*! CREATE TABLE more */ SELECT 1".into(),
                format!("SELECT name FROM items INTO OUTFILE '{file}'"),
                format!("WITH t AS (SELECT 1) SELECT * FROM t INTO DUMPFILE '{file}'"),
            ],
        );
        let shared = [
            "DELETE FROM items RETURNING name",
            "COMMIT; DELETE FROM items",
            "SELECT 1; COMMIT; START TRANSACTION READ WRITE; DELETE FROM items; COMMIT",
            "SELECT wipe()",
            "DROP TABLE items",
        ];
        for statement in own.iter().map(String::as_str).chain(shared) {
            let seen = query(&db.sql, statement).await;
            assert!(seen.error.is_some(), "{statement}: {}", seen.text);
        }
        query(&db.sql, &format!("EXPLAIN SELECT name FROM items INTO OUTFILE '{file}'")).await;
        query(&db.sql, "EXPLAIN ANALYZE DELETE FROM items").await;
        assert_eq!(administer(&db.url, "SELECT name FROM items").await.unwrap(), "茶");
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn an_administrators_query_cannot_step_up_end_sessions_or_read_the_servers_files() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::set_permissions(dir.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let file = dir.path().join("private").display().to_string();
    std::fs::write(&file, "the server's own").unwrap();
    for db in databases("windlass_step_up").await {
        let read = format!("query_to_xml('SELECT pg_read_file(''{file}'')', true, true, '')");
        let statements = db.pick(
            vec![
                format!("SELECT pg_read_file('{file}')"),
                format!("SELECT set_config('role', 'none', true), {read}"),
                format!("SELECT set_config('role', NULL, true), {read}"),
                format!("SELECT set_config('session_authorization', session_user, true), {read}"),
                format!("SELECT query_to_xml('SELECT set_' || 'config(''role'', ''none'', true)', true, true, ''), {read}"),
            ],
            ["LOAD_FILE", "`load_file`", "/*!50000load_file*/", "lóad_fıle"].map(|name| format!("SELECT {name}('{file}')")).into(),
        );
        for statement in statements {
            let seen = query(&db.sql, &statement).await;
            assert_eq!(seen.error, Some(ErrorCode::Denied), "{statement}: {}", seen.text);
        }
        assert_eq!(query(&db.sql, "SELECT 1 AS upload_file").await.error, None);
        if db.is_postgres {
            let (other, connection) =
                tokio_postgres::connect(&db.url, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            let pid: i32 = other.query_one("SELECT pg_backend_pid()", &[]).await.unwrap().get(0);
            let seen = query(&db.sql, &format!("SELECT pg_terminate_backend({pid})")).await;
            assert_eq!(seen.error, Some(ErrorCode::Denied), "{}", seen.text);
            let left = "SELECT count(*) FROM pg_proc WHERE proname = 'windlass_query'";
            assert_eq!(other.query_one(left, &[]).await.unwrap().get::<_, i64>(0), 0);
        }
    }
}

#[tokio::test]
async fn comments_foreign_keys_and_a_schema_in_the_url_reach_the_model() {
    for db in databases("windlass_comments").await {
        let setup = db.pick(
            "CREATE SCHEMA windlass_shop; SET search_path = windlass_shop;
             CREATE TABLE people (id int PRIMARY KEY); CREATE TABLE sales (who int REFERENCES people, price int);
             COMMENT ON COLUMN sales.price IS 'in cents'; COMMENT ON TABLE sales IS 'paid only'",
            "DROP DATABASE IF EXISTS windlass_shop; CREATE DATABASE windlass_shop; USE windlass_shop;
             CREATE TABLE people (id int PRIMARY KEY);
             CREATE TABLE sales (who int, price int COMMENT 'in cents', FOREIGN KEY (who) REFERENCES people(id)) COMMENT 'paid only'",
        );
        administer(&db.url, setup).await;
        let in_schema = |name| Sql::new([format!("{}?schema={name}", db.url)], ".").unwrap();
        let (sql, int) = (in_schema("windlass_shop"), db.pick("integer", "int(11)"));
        let line = format!(
            "\nsales(who {int} REFERENCES people(id), price {int} /* in cents */) /* paid only */"
        );
        assert_has(&sql.schema().await, &line);
        assert_eq!(query(&sql, "SELECT * FROM sales").await.error, None);
        assert_has(
            &in_schema("windlass_gone").check().await.unwrap_err().to_string(),
            "windlass_gone",
        );
    }
}

#[tokio::test]
async fn a_sum_of_words_is_never_a_plain_number() {
    for db in databases("windlass_words").await {
        let seen = query(&db.sql, "SELECT sum(name) FROM items").await.text;
        assert_has(&seen, db.pick("does not exist", "Warning: the result may be wrong"));
    }
}

#[tokio::test]
async fn rows_and_cells_are_bounded_while_they_are_fetched() {
    for db in databases("windlass_bounds").await {
        let endless = db.pick(
            "SELECT generate_series(1, 1e12::int8)",
            "SELECT seq FROM seq_1_to_1000000000000",
        );
        assert_has(&query(&db.sql, endless).await.text, "200\n(Cut:");
        assert_has(
            &query(&db.sql, "SELECT repeat('x', 100000) AS x").await.text,
            "[cut from 100000 bytes]",
        );
        let huge = query(&db.sql, "SELECT repeat('x', 70000000) AS x").await;
        assert_has(&huge.text, "64 MiB");
    }
}

#[tokio::test]
async fn a_query_that_is_late_or_interrupted_ends_on_the_server() {
    for db in databases("windlass_cancel").await {
        let sleep = db.pick("SELECT pg_sleep(600)", "SELECT sleep(600)");
        let hasty = db.sql.clone().timeout(Duration::from_millis(300));
        assert_eq!(query(&hasty, sleep).await.error, Some(ErrorCode::Timeout));
        eventually("the late query has ended", async || !db.is_asleep().await).await;

        let model = Scripted::new().call("query_sql", json!({"sql": sleep}));
        let patient = db.sql.clone().timeout(Duration::from_secs(600));
        let run = Agent::builder(model).tool(patient).build().unwrap().start("go").unwrap();
        let remote = run.remote();
        let (stop, ()) = tokio::join!(run.finish(), async {
            eventually("the query has begun", async || db.is_asleep().await).await;
            remote.interrupt();
        });
        assert_eq!(stop.unwrap().reason, Reason::Interrupted);
        eventually("the interrupted query has ended", async || !db.is_asleep().await).await;
    }
}

#[tokio::test]
async fn tls_is_used_and_checked_as_far_as_the_url_asks() {
    let Some(ca) = service("WINDLASS_TEST_DB_CA") else { return };
    for db in databases("windlass_tls").await {
        let version = db.pick(
            "SELECT version FROM pg_stat_get_activity(pg_backend_pid()) JOIN pg_stat_ssl USING (pid)",
            "SHOW STATUS LIKE 'Ssl_version'",
        );
        // A superuser that has stepped down may not see its own connection.
        let url = if db.is_postgres {
            administer(
                &db.url,
                "DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN PASSWORD 'reader'",
            )
            .await;
            format!("postgres://reader:reader@{}", db.url.split_once('@').unwrap().1)
        } else {
            db.url.clone()
        };
        let named = url.replace("127.0.0.1", "localhost");
        for (url, outcome) in [
            (url.clone(), "TLSv1"),
            (format!("{url}?sslmode=require"), "TLSv1"),
            (format!("{url}?sslmode=disable"), db.pick("NULL", "\"\"")),
            // MySQL's driver checks the name whenever it checks the certificate.
            (format!("{}?sslmode=verify-ca&sslrootcert={ca}", db.pick(&url, &named)), "TLSv1"),
            (format!("{named}?ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}"), "TLSv1"),
            (format!("{url}?sslmode=verify-full&sslrootcert={ca}"), "not valid for name"),
            (format!("{named}?sslmode=verify-full"), "UnknownIssuer"),
        ] {
            let seen = query(&Sql::new([&url], ".").unwrap(), version).await.text;
            assert!(seen.contains(outcome), "{url}: {seen}");
        }
    }
}

#[tokio::test]
async fn a_wrong_password_is_explained_and_not_repeated() {
    for db in databases("windlass_login").await {
        let wrong = Sql::without_password(&db.url).replacen('@', ":hunter22@", 1);
        let seen = query(&Sql::new([wrong], ".").unwrap(), "SELECT 1").await.text;
        assert_has(&seen, "password");
        assert!(!seen.contains("hunter22"));
    }
}
