//! The command has no powers of its own.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Outcome, Project};

/// The events, without the run's name, the provider's address and the times.
fn story(outcome: Outcome, fake: &Fake) -> Vec<Value> {
    let text = outcome.stdout.replace(&outcome.id(), "RUN").replace(&fake.url(), "URL");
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
    // A provider numbers its calls, so each run gets its own.
    let [first, second] = [(); 2].map(|()| {
        Fake::script([
            Turn::call("write_file", json!({"path": "made.txt", "content": "x"})),
            Turn::call("bash", json!({"command": "cat made.txt; rm made.txt"})),
            Turn::call("bash", json!({"command": "terraform apply"})),
            Turn::answer("Done."),
        ])
    });
    let project = Project::new().config("model = 'compatible/scripted'\nverify = 'true'");
    let project = project.file("AGENTS.md", "Be brief.");
    let project = project.file(".windlass/config.toml", "deny = ['bash(terraform *)']");
    let run = |mut process: Command, fake: &Fake| {
        story(process.env("WINDLASS_BASE_URL", fake.url()).finish().exits(0), fake)
    };

    let command = run(project.command(&["run", "--json", "Go."]), &first);
    let program = run(project.program(example, &["Go."]), &second);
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
