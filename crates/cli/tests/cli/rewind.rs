//! `rewind` and `show --diff`, after scripted runs that change files through the real shell.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, signal};

fn shell(commands: &[&str]) -> Fake {
    let calls = commands.iter().map(|command| Turn::call("bash", json!({ "command": command })));
    Fake::script(calls.chain([Turn::answer("done")]))
}

#[test]
fn a_run_that_edits_deletes_and_chmods_rewinds_byte_for_byte_and_back() {
    let project = Project::new().file("a", b"\xff\r\n").file("dir/b", "b").file("c", "c");
    let mode = || fs::metadata(project.path("c")).unwrap().permissions().mode();
    let first_mode = mode();
    let fake = shell(&["echo x >> a; rm -r dir", "chmod 700 c; ln -s a link"]);
    project.run(&fake, &["--no-sandbox", "work"]).exits(0);

    let listed = project.windlass(&["rewind", "last", "--to", "0"]).exits(0).stdout;
    assert_eq!(listed, "restore  a\nrestore  c\nrecreate dir/\nrecreate dir/b\ndelete   link\n");
    assert_eq!(fs::read(project.path("a")).unwrap(), b"\xff\r\n");
    assert_eq!((project.read("dir/b"), mode()), ("b".into(), first_mode));

    project.windlass(&["rewind", "last", "--undo"]).exits(0);
    assert!(project.path("link").is_symlink() && !project.path("dir").exists());
    project.windlass(&["rewind", "last", "--to", "1"]).exits(0);
    assert!(!project.path("link").is_symlink() && !project.path("dir").exists());
}

#[test]
fn a_file_that_the_user_changed_since_is_listed_and_kept_unless_forced() {
    let project = Project::new().file("a", "old");
    project.run(&shell(&["echo run > a"]), &["--no-sandbox", "work"]).exits(0);
    let project = project.file("a", "mine");
    let listed = project.windlass(&["rewind", "last", "--to", "0"]).exits(0).stdout;
    assert!(listed.starts_with("keep     a (changed by someone else"), "{listed}");
    assert_eq!(project.read("a"), "mine");
    project.windlass(&["rewind", "last", "--to", "0", "--force"]).exits(0);
    assert_eq!(project.read("a"), "old");
}

#[test]
fn show_diff_prints_the_run_or_one_step() {
    let project = Project::new().file("a", "0\n");
    project.run(&shell(&["echo 1 > a", "echo 2 > a"]), &["--no-sandbox", "work"]).exits(0);
    let diff = |more: &[&str]| project.windlass(&[&["show", "last", "--diff"], more].concat());
    assert!(diff(&[]).exits(0).stdout.ends_with("+++ b/a\n@@ -1 +1 @@\n-0\n+2\n"));
    assert!(diff(&["--step", "2"]).exits(0).stdout.ends_with("-1\n+2\n"));
    project.windlass(&["rewind", "last", "--to", "9"]).exits(2).says("from 0 to 3");
}

#[test]
fn what_a_killed_run_had_changed_can_be_rewound() {
    let project = Project::new().file("a", "old");
    let fake = shell(&["echo new > a; touch started; sleep 600"]);
    let child = project.run_command(&fake, &["--no-sandbox", "work"]).spawn().unwrap();
    eventually("the command started", || project.path("started").exists());
    signal(&child, Signal::KILL);
    child.finish();
    let listed = project.windlass(&["rewind", "last", "--to", "0"]).exits(0).stdout;
    assert!(listed.contains("inexact: Windlass was killed in step 1"), "{listed}");
    assert_eq!(project.read("a"), "old");
}

#[test]
fn a_run_without_checkpoints_says_that_it_has_none() {
    let project = Project::new();
    project.run(&shell(&["touch a"]), &["--no-sandbox", "--no-checkpoints", "work"]).exits(0);
    let listed = project.windlass(&["rewind", "last", "--to", "0"]).stdout;
    assert!(listed.contains("no snapshot of step 1") && project.path("a").exists(), "{listed}");
}
