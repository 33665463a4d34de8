//! Long tasks in small windows, plans and sub-agents.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually};

const TASK: &str = "审计每一页，then report the vault code.";

/// A command whose output is about `bytes` long, and differs from step to step.
fn page(step: usize, bytes: usize) -> Turn {
    Turn::call(
        "bash",
        json!({"command": format!("seq -f 'entry %g of page {step} looks ordinary' 9999 | head -c {bytes}")}),
    )
}

#[test]
fn a_thousand_big_steps_fit_a_small_window_and_an_early_fact_is_found_again() {
    let steps = Arc::new(AtomicUsize::new(0));
    let counter = steps.clone();
    let fake = Fake::builder().max_tokens(16_000).forget_requests().with(move |request| {
        if request.tool_names().is_empty() {
            return Turn::answer("Many pages were read.");
        }
        assert_eq!(request.user_texts()[0], TASK);
        match counter.fetch_add(1, SeqCst) + 1 {
            3 => Turn::call("bash", json!({"command": "seq 2000; cat fact; seq 2000"})),
            990 => {
                assert!(!request.text().contains("7391-X"));
                Turn::call("recall", json!({"query": "vault code"}))
            }
            991 if !request.last_text().contains("7391-X") => Turn::answer("Lost."),
            1000 => Turn::answer("7391-X"),
            step => page(step, 20_000),
        }
    });
    let project = Project::new().file("fact", "the vault code is 7391-X\n");
    let flags =
        ["--context-window", "16000", "--max-steps", "1100", "--max-tool-calls", "1100", TASK];
    assert_eq!(project.run(&fake, &flags).exits(0).stdout, "7391-X\n");
    assert_eq!((steps.load(SeqCst), fake.rejections().len()), (1000, 0));
    project.windlass(&["replay", "last"]).exits(0);
}

#[test]
fn nine_tenths_of_the_bytes_of_a_long_run_repeat_the_request_before() {
    let steps = AtomicUsize::new(0);
    let fake = Fake::builder().max_tokens(128_000).with(move |request| {
        match request.tool_names().is_empty() {
            true => Turn::answer("Many pages were read."),
            false => match steps.fetch_add(1, SeqCst) + 1 {
                200 => Turn::answer("Done."),
                step => page(step, 4000),
            },
        }
    });
    Project::new()
        .run(&fake, &["--context-window", "128000", "--max-steps", "300", TASK])
        .exits(0)
        .says("set aside");
    let requests = fake.requests();
    let extending = requests.windows(2).filter(|pair| pair[1].extends(&pair[0]));
    let repeated: u64 = extending.map(|pair| pair[0].tokens()).sum();
    let share = repeated * 100 / requests.iter().map(|request| request.tokens()).sum::<u64>();
    println!("{share}% of the request bytes repeat");
    assert!(share >= 90, "{share}%");
}

#[test]
fn a_window_that_is_smaller_than_it_was_said_to_be_is_learned_from_the_overflow() {
    let steps = AtomicUsize::new(0);
    let fake = Fake::builder().max_tokens(8000).with(move |request| {
        match request.tool_names().is_empty() {
            true => Turn::error(500, "no summaries today"),
            false => match steps.fetch_add(1, SeqCst) {
                60 => Turn::answer("Done."),
                step => page(step, 3000),
            },
        }
    });
    Project::new().run(&fake, &["--context-window", "100000", TASK]).exits(0).says("summarised");
    assert!((1..=3).contains(&fake.rejections().len()), "{:?}", fake.rejections());
}

#[test]
fn tools_that_cannot_fit_are_named_as_what_fills_the_window() {
    let fake = Fake::script([]);
    Project::new()
        .run(&fake, &["--context-window", "900", TASK])
        .exits(1)
        .says("of tool definitions");
    assert_eq!(fake.count(), 0);
}

#[test]
fn a_summary_model_condenses_a_big_output_whose_whole_stays_readable() {
    let read = Turn::call("read_file", json!({"path": "output:1.1", "offset": 1500, "limit": 1}));
    let fake = Fake::script([
        page(1, 90_000),
        Turn::answer("Nothing unusual."),
        read,
        Turn::answer("Done."),
    ]);
    Project::new().run(&fake, &["--summary-model", "compatible/small", TASK]).exits(0);
    let requests = fake.requests();
    assert!(requests[1].body["model"] == "small" && requests[1].text().contains(TASK));
    assert!(requests[2].last_text().ends_with("Nothing unusual."));
    assert!(requests[3].last_text().contains("entry 1500 of page 1"));
}

#[test]
fn a_plan_waits_for_approval_and_nothing_changes_before_it() {
    let write = || Turn::call("write_file", json!({"path": "a", "content": "x"}));
    let fake = Fake::script([write(), Turn::answer("1. Write a."), write(), Turn::answer("Done.")]);
    let project = Project::new();
    project.run(&fake, &["--plan", "Go."]).exits(6).says("1. Write a.");
    assert!(!project.path("a").exists());
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    assert_eq!(project.read("a"), "x");
}

#[test]
fn a_run_killed_inside_a_sub_agent_resumes_there() {
    let fake = Fake::with(|request| match (request.user_texts()[0], request.replies()) {
        ("Go.", 0) => Turn::call("delegate", json!({"task": "Part."})),
        ("Part.", 0) => Turn::call("bash", json!({"command": "echo once >> log; sleep 3005"})),
        (task, _) => Turn::answer(format!("{task} {}", request.last_text())),
    });
    let project = Project::new();
    let mut child = project.run_command(&fake, &["Go."]).spawn().unwrap();
    eventually("the sub-agent acts", || {
        project.path("log").metadata().is_ok_and(|log| log.len() > 0)
    });
    child.kill().unwrap();
    child.finish();
    let outcome = project.windlass(&["resume", "last", "--json"]).exits(0);
    assert!(outcome.stop()["answer"].as_str().unwrap().starts_with("Go. Part. INTERRUPTED"));
    assert!(outcome.events().iter().any(|event| event["type"] == "sub_agent"));
    assert_eq!((project.read("log").as_str(), fake.count()), ("once\n", 4));
}
