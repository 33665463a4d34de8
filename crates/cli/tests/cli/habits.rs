//! What models bring from other harnesses: their spellings, their patches and their commands.

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::Project;

fn script<const N: usize>(calls: [(&str, Value); N]) -> Fake {
    let turns = calls.into_iter().map(|(name, args)| Turn::call(name, args));
    Fake::script(turns.chain([Turn::answer("done"), Turn::answer("done")]))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

fn patch(body: &str) -> (&'static str, Value) {
    ("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

#[track_caller]
fn assert_results<const N: usize>(fake: &Fake, expected: [&str; N]) {
    let request = fake.requests().pop().unwrap();
    assert_eq!(request.results().len(), N);
    for (result, words) in request.results().into_iter().zip(expected) {
        assert!(result.contains(words), "no `{words}` in: {result}");
    }
}

/// `windlass run` as a model that is trained on patches.
fn run_gpt(project: &Project, fake: &Fake, args: &[&str]) -> crate::harness::Outcome {
    project
        .windlass(&[&["run", "-m", "compatible/gpt-5.1", "--base-url", &fake.url()], args].concat())
}

fn has_sandbox(project: &Project) -> bool {
    let shell = windlass::tools::Shell::builder(project.path("")).build();
    let has = shell.confinement() == windlass::tools::Confinement::Full;
    if !has {
        windlass_fake::skip("the sandbox");
    }
    has
}

#[test]
fn common_spellings_are_taken_and_judged_like_our_own() {
    let project = Project::new().file("sub/f", "a b b c d\n").file("keep", "x");
    let claude = json!([
        {"old_string": "c", "new_string": "3"},
        {"old_string": "b", "new_string": "2", "replace_all": true},
    ]);
    let pi = json!([{"oldText": "d", "newText": "4"}]).to_string();
    let fake = script([
        ("edit_file", json!({"file_path": "sub/f", "old_string": "a", "new_string": "1"})),
        ("edit_file", json!({"file_path": "sub/f", "edits": claude})),
        ("edit_file", json!({"path": "sub/f", "edits": pi})),
        ("bash", json!({"cmd": "cat f", "cwd": "sub", "timeout": 60000, "description": "Look"})),
        ("bash", json!({"command": ["printf", "%s|", "it's", "a b"], "workdir": "sub"})),
        ("bash", json!({"command": "sleep 60", "timeout_ms": 50})),
        ("update_plan", json!({"plan": [{"step": "a", "status": "completed"}]})),
        ("edit_file", json!({"filePath": "keep", "oldString": "x", "newString": "y"})),
    ]);
    project.run(&fake, &["--deny-rule", "write_file(keep)", "Go."]).exits(0);
    let ignored = "1 2 2 3 4\n[Ignored, as bash has no use for it: `description`.]";
    let last = fake.requests().pop().unwrap();
    assert!(last.results()[3].replace("\n\n", "\n").contains(ignored), "{}", last.results()[3]);
    assert_results(
        &fake,
        ["1:1 b b", "1:1 2 2 3 d", "3 4", "", "it's|a b|", "after 0.05 s", "1 of 1 done", "DENIED"],
    );
}

#[test]
fn a_last_line_long_seconds_and_what_a_tool_does_anyway_are_understood() {
    let project = Project::new().file("f", "a\nb\nc\nd\n");
    let fake = script([
        ("read_file", json!({"path": "f", "start_line": 2, "end_line": 3})),
        ("read_file", json!({"path": "f", "start_line": 3, "end_line": 2})),
        ("list_files", json!({"recursive": true})),
        ("list_files", json!({"recursive": false})),
        ("search_files", json!({"pattern": "c", "-n": true, "output_mode": "content"})),
        ("search_files", json!({"pattern": "c", "output_mode": "count"})),
        ("bash", json!({"command": "echo hours", "timeout": 7200})),
        ("bash", json!({"command": "echo seconds", "timeout": 7000})),
    ]);
    let events = project.run(&fake, &["--json", "Go."]).exits(0).stdout;
    let lines = "b\nc\n[Lines 2-3 of 4";
    let results =
        [lines, "`end_line`", "f", "`recursive`", "f:3:c", "`output_mode`", "hours", "seconds"];
    assert_results(&fake, results);
    assert_eq!(fake.requests()[3].results()[2].trim(), "f");
    assert!(events.contains(r#""timeout_s":7200"#) && events.contains(r#""timeout_s":7.0"#));

    let task = json!({"prompt": "Look.", "subagent_type": "general-purpose"});
    let fake = script([("delegate", task)]);
    project.run(&fake, &["Go."]).exits(0);
    assert_results(&fake, ["done"]);
}

#[test]
fn any_other_argument_is_named_and_nothing_runs() {
    let project = Project::new().file("f", "a b");
    let more = json!([{"old": "b", "new": "2", "regex": true}]);
    let fake = script([
        ("bash", json!({"command": "touch made", "env": {"A": "1"}, "user": null})),
        ("write_file", json!({"path": "made", "content": "x", "append": true})),
        ("write_file", json!({"path": "made", "file_path": "other", "content": "x"})),
        ("edit_file", json!({"path": "f", "old": "a", "new": "1", "more": more})),
        ("delegate", json!({"task": "Look.", "agent": "nobody"})),
    ]);
    project.run(&fake, &["Go."]).exits(0);
    let takes = "no argument `append`, so nothing was done. It takes `path`, `content`.";
    assert_results(&fake, ["argument `env`, so", takes, "`file_path`", "`regex`", "`agent`"]);
    assert!(!project.path("made").exists() && project.read("f") == "a b");
}

#[test]
fn the_file_tools_say_what_a_model_can_not_see() {
    let cell = json!({"cell_type": "code", "source": "x = 1", "outputs": [{"data": {"image/png": "AAAA"}}]});
    let project = Project::new()
        .file("CLAUDE.md", "Use tabs.")
        .file("web/CLAUDE.md", "Use pnpm.")
        .file("web/a.py", "def total(items):\n    return 1\n")
        .file("2025年报表/a.md", "")
        .file("a.ipynb", json!({"cells": [cell]}).to_string());
    let fake = script([
        ("edit_file", json!({"path": "web/a.py", "old": "def total(item):", "new": "x"})),
        ("edit_file", json!({"path": "web/a.py", "old": "    return", "new": "return"})),
        ("write_file", json!({"path": "2025 年报表/第 1 季度.md", "content": "x"})),
        ("read_file", json!({"path": "a.ipynb"})),
    ]);
    project.run(&fake, &["Go."]).exits(0);
    let broken = "2:return 1\n[The file is saved, but no longer parses as Python";
    let cells = "[Cell 1: code]\nx = 1\n[Output; its image/png is left out]";
    assert_results(&fake, ["at line 1:\ndef total(items):", broken, "`2025年报表` was", cells]);
    let requests = fake.requests();
    assert!(requests[0].system().contains("Use tabs.") && !requests[0].text().contains("pnpm"));
    assert_eq!(requests[4].text().matches("Use pnpm.").count(), 1);
}

#[test]
fn only_a_model_that_knows_patches_gets_the_tool_and_no_hook_is_passed_by() {
    let hook = |tools| format!("[[hooks]]\nname = 'h'\ncommand = 'true'\ntool = '{tools}'");
    for (config, is_offered) in
        [(String::new(), true), (hook("edit_file"), false), (hook("edit_file|apply_patch"), true)]
    {
        let (project, fake) = (Project::new().config(config), script([]));
        run_gpt(&project, &fake, &["Why does this project fail to start?"]).exits(0);
        project.run(&fake, &["Go."]).exits(0);
        let offers = |at: usize| fake.requests()[at].tool_names().contains(&"apply_patch");
        assert_eq!((offers(0), offers(1)), (is_offered, false));
        let bytes = fake.requests()[0].raw.len();
        assert!(bytes < 8000, "{bytes} bytes");
    }
}

#[test]
fn a_patch_is_judged_by_all_its_paths_and_can_be_rewound() {
    let project =
        Project::new().file("src/a", "1\n").file("b.log", "1\n").file(".gitignore", "*.log");
    let fake = script([
        patch("*** Update File: src/a\n*** Move to: vendor/a"),
        patch("*** Add File: src/new\n+x"),
        patch("*** Update File: src/a\n-1\n+2\n*** Delete File: b.log"),
    ]);
    let rules =
        ["--approval=ask", "--allow=write_file(src/**)", "--deny-rule=edit_file(vendor/**)"];
    let asked = run_gpt(&project, &fake, &[&rules[..], &["Go."]].concat()).exits(6);
    asked.says("-1\n+2\n--- a/b.log\n+++ /dev/null");
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    assert_results(&fake, ["DENIED", "Created src/new", "1:2\nDeleted b.log."]);
    project.windlass(&["rewind", "last", "--to", "0"]).exits(0);
    assert_eq!([project.read("src/a"), project.read("b.log")], ["1\n", "1\n"]);
    assert!(!project.path("src/new").exists());
}

#[test]
fn consent_to_a_patch_holds_for_its_files_as_they_were() {
    let project = Project::new().file("a", "1\n").file("b", "1\n");
    let fake = script([patch("*** Update File: a\n-1\n+2\n*** Delete File: b")]);
    run_gpt(&project, &fake, &["--approval=ask", "Go."]).exits(6);
    let project = project.file("b", "mine\n");
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    assert_results(&fake, ["b changed while this call waited"]);
    assert_eq!([project.read("a"), project.read("b")], ["1\n", "mine\n"]);
}

#[test]
fn while_planning_commands_run_but_change_nothing() {
    let project = Project::new().file("a", "text");
    if !has_sandbox(&project) {
        return;
    }
    let job = ("bash", json!({"command": "sleep 9", "background": true}));
    let turns = [bash("cat a"), bash("rm a | cat"), job].map(|(name, args)| Turn::call(name, args));
    let rest =
        [Turn::answer("1. Remove a."), Turn::call("bash", bash("rm a").1), Turn::answer("ok")];
    let fake = Fake::script(turns.into_iter().chain(rest));
    project.run(&fake, &["--plan", "Go."]).exits(6).says("1. Remove a.");
    assert_results(&fake, ["text", "This ran in a read-only sandbox", "DENIED"]);
    assert!(!fake.requests()[3].text().contains("--approval"), "no flag would help");
    assert_eq!(project.read("a"), "text");
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    assert!(!project.path("a").exists());

    let fake = script([bash("touch b")]);
    project.run(&fake, &["--plan", "--no-sandbox", "Go."]).exits(6);
    assert_results(&fake, ["DENIED"]);
}

#[test]
fn in_ask_mode_a_command_that_only_reads_runs_where_it_can_not_write() {
    let project = Project::new().file("a", "text\n");
    if !has_sandbox(&project) {
        return;
    }
    assert!(project.program("git", &["init", "-q"]).status().unwrap().success());
    // `uniq` passes for a reader, and writes its second operand.
    let fake = script([bash("git status --short | head"), bash("uniq a b"), bash("touch b")]);
    project.run(&fake, &["--approval=ask", "Go."]).exits(6).says("touch b");
    assert_results(&fake, ["?? a", "Read-only file system"]);
    assert!(!project.path("b").exists());
}
