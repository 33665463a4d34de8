//! Undo through the real command: nothing is destroyed, and nothing is claimed that was not done.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, piped, signal};

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({ "command": command }))
}

fn run(project: &Project, turns: impl IntoIterator<Item = Turn>) {
    let fake = Fake::script(turns.into_iter().chain([Turn::answer("done")]));
    project.run(&fake, &["--no-sandbox", "--approval", "auto", "work"]).exits(0);
}

fn rewind(project: &Project, args: &[&str]) -> String {
    project.windlass(&[&["rewind", "last"], args].concat()).exits(0).stdout
}

fn sh(project: &Project, command: &str) {
    let status = Command::new("sh").args(["-ec", command]).current_dir(project.path("")).status();
    assert!(status.unwrap().success(), "{command}");
}

#[test]
fn an_ignored_file_that_was_moved_or_edited_is_shown_and_had_back_in_both_states() {
    let project = Project::new().file(".gitignore", ".env\nconfig/\n").file(".env", "A=1\n");
    let project = project.file("config/service.json", "{\"port\": 1}\n");
    let path = "config/service.json";
    let read = Turn::call("read_file", json!({ "path": path }));
    let edit = Turn::call("edit_file", json!({"path": path, "old": "1", "new": "2"}));
    run(&project, [read, edit, bash("mv .env settings.env")]);
    let diff = project.windlass(&["show", "last", "--diff", "config"]).exits(0).stdout;
    assert!(diff.ends_with("+{\"port\": 2}\n") && !diff.contains("env"), "{diff}");

    assert_eq!(rewind(&project, &["--to", "0", "config"]), "restore  config/service.json\n");
    assert_eq!(rewind(&project, &["--to", "0"]), "recreate .env\ndelete   settings.env\n");
    assert_eq!(project.read(".env") + &project.read(path), "A=1\n{\"port\": 1}\n");
    rewind(&project, &["--undo"]);
    assert!(project.read("settings.env") == "A=1\n" && !project.path(".env").exists());
    project.windlass(&["rewind", "last", "--to", "0", "typo"]).exits(2).says("nothing at typo");
}

#[test]
fn a_resumed_run_hears_of_the_rewind() {
    let project = Project::new();
    run(&project, [bash("touch made.txt")]);
    rewind(&project, &["--last-message"]);
    let fake = Fake::script([Turn::answer("ok")]);
    let resumed = project.windlass(&["resume", "last", "--base-url", &fake.url(), "go on"]);
    resumed.exits(0);
    assert!(fake.requests()[0].body.to_string().contains("delete   made.txt"));
}

#[test]
fn a_rewind_whose_list_nobody_reads_is_still_done() {
    let project = Project::new();
    run(&project, [bash("for n in $(seq 600); do touch $n-$(printf '%0200d' 0); done")]);
    let mut command = project.command(&["rewind", "last", "--to", "0", "--yes"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 0);
}

#[test]
fn a_rewind_that_is_killed_then_repeated_and_undone_is_all_or_nothing() {
    let project = Project::new();
    sh(&project, "for n in $(seq 1000 3000); do echo old > $n; done");
    run(&project, [bash("for n in *; do echo new > $n; done")]);
    let all_are = |text: &str| (1000..=3000).all(|n| project.read(&n.to_string()) == text);
    let mut command = project.command(&["rewind", "last", "--to", "0", "--yes"]);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("the rewind began", || project.read("1000") == "old\n");
    signal(&child, Signal::KILL);
    child.wait().unwrap();
    rewind(&project, &["--to", "0"]);
    assert!(all_are("old\n"));
    rewind(&project, &["--undo"]);
    assert!(all_are("new\n"));
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 2001);
}

#[test]
fn a_call_does_not_run_when_there_is_no_room_for_the_snapshot() {
    let project = Project::new();
    sh(&project, "seq 600000 > data");
    let fake = Fake::script([bash("rm d*"), Turn::answer("done")]);
    let windlass = project.run_command(&fake, &["--no-sandbox", "--approval", "auto", "work"]);
    // A limit on the size of files fails a write as a full disk does.
    let limit = "trap '' XFSZ; ulimit -f 1000; exec \"$@\"";
    let limited = project.through("sh", &["-c", limit, "sh"], &windlass).finish();
    limited.exits(1).says("could not be saved before a change");
    assert!(project.path("data").exists());
}

#[test]
fn chat_takes_paths_warns_at_a_commit_and_redoes() {
    if Command::new("git").arg("--version").output().is_err() {
        return windlass_fake::skip("git is not installed");
    }
    let project = Project::new().file("a b", "0\n").file("c", "0\n");
    let commit = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm";
    sh(&project, &format!("git init -q; {commit} one"));
    let work = bash(&format!("echo first > 'a b'; echo second > c; {commit} two"));
    let fake = Fake::script([work, Turn::answer("done")]);
    let mut chat = project.command(&["-m", "compatible/scripted", "--base-url", &fake.url()]);
    chat.args(["--no-sandbox", "--approval", "auto"]);
    let said = piped(chat, b"work\n/diff 'a b'\n/undo c\n/undo\n/redo\n").exits(0);
    let all = said.stdout + &said.stderr;
    assert!(all.contains("+first") && !all.contains("+second"), "{all}");
    assert!(all.contains("restore  c\nwarning: this crosses commit"), "{all}");
    assert_eq!(project.read("a b") + &project.read("c"), "first\n0\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_placeholders_of_a_sandbox_that_is_still_open_are_no_change_of_the_runs() {
    let project = Project::new();
    sh(&project, "mkdir -p .git/objects .git/refs; echo 'ref: refs/heads/main' > .git/HEAD");
    let fake = Fake::script([bash("ls -d .git/hooks > found"), Turn::answer("done")]);
    let mut chat = project.command(&["-m", "compatible/scripted", "--base-url", &fake.url()]);
    chat.args(["--approval", "auto"]);
    piped(chat, b"work\n/undo .git\n").says("the run changed nothing at .git");
    assert_eq!(project.read("found"), ".git/hooks\n");
}
