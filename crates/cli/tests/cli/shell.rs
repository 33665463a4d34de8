//! Commands through the binary: what they are given, and that none outlives its run.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, signal};

const WITH_AND_WITHOUT: [&[&str]; 2] = [&["--json", "go"], &["--json", "--no-sandbox", "go"]];

pub(crate) fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

/// A scripted model that runs these commands, and then answers.
pub(crate) fn script(commands: &[&str]) -> Fake {
    Fake::script(commands.iter().map(|command| bash(command)).chain([Turn::answer("done")]))
}

/// All that the model was told.
pub(crate) fn told(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().iter().map(ToString::to_string).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

/// Whether a process still has the workspace as its directory.
fn is_in_use(project: &Project) -> bool {
    let is_there = |process: &Path| {
        process.join("cwd").read_link().is_ok_and(|directory| directory == project.path(""))
    };
    fs::read_dir("/proc").unwrap().flatten().any(|process| is_there(&process.path()))
}

#[test]
fn no_signal_leaves_a_process_or_a_file_behind_and_resume_shows_what_was_printed() {
    for args in WITH_AND_WITHOUT {
        for how in [Signal::KILL, Signal::TERM] {
            let project = Project::new().file("../tmp/keep", "");
            let fake = Fake::script([
                Turn::call("bash", json!({"command": "sleep 300", "background": true})),
                bash("(trap '' TERM; setsid sleep 300 &); echo half-$((1 + 1)); sleep 300 | cat"),
                Turn::answer("done"),
            ]);
            let mut command = project.run_command(&fake, args);
            let child = command.env("TMPDIR", project.outside("tmp")).spawn().unwrap();
            eventually("the output was stored", || {
                let runs = fs::read_dir(project.outside("windlass/runs")).into_iter().flatten();
                let outputs = runs.flatten().flat_map(|run| run.path().join("outputs").read_dir());
                let mut texts = outputs.flatten().flatten().map(|file| fs::read(file.path()));
                texts.any(|text| text.is_ok_and(|text| text == b"half-2\n"))
            });
            signal(&child, how);
            child.finish();
            eventually("all commands ended", || !is_in_use(&project));
            eventually("the temporary directory went", || {
                project.outside("tmp").read_dir().unwrap().count() == 1
            });
            assert_eq!(project.path("").read_dir().unwrap().count(), 0);
            project
                .windlass(&["resume", "last"])
                .exits(0)
                .says("(`sleep 300`) is no longer running");
            assert_has(&told(&fake)[1], &["INTERRUPTED", "half-2"]);
        }
    }
}

#[test]
fn a_background_command_is_started_read_later_and_stopped() {
    for args in WITH_AND_WITHOUT {
        let project = Project::new();
        let server = "until [ -e go ]; do sleep 0.05; done; echo served; sleep 300 | cat";
        let fake = Fake::script([
            Turn::call("bash", json!({"command": server, "background": true})),
            Turn::call("bash", json!({"command": "sleep 301", "background": true})),
            bash("touch go"),
            Turn::call("job", json!({"id": 1, "until": "served", "stop": true})),
            Turn::answer("done"),
        ]);
        let run = project.run(&fake, args).exits(0).says("job 2 (`sleep 301`)");
        assert_eq!(told(&fake)[3], "job 1 was stopped.\nserved\n");
        assert_eq!(run.stop()["ended"], json!(["job 2 (`sleep 301`)"]));
        assert!(!is_in_use(&project));
    }
}

#[test]
fn the_key_reaches_no_command_and_no_stored_output() {
    let key = "dummy-key-0123456789";
    for args in WITH_AND_WITHOUT {
        let project = Project::new().file("leak", key);
        let fake = script(&[
            "env | grep -c dummy-key",
            "seq 50000; head -c 9 leak; sleep 0.1; tail -c +10 leak; seq 50000",
        ]);
        let mut command = project.run_command(&fake, args);
        command.env("WINDLASS_API_KEY", key).env("HEADER", format!("Bearer {key}"));
        let run = command.finish().exits(0).id();
        assert_eq!(told(&fake)[0], "COMMAND_FAILED: exit code 1\n0\n");
        let outputs = project.journal(&run).with_file_name("outputs").read_dir().unwrap();
        let stored: String =
            outputs.flatten().flat_map(|at| fs::read_to_string(at.path())).collect();
        assert!(stored.contains("50000\n[REDACTED]1\n") && !stored.contains("dummy"));
    }
}

#[test]
fn a_long_output_is_cut_and_read_file_pages_through_the_rest() {
    let project = Project::new();
    let fake = Fake::with(|request| match &request.results()[..] {
        [] => bash("seq 200000; exit 5"),
        [cut] => {
            let handle = cut.split('"').nth(1).unwrap();
            Turn::call("read_file", json!({"path": handle, "offset": 123_456, "limit": 1}))
        }
        _ => Turn::answer("done"),
    });
    project.run(&fake, &["go"]).exits(0);
    assert_has(&told(&fake)[0], &["exit code 5\n1\n2\n", "bytes cut", "\n200000\n"]);
    assert_has(&told(&fake)[1], &["123456"]);
}
