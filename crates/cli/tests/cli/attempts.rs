//! `--attempts`, `--escalate` and `give_up`.

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Request, Turn};

use crate::harness::{Finish, Project, eventually, is_running, signal};

const CHECK: [&str; 4] = ["--verify", "sh check.sh", "--verify-rounds", "1"];

fn project() -> Project {
    let check = "echo found $(cat value); grep -qx right value";
    Project::new().file("check.sh", check).file("value", "broken\n")
}

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

fn give_up(reason: &str) -> Turn {
    Turn::call("give_up", json!({"reason": reason}))
}

fn attempt(request: &Request) -> usize {
    request.text().matches("starting attempt").count() + 1
}

/// Each attempt writes a value and a file of its own, and claims success.
fn right_at(right: usize) -> Fake {
    Fake::with(move |request| match (attempt(request), request.replies()) {
        (n, 0) if n == right => bash("echo right > value"),
        (n, 0) => bash(&format!("echo wrong{n} > value; touch junk{n}; echo $((n = 6 * 7))x")),
        _ => Turn::answer("Done."),
    })
}

fn args<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&CHECK[..], more, &["Fix the value"]].concat()
}

#[test]
fn a_failed_attempt_is_put_back_and_the_next_starts_afresh_with_an_account_of_it() {
    let (project, fake) = (project(), right_at(2));
    let run = project.run(&fake, &args(&["--attempts", "3", "--json"])).exits(0);
    assert!(!project.path("junk1").exists());
    let requests = fake.requests();
    let second = requests[2].text();
    assert_eq!((requests.len(), requests[2].replies()), (4, 0));
    for told in ["Fix the value", "found broken", "echo wrong1 > value", "found wrong1", "- junk1"]
    {
        assert!(second.contains(told), "no `{told}` in {second}");
    }
    assert!(!second.contains("42x"), "{second}");
    let (stop, id) = (run.stop(), run.id());
    let attempts = stop["receipt"]["attempts"].as_array().unwrap();
    assert_eq!(Vec::from_iter(attempts.iter().map(|it| &it["reason"])), ["unverified", "answered"]);
    assert_eq!(stop["receipt"]["files"], json!([{"path": "value", "change": "modified"}]));
    assert_eq!(stop["usage"]["steps"], 4);
    project.windlass(&["replay", &id]).exits(0);
    assert!(project.windlass(&["show", &id]).stdout.contains("attempt failed #1"));
    let diff = project.windlass(&["show", &id, "--diff"]).stdout;
    assert!(diff.contains("-broken\n+right") && !diff.contains("junk1"), "{diff}");
    project.windlass(&["rewind", &id, "--undo"]).exits(2).says("has not been rewound");
    project.windlass(&["rewind", &id, "--to", "0"]).exits(0);
    assert_eq!(project.read("value"), "broken\n");
}

#[test]
fn when_all_fail_each_can_be_seen_and_restored() {
    let project = project();
    let run = project.run(&right_at(0), &args(&["--attempts", "3"])).exits(5);
    run.says("attempt 3 (compatible/scripted): unverified").says("--attempt N");
    assert_eq!(project.read("value"), "wrong3\n");
    for n in ["1", "3", "2"] {
        let diff = project.windlass(&["show", "last", "--diff", "--attempt", n]).stdout;
        assert!(diff.contains(&format!("-broken\n+wrong{n}")), "{diff}");
        project.windlass(&["rewind", "last", "--attempt", n]).exits(0);
        assert_eq!(project.read("value"), format!("wrong{n}\n"));
        assert_eq!(project.windlass(&["show", "last", "--diff"]).stdout, diff);
        let junk = ["1", "2", "3"].map(|it| project.path(&format!("junk{it}")).exists());
        assert_eq!(junk, ["1", "2", "3"].map(|it| it == n));
    }
    let markdown = project.windlass(&["show", "last", "--format", "markdown"]).stdout;
    assert!(markdown.contains("no longer describes them"), "{markdown}");
    project.windlass(&["rewind", "last", "--attempt", "4"]).exits(2).says("from 1 to 3");
}

#[test]
fn one_budget_covers_all_attempts() {
    let fake = right_at(0);
    project().run(&fake, &args(&["--attempts", "9", "--max-steps", "7"])).exits(3);
    assert_eq!(fake.count(), 6);
}

#[test]
fn a_stall_is_tried_again_too_and_its_jobs_are_ended() {
    let fake = Fake::with(|request| match (attempt(request), request.replies()) {
        (1, 0) => Turn::call("bash", json!({"command": "sleep 3191", "background": true})),
        (1, _) => Turn::call("read_file", json!({"path": "absent"})),
        _ => Turn::answer(if is_running("sleep 3191") { "It runs." } else { "It is gone." }),
    });
    assert_eq!(
        Project::new().run(&fake, &["--attempts", "2", "Go."]).exits(0).stdout,
        "It is gone.\n"
    );
    let last = fake.requests().pop().unwrap().text();
    assert!(last.contains("kept repeating") && last.contains("were ended"), "{last}");
}

#[test]
fn the_stronger_model_is_paid_for_only_after_a_failure_and_each_has_its_cost() {
    let flags =
        ["--escalate", "compatible/good", "--escalate", "compatible/best", "--price", "1,1"];
    for (right, models) in [(1, &["scripted"][..]), (3, &["scripted", "good", "best"])] {
        let fake = right_at(right);
        let stop = project().run(&fake, &args(&[&flags[..], &["--json"]].concat())).exits(0).stop();
        let mut asked: Vec<_> = fake.requests().iter().map(|it| it.body["model"].clone()).collect();
        asked.dedup();
        assert_eq!(asked, models);
        let attempts = stop["receipt"]["attempts"].as_array().unwrap();
        let costs = attempts.iter().map(|it| it["usage"]["cost_usd"].as_f64().unwrap());
        assert!((costs.sum::<f64>() - stop["usage"]["cost_usd"].as_f64().unwrap()).abs() < 1e-9);
        assert_eq!(attempts[right - 1]["model"], format!("compatible/{}", models[right - 1]));
    }
}

#[test]
fn a_sub_agent_works_with_the_model_of_its_attempt_and_can_not_give_up() {
    let fake = Fake::script([
        give_up("Too hard."),
        Turn::call("delegate", json!({"task": "Mend it"})),
        bash("echo right > value"),
        Turn::answer("Mended."),
        Turn::answer("Done."),
    ]);
    project().run(&fake, &args(&["--escalate", "compatible/good"])).exits(0);
    let child = &fake.requests()[2];
    assert_eq!(child.body["model"], "good");
    assert!(!child.tool_names().contains(&"give_up"));
}

#[test]
fn effects_that_stay_are_named_to_the_next_attempt() {
    let project = project().file("../shared/keep", "");
    let (shared, note) = (project.outside("shared"), project.outside("shared/note"));
    let fake = Fake::script([
        Turn::call("write_file", json!({"path": note, "content": "sent"}))
            .and_call("write_file", json!({"path": "inside", "content": "x"})),
        give_up("Stuck."),
        give_up("Stuck again."),
    ]);
    let flags = ["--attempts", "2", "--json", "--allow-write", shared.to_str().unwrap()];
    let events = project.run(&fake, &args(&flags)).exits(5).events();
    let restored = events.iter().find(|event| event["type"] == "restored").unwrap();
    assert_eq!(restored["paths"], json!(["inside"]));
    assert_eq!(restored["lasting"].as_array().unwrap().len(), 1, "{restored}");
    let told = fake.requests()[2].text();
    assert!(
        told.split("could not be taken back").nth(1).unwrap().contains("shared/note"),
        "{told}"
    );
}

#[test]
fn a_change_deep_in_a_large_package_is_named_to_the_next_attempt_and_in_the_receipt() {
    const DEEP: &str = "node_modules/dep/lib/0.js";
    let project = Project::new().file(".gitignore", "node_modules/\n");
    let project =
        (0..2001).fold(project, |it, n| it.file(&format!("node_modules/dep/lib/{n}.js"), ""));
    let project = project.file("node_modules/.cache/tool/log", "");
    let work = format!("echo right > {DEEP}; date > node_modules/.cache/tool/log");
    let fake = Fake::script([bash(&work), give_up("No."), Turn::answer("Done.")]);
    let check = format!("sleep 0.1; grep -q right {DEEP}");
    let run = project.run(&fake, &["--attempts", "2", "--verify", &check, "Go."]).exits(0);
    let named = format!("changes where no checkpoint reaches, such as to {DEEP}");
    run.says(&format!("the pass may rest on {named}\n"));
    assert!(fake.requests()[2].last_text().contains(&named));
}

#[test]
fn the_receipt_says_when_a_pass_may_rest_on_what_ends_with_the_run() {
    let job = Turn::call("bash", json!({"command": "sleep 3195", "background": true}));
    for (turns, said) in [
        (vec![bash("touch /tmp/left")], Some("something other than the files")),
        (vec![job, bash("touch fixed")], Some("the running job 1")),
        (vec![bash("touch fixed")], None),
    ] {
        let fake = Fake::script(turns.into_iter().chain([Turn::answer("Done.")]));
        let check = "[ -e /tmp/left -o -e fixed ]";
        let run = Project::new().run(&fake, &["--verify", check, "Go."]).exits(0);
        let note = run.stderr.split_once("the pass may rest on ").map(|(_, rest)| rest);
        assert_eq!(note.map(|it| it.starts_with(said.unwrap())), said.map(|_| true), "{run:?}");
    }
}

#[test]
fn the_users_own_edits_outlast_a_failed_attempt() {
    let project = project();
    let (mine, value) = (project.path("mine"), project.path("value"));
    let fake = Fake::with(move |request| match (attempt(request), request.replies()) {
        (1, 0) => {
            std::fs::write(&mine, "mine").unwrap();
            std::fs::write(&value, "edited\n").unwrap();
            Turn::call("read_file", json!({"path": "value"}))
        }
        (1, 1) => bash("echo wrong > value"),
        _ => give_up("No."),
    });
    project.run(&fake, &args(&["--attempts", "2"])).exits(5);
    assert_eq!([project.read("mine"), project.read("value")], ["mine", "edited\n"]);
}

#[test]
fn a_follow_ups_attempts_keep_the_earlier_conversation_and_its_files() {
    let fake = Fake::script([
        bash("echo right > value"),
        Turn::answer("First answer."),
        bash("touch junk"),
        give_up("No."),
        Turn::answer("Second answer."),
    ]);
    let project = project();
    project.run(&fake, &args(&["--attempts", "2"])).exits(0);
    project.windlass(&["resume", "last", "Now more"]).exits(0);
    let last = fake.requests().pop().unwrap();
    assert!(last.replies() == 2 && last.text().contains("Now more"));
    assert!(!project.path("junk").exists());
    project.windlass(&["replay", "last"]).exits(0);
}

#[test]
fn giving_up_is_offered_when_an_answer_is_checked_and_exits_5() {
    let fake = Fake::script([
        give_up(" "),
        give_up("规格自相矛盾").and_call("bash", json!({"command": "touch late"})),
    ]);
    let project = project();
    let run = project.run(&fake, &args(&[])).exits(5).says("the model gave up: 规格自相矛盾");
    assert_eq!(run.stdout, "规格自相矛盾\n");
    assert!(!project.path("late").exists());
    let fake = Fake::script([Turn::answer("Hello.")]);
    project.run(&fake, &["Hello"]).exits(0);
    assert!(!fake.requests()[0].tool_names().contains(&"give_up"));
}

#[test]
fn attempts_that_can_not_be_made_are_refused() {
    let (project, fake) = (project(), right_at(1));
    project.run(&fake, &["--attempts", "0", "Go."]).exits(2).says("at least 1");
    project.run(&fake, &["--attempts", "2", "--no-checkpoints", "Go."]).exits(2).says("put back");
    project.run(&fake, &["--escalate", "nobody/model", "Go."]).exits(2).says("nobody");
    assert_eq!(fake.count(), 0);
}

#[test]
fn a_run_that_is_killed_after_any_record_resumes_to_the_same_end() {
    for records in 1..16 {
        let (project, fake) = (project(), right_at(2));
        let mut child = project.run_command(&fake, &args(&["--attempts", "4"])).spawn().unwrap();
        let journal = || {
            let run = project.outside("windlass/runs").read_dir().ok()?.next()?.ok()?;
            std::fs::read_to_string(run.path().join("journal.jsonl")).ok()
        };
        eventually("it gets so far", || journal().is_some_and(|it| it.lines().count() >= records));
        signal(&child, Signal::KILL);
        child.wait().unwrap();
        // A kill inside the one right command costs that attempt, and no later one is right.
        let run = project.command(&["resume", "last", "--json"]).finish();
        let files = run.stop()["receipt"]["files"].to_string();
        assert!(!project.path("junk1").exists() && !files.contains("junk1"), "{records}: {files}");
        assert_eq!(run.code == Some(0), project.read("value") == "right\n", "{records}: {run:?}");
        assert!(matches!(run.code, Some(0 | 5)), "{records}: {run:?}");
        project.windlass(&["replay", "last"]).exits(0);
    }
}

#[test]
fn a_kill_between_the_restore_and_its_record_hides_nothing_from_the_model() {
    let fake = Fake::script([bash("touch junk"), give_up("No."), give_up("No."), give_up("No.")]);
    let project = project();
    let id = project.run(&fake, &args(&["--attempts", "2", "--json"])).exits(5).id();
    let journal = std::fs::read_to_string(project.journal(&id)).unwrap();
    let cut = journal.find(r#"{"type":"restored""#).unwrap();
    std::fs::write(project.journal(&id), &journal[..cut]).unwrap();
    project.windlass(&["resume", &id]).exits(5);
    assert!(fake.requests()[3].text().contains("were undone:\n- junk"));
}
