//! Budgets and retries.

use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

fn limited(change: impl FnOnce(&mut Setup)) -> Bench {
    let mut setup = setup();
    change(&mut setup);
    Bench::new(setup)
}

/// Works until it is asked for its findings, and gives them.
fn work_to_the_end(bench: &mut Bench) -> Stop {
    while !bench.ask().must_answer {
        bench.reply(vec![Block::call("bash", json!({"n": bench.state.step()}))]);
        bench.run_call("done".into(), 1000);
    }
    bench.say("So far, so good.");
    bench.stop()
}

#[test]
fn each_budget_asks_for_findings_in_time_and_stops_with_its_own_reason() {
    type Change = fn(&mut Setup);
    let cases: [(Reason, Change); 5] = [
        (Reason::MaxSteps, |setup| setup.limits.steps = 4),
        (Reason::MaxToolCalls, |setup| setup.limits.tool_calls = 3),
        (Reason::MaxTokens, |setup| setup.limits.tokens = 3000),
        (Reason::Timeout, |setup| setup.limits.time_ms = 20_000),
        (Reason::MaxCost, |setup| {
            (setup.model.price, setup.limits.cost_usd) =
                ("3,15".parse().ok(), Money::from_dollars(0.02));
        }),
    ];
    for (reason, change) in cases {
        let stop = work_to_the_end(&mut limited(change));
        assert_eq!((stop.reason, stop.answer.as_deref()), (reason, Some("So far, so good.")));
        assert!(stop.usage.steps > 2, "{reason} came too early");
    }
}

#[test]
fn the_output_cap_is_lowered_to_what_the_budget_covers() {
    let ask = limited(|setup| setup.limits.tokens = 500).ask();
    assert_eq!(ask.input_tokens + ask.max_output_tokens, 500);
}

#[test]
fn a_model_that_uses_all_of_its_output_is_still_asked_for_its_findings() {
    for limit in (5..60).map(|thousands| thousands * 1000) {
        let mut bench = limited(|setup| setup.limits.tokens = limit);
        while let ask @ Ask { must_answer: false, .. } = bench.ask() {
            bench.request(ask);
            let mut reply = Reply::new(vec![Block::call("bash", json!({"n": ask.step}))]);
            reply.usage = Usage::new(ask.input_tokens, ask.max_output_tokens.min(5000));
            bench.record(Event::Replied { purpose: Purpose::Step, step: ask.step, reply });
            bench.run_call("done".into(), 1);
        }
        assert!(bench.ask().max_output_tokens >= 200, "{limit}");
    }
}

#[test]
fn a_providers_count_far_above_ours_is_believed_for_the_budget() {
    let mut bench = limited(|setup| setup.limits.tokens = 150_000);
    let ask = bench.ask();
    bench.request(ask);
    let mut reply = Reply::new(vec![Block::call("bash", json!({}))]);
    reply.usage = Usage::new(100_000, 5);
    bench.record(Event::Replied { purpose: Purpose::Step, step: 1, reply });
    bench.run_call("done".into(), 1);
    assert_eq!(bench.stop().reason, Reason::MaxTokens);
}

#[test]
fn higher_limits_let_a_wrapped_up_run_go_on_and_equal_ones_do_not() {
    let mut bench = limited(|setup| setup.limits.steps = 3);
    work_to_the_end(&mut bench);
    bench.record(Event::Resumed);
    assert_eq!(bench.stop().reason, Reason::MaxSteps);
    bench.record(Event::Resumed);
    bench.record(Event::Configured { setup: Box::new(setup()) });
    bench.say("Finished.");
    assert_eq!(bench.stop().reason, Reason::Answered);
    assert_eq!(bench.notices().last(), Some(&NoticeKind::LimitsRaised));
}

#[test]
fn a_follow_up_has_budgets_of_its_own_and_the_usage_is_the_total() {
    let mut bench = limited(|setup| setup.limits.steps = 3);
    work_to_the_end(&mut bench);
    bench.record(Event::Resumed);
    bench.record(Event::User { text: "Go on.".into(), images: vec![] });
    assert_eq!(work_to_the_end(&mut bench).usage.steps, 6);
}

#[test]
fn retries_back_off_then_fall_back_then_give_up() {
    let mut bench = limited(|setup| {
        (setup.policy.retries, setup.fallback_model) = (2, Some(ModelInfo::new("spare")))
    });
    let mut sent = vec![];
    for _ in 0..6 {
        sent.push((bench.ask().role, bench.now));
        bench.fail(ModelError::new(Fault::Transient, "overloaded"));
    }
    let roles: Vec<Role> = sent.iter().map(|(role, _)| *role).collect();
    assert_eq!(roles, [[Role::Main; 3], [Role::Fallback; 3]].concat());
    assert!((250..=500).contains(&sent[1].1) && (500..=1000).contains(&(sent[2].1 - sent[1].1)));
    let stop = bench.stop();
    assert!(stop.reason == Reason::Failed && stop.detail.unwrap().contains("overloaded"));
}

#[test]
fn a_requested_wait_is_kept_but_not_past_the_deadline() {
    let mut bench = limited(|setup| setup.limits.time_ms = 15_000);
    let mut error = ModelError::new(Fault::Transient, "slow down");
    error.retry_after_ms = Some(10_000);
    bench.fail(error.clone());
    bench.fail(error);
    assert!((10_000..=11_000).contains(&bench.now));
    assert_eq!((bench.stop().reason, bench.now), (Reason::Timeout, 15_000));
}

#[test]
fn cached_input_is_charged_at_its_own_rate() {
    let mut price: Price = "3,15".parse().unwrap();
    price.cache_read = Money::from_dollars(0.3);
    let mut usage = Usage::new(1_000_000, 100_000);
    usage.cached_tokens = 900_000;
    assert_eq!(price.of(&usage), Money::from_dollars(0.3 + 0.27 + 1.5));
    assert!(["3", "a,b", "-1,2", "inf,1"].iter().all(|text| text.parse::<Price>().is_err()));
}

#[test]
fn a_reply_to_another_step_or_purpose_is_not_admitted() {
    let mut bench = Bench::new(setup());
    let ask = bench.ask();
    bench.request(ask);
    let replied = |purpose, step| Event::Replied { purpose, step, reply: Reply::default() };
    assert!(bench.state.admits(&replied(Purpose::Step, 1)));
    assert!(!bench.state.admits(&replied(Purpose::Step, u32::MAX)));
    assert!(!bench.state.admits(&replied(Purpose::Review, 1)));
}

#[test]
fn absurd_figures_in_a_journal_overflow_nothing() {
    let mut endless = setup();
    endless.limits.time_ms = u64::MAX;
    let mut slow = Bench::new(endless);
    let ask = slow.ask();
    slow.request(ask);
    slow.now = u64::MAX - 1;
    slow.record(Event::Replied { purpose: ask.purpose, step: ask.step, reply: Reply::default() });
    assert!(slow.ask().must_answer);

    let mut weary = Bench::new(setup());
    weary.record(Event::Retrying { attempt: u32::MAX, wait_ms: 0 });
    weary.fail(ModelError::new(Fault::Transient, "busy"));
    assert_eq!(weary.stop().reason, Reason::Failed);
}
