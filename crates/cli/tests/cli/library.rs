//! The command has no powers of its own.

use std::path::Path;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Outcome, Project};

/// The events, without the run's name and the times.
fn story(outcome: Outcome) -> Vec<Value> {
    let text = outcome.stdout.replace(&outcome.id(), "RUN");
    let events = text.lines().map(|line| {
        let mut event: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        event.retain(|key, _| key != "time_ms" && key != "work_ms");
        event.into()
    });
    events.collect()
}

#[test]
fn an_example_of_under_20_lines_makes_the_same_events_as_run() {
    assert!(include_str!("../../../windlass/examples/session.rs").lines().count() < 20);
    let example = Path::new(env!("CARGO_BIN_EXE_windlass")).with_file_name("examples/session");
    if !example.exists() {
        return windlass_fake::skip("the example is built by `cargo test --workspace`");
    }
    let fake = Fake::with(|request| match request.results().len() {
        0 => Turn::call("write_file", json!({"path": "made.txt", "content": "x"})),
        1 => Turn::call("bash", json!({"command": "cat made.txt; rm made.txt"})),
        2 => Turn::call("bash", json!({"command": "terraform apply"})),
        _ => Turn::answer("Done."),
    });
    let config =
        format!("model = 'compatible/scripted'\nbase_url = '{}'\nverify = 'true'", fake.url());
    let project = Project::new().config(config).file("AGENTS.md", "Be brief.");
    let project = project.file(".windlass/config.toml", "deny = ['bash(terraform *)']");

    let command = story(project.windlass(&["run", "--json", "Go."]).exits(0));
    let program = story(project.program(example, &["Go."]).finish().exits(0));
    assert_eq!(program, command);
    for kind in ["decided", "verified"] {
        assert!(command.iter().any(|event| event["type"] == kind), "{kind}");
    }
}

#[test]
fn last_never_changes_another_workspace() {
    let project = Project::new().file("../other/a.txt", "");
    let other = project.outside("other").display().to_string();
    let write = Turn::call("write_file", json!({"path": "made.txt", "content": "x"}));
    let fake = Fake::script([write, Turn::answer("Made.")]);
    project.run(&fake, &["-C", &other, "Go."]).exits(0);

    project.windlass(&["rewind", "last", "--to", "0", "--yes"]).exits(2).says(&other);
    project.windlass(&["resume", "last", "More."]).exits(2).says(&other);
    assert!(project.outside("other/made.txt").exists());
    project.windlass(&["show", "last"]).exits(0).says(&other);
    assert!(project.windlass(&["runs"]).exits(0).stdout.contains(&other));
    project.windlass(&["rewind", "last", "-C", &other, "--to", "0", "--yes"]).exits(0);
    assert!(!project.outside("other/made.txt").exists());
}

#[test]
fn the_timeout_covers_a_server_that_never_starts() {
    let project = Project::new().config("[mcpServers.mute]\ncommand = 'sleep'\nargs = ['600']");
    let fake = Fake::script([]);
    let stop = project.run(&fake, &["--timeout", "1s", "--json", "Go."]).exits(3).stop();
    assert_eq!((&stop["reason"], fake.requests().len()), (&json!("timeout"), 0));
}
