//! Workbooks, which these tests write in each format.

use std::io::{Cursor, Write};

use windlass_connectors::Sql;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::kit::{assert_has, query, query_file};

fn archive(parts: &[(String, String)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(2))).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Each sheet is its attributes and its XML.
fn xlsx(sheets: &[(&str, String)]) -> Vec<u8> {
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, to, target| {
        format!(r#"<Relationship Id="r{id}" Type="{kind}/{to}" Target="{target}"/>"#)
    };
    let (mut list, mut links, mut parts) = (String::new(), String::new(), Vec::new());
    for (id, (attributes, xml)) in sheets.iter().enumerate() {
        list += &format!(r#"<sheet {attributes} sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", format!("worksheets/s{id}.xml"));
        parts.push((format!("xl/worksheets/s{id}.xml"), format!("<worksheet>{xml}</worksheet>")));
    }
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#;
    let root = link(0, "officeDocument", "xl/workbook.xml".into());
    parts.extend([
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
        (
            "xl/workbook.xml".into(),
            format!(r#"<workbook xmlns:r="{kind}"><sheets>{list}</sheets></workbook>"#),
        ),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), styles.into()),
    ]);
    archive(&parts)
}

/// Cells are split by `|`. `@46000` is a date, `=5` a formula's value, `SUM(B2:B3)=5` a formula
/// and its value, `#N/A` an error, and a row
/// that starts with `~` is hidden.
fn sheet(rows: &[&str], merged: &[&str]) -> String {
    let mut xml = String::new();
    for (row, number) in rows.iter().zip(1..) {
        xml += &format!(r#"<row r="{number}" hidden="{}">"#, u8::from(row.starts_with('~')));
        for (cell, letter) in row.trim_start_matches('~').split('|').zip('A'..) {
            let (attributes, inner) = match cell.split_at_checked(1) {
                _ if cell.is_empty() => continue,
                Some(("@", days)) => (r#"s="1""#, format!("<v>{days}</v>")),
                Some(("=", value)) => ("", format!("<f>A1</f><v>{value}</v>")),
                Some(("S", _)) if cell.contains(")=") => {
                    ("", format!("<f>{}</v>", cell.replace('=', "</f><v>")))
                }
                Some(("#", _)) => (r#"t="e""#, format!("<v>{cell}</v>")),
                _ if cell.parse::<f64>().is_ok() => ("", format!("<v>{cell}</v>")),
                _ => (r#"t="inlineStr""#, format!("<is><t>{cell}</t></is>")),
            };
            xml += &format!(r#"<c r="{letter}{number}" {attributes}>{inner}</c>"#);
        }
        xml += "</row>";
    }
    let merged: String =
        merged.iter().map(|area| format!(r#"<mergeCell ref="{area}"/>"#)).collect();
    format!("<sheetData>{xml}</sheetData><mergeCells>{merged}</mergeCells>")
}

fn ods(rows: &str) -> Vec<u8> {
    let content = format!(
        r#"<office:document-content><table:table table:name="S">{rows}</table:table></office:document-content>"#
    );
    archive(&[
        ("mimetype".into(), "application/vnd.oasis.opendocument.spreadsheet".into()),
        ("META-INF/manifest.xml".into(), "<manifest:manifest/>".into()),
        ("content.xml".into(), content),
    ])
}

/// One sheet of these records, each a type and its data.
fn xls(records: &[(u16, Vec<u8>)]) -> Vec<u8> {
    let record = |kind: u16, data: &[u8]| {
        [&kind.to_le_bytes(), &(data.len() as u16).to_le_bytes(), data].concat()
    };
    let begin = |part| record(0x809, &[[0, 6, part, 0], [0; 4], [0; 4], [0; 4]].concat());
    // The sheet starts at byte 37, and is called S.
    let mut stream =
        [begin(5), record(0x85, &[37, 0, 0, 0, 0, 0, 1, 0, b'S']), record(0x0a, &[]), begin(0x10)]
            .concat();
    stream.extend(
        records.iter().flat_map(|(kind, data)| record(*kind, data)).chain(record(0x0a, &[])),
    );
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

fn xls_number(row: u16, column: u16, number: f64) -> (u16, Vec<u8>) {
    (
        0x203,
        [&row.to_le_bytes()[..], &column.to_le_bytes(), &[0, 0], &number.to_le_bytes()].concat(),
    )
}

async fn read(rows: &[&str], merged: &[&str]) -> String {
    query_file("t.xlsx", xlsx(&[(r#"name="S""#, sheet(rows, merged))]), "SELECT * FROM t").await
}

#[tokio::test]
async fn a_formula_that_sums_its_own_column_is_a_total() {
    for (last, rows) in [
        ("Alle|SUM(B2:B3)=30", "(2 rows)"),
        ("Alle|SUM($B$2:$B$3)=30", "(2 rows)"),
        ("Filtered|SUBTOTAL(9,B2:B3)=10", "(2 rows)"),
        ("Filtered|SUBTOTAL(109,Table1[x])=10", "(2 rows)"),
        ("r|SUM(B20:B22)=7", "(3 rows)"),
        ("r|SUM(Costs!B2:B3)=7", "(3 rows)"),
        ("r|SUM(C2:C3)=7", "(3 rows)"),
    ] {
        assert_has(&read(&["a|x", "p|10", "q|20", last], &[]).await, rows);
    }
}

#[tokio::test]
async fn a_total_does_not_take_a_row_of_the_table_beside_it() {
    let rows = ["a|x||b|y", "p|10||k|1", "q|20||l|2", "Total|30||m|9", "|||n|6", "|||Total|18"];
    let book = xlsx(&[(r#"name="S""#, sheet(&rows, &[]))]);
    let sql = "SELECT (SELECT sum(x) FROM t), (SELECT sum(y) FROM t_2)";
    assert_has(&query_file("t.xlsx", book, sql).await, "\n30 | 18\n");
    let spaced = read(&["a|x||y|z", "p|10||1|4", "q|20||2|4", "Total|30||3|8"], &[]).await;
    assert_has(&spaced, "a | x | y | z\np | 10 | 1 | 4\nq | 20 | 2 | 4\n(2 rows)");
}

#[tokio::test]
async fn a_sheet_loses_its_title_and_total_and_keeps_its_dates_and_stored_values() {
    let rows = [
        "",
        "|Sales",
        "",
        "|day|at|x",
        "|@46096|@46096.5|1.234",
        "|@46097|@46097|=2.5",
        "|Alles||=3.734",
    ];
    assert_eq!(
        read(&rows, &["B2:D2"]).await,
        "day | at | x\n2026-03-15 | 2026-03-15 12:00:00 | 1.234\n2026-03-16 | 2026-03-16 00:00:00 | 2.5\n\
         (2 rows)\nNote on t: line 7 (Alles 3.734) is a total, and is left out."
    );
}

#[tokio::test]
async fn merged_cells_name_columns_and_label_rows_but_count_once() {
    let rows =
        ["Report", "region|Q1||2026", "|plan|real|plan|real", "East|21|22|23|24", "|31|35|37"];
    let seen = read(&rows, &["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", "E4:E5"]).await;
    assert_has(
        &seen,
        "region | Q1 plan | Q1 real | 2026 plan | 2026 real\nEast | 21 | 22 | 23 | 24\nEast | 31 | 35 | 37 | NULL\n",
    );
    assert_has(&seen, "is only in the first of them: E4");
}

#[tokio::test]
async fn hidden_rows_errors_and_formulas_without_a_value_are_named() {
    let seen = read(&["a|x", "p|5", "~q|7", "r|#DIV/0!", "s|=", "u|1||see mail"], &[]).await;
    assert_has(
        &seen,
        "a | x | column3\np | 5 | NULL\nq | 7 | NULL\nr | NULL | NULL\ns | NULL | NULL\nu | 1 | see mail\n",
    );
    for note in ["are included: 3.", "leave them out: B4.", "to compute them: B5."] {
        assert_has(&seen, note);
    }
    assert_has(&read(&["a|x", "p|=0", "q|=0"], &[]).await, "every formula has the stored value 0");
}

#[tokio::test]
async fn each_sheet_is_a_table_and_a_preview_shows_them() {
    let dir = tempfile::tempdir().unwrap();
    let book = xlsx(&[
        (r#"name="Q1 sales""#, sheet(&["a|x", "p|5"], &[])),
        (r#"name="Empty""#, sheet(&[], &[])),
        (r#"name="成本" state="hidden""#, sheet(&["a|cost", "p|2"], &[])),
    ]);
    std::fs::write(dir.path().join("book.xlsx"), book).unwrap();
    let sql = Sql::new(["book.xlsx"], dir.path()).unwrap();
    let seen =
        query(&sql, "SELECT x - cost FROM book_Q1_sales JOIN book_成本 USING (a)").await.text;
    assert_has(&seen, "3\n(1 row)\nNote on book_成本: the sheet `成本` is hidden");
    let preview = Sql::describe_workbook(&dir.path().join("book.xlsx")).unwrap();
    assert_has(&preview, "Table book_Q1_sales. Rows: 1.\na | x\np | 5");
    assert_has(&preview, "--db ");
}

#[tokio::test]
async fn the_other_formats_are_read_with_their_hidden_rows() {
    let row = |attributes, cell| {
        format!("<table:table-row {attributes}><table:table-cell {cell}/></table:table-row>")
    };
    let rows = [
        row("", r#"office:string-value="x""#),
        row(r#"table:number-rows-repeated="2""#, r#"office:date-value="2026-03-15""#),
        row(r#"table:visibility="filter""#, r#"office:date-value="2026-03-16""#),
        row(r#"table:number-rows-repeated="1048000""#, r#"table:number-columns-repeated="1024""#),
    ];
    let seen = query_file("t.ods", ods(&rows.concat()), "SELECT * FROM t").await;
    assert_has(&seen, "x\n2026-03-15\n2026-03-15\n2026-03-16\n(3 rows)");
    assert_has(&seen, "are included: 4.");

    let hidden = (0x208, [[2, 0, 0, 0], [0; 4], [0; 4], [0x20, 0, 0, 0]].concat());
    let name = (0x204, vec![0, 0, 0, 0, 0, 0, 1, 0, 0, b'x']);
    let file = xls(&[hidden, name, xls_number(1, 0, 1.5), xls_number(2, 0, 4.0)]);
    let seen = query_file("t.xls", file, "SELECT * FROM t").await;
    assert_has(&seen, "x\n1.5\n4.0\n(2 rows)");
    assert_has(&seen, "are included: 3.");
    assert_has(&query_file("t.xls", "a\tx\np\t5\n", "SELECT x FROM t").await, "5\n(1 row)");
}

#[tokio::test]
async fn a_small_file_that_would_fill_the_memory_is_refused() {
    let repeated = r#"<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value="1" table:number-columns-repeated="90"/></table:table-row>"#;
    let corners = xls(&[xls_number(0, 0, 1.0), xls_number(65_535, 1400, 1.0)]);
    for (name, file) in [("t.ods", ods(repeated)), ("t.xls", corners)] {
        assert_has(
            &query_file(name, file, "SELECT * FROM t").await,
            "it spans over 20000000 cells",
        );
    }
    let far = r#"<sheetData><row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>"#;
    let far = xlsx(&[(r#"name="S""#, far.into())]);
    assert_has(&query_file("t.xlsx", far, "SELECT * FROM t").await, "over 2000 columns");

    let claiming = |bytes: u32| {
        let mut file = xlsx(&[(r#"name="S""#, sheet(&["a|x", "p|5"], &[]))]);
        let entry = file.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
        file[entry + 24..entry + 28].copy_from_slice(&bytes.to_le_bytes());
        file
    };
    assert_has(&query_file("t.xlsx", claiming(9), "SELECT * FROM t").await, "it is damaged");
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("t.xlsx"), claiming(100 << 20)).unwrap();
    assert_has(
        &Sql::new(["t.xlsx"], dir.path()).err().unwrap().to_string(),
        "would unpack to 100 MiB",
    );
}
