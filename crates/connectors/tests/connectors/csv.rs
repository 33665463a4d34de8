//! CSV and TSV files as people save them.

use std::time::Duration;

use windlass_connectors::Sql;

use crate::kit::{assert_has, eventually, query, query_file};

const CLEAN: &str =
    "id,city,day,amount\n007,杭州,2025-03-15,1234.5\n010,北京,2025-03-02,-0.25\n011,上海,,\n";
const READ: &str = "id | city | day | amount\n007 | 杭州 | 2025-03-15 | 1234.5\n\
    010 | 北京 | 2025-03-02 | -0.25\n011 | 上海 | NULL | NULL\n(3 rows)";

async fn read(file: impl AsRef<[u8]>) -> String {
    query_file("t.csv", file, "SELECT * FROM t").await
}

#[tokio::test]
async fn every_encoding_gives_the_same_table() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{feff}{CLEAN}");
    let files: [Vec<u8>; 5] = [
        CLEAN.into(),
        marked.clone().into(),
        encoding_rs::GBK.encode(CLEAN).0.into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ];
    for file in files {
        assert_eq!(read(file).await, READ);
    }

    assert_has(&read(utf16(CLEAN, u16::to_le_bytes)).await, "UTF-16 without a byte order mark");
    assert_has(&read("city\nKo\u{308}ln\n").await, "Köln");
    assert_has(
        &read(encoding_rs::WINDOWS_1252.encode("city\nKöln\nZürich\n").0).await,
        "Köln\nZürich",
    );
}

#[tokio::test]
async fn the_schema_names_the_encoding_and_the_user_can_name_another() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("t.csv"), encoding_rs::GBK.encode(CLEAN).0).unwrap();
    let open = |source| Sql::new([source], dir.path());
    assert_has(&open("t.csv").unwrap().schema().await, "Note on t: Decoded from GBK");
    assert_has(&open("t.csv?encoding=big5").unwrap().schema().await, "Big5");
    assert_has(&open("t.csv?encoding=martian").err().unwrap().to_string(), "not a known encoding");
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
        format!("```csv\n{CLEAN}```\n"),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
        CLEAN.replace(',', ",`").replace("\n0", "\n'0"),
        CLEAN.replace("-15", "-15 00:00:00"),
        CLEAN.replace('\n', ",,\n\n,,,\n"),
        format!("Sales, by city\n\n{CLEAN}"),
        format!("销售报表,,,\n日期,2025-03-17,,\n,,,\n{CLEAN}"),
        CLEAN.replace("010,", "id,city,day,amount\n010,"),
        CLEAN.replace("007", "=\"007\"").replace("上海,,", "上海,N/A,-"),
        CLEAN.replace("1234.5", "\"1,234.50\"").replace("-0.25", "(0.25)"),
        CLEAN.replace("2025-03-15", "2025/3/15").replace("2025-03-02", "2025年3月2日"),
        CLEAN.replace("2025-03-15", "3/15/2025").replace("2025-03-02", "3/2/2025"),
        CLEAN.replace("2025-03-15", "15/03/2025").replace("2025-03-02", "02/03/2025"),
        CLEAN.replace("2025-03-15", "15-Mar-2025").replace("2025-03-02", "02.03.2025"),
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
        ("a,b\nx,1\n合计,1\n", "(1 row)\nNote on t: line 3 (合计 1) is a total"),
        ("x,1.5\ny,2.5\n", "(2 rows)\nNote on t: line 1 (x 1.5) looks like data"),
        ("a,b\nx,1\ny,2,3\nz,4\n", "line 3 (y 2 3) has 3 values, but the header in line 1 has 2"),
        ("a,b\n,$\nx,1\n", "(1 row)\nNote on t: line 2 ($) looks like units"),
        ("a,b\nx,1\n小计,7\ny,2\n", "line 3 (小计 7) may be a total, but is kept"),
        (
            "a,born\nx,15-Mar-65\n",
            "x | 1965-03-15\n(1 row)\nNote on t: the century of `born` is a guess",
        ),
        ("pkg,version\na,1.10\nb,1.1\n", "a | 1.10\nb | 1.1\n(2 rows)"),
        ("pkg,version\na,1.10\nb,1.9\n", "`1.10` in line 2 lost its last zero"),
        (
            "name\nSmith, Ann\nDoe, Bo\n",
            "Smith, Ann\nDoe, Bo\n(2 rows)\nNote on t: it is read as one column",
        ),
        ("name\nSmith,Ann\nDoe,Bo\n", "line 1 (name) is above the header"),
        ("a,b\nx,12.5 kg\ny,3 kg\n", "y | 3.0\n(2 rows)\nNote on t: the values of `b` are in kg"),
        ("a,b\nx,15%\ny,0.2\n", "it mixes units"),
        (
            "at\n2026-01-05T10:00:00Z\n2026-01-05T10:00:00+0800\n",
            "10:00:00+08:00\n(2 rows)\nNote on t: `at` mixes time zones",
        ),
        (
            "city,Q1,,Q2,\n,in,out,in,out\nx,21,22,23,24\n",
            "city | Q1 in | Q1 out | Q2 in | Q2 out\nx | 21",
        ),
        ("1,x\n2,y\n", "(2 rows)\nNote on t: line 1 (1 x) looks like data"),
        ("day,b\n45726,x\n", "a spreadsheet's day numbers"),
        ("a,b\nx,\"open\ny,2\n", "a quote in line 2"),
    ] {
        assert_has(&read(file).await, said);
    }
    let damaged = [b"\xef\xbb\xbf", CLEAN.as_bytes(), b"012,\xff,,\n"].concat();
    assert_has(&read(damaged).await, "line 5 has damaged");
}

#[tokio::test]
async fn odd_but_valid_files_lose_nothing() {
    for (file, table) in [
        ("a,A,,b\nw,x,y,z\n", "a | A_2 | column3 | b\nw | x | y | z\n(1 row)"),
        (",b\n0,5.5\n", "column1 | b\n0 | 5.5\n(1 row)"),
        ("city,2024,2025\nx,1,2\n", "city | 2024 | 2025\nx | 1 | 2\n(1 row)"),
        ("price\n1,5\n1.002,25\n", "price\n1.5\n1002.25\n(2 rows)"),
        ("Prices\na,b\n1,5\n2,25\n", "a | b\n1 | 5\n2 | 25\n(2 rows)"),
        ("a,b\nx,1.10\ny,2.25\n", "a | b\nx | 1.1\ny | 2.25\n(2 rows)"),
        ("a,b\nAnn,absent\nBo,none\n", "a | b\nAnn | absent\nBo | none\n(2 rows)"),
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
async fn a_column_with_times_is_not_called_a_date() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(
        dir.path().join("t.csv"),
        "at,on\n2026-03-30 23:59:00,2026-03-30\n2026-03-31,\n",
    )
    .unwrap();
    let sql = Sql::new(["t.csv"], dir.path()).unwrap();
    assert_has(&sql.schema().await, "t(at DATETIME, on DATE)");
    assert_has(&query(&sql, "SELECT max(at) FROM t").await.text, "2026-03-31 00:00:00");
}

#[tokio::test]
async fn a_header_is_found_under_a_preamble_that_is_longer_than_the_table() {
    let table = "交易订单号,交易对方,金额\n20260301\t,超市,12.50\n20260302\t,书店,8.00\n20260303\t,地铁,4.00\n";
    for line in
        ["支付宝账户的说明，第#条", "说明#:,[张三]", "Field #,text", "说明#,,", "Field #,text,"]
    {
        let preamble: String = (0..18).map(|n| line.replace('#', &n.to_string()) + "\n").collect();
        let gap = if line.ends_with("text,") { "\n" } else { "" };
        let file = encoding_rs::GBK.encode(&format!("{preamble}{gap}{table}")).0.into_owned();
        let seen = query_file("t.csv", file, "SELECT count(*), sum(金额) FROM t").await;
        assert!(seen.contains("\n3 | 24.5\n") && seen.contains("left out"), "{line}: {seen}");
    }
}

#[tokio::test]
async fn a_second_table_in_a_file_is_a_table_of_its_own() {
    let first =
        "time,order,amount\n`2026-03-01 10:00:00,`A1,`10.50\n`2026-03-02 11:00:00,`A2,`4.25\n";
    for second in [
        "orders,sum\n`2,`14.75\n",
        "\nSummary\norders,sum,fee\n2,14.75,0\n",
        "orders,sum,fee,net\n2,14.75,0,14.75\n",
    ] {
        let both = "SELECT sum(amount), (SELECT orders FROM t_2) FROM t";
        let seen = query_file("t.csv", format!("{first}{second}"), both).await;
        assert!(seen.contains("\n14.75 | 2\n") && seen.contains("but in t_2"), "{second}: {seen}");
    }
}

#[tokio::test]
async fn each_json_object_is_a_row() {
    let records = [
        r#"{"id":1,"paid":true,"sum":1.10,"tags":["a"]}"#,
        r#"{"sum":"2.5","id":2,"paid":false,"ref":123456789012345678901}"#,
    ];
    let table = "id | paid | sum | tags | ref\n1 | 1 | 1.1 | [\"a\"] | NULL\n2 | 0 | 2.5 | NULL | 123456789012345678901\n(2 rows)";
    let read = async |file: String| query_file("t.jsonl", file, "SELECT * FROM t").await;
    assert_eq!(read(records.join("\r\n\r\n")).await, table);
    assert_eq!(read(format!("[{}]", records.join(","))).await, table);
    assert_has(
        &read(records.join("\n") + "\n{\"id\":").await,
        "(2 rows)\nNote on t: its last record is cut",
    );
    assert_has(&read(records.join("\noops\n")).await, "line 2");
    assert_has(&read(records.join("\n7\n")).await, "line 2 is not a JSON object");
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
