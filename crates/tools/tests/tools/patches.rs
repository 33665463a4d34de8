//! `apply_patch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use windlass_core::ErrorCode::{Conflict, Denied, FileNotFound, InvalidArguments, NoMatch};
use windlass_core::Observation;
use windlass_runtime::Secrets;

use crate::bench::{Bench, assert_fails, assert_says, observe};

fn apply(bench: &Bench, body: &str) -> Observation {
    let input = format!("*** Begin Patch\n{body}\n*** End Patch\n");
    let agent = bench.agent(vec![("apply_patch", json!({ "input": input }))]);
    observe(agent.tools([bench.files.patch_tool()]).secrets(Secrets::new(["dummy-value"])))
        .remove(0)
}

#[test]
fn hunks_are_placed_by_their_lines_and_headings() {
    let twins = "class A:\n  def f():\n    x\nclass B(A):\n  def f():\n    x\n";
    for (before, hunks, after) in [
        ("a\nb\nc\n", " a\n-b\n+2\n c", "a\n2\nc\n"),
        ("a\nb\nc\nb\n", "@@\n-a\n+1\n@@ c\n-b\n+4\n", "1\nb\nc\n4\n"),
        (
            twins,
            "@@ class B\n@@   def f():\n-    x\n+    y",
            "class A:\n  def f():\n    x\nclass B(A):\n  def f():\n    y\n",
        ),
        ("x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("a\nc\n", "@@ a\n+b", "a\nb\nc\n"),
        ("a\nc\n", "@@ -1,2 +1,3 @@\n a\n+b", "a\nb\nc\n"),
        ("a", "@@\n a\n+b", "a\nb"),
        ("a\nb", "@@\n-b\n+2\n+3", "a\n2\n3"),
        ("", "@@\n+a", "a\n"),
        ("a  \n\n\tb\nc\n", "@@\n a\n\n b\n-c\n+3", "a  \n\n\tb\n3\n"),
        ("\u{feff}一\r\n二\r\n", "@@\n-一\n+壹\n+半\n 二", "\u{feff}壹\r\n半\r\n二\r\n"),
    ] {
        let bench = Bench::new(&[("f", before)]);
        let seen = apply(&bench, &format!("*** Update File: f\n{hunks}"));
        assert_eq!(String::from_utf8(bench.get("f")).unwrap(), after, "{hunks}\n{}", seen.text);
    }
}

#[test]
fn a_file_keeps_its_encoding_and_mode_when_it_is_moved_or_written_anew() {
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    let bench = Bench::new(&[("crlf", "a\r\n")]);
    bench.put("a.sh", gbk("这是第一行的中文内容\r\n第二行也是中文内容\r\n"));
    fs::set_permissions(bench.root.join("a.sh"), Permissions::from_mode(0o750)).unwrap();
    let seen = apply(
        &bench,
        "*** Update File: a.sh\n*** Move to: new/b.sh\n@@\n-第二行也是中文内容\n+末行\n\n\
         *** Delete File: crlf\n*** Add File: ./crlf\n+b",
    );
    assert_eq!(seen.changed, ["new/b.sh", "crlf", "a.sh"], "{}", seen.text);
    assert_eq!(bench.get("new/b.sh"), gbk("这是第一行的中文内容\r\n末行\r\n"));
    assert_eq!(bench.root.join("new/b.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(!bench.root.join("a.sh").exists() && bench.get("crlf") == b"b\r\n");
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let files =
        [("a", "1\n"), ("b", "total = 1\n"), ("locked", "1\n"), (".env", "K=dummy-value\n")];
    let bench = Bench::new(&files);
    fs::set_permissions(bench.root.join("locked"), Permissions::from_mode(0o444)).unwrap();
    bench.link("link", "b");
    for (last, code, words) in [
        ("*** Update File: b\n-totol = 1\n+x", NoMatch, "nearest text is at line 1:\ntotal = 1"),
        ("*** Update File: b\n@@ def f\n+x", NoMatch, "no line `def f`"),
        ("*** Update File: b\ntotal = 1", InvalidArguments, "starts with a space, - or +"),
        ("*** Update File: b", InvalidArguments, "no lines"),
        ("*** Delete File: absent", FileNotFound, "absent does not exist"),
        ("*** Delete File: link", InvalidArguments, "is a link"),
        ("*** Add File: b\n+x", Conflict, "you have not read it"),
        ("*** Update File: locked\n*** Move to: b", Conflict, "you have not read it"),
        ("*** Update File: locked\n-1\n+2", Denied, "read-only"),
        ("*** Delete File: b\n*** Delete File: locked", Denied, "read-only"),
        ("*** Add File: .git/hooks/x\n+x", Denied, "protected"),
        ("*** Update File: b\n*** Move to: ../out", Denied, "outside the workspace"),
        ("*** Delete File: .env\n*** Add File: .env\n+K=[REDACTED]", InvalidArguments, "secret"),
    ] {
        let seen =
            apply(&bench, &format!("*** Update File: a\n-1\n+2\n*** Add File: new\n+x\n{last}"));
        assert_fails(&seen, code, words);
        files
            .iter()
            .for_each(|(path, text)| assert_eq!(bench.get(path), text.as_bytes(), "{last}"));
        assert!(!bench.root.join("new").exists() && seen.changed.is_empty(), "{last}");
    }
}

#[test]
fn the_result_shows_the_lines_and_what_no_longer_parses() {
    let seen = apply(&Bench::new(&[("a.json", "[\n1\n]\n")]), "*** Update File: a.json\n 1\n+2");
    assert_says(&seen, "Edited a.json. It now has:\n2:1\n3:2\n4:]\n[The file is saved, but no");
}
