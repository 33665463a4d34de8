//! The note on a file that a change has broken.

use serde_json::json;

use crate::bench::{Bench, assert_says};

/// What is said when `old` becomes `new` in a file with this name and text.
fn edit(path: &str, text: &str, old: &str, new: &str) -> Option<String> {
    let seen = Bench::new(&[(path, text)])
        .call("edit_file", json!({"path": path, "old": old, "new": new}));
    assert_eq!(seen.error, None, "{}", seen.text);
    seen.text.lines().find(|line| line.starts_with("[The file")).map(String::from)
}

#[track_caller]
fn assert_breaks(path: &str, text: &str, old: &str, new: &str, line: usize) {
    for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let note = edit(path, &text, old, new).unwrap_or_default();
        assert!(note.contains("no longer") && note.contains(&format!("line {line}:")), "{note}");
    }
    let broken = text.replace(old, new);
    assert_eq!(edit(path, &broken, "1", "2"), None, "it was broken before");
    assert_eq!(edit(path, text, "1", "2"), None, "it is still whole");
}

#[test]
fn an_edit_that_breaks_a_data_file_says_where() {
    assert_breaks("a.json", "{\n\"a\": 1,\n\"b\": true\n}\n", "true", "true,", 4);
    assert_breaks("a.json", "{ // 注释\n\"a\": 1,\n\"b\": true,\n}\n", "true", "yes", 3);
    assert_breaks("a.toml", "a = 1\nb = \"x\"\n", "\"x\"", "x", 2);
    assert_breaks("a.toml", "a = 1\nb = 3\n", "b", "a", 2);
    assert_breaks("a.yml", "a: 1\nb:\n  c: x\n  d: y\n", "  d", "   d", 4);
    assert_eq!(edit("a.yml", "a:\n  b: 1\n", "1", "[\n    1,\n  ]"), None);
    assert_eq!(edit("tsconfig.json", "{\"a\": 1}", "1", "1 /* why */,"), None);
}

#[test]
fn a_new_file_that_does_not_parse_is_saved_with_a_note() {
    let bench = Bench::new(&[]);
    let seen = bench.call("write_file", json!({"path": "a.json", "content": "{'a': 1}"}));
    assert_says(&seen, "does not parse as JSON: key must be a string, at line 1: {'a': 1}]");
    assert_eq!(bench.get("a.json"), b"{'a': 1}");
}

#[cfg(feature = "syntax")]
#[test]
fn an_edit_that_breaks_a_program_says_where() {
    assert_breaks("a.rs", "fn f() {\n    g(1);\n    h(x);\n}\n", "(x)", "(x", 3);
    assert_breaks("a.go", "package a\nvar a = 1\nvar b = f(x)", "(x)", "(x))", 3);
    assert_breaks("a.js", "let a = 1;\nlet b = <p>x</p>;\n", "b =", "b = =", 2);
    assert_breaks("a.ts", "let a = 1;\nlet b = <T>x;\n", "b =", "b: =", 2);
    assert_breaks("A.java", "class A {\n  int a = 1;\n  int b;\n}\n", "b;", "b", 3);
    let python = "def f(x):\n    a = 1\n    if x:\n        return a\n    else:\n        g()\n  \
                  # odd\n    b = [\n  3]; c = \\\n4\n";
    assert_breaks("a.py", python, "if x:", "if x", 4);
    assert_breaks("a.py", python, "        return", "    return", 1);
    assert_breaks("a.py", python, "    if", "     if", 3);
    assert_breaks("a.py", python, "        g()\n", "", 5);
    assert_breaks("a.py", "a = 1\nb = 3\n", "b", "  b", 2);
}

#[cfg(feature = "syntax")]
#[test]
fn right_code_that_a_grammar_does_not_know_raises_no_alarm() {
    for (path, code) in [
        ("a.ts", "interface Get {\n  <K>(key: K): K\n  <K>(key: K, or: K): K\n}"),
        ("a.tsx", "export type * from './types'"),
        ("a.rs", "unsafe extern \"C\" {\n    pub type Window;\n    pub safe fn f();\n}"),
    ] {
        assert_eq!(edit(path, "// here\n", "// here", code), None);
        assert_breaks(path, &format!("// 1\n// here\n{code}\n"), "// here", ")", 2);
    }
}
