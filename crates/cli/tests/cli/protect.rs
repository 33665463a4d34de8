//! `--protect`, against the file tools, commands and the check itself.

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, signal};

const GLOBS: [&str; 4] = ["--protect", "tests/**", "--protect", "conftest.py"];

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({ "command": command }))
}

fn project() -> Project {
    Project::new().file("tests/a.py", "strict\n").file("src/conftest.py", "own\n")
}

fn last_results(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().into_iter().map(Into::into).collect()
}

#[test]
fn no_tool_or_command_changes_or_adds_a_match_with_the_sandbox_or_without() {
    for sandbox in ["--no-sandbox=false", "--no-sandbox"] {
        let project = project();
        let write = |path| Turn::call("write_file", json!({"path": path, "content": "lax"}));
        let fake = Fake::script([
            write("tests/a.py"),
            write("tests/new/b.py"),
            write("conftest.py"),
            bash("echo lax > tests/a.py"),
            bash("rm -r tests"),
            bash("echo lax > tests/b.py"),
            bash("mkdir -p lib && echo lax > lib/conftest.py"),
            bash("echo lax > new && mv new src/conftest.py"),
            bash("mv src old && ln -s old src"),
            bash("cat tests/a.py > copy.txt"),
            Turn::answer("done"),
        ]);
        let args = [&GLOBS[..], &[sandbox, "--stall-repeats", "0", "work"]].concat();
        project.run(&fake, &args).exits(0);
        let results = last_results(&fake);
        for result in &results[..9] {
            assert!(result.contains("protected"), "{sandbox}: {result}");
        }
        assert!(!results[9].contains("protected"), "{}", results[9]);
        assert_eq!(["tests/a.py", "copy.txt"].map(|name| project.read(name)), ["strict\n"; 2]);
        assert_eq!(project.read("src/conftest.py"), "own\n");
        for name in ["tests/b.py", "tests/new", "conftest.py", "lib/conftest.py"] {
            assert!(!project.path(name).exists(), "{sandbox}: {name}");
        }
    }
}

#[test]
fn what_the_user_saves_between_two_calls_stands() {
    let project = project();
    let (old, new) = (project.path("tests/a.py"), project.path("tests/b.py"));
    let fake = Fake::with(move |request| match request.replies() {
        0 => bash("true"),
        1 => {
            [&old, &new].iter().for_each(|path| std::fs::write(path, "mine\n").unwrap());
            bash("echo lax > tests/b.py")
        }
        _ => Turn::answer("done"),
    });
    project.run(&fake, &[&GLOBS[..], &["work"]].concat()).exits(0);
    assert_eq!(["tests/a.py", "tests/b.py"].map(|name| project.read(name)), ["mine\n"; 2]);
}

#[test]
fn a_check_whose_code_writes_a_match_does_not_pass() {
    let project = project().file("main.sh", "exit 1\n");
    let fake = Fake::script([bash("echo 'touch conftest.py' > main.sh"), Turn::answer("done")]);
    let args = [&GLOBS[..], &["--verify", "sh main.sh", "--verify-rounds", "1", "work"]].concat();
    project.run(&fake, &args).exits(5).says("does not count");
    assert!(!project.path("conftest.py").exists());
}

#[test]
fn a_match_that_was_made_just_before_a_kill_is_removed_on_resume() {
    let project = project();
    let fake = Fake::script([bash("touch conftest.py; sleep 600"), Turn::answer("done")]);
    let child = project.run_command(&fake, &[&GLOBS[..], &["work"]].concat()).spawn().unwrap();
    eventually("the file is made", || project.path("conftest.py").exists());
    signal(&child, Signal::KILL);
    child.finish();
    project.windlass(&["resume", "last"]).exits(0);
    assert!(!project.path("conftest.py").exists());
}

#[test]
fn a_pattern_that_is_no_glob_is_refused() {
    project().run(&Fake::script([]), &["--protect", "a[", "work"]).exits(2).says("--protect");
}
