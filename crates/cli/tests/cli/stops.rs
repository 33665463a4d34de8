//! A run stops when it should, and only then, whatever becomes of its output and its terminal.

use std::fs::{self, File};

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, signal};

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

/// More than a pipe holds.
fn long_text() -> String {
    (0..30_000).map(|number| format!("{number} ")).collect()
}

#[test]
fn the_timeout_ends_a_run_whose_output_nobody_reads() {
    let talk = || bash("sleep 600").saying(long_text());
    for (turn, flags, on_stderr) in [
        (talk(), &["--json"][..], false),
        (talk(), &[], true),
        (Turn::answer(long_text()), &[], false),
    ] {
        let (project, fake) = (Project::new(), Fake::with(move |_| turn.clone()));
        let (_unread, pipe) = std::io::pipe().unwrap();
        let args = [flags, &["--timeout", "3s", "--context-window", "900000", "Go."]].concat();
        let mut command = project.run_command(&fake, &args);
        if on_stderr {
            command.stderr(pipe.try_clone().unwrap());
        }
        command.stdout(pipe).finish().exits(3);
    }
}

#[test]
fn an_answer_that_a_full_disk_lost_is_a_failure() {
    for flags in [&["Go."][..], &["--json", "Go."]] {
        let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Done.")));
        let full = File::options().write(true).open("/dev/full").unwrap();
        project.run_command(&fake, flags).stdout(full).finish().exits(1).says("No space left");
    }
}

#[test]
fn a_hangup_ends_a_run_except_under_nohup() {
    for (program, code) in [("nohup", 0), ("env", 143)] {
        let wait = bash("touch begun; until [ -e go ]; do sleep 0.1; done");
        let (project, fake) = (Project::new(), Fake::script([wait, Turn::answer("Done.")]));
        let mut command = project.through(program, &[], &project.run_command(&fake, &["Go."]));
        let child = command.spawn().unwrap();
        eventually("the command began", || project.path("begun").exists());
        signal(&child, Signal::HUP);
        if code == 0 {
            fs::write(project.path("go"), "").unwrap();
        }
        child.finish().exits(code);
    }
}

#[test]
fn the_time_inside_a_command_that_was_killed_counts_after_a_resume() {
    let (project, fake) = (Project::new(), Fake::with(|_| bash("sleep 600")));
    let mut child = project.run_command(&fake, &["--timeout", "1h", "Go."]).spawn().unwrap();
    let saved_ms = || {
        let run = fs::read_dir(project.outside("windlass/runs")).ok()?.next()?.ok()?.path();
        let is_inside =
            fs::read_to_string(run.join("journal.jsonl")).ok()?.contains("call_started");
        fs::read_to_string(run.join("work_ms")).ok()?.trim().parse().ok().filter(|_| is_inside)
    };
    eventually("the command ran for a while", || saved_ms() > Some(3000u64));
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = project.windlass(&["resume", "last", "--json", "--timeout", "3s"]).exits(3);
    assert_eq!((resumed.stop()["reason"].as_str(), fake.requests().len()), (Some("timeout"), 1));
}

#[test]
fn a_failing_loop_is_stopped_whatever_names_its_output_holds() {
    for name in ["$(date +%FT%H_%M_%S_%3NZ)-debug-0.log", "/tmp/pytest-of-a/pytest-$RANDOM/"] {
        let fake = Fake::with(move |_| bash(&format!("echo see {name}; exit 1")));
        Project::new().run(&fake, &["Go."]).exits(4);
        assert_eq!(fake.requests().len(), 5);
    }
}

#[test]
fn searches_that_find_nothing_and_a_command_that_makes_files_are_no_stall() {
    let greps = ["todo", "TODO", "to do", "ToDo", "'todo'", "todo #1", "todo #2"];
    let greps = greps.map(|pattern| bash(&format!("grep -r \"{pattern}\" .")));
    let makers = vec![bash("mktemp -p . >/dev/null; echo ok"); 14];
    for turns in [greps.to_vec(), makers] {
        let fake = Fake::script(turns.into_iter().chain([Turn::answer("Done.")]));
        let events = Project::new().run(&fake, &["--json", "Go."]).exits(0).events();
        assert!(events.iter().all(|event| event["kind"] != "stall"));
    }
}

#[test]
fn no_part_of_a_command_is_hidden_live_or_afterwards() {
    let hiding = bash("echo hi \x1b] >/dev/null; touch X #\x07\ntouch Y");
    let (project, fake) = (Project::new(), Fake::script([hiding, Turn::answer("Done.")]));
    let shown = r"command: echo hi \u{1b}] >/dev/null; touch X #\u{7}\ntouch Y";
    project.run(&fake, &["Go."]).exits(0).says(shown);
    assert!(project.windlass(&["show", "last"]).exits(0).stdout.contains(shown));
}

#[test]
fn a_skill_that_was_read_is_in_every_later_request() {
    const RULE: &str = "Sign each release with the blue key.";
    const SKILL: &str = ".agents/skills/release/SKILL.md";
    let skill = format!("---\nname: release\ndescription: Cut a release.\n---\n{RULE}\n");
    let project = Project::new().file(SKILL, skill + &"Be careful.\n".repeat(40));
    let step = std::sync::atomic::AtomicUsize::new(0);
    let fake = Fake::with(move |request| {
        if request.tool_names().is_empty() {
            return Turn::answer("Much was counted.");
        }
        match step.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            0 => Turn::call("read_file", json!({"path": SKILL})),
            _ if !request.text().contains(RULE) => Turn::answer("Lost."),
            step @ ..14 => bash(&format!("seq {step} 400")).saying("Let me count. ".repeat(300)),
            _ => Turn::answer("Kept."),
        }
    });
    let outcome = project.run(&fake, &["--context-window", "16000", "Release."]).exits(0);
    assert_eq!(outcome.says("were summarised").stdout, "Kept.\n");
}
