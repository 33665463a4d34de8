//! CSV and TSV files as people save them.

use std::time::Duration;

use windlass_connectors::Sql;

use crate::kit::{assert_has, eventually, query};

const CLEAN: &str =
    "id,city,day,amount\n007,杭州,2025-03-15,1234.5\n010,北京,2025-03-02,-0.25\n011,上海,,\n";
const READ: &str = "id | city | day | amount\n007 | 杭州 | 2025-03-15 | 1234.5\n\
    010 | 北京 | 2025-03-02 | -0.25\n011 | 上海 | NULL | NULL\n(3 rows)";

async fn read(file: impl AsRef<[u8]>) -> String {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("t.csv"), file).unwrap();
    query(&Sql::new(["t.csv"], dir.path()).unwrap(), "SELECT * FROM t").await.text
}

#[tokio::test]
async fn every_encoding_gives_the_same_table() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{feff}{CLEAN}");
    let files: [Vec<u8>; 6] = [
        CLEAN.into(),
        marked.clone().into(),
        encoding_rs::GBK.encode(CLEAN).0.into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CLEAN, u16::to_le_bytes),
    ];
    for file in files {
        assert_eq!(read(file).await, READ);
    }
    assert_has(
        &read(encoding_rs::WINDOWS_1252.encode("city\nKöln\nZürich\n").0).await,
        "Köln\nZürich",
    );
}

#[tokio::test]
async fn every_layout_and_spelling_gives_the_same_table() {
    for file in [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ";").replace("1234.5", "1.234,50").replace("0.25", "0,25"),
        format!("sep=|\n{}", CLEAN.replace(',', "|")),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace("1234.5", "１２３４．５"),
        format!("Sales\n{CLEAN}").replace('\n', ",,,,,,,,,,,,,,,,,,,,\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n\n,,,\n"),
        format!("Sales, by city\n\n{CLEAN}"),
        format!("销售报表,,,\n日期,2025-03-17,,\n,,,\n{CLEAN}"),
        CLEAN.replace("010,", "id,city,day,amount\n010,"),
        CLEAN.replace("007", "=\"007\"").replace("上海,,", "上海,N/A,-"),
        CLEAN.replace("1234.5", "\"1,234.50\"").replace("-0.25", "(0.25)"),
        CLEAN.replace("2025-03-15", "2025/3/15").replace("2025-03-02", "2025年3月2日"),
        CLEAN.replace("2025-03-15", "3/15/2025").replace("2025-03-02", "3/2/2025"),
        CLEAN.replace("2025-03-15", "15/03/2025").replace("2025-03-02", "02/03/2025"),
        CLEAN.replace("2025-03-15", "15-Mar-25").replace("2025-03-02", "02.03.2025"),
    ] {
        assert_eq!(read(&file).await, READ, "{file}");
    }
}

#[tokio::test]
async fn what_is_doubtful_or_left_out_is_named_with_its_line() {
    for (file, said) in [
        ("a;b\nx;1.234\n", "`1.234` in line 2 can be read in two ways"),
        ("a,b\nx,01/02/2025\n", "`01/02/2025` in line 2 can be read in two ways"),
        ("a,b\nx,1\n\ny,2\nz,about 3\n", "`about 3` in line 5 is not a number"),
        ("a,b\nx,$1\ny,€2\n", "it mixes units"),
        ("a,b\nx,15%\n", "x | 15\n(1 row)\nNote on t: the values of `b` are in %"),
        ("a,b\nx,1\n合计,1\n", "(1 row)\nNote on t: line 3 (合计 1) looks like a footer"),
        ("x,1.5\ny,2.5\n", "(2 rows)\nNote on t: line 1 (x 1.5) looks like data"),
        ("a,b\nx,1\ny,2,3\nz,4\n", "line 3 (y 2 3) has 3 values, but the header in line 1 has 2"),
        ("a,b\n,$\nx,1\n", "(1 row)\nNote on t: line 2 ($) looks like units"),
        ("a,b\nx,1\n小计,1\ny,2\n", "line 3 (小计 1) may be a subtotal"),
        ("1,x\n2,y\n", "(2 rows)\nNote on t: line 1 (1 x) looks like data"),
        ("day,b\n45726,x\n", "a spreadsheet's day numbers"),
        ("a,b\nx,\"open\ny,2\n", "a quote in line 2"),
    ] {
        assert_has(&read(file).await, said);
    }
    assert_has(&read([CLEAN.as_bytes(), b"012,\xff,,\n"].concat()).await, "line 5 has damaged");
}

#[tokio::test]
async fn odd_but_valid_files_lose_nothing() {
    for (file, table) in [
        ("a,A,,b\nw,x,y,z\n", "a | A_2 | column3 | b\nw | x | y | z\n(1 row)"),
        (",b\n0,5.5\n", "column1 | b\n0 | 5.5\n(1 row)"),
        ("city,2024,2025\nx,1,2\n", "city | 2024 | 2025\nx | 1 | 2\n(1 row)"),
        ("price\n1,5\n1.002,25\n", "price\n1.5\n1002.25\n(2 rows)"),
        ("Prices\na,b\n1,5\n2,25\n", "a | b\n1 | 5\n2 | 25\n(2 rows)"),
        ("a,b\n", "a | b\n(0 rows: the result is empty.)"),
        ("a,b\n\"x,\"\"y\"\"\nz\",NA\n", "a | b\n\"x,\\\"y\\\"\\nz\" | NA\n(1 row)"),
        (
            "a,b\n123456789012345678901,9007199254740993\n",
            "a | b\n123456789012345678901 | 9007199254740993\n(1 row)",
        ),
        ("at\n3/15/2025 1:05 PM\n", "at\n2025-03-15 13:05:00\n(1 row)"),
        ("a,b,c\nx,y,\nz,w,\n", "a | b | c\nx | y | NULL\nz | w | NULL\n(2 rows)"),
    ] {
        assert_eq!(read(file).await, table);
    }
}

#[tokio::test]
async fn files_can_be_joined_and_are_read_again_when_they_change() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(dir.path().join(name), text).unwrap();
    write("2025 sales.csv", CLEAN);
    write("人员.tsv", "id\tname\n007\t李\n");
    write("bad.csv", "a,b\n\"open,\nx,y\n");
    let sql = Sql::new(["2025 sales.csv", "人员.tsv", "bad.csv"], dir.path()).unwrap();
    assert_has(&sql.schema().await, "t_2025_sales(id TEXT, city TEXT, day DATE, amount REAL)");
    let join = "SELECT name, amount FROM t_2025_sales JOIN 人员 USING (id)";
    assert_eq!(query(&sql, join).await.text, "name | amount\n李 | 1234.5\n(1 row)");
    assert_has(&query(&sql, "DELETE FROM 人员").await.text, "DENIED");
    write("人员.tsv", "id\tname\n010\t欧阳\n");
    assert_has(&query(&sql, join).await.text, "欧阳 | -0.25");
}

#[tokio::test]
async fn a_file_that_takes_longer_to_load_than_one_query_may_is_still_loaded() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("t.csv"), format!("a,b\n{}", "x,1.5\n".repeat(20_000))).unwrap();
    let sql = Sql::new(["t.csv"], dir.path()).unwrap().timeout(Duration::from_millis(50));
    let is_loaded = async || query(&sql, "SELECT b FROM t LIMIT 1").await.error.is_none();
    eventually("the file is loaded", is_loaded).await;
}
