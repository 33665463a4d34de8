//! What the first release stored must still open. The fixtures are never made anew; a new version
//! of a format gets new ones beside them. `resume.rs` has the journal's.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::json;
use windlass::tools::{Memory, Scope};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project};

/// The scripted run that left the checkpoints and the memory.
const RUN: &str = "154e55f93bb2";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

#[test]
fn checkpoints_of_version_1_give_their_diff_and_rewind() {
    let mut project = Project::new().file("app.conf", "listen = 9000\n");
    fs::set_permissions(project.path("app.conf"), Permissions::from_mode(0o644)).unwrap();
    symlink("app.conf", project.path("link")).unwrap();
    let stored = |name: &str| format!("../windlass/runs/{RUN}/{name}");
    for name in ["journal.jsonl", "checkpoints/b2779332.pack"] {
        project = project.file(&stored(name), fs::read(fixture("run-v1").join(name)).unwrap());
    }
    let here = json!(project.path("").canonicalize().unwrap()).to_string();
    let log = text("run-v1/checkpoints/log.jsonl").replace("\"/tmp/shop\"", &here);
    let project = project.file(&stored("checkpoints/log.jsonl"), log);

    let diff = project.windlass(&["show", RUN, "--diff"]).exits(0).stdout;
    assert!(diff.contains("-listen = 9001\n+listen = 9000\n") && diff.contains("-旧的"), "{diff}");
    project.windlass(&["rewind", RUN, "--to", "0", "--yes"]).exits(0);
    assert_eq!(project.read("app.conf") + &project.read("old/说明.txt"), "listen = 9001\n旧的\n");
    assert!(!project.path("link").is_symlink());
}

#[test]
fn memory_of_version_1_is_found_under_its_names() {
    let facts = Memory::new(fixture("memory-v1"), "/srv/shop").list().unwrap();
    let seen =
        facts.iter().map(|fact| (fact.scope, &*fact.text, fact.run.as_ref().unwrap().as_str()));
    assert_eq!(
        Vec::from_iter(seen),
        [(Scope::Project, "The shop listens on 9000.", RUN), (Scope::User, "提交信息用中文", RUN)]
    );
}

#[test]
fn a_config_of_version_1_is_read_and_obeyed() {
    let project = Project::new().config(text("config-v1.toml"));
    let project = project.file("orders.csv", "id\n1\n").file("mcp.json", r#"{"mcpServers": {}}"#);
    let fake = Fake::script([Turn::call("bash", json!({"command": "ls"})), Turn::answer("No.")]);
    let args = ["run", "--model", "work/big", "--base-url", &fake.url(), "--json", "Go."];
    let outcome = project.command(&args).env("WORK_PROJECT", "project-7").finish();
    let setup = &outcome.exits(0).events()[0]["setup"];
    assert_eq!(
        setup["limits"],
        json!({"steps": 50, "tool_calls": 200, "tokens": 1_000_000, "cost_usd": 2.5, "time_ms": 1_200_000})
    );
    let request = &fake.requests()[1];
    assert!(request.results()[0].contains("not on Fridays"));
    assert_eq!(request.header("x-team"), Some("tools"));
    let fields = ["reasoning_effort", "top_k", "top_p", "max_completion_tokens"];
    assert_eq!(json!(fields.map(|name| &request.body[name])), json!(["low", 5, 0.9, 16_000]));
}

#[test]
fn results_of_version_1_are_compared_and_newer_ones_ask_for_an_upgrade() {
    let old = text("results-v1.json");
    let project = Project::new()
        .file("mended.json", old.replace(r#""outcome": "failed""#, r#""outcome": "passed""#))
        .file("newer.json", r#"{"version": 2}"#)
        .file("old.json", old);
    let shown = project.windlass(&["eval", "--compare", "old.json", "mended.json"]).exits(0).stdout;
    assert!(["wrong", "1/2", "2/2"].iter().all(|part| shown.contains(part)), "{shown}");
    project.windlass(&["eval", "--compare", "old.json", "newer.json"]).exits(2).says("upgrade");
}
