//! Staying inside the window.

use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

fn small() -> Setup {
    let mut setup = setup();
    setup.model.context_window = 8_000;
    (setup.limits.steps, setup.limits.tool_calls) = (1000, 1000);
    setup
}

/// Takes `steps` bulky steps, and answers each request for a summary with `summary`.
fn work(bench: &mut Bench, steps: u32, summary: Option<&str>) {
    for _ in 0..steps {
        while matches!(bench.ask().purpose, Purpose::Summary(_)) {
            let ask = bench.ask();
            assert!(
                tokens::estimate(&bench.context.prompt_for(&ask, "").unwrap()) <= ask.input_tokens
            );
            match summary {
                Some(text) => _ = bench.say(text),
                None => bench.fail(ModelError::new(Fault::Overflow, "too long")),
            }
        }
        assert!(bench.ask().input_tokens <= 6_000);
        let step = bench.state.step();
        bench.step(
            "bash",
            json!({"command": format!("job {step}")}),
            format!("{step}\n{}", "some words ".repeat(150)),
        );
    }
}

fn compactions(bench: &Bench) -> Vec<bool> {
    let summaries = bench.events.iter().filter_map(|event| match event {
        Event::Compacted { summary, .. } => Some(summary.is_some()),
        _ => None,
    });
    summaries.collect()
}

#[test]
fn stubs_come_before_summaries_and_both_are_rare() {
    let mut bench = Bench::new(small());
    work(&mut bench, 100, Some("What happened."));
    let kinds = compactions(&bench);
    assert!(!kinds[0] && kinds.contains(&true) && kinds.len() <= 20, "{kinds:?}");
    assert!(bench.sent().contains("What happened."));
}

#[test]
fn the_requests_the_plan_and_the_changed_files_survive_even_without_a_summary() {
    let mut bench = Bench::new(small());
    let mut edited = Observation::new("Edited.");
    edited.changed = vec!["src/pay.py".into()];
    edited.plan = Some(vec![PlanItem::new("mend the rounding", PlanStatus::Done)]);
    bench.step("edit_file", json!({}), edited);
    bench.say("Done.");
    bench.stop();
    bench.record(Event::Resumed);
    bench.record(Event::User { text: "现在检查日志".into(), images: vec![] });
    bench.record(Event::User { text: "Go on.".into(), images: vec![] });
    bench.record(NoticeKind::Steer.event("skip the vendor folder"));
    work(&mut bench, 120, None);
    assert!(compactions(&bench).iter().filter(|summary| **summary).count() >= 2);
    for kept in [
        "The task.",
        "现在检查日志",
        "skip the vendor folder",
        "src/pay.py",
        "mend the rounding",
        "job 121",
    ] {
        assert!(bench.sent().contains(kept), "{kept}");
    }
    assert_eq!(bench.context.request(), "Go on.");
    let is_request =
        |message: &Message| matches!(message, Message::User { text, .. } if text == "现在检查日志");
    assert!(bench.context.messages().iter().any(is_request));
}

#[test]
fn the_state_stays_small_however_long_the_run() {
    let mut bench = Bench::new(small());
    work(&mut bench, 400, Some("So far."));
    assert!(serde_json::to_string(&bench.state).unwrap().len() < 8_000);
}

#[test]
fn an_overflow_compacts_and_retries_a_bounded_number_of_times() {
    let mut bench = Bench::new(setup());
    work(&mut bench, 8, None);
    let mut sizes = vec![];
    while let Effect::Ask(ask) = bench.next() {
        sizes.extend((ask.purpose == Purpose::Step).then_some(ask.input_tokens));
        bench.fail(ModelError::new(Fault::Overflow, "too long"));
    }
    assert!(sizes.len() == 4 && sizes[1] < sizes[0] / 2, "{sizes:?}");
    assert_eq!(bench.stop().reason, Reason::Failed);
}

#[test]
fn a_task_that_cannot_fit_is_refused_with_what_fills_the_window() {
    let stop = Bench::with_task(small(), &"长".repeat(10_000)).stop();
    assert_eq!((stop.reason, stop.usage.steps), (Reason::Failed, 0));
    assert!(stop.detail.unwrap().contains("12006 tokens of task"));
}

#[test]
fn a_cut_output_is_condensed_by_the_summary_model_or_else_stays_cut() {
    for works in [true, false] {
        let mut setup = setup();
        setup.summary_model = Some(ModelInfo::new("small"));
        let mut bench = Bench::new(setup);
        let mut cut = Observation::new("head and tail");
        cut.full_bytes = Some(90_000);
        bench.step("bash", json!({}), cut);
        assert_eq!(bench.ask().role, Role::Summary);
        match works {
            true => _ = bench.say("the gist"),
            false => bench.fail(ModelError::new(Fault::Transient, "down")),
        }
        assert_eq!(bench.ask().purpose, Purpose::Step);
        assert_eq!(
            (bench.sent().contains("the gist"), bench.sent().contains("head and tail")),
            (works, !works)
        );
    }
}

#[test]
fn compaction_on_request_summarises_and_stops_as_before() {
    let mut bench = Bench::new(small());
    work(&mut bench, 3, None);
    bench.say("Done.");
    bench.stop();
    bench.record(Event::CompactionAsked);
    bench.say("Three jobs ran.");
    assert_eq!(bench.stop().answer.unwrap(), "Done.");
    assert_eq!(bench.context.messages().len(), 2);
}

#[test]
fn a_digest_kept_step_by_step_equals_one_made_afresh() {
    let mut bench = Bench::new(small());
    let mut digests = std::collections::BTreeSet::new();
    for _ in 0..40 {
        work(&mut bench, 1, Some("So far."));
        let context = &bench.context;
        let afresh =
            Context::new(context.system(), context.tools().into(), context.messages().into());
        assert_eq!(context.digest(), afresh.digest());
        assert!(digests.insert(context.digest()));
    }
}

#[test]
fn one_overflow_early_in_a_run_does_not_cripple_it() {
    for steps in 0..6 {
        let mut bench = Bench::new(setup());
        (0..steps).for_each(|step| bench.step("bash", json!({"n": step}), "ok"));
        bench.fail(ModelError::new(Fault::Overflow, "too long"));
        work(&mut bench, 8, Some("So far."));
        assert!(compactions(&bench).len() <= 1, "{steps}");
    }
}

#[test]
fn a_count_that_stands_still_while_the_context_grows_is_not_believed() {
    let mut bench = Bench::new(setup());
    for step in 1..=12 {
        let mut reply = Reply::new(vec![Block::call("bash", json!({"n": step}))]);
        let ask = bench.ask();
        bench.request(ask);
        reply.usage = Usage::new(ask.input_tokens.min(4096), 10);
        bench.record(Event::Replied { purpose: Purpose::Step, step, reply });
        bench.run_call("1".repeat(1000).into(), 1);
    }
    assert!(bench.ask().input_tokens > 11_000);
}

#[test]
fn a_follow_up_that_cannot_fit_does_not_break_the_next_one() {
    let mut bench = Bench::new(small());
    bench.say("Done.");
    bench.stop();
    bench.record(Event::User { text: "长".repeat(10_000), images: vec![] });
    assert_eq!(bench.stop().reason, Reason::Failed);
    bench.record(Event::User { text: "Never mind that.".into(), images: vec![] });
    work(&mut bench, 1, Some("So far."));
    assert_eq!(bench.context.request(), "Never mind that.");
}

fn read_skill(bench: &mut Bench, path: &str, text: &str) {
    let mut page = Observation::new(text);
    page.facts.skill = Some(path.into());
    bench.step("read_file", json!({"path": path}), page);
}

#[test]
fn a_skill_survives_every_stub_and_summary_once_and_word_for_word() {
    for summary in [Some("What happened."), None] {
        let mut bench = Bench::new(small());
        let skill: String = (0..60).map(|rule| format!("Obey rule {rule}. ")).collect();
        read_skill(&mut bench, "release/SKILL.md", &skill);
        for _ in 0..100 {
            work(&mut bench, 1, summary);
            assert_eq!(bench.sent().matches(&skill).count(), 1);
        }
        let kinds = compactions(&bench);
        assert!(kinds.contains(&false) && kinds.iter().filter(|it| **it).count() > 1, "{kinds:?}");
    }
}

#[test]
fn a_skill_too_big_to_keep_is_named_so_that_it_is_read_again() {
    let mut bench = Bench::new(small());
    read_skill(&mut bench, "big/SKILL.md", &"Obey this rule. ".repeat(800));
    work(&mut bench, 40, Some("What happened."));
    assert!(bench.sent().contains("big/SKILL.md, which there is no room to keep"));
}
