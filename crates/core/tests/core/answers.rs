//! When an answer counts.

use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

fn under(change: impl FnOnce(&mut Policy)) -> Bench {
    let mut setup = setup();
    change(&mut setup.policy);
    Bench::new(setup)
}

fn plan(status: PlanStatus) -> Observation {
    let mut observation = Observation::new("Noted.");
    observation.plan = Some(vec![PlanItem::new("read the log", status)]);
    observation
}

#[test]
fn neither_notes_nor_an_unknown_tool_are_evidence() {
    let mut bench = under(|policy| policy.require_evidence = true);
    bench.step("update_plan", json!({}), plan(PlanStatus::Done));
    bench.step("nope", json!({}), "");
    assert!(bench.say("A guess.").must_call);
    bench.step("read_file", json!({}), Observation::error(ErrorCode::FileNotFound, "none"));
    assert!(!bench.say("It is missing.").must_call);
    assert_eq!(bench.stop().answer.unwrap(), "It is missing.");
}

#[test]
fn an_open_plan_earns_one_reminder() {
    let mut bench = Bench::new(setup());
    bench.step("update_plan", json!({}), plan(PlanStatus::Pending));
    bench.say("Done.");
    bench.say("Really done.");
    bench.stop();
    bench.record(Event::Resumed);
    bench.record(Event::User { text: "Thanks.".into(), images: vec![] });
    bench.say("You are welcome.");
    assert_eq!(
        (bench.stop().reason, bench.notices()),
        (Reason::Answered, vec![NoticeKind::PlanOpen])
    );
}

#[test]
fn a_review_sees_the_request_the_work_and_the_answer_and_is_no_step() {
    let mut bench = under(|policy| policy.review = true);
    bench.step("bash", json!({"command": "pytest"}), "1 failed");
    bench.say("All tests pass.");
    let ask = bench.ask();
    let prompt = bench.context.prompt_for(&ask, "").unwrap();
    assert!(
        ["The task.", "pytest", "1 failed", "All tests pass."]
            .iter()
            .all(|part| prompt.contains(part))
    );
    assert!(tokens::estimate(&prompt) <= ask.input_tokens);
    bench.say("Pass/fail verdict: **FAIL**. one test failed, so they do not all PASS");
    bench.say("One test fails.");
    assert!(bench.sent().contains("one test failed"));
    bench.say("Having checked it: PASS");
    let stop = bench.stop();
    assert_eq!(
        (stop.reason, stop.usage.steps, stop.usage.output_tokens),
        (Reason::Answered, 3, 50)
    );
}

#[test]
fn a_review_without_a_verdict_does_not_pass() {
    let mut bench = under(|policy| policy.review = true);
    ["Done.", "Hmm.", "Hard to say."].iter().for_each(|text| _ = bench.say(text));
    assert_eq!(bench.stop().reason, Reason::Unverified);
}

#[test]
fn planning_first_only_reads_until_the_plan_is_approved() {
    let mut bench = under(|policy| policy.plan_first = true);
    bench.step("bash", json!({}), "ran");
    assert!(bench.sent().contains("DENIED"));
    for (text, answer) in
        [("1. Delete it", Answer::No("keep it".into())), ("1. Mend it", Answer::Once)]
    {
        bench.say(text);
        assert!(matches!(bench.next(), Effect::Approve(question) if question.detail == text));
        bench.record(Event::Answered { answer });
    }
    bench.step("bash", json!({}), "mended");
    bench.say("Done.");
    assert!(bench.sent().contains("keep it") && bench.sent().contains("mended"));
    assert_eq!(bench.stop().reason, Reason::Answered);
}

#[test]
fn steering_that_arrives_with_the_answer_reopens_the_task() {
    let mut bench = Bench::new(setup());
    bench.say("Done.");
    bench.record(NoticeKind::Steer.event("also the docs"));
    bench.say("And the docs.");
    assert_eq!(bench.stop().answer.unwrap(), "And the docs.");
}

/// How each call of a reply ends, if the user steers while its first call runs.
fn steered(setup: Setup) -> (Bench, Vec<Option<ErrorCode>>) {
    let mut bench = Bench::new(setup);
    let tools = ["bash", "edit_file", "read_file", "delegate", "update_plan"];
    bench.reply(tools.map(|tool| Block::call(tool, json!({}))).into());
    let Effect::Start(first, grant) = bench.next() else { panic!("no call starts") };
    bench.start(&first, &grant);
    bench.record(NoticeKind::Steer.event("change nothing"));
    bench.observe(&first, "ran".into());
    (1..tools.len()).for_each(|_| bench.run_call("ran".into(), 1));
    let ends = bench.events.iter().filter_map(|event| match event {
        Event::Observed { observation, .. } => Some(observation.error),
        _ => None,
    });
    let ends = ends.collect();
    (bench, ends)
}

#[test]
fn steering_holds_all_but_the_reads_of_the_reply_that_it_overtakes() {
    let (mut bench, ends) = steered(setup());
    let held = Some(ErrorCode::NotRun);
    assert_eq!(ends, [None, held, None, held, held]);
    assert_eq!(bench.state.spent().tool_calls, 2);
    bench.step("edit_file", json!({}), "edited after all");
    assert!(bench.sent().contains("edited after all"));
}

#[test]
fn a_run_that_was_stored_without_the_hold_replays_without_it() {
    let mut stored = setup();
    stored.policy = serde_json::from_value(json!({"retries": 5})).unwrap();
    assert_eq!(steered(stored).1, [None; 5]);
}
