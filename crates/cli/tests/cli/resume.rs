//! `resume`, `fork` and `runs`, and the journal under `kill -9`.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, is_running, signal};

fn echo() -> Fake {
    Fake::with(|request| Turn::answer(format!("re: {}", request.last_text())))
}

#[test]
fn a_killed_command_dies_too_and_the_model_hears_what_it_had_printed() {
    let command = "echo once >> log; echo halfway; sleep 3004";
    let fake =
        Fake::script([Turn::call("bash", json!({"command": command})), Turn::answer("Done.")]);
    let project = Project::new();
    let child = project.run_command(&fake, &["Go."]).spawn().unwrap();
    let runs = project.outside("windlass/runs");
    let stored = |run: fs::DirEntry| {
        fs::read(run.path().join("outputs/1.1")).is_ok_and(|text| !text.is_empty())
    };
    eventually("the output is stored", || {
        runs.read_dir().into_iter().flatten().flatten().any(stored)
    });
    project.windlass(&["resume", "last"]).exits(1).says("in use by another process");
    signal(&child, Signal::KILL);
    child.finish();
    eventually("the command ends", || !is_running("sleep 3004"));
    assert!(project.windlass(&["runs"]).stdout.contains("unfinished"));
    project.windlass(&["resume", "last"]).exits(0);
    let told = fake.requests()[1].last_text().to_owned();
    assert!(told.contains("may have partly run") && told.contains("halfway"), "{told}");
    assert_eq!(project.read("log"), "once\n");
}

/// `scripts/kill-runs` sets `KILLS` to the full 200.
#[test]
fn runs_killed_at_seeded_moments_all_resume_with_no_side_effect_doubled() {
    const STEPS: usize = 8;
    let kills: usize = std::env::var("KILLS").map_or(12, |kills| kills.parse().unwrap());
    let (mut rng, mut landed) = (fastrand::Rng::with_seed(9), 0);
    while landed < kills {
        let fake = Fake::with(|request| match request.replies() {
            STEPS => Turn::answer("Done."),
            step => {
                Turn::call("bash", json!({"command": format!("echo a{step} >> log; sleep 0.01")}))
                    .and_call("read_file", json!({"path": "log"}))
                    .and_call("bash", json!({"command": format!("echo b{step} >> log")}))
            }
        });
        let project = Project::new().file("log", "");
        let mut command = project.run_command(&fake, &["Go."]);
        for _ in 0..2 {
            let (before, mut child) = (fake.count(), command.spawn().unwrap());
            let request = before + rng.usize(1..=3);
            fake.wait_for(request);
            std::thread::sleep(Duration::from_micros(rng.u64(..40_000)));
            child.kill().unwrap();
            landed += usize::from(child.finish().code.is_none());
            command = project.command(&["resume", "last"]);
            if fake.count() > STEPS - 3 {
                break;
            }
        }
        assert_eq!(command.finish().exits(0).stdout, "Done.\n");
        assert_eq!(fake.rejections(), [""; 0]);
        let (log, last) = (project.read("log"), fake.requests().pop().unwrap());
        for (at, result) in last.results().iter().enumerate().filter(|(at, _)| at % 3 != 1) {
            let line = format!("{}{}", if at % 3 == 0 { "a" } else { "b" }, at / 3);
            let count = log.lines().filter(|written| *written == line).count();
            assert!(
                count == 1 || (count == 0 && result.starts_with("INTERRUPTED")),
                "{line} x{count}: {result}"
            );
        }
        project.windlass(&["replay", "last"]).exits(0);
    }
}

#[test]
fn a_follow_up_keeps_the_runs_model_workspace_and_history_from_anywhere() {
    let (project, fake) = (Project::new(), echo());
    let id = project.run(&fake, &["--json", "One."]).exits(0).id();
    let mut resume = project.command(&["resume", &id[..6], "Two.", "--json"]);
    let stop =
        resume.current_dir("/").env("WINDLASS_MODEL", "openai/other").finish().exits(0).stop();
    assert_eq!((&stop["answer"], &stop["usage"]["steps"]), (&json!("re: Two."), &json!(2)));
    assert!(fake.requests()[1].extends(&fake.requests()[0]));
    assert_eq!(project.windlass(&["resume", "last"]).exits(0).stdout, "re: Two.\n");
    assert_eq!(fake.count(), 2);
}

#[test]
fn higher_limits_carry_a_run_on_after_a_budget_stop() {
    let fake = Fake::script([
        Turn::call("list_files", json!({})),
        Turn::answer("Half."),
        Turn::answer("Whole."),
    ]);
    let project = Project::new();
    project.run(&fake, &["--max-steps", "2", "Go."]).exits(3).says("--max-steps HIGHER");
    project.windlass(&["resume", "last"]).exits(3);
    assert_eq!(
        project.windlass(&["resume", "last", "--max-steps", "9"]).exits(0).stdout,
        "Whole.\n"
    );
}

#[test]
fn a_fork_takes_another_model_and_message_and_leaves_files_alone() {
    let write = |text: &str| Turn::call("write_file", json!({"path": "a", "content": text}));
    let (project, other) = (Project::new(), echo());
    let id = project
        .run(&Fake::script([write("1"), write("2"), Turn::answer("Done.")]), &["--json", "Go."])
        .exits(0)
        .id();
    let url = other.url();
    let fork = project
        .windlass(&[
            "fork",
            &id,
            "--at",
            "1",
            "Other way.",
            "-m",
            "compatible/b",
            "--base-url",
            &url,
            "--json",
        ])
        .exits(0);
    assert!(fork.id() != id && fork.stop()["answer"] == "re: Other way.");
    assert_eq!((other.requests()[0].results().len(), project.read("a").as_str()), (1, "2"));
    project.windlass(&["fork", &id, "--at", "9"]).exits(2).says("has no step 9");
}

#[test]
fn a_full_disk_is_a_clear_error_that_loses_nothing() {
    let big = "x ".repeat(40_000);
    let fake = Fake::script([
        Turn::call("write_file", json!({"path": "a", "content": big})),
        Turn::answer("Done."),
    ]);
    let project = Project::new();
    let run = project.run_command(&fake, &["--json", "--no-checkpoints", "Go."]);
    // A limit on the size of files fails a write in the middle, just as a full disk does.
    let mut limited =
        project.through("bash", &["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "-"], &run);
    assert_eq!(limited.finish().exits(1).says("is the disk full").stop()["reason"], "failed");
    assert!(!project.path("a").exists(), "a call ran that was not journaled");
    project.windlass(&["resume", "last"]).exits(0);
}

#[test]
fn a_journal_of_format_version_1_is_shown_replayed_and_resumed() {
    let (project, fake) = (Project::new().file("app.conf", "listen = 9001"), echo());
    let fixture = include_str!("../fixtures/journal-v1.jsonl");
    let id = fixture.split("\"run\":\"").nth(1).unwrap().split('"').next().unwrap();
    fs::create_dir_all(project.journal(id).parent().unwrap()).unwrap();
    fs::write(project.journal(id), fixture).unwrap();
    project.windlass(&["replay", id]).exits(0);
    assert!(project.windlass(&["show", id]).exits(0).stdout.contains("为什么"));
    let outcome =
        project.windlass(&["resume", id, "More.", "-C", ".", "--base-url", &fake.url()]).exits(0);
    // The run has a check that was never run beforehand, so its result follows the message.
    assert!(outcome.stdout.starts_with("re: Before any change"), "{}", outcome.stdout);
    assert!(fake.requests()[0].body.to_string().contains("More."));
    assert!(fs::read_to_string(project.journal(id)).unwrap().starts_with(fixture));
}

#[test]
fn runs_lists_the_latest_first_and_prunes_the_old() {
    let (project, fake) = (Project::new(), echo());
    let ids = ["Old.", "New."].map(|task| project.run(&fake, &["--json", task]).exits(0).id());
    let long_ago = std::time::SystemTime::now() - Duration::from_secs(40 * 86_400);
    fs::File::open(project.journal(&ids[0])).unwrap().set_modified(long_ago).unwrap();
    let listed = || {
        project
            .windlass(&["runs", "--json"])
            .exits(0)
            .events()
            .iter()
            .map(|run| run["task"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(listed(), ["New.", "Old."]);
    project.windlass(&["runs", "--prune", "30d"]).exits(0).says("deleted 1");
    assert_eq!(listed(), ["New."]);
}

#[test]
fn an_address_from_a_providers_variable_is_kept_and_a_key_in_it_is_not() {
    let (project, fake) = (Project::new(), echo());
    let url = format!("{}?api-version=1&api-key=dummy-in-url", fake.url());
    let mut run = project.command(&["run", "-m", "openai/scripted", "--json", "One."]);
    let id =
        run.env("OPENAI_API_KEY", "dummy-key").env("OPENAI_BASE_URL", url).finish().exits(0).id();
    let journal = fs::read_to_string(project.journal(&id)).unwrap();
    assert!(
        journal.contains(&format!("{}?api-version=1\"", fake.url())) && !journal.contains("dummy")
    );
}
