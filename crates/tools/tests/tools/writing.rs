//! `write_file`, `edit_file` and their previews.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_core::ErrorCode::{Conflict, Denied, InvalidArguments, NoMatch};
use windlass_core::{Call, Decision};
use windlass_runtime::{FnTool, Middleware, RunInfo, Secrets, async_trait};
use windlass_tools::Files;

use crate::bench::{Bench, assert_fails, assert_says, observe};

#[test]
fn a_write_makes_its_directories_and_reports_the_change() {
    let bench = Bench::new(&[]);
    let write = ("write_file", json!({"path": "./a/b.txt", "content": "one\n"}));
    let seen = bench.run(vec![write.clone(), write]);
    assert_eq!(
        (&*seen[0].text, &seen[0].changed[..]),
        ("Created a/b.txt (1 line).", &["a/b.txt".to_owned()][..])
    );
    assert_eq!(
        seen[0].diff.as_deref(),
        Some("--- /dev/null\n+++ b/a/b.txt\n@@ -0,0 +1 @@\n+one\n")
    );
    assert!(seen[1].changed.is_empty());
    assert_eq!(bench.call("list_files", json!({})).text, "a/b.txt");
}

#[test]
fn a_change_keeps_the_mode_and_the_link_and_spares_a_read_only_file() {
    let bench = Bench::new(&[("run.sh", "old"), ("locked", "old")]);
    let (script, locked) = (bench.root.join("run.sh"), bench.root.join("locked"));
    fs::set_permissions(&script, Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(&locked, Permissions::from_mode(0o444)).unwrap();
    bench.link("link", "run.sh");
    let edit = |path| bench.call("edit_file", json!({"path": path, "old": "old", "new": "new"}));
    assert_eq!(edit("link").changed, ["run.sh"]);
    assert!(bench.root.join("link").is_symlink());
    assert_eq!(bench.get("run.sh"), b"new");
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert_fails(&edit("locked"), Denied, "read-only");
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_overwritten() {
    let bench = Bench::new(&[("f", "a = 1\n")]);
    let path = bench.root.join("f");
    let other = FnTool::new("other", "Someone else's change.", move |_: Value| {
        fs::write(&path, "a = 2\n").unwrap();
        async { Ok("changed") }
    });
    let write = |content| ("write_file", json!({"path": "f", "content": content}));
    let read = ("read_file", json!({"path": "f"}));
    let edit = ("edit_file", json!({"path": "f", "old": "a", "new": "b"}));
    let calls = vec![
        read.clone(),
        ("other", json!({})),
        write("1"),
        edit,
        write("2"),
        read,
        write("3"),
        write("4"),
    ];
    let seen = observe(bench.agent(calls).tool(other));
    let errors: Vec<_> = seen.iter().map(|observation| observation.error).collect();
    assert_eq!(errors, [None, None, Some(Conflict), None, Some(Conflict), None, None, None]);
    assert_eq!(seen[5].text, "b = 2\n");
}

#[test]
fn a_file_that_was_never_read_is_not_overwritten() {
    let bench = Bench::new(&[("f", "a = 1\n"), ("empty", "")]);
    let write = |path| ("write_file", json!({"path": path, "content": "new"}));
    let edit = ("edit_file", json!({"path": "f", "old": "a", "new": "b"}));
    let seen = bench.run(vec![write("f"), edit, write("f"), write("empty")]);
    assert_fails(&seen[0], Conflict, "you have not read it");
    assert_fails(&seen[2], Conflict, "you have not read it");
    assert_eq!((bench.get("f"), bench.get("empty")), (b"b = 1\n".into(), b"new".into()));
}

#[test]
fn the_edits_of_one_call_are_made_all_or_none() {
    let bench = Bench::new(&[("f", "a\nb\nc\n")]);
    let edit = |last| {
        let more = json!([{"old": "1\nb", "new": "1\n2"}, {"old": last, "new": "3"}]);
        bench.call("edit_file", json!({"path": "f", "old": "a", "new": "1", "more": more}))
    };
    assert_fails(&edit("x"), NoMatch, "edit 3 of 3 failed, so none was made");
    assert_eq!(bench.get("f"), b"a\nb\nc\n");
    assert_says(&edit("c"), "Edited f at line 1, then line 1, then line 3.");
    assert_eq!(bench.get("f"), b"1\n2\n3\n");
}

#[test]
fn an_edit_shows_its_lines_as_they_now_are_within_bounds() {
    let edit = |text: &str, old, new| {
        let args = json!({"path": "f", "old": old, "new": new, "all": true});
        let agent = Bench::new(&[("f", text)]);
        observe(agent.agent(vec![("edit_file", args)]).secrets(Secrets::new(["dummy-value"])))
            .remove(0)
            .text
    };
    assert_eq!(
        edit("a\r\nkey = dummy-value\r\nport = 80\r\n端口\r\nb\r\n", "port", "8080"),
        "Edited f at line 3. It now has:\n2:key = [REDACTED]\n3:8080 = 80\n4:端口"
    );
    assert_eq!(edit("x\n", "x\n", ""), "Edited f at line 1. It is now empty.");
    assert!(edit(&"x\n".repeat(100), "x", "y").ends_with("\n12:y\n[88 later lines left out.]"));
    let long = edit(&format!("{0}x{0}", "长".repeat(9000)), "x", "y");
    assert!(long.contains("\n1:…长") && long.contains("长y长") && long.len() < 250, "{long}");
}

#[test]
fn a_new_path_that_is_nearly_an_old_one_names_it() {
    let bench = Bench::new(&[("2025年报表/第1季度(新).md", ""), ("a1", "")]);
    let write = |path| bench.call("write_file", json!({"path": path, "content": "x"}));
    assert_says(&write("2025 年报表/第 1 季度.md"), "`2025年报表` was already there");
    assert_says(&write("2025年报表/第1季度（新）.md"), "(新).md` was already there");
    assert_eq!(write("a2").text, "Created a2 (1 line).");
}

#[test]
fn an_edit_needs_one_match_unless_all_are_meant() {
    let bench = Bench::new(&[("f", "x = 1\naaa\nx = 1\n")]);
    let edit = |old, new, all| {
        bench.call("edit_file", json!({"path": "f", "old": old, "new": new, "all": all}))
    };
    assert_fails(&edit("x = 1", "y", false), NoMatch, "2 times in f, at lines 1, 3");
    assert_fails(&edit("aa", "b", false), NoMatch, "2 times");
    assert_fails(&edit("", "b", false), InvalidArguments, "empty");
    assert_fails(&edit("aaa", "aaa", false), InvalidArguments, "same");
    assert_eq!(edit("x = 1\n", "", true).text, "Edited f at lines 1, 3. It now has:\n1:aaa");
    assert_eq!(bench.get("f"), b"aaa\n");
}

#[test]
fn a_failed_match_shows_the_nearest_lines_as_they_stand() {
    let bench =
        Bench::new(&[("f", "import os\n\ndef total(items):\n\treturn sum(items)\n\nprint(1)\n")]);
    let edit = |old| bench.call("edit_file", json!({"path": "f", "old": old, "new": "x"}));
    let near = edit("def total(item):\n    return sum(items)");
    assert_fails(&near, NoMatch, "at line 3:\ndef total(items):\n\treturn sum(items)");
    let spaces = edit("total(items):\n    return");
    assert_says(&spaces, r#"[Line 4 has "\treturn sum(items)" where old has "    return".]"#);
    assert_says(&edit("完全无关的内容"), "Read the file");
}

#[test]
fn a_masked_secret_is_not_overwritten_by_its_mask() {
    let bench = Bench::new(&[(".env", "KEY=dummy-value\nA=1\n")]);
    let calls = vec![
        ("read_file", json!({"path": ".env"})),
        ("write_file", json!({"path": ".env", "content": "KEY=[REDACTED]\nA=2\n"})),
        ("edit_file", json!({"path": ".env", "old": "A=1", "new": "A=2"})),
    ];
    let seen = observe(bench.agent(calls).secrets(Secrets::new(["dummy-value"])));
    assert_eq!(seen[0].text, "KEY=[REDACTED]\nA=1\n");
    assert_fails(&seen[1], InvalidArguments, "holds a secret");
    assert_eq!(bench.get(".env"), b"KEY=dummy-value\nA=2\n");
}

struct Previews(Files, Arc<Mutex<Vec<Option<String>>>>);

#[async_trait]
impl Middleware for Previews {
    fn name(&self) -> &str {
        "previews"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        self.1.lock().unwrap().push(self.0.preview(call));
        Decision::Allow
    }
}

#[test]
fn a_preview_is_the_diff_that_the_call_then_makes() {
    let bench = Bench::new(&[("f", "one\r\ntwo\r\n")]);
    let previews = Arc::default();
    let calls = vec![
        ("edit_file", json!({"path": "f", "old": "two", "new": "2"})),
        ("read_file", json!({"path": "f"})),
        ("write_file", json!({"path": "f", "content": "1\n2\n"})),
        ("edit_file", json!({"path": "f", "old": "absent", "new": "2"})),
    ];
    let seen = observe(
        bench.agent(calls).middleware(Previews(bench.files.clone(), Arc::clone(&previews))),
    );
    let diffs: Vec<_> = seen.into_iter().map(|observation| observation.diff).collect();
    assert_eq!(diffs[0].as_deref(), Some("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"));
    assert_eq!(*previews.lock().unwrap(), diffs);
}

#[test]
fn a_notebook_is_read_and_edited_as_cells() {
    let notebook = |source: Value| {
        let plot = json!({"data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure>"]}});
        let cells = json!([
            {"cell_type": "markdown", "source": "# Title"},
            {"cell_type": "code", "source": source, "outputs": [{"text": ["1\n"]}, plot]},
        ]);
        format!("{:#}\n", json!({"cells": cells, "nbformat": 4}))
    };
    let bench = Bench::new(&[("a.ipynb", &notebook(json!(["x = 1\n", "plot(x)"])))]);
    let edit = |old, new| ("edit_file", json!({"path": "a.ipynb", "old": old, "new": new}));
    let seen = bench.run(vec![
        ("read_file", json!({"path": "a.ipynb"})),
        edit("1\nplot", "\"一\"\ny = 2\nplot"),
        edit("\"nbformat\"", "nbformat"),
        ("write_file", json!({"path": "a.ipynb", "content": "x = 1"})),
    ]);
    let cells = "[Cell 1: markdown]\n# Title\n[Cell 2: code]\nx = 1\nplot(x)\n[Output]\n1\n\
                 [Output; its image/png is left out]\n<Figure>\n";
    assert!(seen[0].text.starts_with(cells), "{}", seen[0].text);
    assert_says(&seen[1], "Edited a.ipynb at cell 2.");
    seen[2..].iter().for_each(|seen| assert_fails(seen, InvalidArguments, "no valid notebook"));
    let expected = notebook(json!(["x = \"一\"\n", "y = 2\n", "plot(x)"]));
    assert_eq!(String::from_utf8(bench.get("a.ipynb")).unwrap(), expected);
}
