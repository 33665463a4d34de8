//! What a provider's faults and bills do to a run.

use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

fn with_fallback() -> Bench {
    let mut setup = setup();
    setup.fallback_model = Some(ModelInfo::new("other/model"));
    Bench::new(setup)
}

fn transient(retry: Retry) -> ModelError {
    let mut error = ModelError::new(Fault::Transient, "slow down");
    error.retry = retry;
    error
}

#[test]
fn the_default_retries_outlast_a_limit_by_the_minute() {
    let mut bench = Bench::new(setup());
    for _ in 0..Policy::default().retries {
        bench.fail(transient(Retry::OverAMinute));
    }
    bench.ask();
    assert!((60_000..70_000).contains(&bench.now), "{}", bench.now);
}

#[test]
fn a_fault_that_will_not_pass_goes_to_the_fallback_at_once_or_ends_the_run() {
    let mut bench = with_fallback();
    bench.fail(transient(Retry::Never));
    assert_eq!((bench.ask().role, bench.now), (Role::Fallback, 0));
    bench.fail(transient(Retry::Never));
    assert_eq!((bench.stop().reason, bench.now), (Reason::Failed, 0));
}

#[test]
fn neither_a_policy_stop_nor_a_spent_cap_goes_to_the_fallback() {
    for (fault, reason) in [(Fault::Policy, Reason::Failed), (Fault::CostCap, Reason::MaxCost)] {
        let mut bench = with_fallback();
        bench.fail(ModelError::new(fault, "no"));
        assert_eq!(bench.stop().reason, reason);
    }
}

#[test]
fn a_policy_stop_in_a_summary_ends_the_run_too() {
    let mut setup = setup();
    setup.summary_model = Some(ModelInfo::new("small/model"));
    let mut bench = Bench::new(setup);
    let mut long = Observation::new("the start");
    long.full_bytes = Some(1 << 20);
    bench.step("read_file", json!({}), long);
    assert_ne!(bench.ask().purpose, Purpose::Step);
    bench.fail(ModelError::new(Fault::Policy, "no"));
    assert_eq!(bench.stop().reason, Reason::Failed);
}

#[test]
fn a_filter_on_the_input_names_the_step_to_fork_from() {
    let refused = |steps: u32| {
        let mut bench = Bench::new(setup());
        (0..steps)
            .for_each(|at| bench.step("read_file", json!({"path": at}), format!("text {at}")));
        bench.fail(ModelError::new(Fault::Filtered, "refused"));
        bench.stop().detail.unwrap()
    };
    assert!(refused(3).contains("step 3") && refused(3).contains("`windlass fork run --at 2 "));
    assert!(refused(0).contains("the task") && !refused(0).contains("fork"));
}

#[test]
fn the_cap_on_money_allows_for_the_tier_that_a_request_falls_in() {
    let base: Price = "1,1".parse().unwrap();
    let price = [40, 10, 30, 20].into_iter().fold(base, |price, above| {
        price.above(above * 1000, format!("{above},{above}").parse().unwrap())
    });
    let rate = |input: u64| price.of(&Usage::new(input, 0)).dollars() * 1e6 / input as f64;
    assert_eq!(
        [10_000, 10_001, 30_001, 50_000].map(|it| rate(it).round()),
        [1.0, 20.0, 30.0, 40.0]
    );
    assert_eq!(price.output_for(Money::from_dollars(2.4), 50_000), 10_000);
    let written = json!({"input": 1.0, "output": 1.0, "cache_read": 1.0, "cache_write": 1.0});
    assert_eq!((json!(base), serde_json::from_value(json!(price)).unwrap()), (written, price));
}

#[test]
fn what_the_provider_billed_counts_in_place_of_the_price() {
    let mut setup = setup();
    setup.model.price = "1,1".parse().ok();
    let mut bench = Bench::new(setup);
    let ask = bench.ask();
    bench.request(ask);
    let mut reply = Reply::new(vec![Block::call("read_file", json!({}))]);
    reply.usage = Usage::new(10, 10);
    reply.usage.cost_usd = Some(Money::from_dollars(11.0));
    bench.record(Event::Replied { purpose: ask.purpose, step: ask.step, reply });
    bench.run_call("text".into(), 1);
    let stop = bench.stop();
    assert_eq!(
        (stop.reason, stop.usage.cost_usd),
        (Reason::MaxCost, Some(Money::from_dollars(11.0)))
    );
}
