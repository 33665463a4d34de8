//! Encodings and line endings: read rightly, searched, and kept through a change.

use encoding_rs::{Encoding, GB18030, GBK, SHIFT_JIS, WINDOWS_1252};
use serde_json::json;
use windlass_core::ErrorCode::InvalidArguments;

use crate::bench::{Bench, assert_fails, assert_says};

type Form = fn(&str) -> Vec<u8>;

fn legacy(encoding: &'static Encoding, text: &str) -> Vec<u8> {
    encoding.encode(text).0.into_owned()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_form_of_a_file_is_read_searched_edited_and_rewritten_as_itself() {
    let forms: [(&str, Form); 8] = [
        ("配置文件", |text| format!("\u{feff}{text}").replace('\n', "\r\n").into()),
        ("配置文件", |text| text.replace('\n', "\r").into()),
        ("配置文件", |text| {
            utf16(&format!("\u{feff}{text}").replace('\n', "\r\n"), u16::to_le_bytes)
        }),
        ("配置文件", |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("这是配置文件", |text| legacy(GBK, &text.replace('\n', "\r\n"))),
        ("这是配置文件，不要随便修改😀", |text| legacy(GB18030, text)),
        ("café crème", |text| legacy(WINDOWS_1252, text)),
        ("これは設定ファイルです", |text| legacy(SHIFT_JIS, text)),
    ];
    for (words, form) in forms {
        let bench = Bench::new(&[]);
        let text = format!("# {words}\na = 1\nb = 2\n");
        bench.put("f", form(&text));
        let seen = bench.run(vec![
            ("read_file", json!({"path": "f"})),
            ("search_files", json!({"pattern": format!("{words}$|^b")})),
            ("edit_file", json!({"path": "f", "old": "1\nb", "new": format!("3\n# {words}\nc")})),
        ]);
        assert!(seen[0].text.starts_with(&text), "{}", seen[0].text);
        assert_eq!(seen[1].text, format!("f:1:# {words}\nf:3:b = 2"));
        assert_eq!(bench.get("f"), form(&format!("# {words}\na = 3\n# {words}\nc = 2\n")));
        let write = ("write_file", json!({"path": "f", "content": text}));
        bench.run(vec![("read_file", json!({"path": "f"})), write]);
        assert_eq!(bench.get("f"), form(&text));
    }
}

#[test]
fn an_encoding_that_the_model_names_holds_for_its_changes_too() {
    let bench = Bench::new(&[]);
    bench.put("f", utf16("a = 1\n", u16::to_le_bytes));
    let read = |encoding: &str| ("read_file", json!({"path": "f", "encoding": encoding}));
    let edit = ("edit_file", json!({"path": "f", "old": "1", "new": "一"}));
    let seen = bench.run(vec![read(""), read("klingon"), read("UTF-16LE"), edit]);
    assert_says(&seen[0], "binary data");
    assert_fails(&seen[1], InvalidArguments, "not a known encoding");
    assert_eq!(seen[2].text, "a = 1\n[Decoded from UTF-16LE.]");
    assert_eq!(seen[2].facts.encoding.as_deref(), Some("UTF-16LE"));
    assert_eq!(bench.get("f"), utf16("a = 一\n", u16::to_le_bytes));
}

#[test]
fn an_encoding_that_shows_late_or_across_a_chunk_is_still_found() {
    for filler in [65_533, 65_534, 65_535, 131_071, 200_000] {
        let text = format!("{}\n连接数据库失败，请检查配置文件\n", "x".repeat(filler));
        let bench = Bench::new(&[("utf8", &text)]);
        bench.put("gbk", legacy(GBK, &text));
        let found = bench.call("search_files", json!({"pattern": "数据库"}));
        assert_eq!(
            found.text,
            "gbk:2:连接数据库失败，请检查配置文件\nutf8:2:连接数据库失败，请检查配置文件"
        );
    }
}

#[test]
fn a_character_that_the_encoding_lacks_is_refused() {
    let bench = Bench::new(&[]);
    bench.put("f", b"caf\xe9 = 1\n");
    let edit = bench.call("edit_file", json!({"path": "f", "old": "1", "new": "一"}));
    assert_fails(&edit, InvalidArguments, "windows-1252, which has no `一`");
    assert_eq!(bench.get("f"), b"caf\xe9 = 1\n");
}

#[test]
fn damage_in_a_file_survives_a_change() {
    let bench = Bench::new(&[]);
    let damaged = |value: &str| ["配置文件 ".as_bytes(), b"\xff\n", value.as_bytes()].concat();
    bench.put("utf8", damaged("a"));
    bench.put("utf16", b"\xff\xfea\0\0\xd8b\0");
    let edit = |path| ("edit_file", json!({"path": path, "old": "a", "new": "c"}));
    bench.run(vec![edit("utf8"), edit("utf16")]);
    assert_eq!(bench.get("utf8"), damaged("c"));
    assert_eq!(bench.get("utf16"), b"\xff\xfec\0\0\xd8b\0");
    let seen = bench.run(vec![
        ("read_file", json!({"path": "utf8", "encoding": "utf-8"})),
        ("write_file", json!({"path": "utf8", "content": "配置文件 \u{fffd}\n字"})),
    ]);
    assert_says(&seen[0], "配置文件 \u{fffd}\nc\n[Bytes");
    assert_eq!(bench.get("utf8"), damaged("字"));
}

#[test]
fn an_edit_among_mixed_line_endings_changes_no_ending() {
    let mut random = fastrand::Rng::with_seed(7);
    let bench = Bench::new(&[]);
    let (mut calls, mut expected) = (vec![], vec![]);
    for case in 0..40 {
        let endings: Vec<&str> =
            (0..8).map(|_| if random.bool() { "\r\n" } else { "\n" }).collect();
        let before: Vec<String> = (0..8).map(|n| format!("line {n} “x” ")).collect();
        let start = random.usize(0..8);
        let end = random.usize(start + 1..=8);
        let mut after = before.clone();
        after[random.usize(start..end)].insert(0, '甲');
        after[random.usize(start..end)].push('乙');
        let file = |lines: &[String]| -> String {
            lines.iter().zip(&endings).map(|(a, b)| a.clone() + b).collect()
        };
        bench.put(&case.to_string(), file(&before));
        expected.push(file(&after));
        let (old, new) = (before[start..end].join("\n"), after[start..end].join("\r\n"));
        calls.push(("edit_file", json!({"path": case.to_string(), "old": old, "new": new})));
    }
    bench.run(calls);
    for (case, expected) in expected.iter().enumerate() {
        assert_eq!(&String::from_utf8(bench.get(&case.to_string())).unwrap(), expected);
    }
}
