//! Where the file tools may go, and who may let them go further.

use std::sync::{Arc, Mutex};

use serde_json::json;
use windlass_core::ErrorCode::{Denied, ToolFailed};
use windlass_core::{Answer, Question};
use windlass_runtime::{Person, async_trait};

use crate::bench::{Bench, assert_fails, assert_says, observe};

#[test]
fn no_spelling_of_a_path_leaves_the_workspace() {
    let bench = Bench::new(&[("../ws-other/f", "outside"), ("in/f", "inside")]);
    bench.link("out", "../ws-other");
    bench.link("dangling", "../ws-other/new");
    bench.link("alias", "in");
    bench.link("loop", "loop");
    let absolute = bench.root.with_file_name("ws-other/f").display().to_string();
    for path in
        ["../ws-other/f", "out/f", "out/new", "dangling", "none/../out/f", "out/../x", &absolute]
    {
        let seen = bench.run(vec![
            ("read_file", json!({"path": path})),
            ("list_files", json!({"path": path})),
            ("search_files", json!({"path": path, "pattern": "o"})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("edit_file", json!({"path": path, "old": "outsde", "new": "x"})),
        ]);
        seen[..3].iter().for_each(|refusal| assert_fails(refusal, Denied, "`--allow-read /"));
        seen[3..].iter().for_each(|refusal| assert_fails(refusal, Denied, "`--allow-write /"));
    }
    assert_eq!(bench.get("../ws-other/f"), b"outside");
    assert!(!bench.root.join("out/new").exists());
    assert_eq!(bench.call("search_files", json!({"pattern": "side"})).text, "in/f:1:inside");
    assert_eq!(bench.call("read_file", json!({"path": "alias/f"})).text, "inside");
    assert_fails(&bench.call("read_file", json!({"path": "loop"})), ToolFailed, "loop");
}

#[test]
fn allowing_a_read_allows_no_write() {
    let mut bench = Bench::new(&[("../r/f", "r")]);
    bench.files = bench.files.allow_read("../r").allow_write("../w");
    let write = |path| bench.call("write_file", json!({"path": path, "content": "new"}));
    assert_eq!(bench.call("read_file", json!({"path": "../r/f"})).text, "r");
    assert_fails(&write("../r/f"), Denied, "--allow-write");
    assert_eq!(write("../w/f").error, None);
    assert_eq!(bench.call("read_file", json!({"path": "../w/f"})).text, "new");
}

#[test]
fn a_protected_path_is_never_written_and_a_hidden_one_never_shown() {
    let mut bench = Bench::new(&[(".git/config", "c"), ("keys/token", "needle"), ("keys2", "k")]);
    bench.link("via", "keys/token");
    bench.link("git", ".git");
    bench.files = bench.files.allow_write(".").allow_read("keys").protect("own.toml").hide("keys");
    for path in [".git/hooks/pre-commit", "git/config", "sub/.git/config", "own.toml", "via"] {
        assert_fails(
            &bench.call("write_file", json!({"path": path, "content": "x"})),
            Denied,
            "no tool",
        );
    }
    assert_eq!(bench.call("read_file", json!({"path": ".git/config"})).text, "c");
    assert_fails(&bench.call("read_file", json!({"path": "via"})), Denied, "private");
    assert_eq!(
        bench.call("list_files", json!({})).text,
        "git\nkeys2\nvia\n[Left out as private: 1 path.]"
    );
    assert_says(&bench.call("search_files", json!({"pattern": "needle"})), "No matches");
    assert!(!bench.call("read_file", json!({"path": "token"})).text.contains("keys"));
}

struct ScriptedPerson(Arc<Mutex<Vec<Question>>>);

#[async_trait]
impl Person for ScriptedPerson {
    async fn answer(&self, question: &Question) -> Option<Answer> {
        let mut asked = self.0.lock().unwrap();
        asked.push(question.clone());
        Some(if asked.len() == 1 { Answer::Always } else { Answer::No("not that".into()) })
    }
}

#[test]
fn always_covers_reading_the_files_of_one_directory_and_no_more() {
    let bench = Bench::new(&[("../o/a", "a\n"), ("../o/b", "b\n"), ("../o/sub/c", "c\n")]);
    let asked = Arc::default();
    let calls = vec![
        ("read_file", json!({"path": "../o/a"})),
        ("read_file", json!({"path": "../o/b"})),
        ("search_files", json!({"path": "../o", "pattern": "c"})),
        ("write_file", json!({"path": "../o/a", "content": "new\n"})),
    ];
    let seen = observe(bench.agent(calls).person(ScriptedPerson(Arc::clone(&asked))));
    assert_eq!([&seen[0].text, &seen[1].text], ["a\n", "b\n"]);
    seen[2..].iter().for_each(|refusal| assert_fails(refusal, Denied, "refused: not that"));
    let asked = asked.lock().unwrap();
    assert_eq!(asked.len(), 3);
    assert!(asked[2].detail.ends_with("-a\n+new\n"));
}
