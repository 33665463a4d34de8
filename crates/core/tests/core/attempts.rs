//! What a new attempt keeps of the last, and what it drops.

use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

fn bench(change: impl FnOnce(&mut Setup)) -> Bench {
    let mut setup = setup();
    (setup.policy.attempts, setup.policy.verify_rounds) = (2, 1);
    setup.verifiers = vec!["verify".into()];
    change(&mut setup);
    Bench::new(setup)
}

fn fail(bench: &mut Bench, lasting: &[&str]) {
    bench.say("Done.");
    assert!(matches!(bench.next(), Effect::Verify(..)));
    bench.record(Event::verified("verify", Err("it is still wrong".into())));
    assert!(matches!(bench.next(), Effect::Restore(_)));
    bench.record(Event::restored(vec![], &[], lasting.iter().map(|it| it.to_string()).collect()));
}

fn summarise(bench: &mut Bench) {
    let (through, summary) = (bench.state.step(), Some("A summary.".into()));
    bench.record(Event::Compacted { through, summary, stubs: vec![] });
}

#[test]
fn steering_and_the_earlier_conversation_outlast_an_attempt_that_was_summarised() {
    let mut bench = bench(|_| {});
    bench.step("read_file", json!({}), "earlier output");
    bench.record(Event::User { text: "The follow-up.".into(), images: vec![] });
    bench.step("read_file", json!({}), "later output");
    bench.record(NoticeKind::Steer.event("Use tabs."));
    summarise(&mut bench);
    fail(&mut bench, &[]);
    let sent = bench.sent();
    for kept in ["earlier output", "The follow-up.", "Use tabs.", "it is still wrong"] {
        assert!(sent.contains(kept), "no `{kept}` in {sent}");
    }
    assert!(!sent.contains("later output") && !sent.contains("A summary."), "{sent}");
}

#[test]
fn a_new_attempt_needs_evidence_of_its_own_and_takes_the_next_model() {
    let mut bench = bench(|setup| {
        (setup.policy.require_evidence, setup.escalation) = (true, vec![ModelInfo::new("strong")])
    });
    bench.step("read_file", json!({}), "long ".repeat(2000));
    let before = bench.state.context_tokens();
    fail(&mut bench, &[]);
    let ask = bench.ask();
    assert_eq!((ask.must_call, ask.role, bench.state.attempt()), (true, Role::Escalated(0), 2));
    assert!(ask.input_tokens < before / 2);
}

#[test]
fn effects_that_stay_are_kept_through_a_summary() {
    let mut bench = bench(|_| {});
    fail(&mut bench, &["send_mail to: everyone"]);
    bench.step("read_file", json!({}), "output");
    bench.record(Event::Interrupted);
    bench.stop();
    bench.record(Event::CompactionAsked);
    bench.say("A summary.");
    bench.stop();
    assert!(!bench.sent().contains("starting attempt") && bench.sent().contains("to: everyone"));
}

#[test]
fn the_check_is_not_run_before_a_plan_is_approved_and_the_plan_serves_every_attempt() {
    let mut bench =
        bench(|setup| (setup.policy.plan_first, setup.check) = (true, Some("make".into())));
    bench.say("The plan.");
    assert!(matches!(bench.next(), Effect::Approve(_)));
    bench.record(Event::Answered { answer: Answer::Once });
    assert!(matches!(bench.next(), Effect::Baseline { .. }));
    bench.record(Event::baseline("make", CheckResult::new(false, Some(2)), "no rule"));
    fail(&mut bench, &[]);
    bench.ask();
    assert!(bench.sent().contains("The plan.") && bench.sent().contains("no rule"));
}
