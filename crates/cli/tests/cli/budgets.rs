//! Budgets, stalls, checks on the answer and interrupts.

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, is_running, signal};

/// A model that works on until it is asked for its findings.
fn tireless() -> Fake {
    Fake::with(|request| match request.last_text().contains("nearly spent") {
        true => Turn::answer("So far: nothing."),
        false => {
            Turn::call("bash", json!({"command": format!("echo {} >> count", request.replies())}))
        }
    })
}

#[test]
fn each_countable_budget_stops_with_its_reason_and_the_findings() {
    let cases: [(&[&str], &str, &str, f64); 4] = [
        (&["--max-steps", "4"], "max_steps", "steps", 4.0),
        (&["--max-tool-calls", "3"], "max_tool_calls", "tool_calls", 3.0),
        (&["--max-tokens", "9000"], "max_tokens", "input_tokens", 9000.0),
        (&["--max-cost", "0.10", "--price", "10,30"], "max_cost", "cost_usd", 0.10),
    ];
    for (flags, reason, measure, limit) in cases {
        let stop = Project::new()
            .run(&tireless(), &[flags, &["--json", "Go."]].concat())
            .exits(3)
            .says(reason)
            .stop();
        assert_eq!(
            (&stop["reason"], &stop["answer"]),
            (&json!(reason), &json!("So far: nothing."))
        );
        assert!(
            (limit / 2.0..=limit).contains(&stop["usage"][measure].as_f64().unwrap()),
            "{stop}"
        );
    }
}

#[test]
fn by_default_a_run_ends_after_100_steps() {
    let fake = Fake::with(|request| {
        Turn::call("read_file", json!({"path": format!("{}", request.replies())}))
    });
    Project::new().run(&fake, &["Go."]).exits(3).says("100 steps");
    assert_eq!(fake.count(), 100);
}

#[test]
fn calls_past_the_limit_are_answered_and_not_run() {
    let touch = |name: &str| json!({"command": format!("touch {name}")});
    let batch =
        Turn::call("bash", touch("a")).and_call("bash", touch("b")).and_call("bash", touch("c"));
    let (project, fake) = (Project::new(), Fake::script([batch, Turn::answer("Two of three.")]));
    assert_eq!(
        project.run(&fake, &["--max-tool-calls", "2", "Go."]).exits(3).stdout,
        "Two of three.\n"
    );
    assert!(project.path("b").exists() && !project.path("c").exists());
    assert!(fake.requests()[1].results()[2].starts_with("NOT_RUN"));
}

#[test]
fn a_budget_that_cannot_cover_the_first_request_sends_none() {
    let fake = tireless();
    Project::new().run(&fake, &["--max-tokens", "100", "Go."]).exits(3).says("max_tokens");
    assert_eq!(fake.count(), 0);
}

#[test]
fn discarded_streams_and_missing_usage_are_estimated_and_said_to_be() {
    let fake = Fake::script([Turn::answer("half").cut(), Turn::answer("Whole.").usage(10, 1)]);
    let stop = Project::new()
        .run(&fake, &["--json", "Go."])
        .exits(0)
        .says("retry 1")
        .says("(estimated)")
        .stop();
    assert!(stop["usage"]["input_tokens"].as_u64().unwrap() > 500);
    Project::new()
        .run(&Fake::script([Turn::answer("Done.").no_usage()]), &["Go."])
        .exits(0)
        .says("(estimated)");
}

#[test]
fn the_deadline_cuts_a_silent_stream_a_retry_wait_and_a_command() {
    let turns = [
        Turn::silence(),
        Turn::error(429, "slow down").header("retry-after", "100"),
        Turn::call("bash", json!({"command": "sleep 3001 | cat"})),
    ];
    for turn in turns {
        let stop = Project::new()
            .run(&Fake::script([turn]), &["--timeout", "2s", "--json", "Go."])
            .exits(3)
            .stop();
        assert_eq!(stop["reason"], "timeout");
    }
    assert!(!is_running("sleep 3001"));
}

#[test]
fn one_failing_call_is_warned_about_and_stopped_unless_that_is_turned_off() {
    let stubborn = || Fake::with(|_| Turn::call("read_file", json!({"path": "app.py"})));
    let fake = stubborn();
    Project::new().run(&fake, &["Go."]).exits(4).says("app.py");
    assert_eq!(fake.count(), 5);
    assert!(fake.requests()[3].last_text().contains("repeating"));
    Project::new().run(&stubborn(), &["--stall-repeats", "0", "--max-steps", "12", "Go."]).exits(3);
}

#[test]
fn a_deliberate_wait_is_no_stall_until_its_own_time_is_up() {
    let waiting = || {
        Fake::with(|request| match request.replies() {
            ..8 => Turn::call("bash", json!({"command": "sleep 0.05; echo running"})),
            _ => Turn::answer("Still running."),
        })
    };
    Project::new().run(&waiting(), &["Wait."]).exits(0);
    Project::new().run(&waiting(), &["--stall-wait", "1s", "Wait."]).exits(4);
}

#[test]
fn a_reply_that_never_ends_stops_the_run() {
    Project::new()
        .run(&Fake::with(|_| Turn::endless("再试一次。".repeat(50))), &["--json", "Go."])
        .exits(4);
}

#[test]
fn fix_and_verify_goes_on_past_a_false_done_until_the_test_passes() {
    let project = Project::new().file("main.py", "print(10 / 0)\n");
    let fake = Fake::script([
        Turn::answer("Done."),
        Turn::call("edit_file", json!({"path": "main.py", "old": "/ 0", "new": "/ 2"})),
        Turn::call("run_test", json!({})),
        Turn::answer("Mended."),
    ]);
    assert_eq!(
        project
            .run(&fake, &["--verify", "python3 main.py", "Fix main.py and verify"])
            .exits(0)
            .stdout,
        "Mended.\n"
    );
    assert!(fake.requests()[1].last_text().contains("ZeroDivisionError"));
    assert!(fake.requests()[3].last_text().contains("5.0"));
}

#[test]
fn answers_that_keep_failing_end_as_unverified() {
    for flags in [&["--verify", "false"][..], &["--require-evidence"]] {
        let fake = Fake::with(|_| Turn::answer("Done."));
        Project::new().run(&fake, &[flags, &["--verify-rounds", "2", "Go."]].concat()).exits(5);
        assert_eq!(fake.count(), 2);
    }
}

#[test]
fn a_review_sends_back_what_is_undone_and_counts_toward_the_tokens() {
    let turns = ["Fixed.", "FAIL: nothing was run", "I could not fix it.", "PASS"];
    let fake = Fake::script(turns.map(|text| Turn::answer(text).usage(1000, 10)));
    let stop = Project::new().run(&fake, &["--review", "--json", "Fix it."]).exits(0).stop();
    let requests = fake.requests();
    assert!(requests[1].tool_names().is_empty() && requests[1].text().contains("Fix it."));
    assert!(requests[2].last_text().contains("nothing was run"));
    assert_eq!(
        (&stop["usage"]["steps"], &stop["usage"]["input_tokens"]),
        (&json!(2), &json!(4000))
    );
}

#[test]
fn a_signal_ends_the_command_answers_every_call_and_leaves_a_run_that_resumes() {
    for (sent, code, sleep) in [(Signal::INT, 130, "sleep 3002"), (Signal::TERM, 143, "sleep 3003")]
    {
        let calls =
            Turn::call("bash", json!({"command": format!("echo begun; touch up; {sleep}")}));
        let fake = Fake::script([
            calls.and_call("bash", json!({"command": "touch later"})),
            Turn::answer("Done."),
        ]);
        let project = Project::new();
        let child = project.run_command(&fake, &["--json", "Go."]).spawn().unwrap();
        eventually("the command starts", || project.path("up").exists());
        signal(&child, sent);
        assert_eq!(child.finish().exits(code).stop()["reason"], "interrupted");
        assert!(!is_running(sleep));
        project.windlass(&["resume", "last"]).exits(0);
        let request = &fake.requests()[1];
        assert!(
            request.results()[0].starts_with("INTERRUPTED")
                && request.results()[0].contains("begun")
        );
        assert!(request.results()[1].starts_with("NOT_RUN") && !project.path("later").exists());
    }
}
