//! `query_sql` on SQLite files, and what is the same for every source.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use windlass_connectors::Sql;
use windlass_core::ErrorCode;

use crate::kit::{assert_has, call, query};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn database(setup: &str) -> (TempDir, Sql) {
    let dir = tempfile::tempdir().unwrap();
    rusqlite::Connection::open(dir.path().join("shop.db")).unwrap().execute_batch(setup).unwrap();
    let sql = Sql::new(["shop.db"], dir.path()).unwrap();
    (dir, sql)
}

fn shop() -> (TempDir, Sql) {
    database("CREATE TABLE items (id INTEGER, name TEXT); INSERT INTO items VALUES (1, '茶')")
}

#[tokio::test]
async fn no_statement_changes_the_database_or_makes_a_file() {
    let (dir, sql) = shop();
    let before = std::fs::read(dir.path().join("shop.db")).unwrap();
    let other = dir.path().join("other.db").display().to_string();
    for statement in [
        "WITH t AS (SELECT 1) DELETE FROM items",
        "UPDATE items SET id = 2 RETURNING id",
        "SELECT 1; SELECT 2",
        &format!("SELECT 1; ATTACH '{other}' AS other"),
        &format!("ATTACH '{other}' AS other"),
        &format!("VACUUM INTO '{other}'"),
        "PRAGMA journal_mode=DELETE",
        "PRAGMA user_version=7",
        "PRAGMA query_only=0",
        "CREATE TEMP TABLE t (a)",
        "BEGIN EXCLUSIVE",
    ] {
        let seen = query(&sql, statement).await;
        assert_eq!(seen.error, Some(ErrorCode::Denied), "{statement}: {}", seen.text);
    }
    assert_eq!(std::fs::read(dir.path().join("shop.db")).unwrap(), before);
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_database_in_wal_mode_gains_no_files_and_shows_what_a_live_writer_has_committed() {
    let dir = tempfile::Builder::new().prefix("数据 100% #?").tempdir().unwrap();
    let open = || rusqlite::Connection::open(dir.path().join("shop.db")).unwrap();
    open().execute_batch("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 41 AS a").unwrap();
    let sql = Sql::new(["shop.db"], dir.path()).unwrap();
    assert_has(&query(&sql, "SELECT a FROM t").await.text, "41");
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);

    let writer = open();
    writer.execute_batch("UPDATE t SET a = 42").unwrap();
    assert_has(&query(&sql, "SELECT a FROM t").await.text, "42");
}

#[tokio::test]
async fn every_way_of_reading_works() {
    let (_dir, sql) = database(
        "PRAGMA journal_mode=WAL;
         CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('green tea');
         CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (41, 0, 1)",
    );
    for (statement, expected) in [
        ("SELECT body FROM notes WHERE notes MATCH 'tea'; -- a comment", "green tea"),
        ("SELECT id FROM boxes", "41"),
        ("SELECT value FROM json_each('[42]')", "42"),
        ("PRAGMA table_info(notes)", "body"),
        ("EXPLAIN QUERY PLAN SELECT * FROM notes", "SCAN"),
    ] {
        assert_has(&query(&sql, statement).await.text, expected);
    }
}

#[tokio::test]
async fn values_cannot_be_mistaken_for_one_another() {
    let (_dir, sql) = shop();
    let select = "SELECT NULL a, 'NULL' b, '' c, 'x|y' || char(10) d, 0.1 + 0.2 e, x'00ff' f, name FROM items";
    assert_eq!(
        query(&sql, select).await.text,
        "a | b | c | d | e | f | name\n\
         NULL | \"NULL\" | \"\" | \"x|y\\n\" | 0.3 | [2 bytes of binary data] | 茶\n(1 row)"
    );
}

#[tokio::test]
async fn a_cut_or_empty_result_says_so() {
    let (_dir, sql) = shop();
    assert_has(&query(&sql, "SELECT * FROM items WHERE 0").await.text, "the result is empty");
    let endless = query(&sql, &format!("{ENDLESS} SELECT i FROM n")).await;
    assert_has(&endless.text, "200\n(Cut: there are more rows than these first 200.");
    let wide = query(&sql, &format!("{ENDLESS} SELECT printf('%.5000c', '茶') FROM n")).await;
    assert_has(&wide.text, "茶… [cut from 15000 bytes]\n(Cut:");
    assert_eq!(wide.full_bytes, None);
    assert_has(&query(&sql, "SELECT zeroblob(900000000)").await.text, "too big");
    assert_has(&query(&sql.max_rows(1), "SELECT id FROM items").await.text, "(1 row)");
}

#[tokio::test]
async fn an_endless_query_is_stopped() {
    let (_dir, sql) = shop();
    let sql = sql.timeout(Duration::from_millis(100));
    let seen = query(&sql, &format!("{ENDLESS} SELECT max(i) FROM n")).await;
    assert_eq!(seen.error, Some(ErrorCode::Timeout));
}

#[tokio::test]
async fn a_wrong_name_is_answered_with_the_right_ones() {
    let (_dir, sql) = shop();
    for statement in
        ["SELECT * FROM item", "SELECT title FROM items", "SELECT sum(\"ids\") FROM items"]
    {
        assert_has(&query(&sql, statement).await.text, "items(id INTEGER, name TEXT)");
    }
}

#[tokio::test]
async fn foreign_keys_are_described() {
    let (_dir, sql) =
        database("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (x INT REFERENCES a(id))");
    assert_has(&sql.schema().await, "b(x INT REFERENCES a(id))");
}

#[tokio::test]
async fn a_sum_that_meets_text_is_never_a_plain_number() {
    let (_dir, sql) =
        database("CREATE TABLE t (n INT, price REAL); INSERT INTO t VALUES (1, 2.5), (2, '1,200')");
    for function in ["sum(price)", "AVG(price)", "total(price)", "sum(price) OVER (ORDER BY n)"] {
        let seen = query(&sql, &format!("SELECT {function} FROM t")).await;
        assert!(seen.error.is_some() && seen.text.contains("the text `1,200`"), "{}", seen.text);
    }
    for operand in ["n * t.price", "\"price\" / 100", "CAST(price AS REAL)", "round(price, 2)"] {
        let seen = query(&sql, &format!("SELECT sum({operand}) FROM t")).await;
        assert_has(&seen.text, "Warning: `price` of t holds text, such as `1,200`");
    }
    assert_eq!(
        query(&sql, "SELECT sum(n * 2) s FROM t WHERE price != ''").await.text,
        "s\n6\n(1 row)"
    );
}

#[tokio::test]
async fn sums_of_numbers_are_those_of_sqlite_itself() {
    let setup =
        "CREATE TABLE t (k, x); INSERT INTO t VALUES (1, 9007199254740993), (1, 2), (2, NULL),
        (3, 1e100), (3, 1.5), (3, -1e100), (4, '7'), (4, ' 8 '), (5, 0.1), (5, 0.2), (5, -3)";
    let (dir, sql) = database(setup);
    let plain = rusqlite::Connection::open(dir.path().join("shop.db")).unwrap();
    for select in [
        "SELECT quote(sum(x)) || quote(avg(x)) || quote(total(x)) || quote(sum(DISTINCT k)) v FROM t GROUP BY k",
        "SELECT quote(sum(k) OVER w) || quote(avg(k) OVER w) v FROM t WINDOW w AS (ROWS 2 PRECEDING)",
    ] {
        let all = format!("SELECT group_concat(v, ' ') FROM ({select})");
        let expected: String = plain.query_row(&all, [], |row| row.get(0)).unwrap();
        assert_has(&query(&sql, &all).await.text, &expected);
    }
}

#[tokio::test]
async fn views_are_described_and_a_broken_one_hides_nothing_else() {
    let views = "CREATE TABLE a (x INT); CREATE VIEW b AS SELECT x AS y FROM a;";
    assert_has(&database(views).1.schema().await, "b(y INT)");
    let (_dir, sql) = database(&format!("{views} CREATE VIEW c AS SELECT * FROM gone"));
    assert_has(&sql.schema().await, "a(x INT)");
}

#[tokio::test]
async fn a_large_schema_is_cut_but_keeps_the_table_in_question() {
    let tables = (100..700).map(|n| format!("CREATE TABLE table_{n} (column_{n} TEXT);"));
    let (_dir, sql) = database(&format!("BEGIN; {} COMMIT", tables.collect::<String>()));
    let schema = sql.schema().await;
    assert!(schema.len() < 6500);
    assert_has(&schema, "This list is cut.");
    assert_has(&query(&sql, "SELECT nope FROM table_699").await.text, "table_699(column_699 TEXT)");
}

#[tokio::test]
async fn several_sources_are_chosen_by_name_and_the_prompt_says_that_they_do_not_join() {
    let (dir, _) = shop();
    std::fs::copy(dir.path().join("shop.db"), dir.path().join("old.db")).unwrap();
    let sql = Sql::new(["sqlite:///shop.db", "old.db"], dir.path()).unwrap();
    let ask = |args| call(vec![Arc::new(sql.clone())], "query_sql", args);
    assert_has(&ask(json!({"sql": "SELECT 1"})).await.text, "one of: shop, old");
    assert_has(&ask(json!({"sql": "SELECT name FROM items", "db": "old"})).await.text, "茶");
    assert_has(&sql.schema().await, "Tables of different databases cannot be joined");
}

#[tokio::test]
async fn files_join_a_database_and_cannot_change_it() {
    let (dir, _) = database(
        "PRAGMA journal_mode=WAL; CREATE TABLE items AS SELECT 1 id, '茶' name; CREATE TABLE stock (n)",
    );
    std::fs::write(dir.path().join("sales.csv"), "item,n\n1,5\n").unwrap();
    std::fs::write(dir.path().join("stock.csv"), "n\n9\n").unwrap();
    let sql = Sql::new(["shop.db", "sales.csv", "stock.csv"], dir.path()).unwrap();
    let schema = sql.schema().await;
    assert!(schema.contains("can also join shop.TABLE") && !schema.contains("cannot"), "{schema}");
    for (db, items) in [(None, "items"), (Some("files"), "shop.items"), (Some("shop"), "items")] {
        let mut args =
            json!({"sql": format!("SELECT name, n FROM sales JOIN {items} ON id = item")});
        args.as_object_mut().unwrap().extend(db.map(|db| ("db".into(), json!(db))));
        let seen = call(vec![Arc::new(sql.clone())], "query_sql", args).await;
        assert_eq!(seen.text, "name | n\n茶 | 5\n(1 row)");
    }
    assert_has(&query(&sql, "SELECT * FROM stock").await.text, "main.stock or shop.stock");
    for statement in ["DELETE FROM shop.items", "DETACH shop", "ATTACH 'x.db' AS x"] {
        assert_eq!(query(&sql, statement).await.error, Some(ErrorCode::Denied), "{statement}");
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_bad_source_is_refused_at_once_without_its_password() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("book.xlsx"), b"PK\x03\x04").unwrap();
    for (source, cause) in [
        ("gone.db", "no such file"),
        ("book.xlsx", "it is damaged"),
        ("*.csv", "no file matches"),
        ("oracle://me:hunter22@db.test/x", "give a postgres://"),
        ("postgres://me:hunter22@db.test:port/x", "invalid port"),
        ("postgres://me:hunter22@db.test/x?sslmode=sure", "verify-full"),
        ("postgres://me:hunter22@db.test/x?colour=red", "colour"),
        ("mysql://me:hunter22@db.test/x?colour=red", "colour"),
        ("host=db.test password=hunter22", "no such file"),
    ] {
        let error = Sql::new([source], dir.path()).err().unwrap();
        assert_has(&error.to_string(), cause);
        assert!(!format!("{error} {error:?}").contains("hunter22"), "{error}");
    }
}

#[test]
fn a_password_is_found_however_it_is_written() {
    for (source, password, stripped) in [
        ("postgres://me:p%40ss@db.test/x", "p@ss", "postgres://me@db.test/x"),
        ("mysql://me:a#b/c@d?e@db.test:1/x", "a#b/c@d?e", "mysql://me@db.test:1/x"),
        ("mysql://me:a/b?c=d@db.test/x", "a/b?c=d", "mysql://me@db.test/x"),
        ("postgres://me@db.test:1/x?password=p@ss", "p@ss", "postgres://me@db.test:1/x"),
        ("postgres://db.test/x?password=p&user=me", "p", "postgres://db.test/x?user=me"),
        ("postgres://me:pw@db.test:1/x?user=a@b", "pw", "postgres://me@db.test:1/x?user=a@b"),
    ] {
        assert_eq!(Sql::without_password(source), stripped);
        assert_eq!(Sql::without_password(stripped), stripped);
        assert!(Sql::new([source], ".").unwrap().secrets().contains(&password.into()), "{source}");
    }
    assert_eq!(Sql::without_password("logo@2x.csv"), "logo@2x.csv");
}

#[tokio::test]
async fn a_query_that_finds_nothing_is_told_what_there_is() {
    let (_dir, sql) = database(
        "CREATE TABLE teas (id INTEGER, kind TEXT); CREATE TABLE sales (tea INTEGER);
         INSERT INTO teas VALUES (1, 'Green'), (2, '乌龙'), (3, '乌龙')",
    );
    let said = async |statement: &str| query(&sql, statement).await.text;
    assert_has(
        &said("SELECT avg(id) FROM teas t WHERE t.kind='green'").await,
        "mean kind = 'Green'?",
    );
    assert_has(
        &said("SELECT count(*) FROM teas WHERE kind IN ('红', '黑')").await,
        "include '乌龙', 'Green'.",
    );
    assert_has(&said("SELECT s.kind FROM sales s").await, "kind is a column of teas.");
    assert_has(&said("SELECT kind FROM shop.drinks").await, "shop.drinks. Did you mean teas?");
    assert_has(&said("SELECT \"kind\" FROM sales").await, "kind is a column of teas.");
    let zeros = "SELECT count(*) FROM teas WHERE kind = 'green' UNION ALL SELECT 0";
    assert_has(&said(zeros).await, "Did you mean kind = 'Green'?");
    for fair in ["kind = 'Green' AND id = 2", "kind = 'it''s'", "id = '9'"] {
        let text = said(&format!("SELECT id FROM teas WHERE {fair}")).await;
        assert_eq!(text, "id\n(0 rows: the result is empty.)");
    }
}
