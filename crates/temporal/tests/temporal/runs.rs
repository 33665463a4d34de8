//! A run on Temporal is the run that `windlass run` would have had.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, mpsc};

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::fleet::{Fleet, KEY, Outcome, Process, bash, by_step, eventually, signal};

/// A program that `cargo test --workspace` builds beside ours.
fn built(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_BIN_EXE_windlass-temporal")).with_file_name("").join(name);
    path.exists().then_some(path).or_else(|| {
        windlass_fake::skip(format_args!("{name} is not built"));
        None
    })
}

fn by_task(request: &windlass_fake::Request) -> Turn {
    let step = request.replies();
    match (request.user_texts()[0], step) {
        ("answer", 0) => bash("echo 你好 > a.txt").and_call("read_file", json!({"path": "a.txt"})),
        ("answer", 1) => Turn::call("nothing", json!({})),
        ("stall", _) => Turn::call("read_file", json!({"path": "absent"})),
        ("wander", _) => bash(&format!("echo {step}")),
        ("sleep", _) => bash("sleep 600"),
        ("push", _) => bash("git push"),
        ("delegate", 0) => Turn::call("delegate", json!({"task": "answer"})),
        ("fail", _) => Turn::error(503, "overloaded"),
        _ => Turn::answer("Done."),
    }
}

#[test]
fn events_and_exit_codes_are_those_of_a_local_run() {
    let (Some(fleet), Some(windlass)) = (Fleet::new(Fake::with(by_task)), built("windlass")) else {
        return;
    };
    let _worker = fleet.worker(&[]);
    for (args, code) in [
        (&["answer"][..], 0),
        (&["delegate"], 0),
        (&["fail", "--retries", "1"], 1),
        (&["wander", "--max-steps", "3"], 3),
        (&["wander", "--max-tool-calls", "2"], 3),
        (&["sleep", "--timeout", "5s"], 3),
        (&["stall"], 4),
        (&["claim", "--verify", "false", "--verify-rounds", "2"], 5),
        (&["claim", "--verify", "false", "--verify-rounds", "1", "--attempts", "3"], 5),
        (&["push"], 6),
        (&["push", "--stop-on", "bash(git *)"], 7),
    ] {
        let args = [&["run", "--json"], args].concat();
        let mut local = fleet.program(&windlass, "local");
        local.args(&args).args(["-m", "compatible/scripted", "--base-url", &fleet.fake.url()]);
        let local = Outcome::of(local.spawn().unwrap()).exits(code);
        let remote = fleet.client(&args).exits(code);
        assert_eq!(remote.kinds(), local.kinds(), "{args:?}");
        for field in ["/reason", "/answer", "/usage/steps", "/usage/tool_calls"] {
            assert_eq!(remote.stop().pointer(field), local.stop().pointer(field), "{args:?}");
        }
    }
    assert_eq!(fleet.client(&["run", "answer"]).exits(0).says("你好").stdout, "Done.\n");
}

#[test]
fn a_failed_attempt_is_put_back_on_the_worker_and_the_stop_has_its_receipt() {
    let fake = Fake::script([
        bash("touch wrong"),
        Turn::call("give_up", json!({"reason": "Stuck."})),
        bash("touch right"),
        Turn::answer("Done."),
    ]);
    let Some(fleet) = Fleet::new(fake) else { return };
    let _worker = fleet.worker(&[]);
    let check = "[ -e right ] && [ ! -e wrong ]";
    let run = fleet.client(&["run", "--json", "--attempts", "2", "--verify", check, "Go."]);
    let receipt = &run.exits(0).stop()["receipt"];
    assert_eq!(receipt["files"], json!([{"path": "right", "change": "added", "is_check": true}]));
    assert_eq!([&receipt["before"]["passed"], &receipt["after"]["passed"]], [false, true]);
}

#[test]
fn a_stopped_run_goes_on_with_higher_limits_or_a_follow_up() {
    let turns =
        [bash("echo 1"), Turn::answer("So far."), Turn::answer("One."), Turn::answer("Two.")];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    let _worker = fleet.worker(&["--max-steps", "9"]);
    let run = fleet.client(&["run", "--json", "--max-steps", "2", "Count"]).exits(3).id();
    fleet.client(&["resume", &run, "--max-steps", "10"]).exits(2).says("--max-steps");
    fleet.client(&["resume", &run, "--approve"]).exits(2).says("not waiting");
    let resumed = fleet.client(&["resume", &run, "--json", "--max-steps", "9"]).exits(0);
    assert_eq!(resumed.kinds()[..2], ["resumed", "configured"]);
    assert_eq!(fleet.client(&["resume", &run, "Again"]).exits(0).stdout, "Two.\n");

    fleet.client(&["resume", &run, "--deny"]).exits(2);
    let watched = fleet.client(&["watch", &run, "--json"]).exits(0).kinds();
    assert_eq!(
        watched.len(),
        fleet.read(&format!("shared/runs/{run}/journal.jsonl")).lines().count()
    );
    assert_eq!(fleet.replay(&run).steps, 4);
    for verb in ["watch", "resume", "cancel", "export"] {
        fleet.client(&[verb, "absent"]).exits(2).says("absent");
    }
    fleet.client(&["steer", &run, "Too late"]).exits(2).says("resume it");
}

#[test]
fn steering_reaches_the_next_step() {
    let (release, held) = mpsc::channel();
    let held = Mutex::new(held);
    let fake = Fake::with(move |request| match request.replies() {
        0 => held.lock().unwrap().recv().map(|()| bash("true")).unwrap(),
        _ => Turn::answer(request.last_text()),
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let _worker = fleet.worker(&[]);
    let run = fleet.detach(&["Work"]);
    fleet.fake.wait_for(1);
    fleet.client(&["resume", &run, "--approve"]).exits(2).says("not waiting");
    fleet.client(&["steer", &run, &format!("Use the blue one, {KEY}")]).exits(0);
    release.send(()).unwrap();
    assert!(
        fleet.client(&["watch", &run]).exits(0).stdout.contains("Use the blue one, [REDACTED]")
    );
}

#[test]
fn cancelling_ends_the_command_of_a_sub_agent_and_answers_every_call() {
    let fake = Fake::with(|request| match request.user_texts()[0] {
        "Lead" => Turn::call("delegate", json!({"task": "Help"})),
        _ => bash("exec 9>held; flock 9; echo begun | tee begun; sleep 600"),
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let _worker = fleet.worker(&[]);
    let client = fleet.spawn(&["run", "--json", "Lead"]);
    eventually("the command began", || !fleet.read("work/begun").is_empty());
    signal(&client, Signal::INT);
    let outcome = Outcome::of(client).exits(130);
    let kinds = outcome.kinds();
    assert_eq!(kinds[kinds.len() - 3..], [">stopped", "observed", "stopped"], "{kinds:?}");
    assert!(kinds.contains(&">observed".into()));
    let held = std::fs::File::open(fleet.path("work/held")).unwrap();
    eventually("the command ended", || held.try_lock().is_ok());
}

#[test]
fn sub_agents_are_child_workflows_and_their_questions_reach_the_user() {
    let fake = Fake::with(|request| match (request.user_texts()[0], request.replies()) {
        ("Lead", 0) => Turn::call("delegate", json!({"task": "left"}))
            .and_call("delegate", json!({"task": "right"})),
        ("left", 0) => bash("echo once >> left"),
        _ => Turn::answer(format!("[{}]", request.results().join("+"))),
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let _worker = fleet.worker(&["--approval", "ask"]);
    let run = fleet.client(&["run", "--json", "Lead"]).exits(6).says("echo once").id();
    let resumed = fleet.client(&["resume", &run, "--approve", "--json"]).exits(0);
    assert!(
        !resumed.kinds().contains(&">started".into())
            && resumed.kinds().contains(&">observed".into())
    );
    assert_eq!(resumed.stop()["usage"]["steps"], 5);
    assert_eq!(fleet.read("work/left"), "once\n");
    assert!(fleet.temporal("describe", &format!("{run}-1.2")).contains("parentExecution"));
    assert_eq!(fleet.replay(&run).sub_agents, 2);
}

#[test]
fn each_answer_at_a_terminal_goes_to_its_own_question() {
    let turns =
        ["one", "two", "three", "four"].map(|word| bash(&format!("echo {word} >> effects")));
    let Some(fleet) = Fleet::new(by_step(turns.into_iter().chain([Turn::answer("Done.")]))) else {
        return;
    };
    let _worker = fleet.worker(&["--approval", "ask"]);
    let program = env!("CARGO_BIN_EXE_windlass-temporal");
    let mut script = fleet.program("script", "client");
    script
        .args(["-qefc", &format!("'{program}' run --address {} Write", fleet.address)])
        .arg(fleet.path("screen"));
    let Ok(mut terminal) = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map(Process)
    else {
        return windlass_fake::skip("no `script` program");
    };
    for (asked, answer) in (1..).zip([Some("y"), Some("n"), None, Some("y")]) {
        eventually("it asked", || fleet.read("screen").matches("Approve?").count() == asked);
        match answer {
            Some(answer) => writeln!(terminal.0.stdin.as_ref().unwrap(), "{answer}").unwrap(),
            None => {
                let run =
                    std::fs::read_dir(fleet.path("shared/runs")).unwrap().next().unwrap().unwrap();
                fleet
                    .client(&["resume", run.file_name().to_str().unwrap(), "--deny", "--detach"])
                    .exits(0);
            }
        }
    }
    assert!(terminal.0.wait().unwrap().success());
    assert_eq!(fleet.read("work/effects"), "one\nfour\n");
}

#[test]
fn a_run_stays_with_the_worker_that_has_its_background_commands() {
    let serve = json!({"command": "exec 9>held; flock 9; touch up; sleep 600", "background": true});
    let check = |step| {
        bash(&format!(
            "until [ -e up ]; do sleep .05; done; flock -n held true || echo alive {step}"
        ))
    };
    let turns = [Turn::call("bash", serve)].into_iter().chain((0..8).map(check));
    let Some(fleet) = Fleet::new(by_step(turns.chain([Turn::answer("Done.")]))) else { return };
    let _workers = [(); 3].map(|()| fleet.worker(&[]));
    fleet.client(&["run", "Serve"]).exits(0).says("  alive 7");
    let held = std::fs::File::open(fleet.path("work/held")).unwrap();
    eventually("the command ended with the run", || held.try_lock().is_ok());
}

#[test]
fn what_is_too_big_for_temporal_goes_around_it() {
    let content = "0123456789 abcdefghij\n".repeat(150_000);
    let write = Turn::call("write_file", json!({"path": "big.txt", "content": content}));
    let turns = [write, bash("seq 100000"), Turn::answer("Done.")];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    let _worker = fleet.worker(&["--context-window", "9000000", "--price", "0,0"]);
    let outcome = fleet.client(&["run", "--json", "Write"]).exits(0);
    let run = outcome.id();
    assert_eq!(fleet.read("work/big.txt"), content);
    assert_eq!(outcome.events()[3]["args"]["content"], content);
    assert!(fleet.temporal("show", &run).len() < 1 << 20);
    assert_eq!(fleet.replay(&run).steps, 3);
    assert!(fleet.read(&format!("client/runs/{run}/outputs/2.1")).ends_with("\n100000\n"));
}

#[test]
fn a_programs_own_tool_is_offered_by_its_worker() {
    let fake = Fake::with(|request| match request.results().last() {
        None => Turn::call("order_status", json!({"id": 7})),
        Some(result) => Turn::answer(*result),
    });
    let (Some(fleet), Some(example)) = (Fleet::new(fake), built("examples/own_tool")) else {
        return;
    };
    let _worker = fleet.worker_from(fleet.program(example, "shared"), &[]);
    assert_eq!(fleet.client(&["run", "Where?"]).exits(0).stdout, "order 7 has shipped\n");
}

#[test]
fn a_wrong_command_line_exits_with_2_before_any_server_is_asked() {
    let home = tempfile::tempdir().unwrap();
    for (args, said) in [
        (&["run", "--step", "Go"][..], "windlass debug"),
        (&["run", " "], "empty"),
        (&["watch", "../up"], "letters and digits"),
        (&["worker"], "--workspace"),
        (&["worker", "--workspace", "absent"], "not a directory"),
        (&["run", "--tls-cert-path", "a.pem", "Go"], "key"),
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_windlass-temporal"));
        command.args(args).args(["--address", "temporal.invalid:1"]).current_dir(&home);
        let output = command.env_clear().env("HOME", home.path()).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(said), "{args:?}: {stderr}");
    }
}
