//! A folder or a pattern as a source.

use std::os::unix::fs::symlink;

use tempfile::TempDir;
use windlass_connectors::Sql;

use crate::kit::{assert_has, query};

fn exports() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(dir.path().join("exports/old")).unwrap();
    for (name, text) in [
        ("exports/jan.csv", "n\n1\n"),
        ("exports/feb.CSV", "n\n2\n"),
        ("exports/log.jsonl", "{\"n\":3}\n"),
        ("exports/failed.csv", ""),
        ("exports/README.txt", "About"),
        ("exports/~$book.xlsx", "lock"),
        ("private.csv", "n\n99\n"),
    ] {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    dir
}

#[tokio::test]
async fn a_folder_gives_its_tables_and_names_what_it_leaves_out() {
    let dir = exports();
    let sql = Sql::new(["exports", "exports/jan.csv"], dir.path()).unwrap();
    let schema = sql.schema().await;
    assert_has(&schema, "feb(n INTEGER)\njan(n INTEGER)\nlog(n INTEGER)\n");
    assert_has(&schema, "failed.csv was not loaded: the file is empty");
    assert_has(&schema, "exports: README.txt, old/");
    assert_has(&sql.check().await.unwrap_err().to_string(), "failed.csv was not loaded");
    assert_has(
        &Sql::new(["exports/old"], dir.path()).err().unwrap().to_string(),
        "the folder has no",
    );
}

#[tokio::test]
async fn a_pattern_or_a_filter_chooses_among_the_files() {
    let dir = exports();
    let by_pattern = Sql::new(["exports/j*.csv"], dir.path()).unwrap();
    let by_filter =
        Sql::with_filter(["exports"], dir.path(), |path| path.ends_with("jan.csv")).unwrap();
    for sql in [by_pattern, by_filter] {
        assert!(sql.schema().await.ends_with("(SQLite):\njan(n INTEGER)"));
    }
}

#[tokio::test]
async fn no_link_leads_out_of_the_folder() {
    let dir = exports();
    symlink("../private.csv", dir.path().join("exports/link.csv")).unwrap();
    let sql = Sql::new(["exports"], dir.path()).unwrap();
    assert_has(&query(&sql, "SELECT n FROM link").await.text, "no such table");
    std::fs::remove_file(dir.path().join("exports/jan.csv")).unwrap();
    symlink("../private.csv", dir.path().join("exports/jan.csv")).unwrap();
    assert_has(&query(&sql, "SELECT n FROM jan").await.text, "it has become a link");
}
