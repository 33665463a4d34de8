//! Ten thousand seeded runs with hostile models, tools, people, clocks and crashes.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use windlass_core::*;

use crate::bench::{Bench, setup};

const RUNS: u64 = 10_000;
const MOST_EFFECTS: usize = 5_000;

/// The world around one run, with books of its own to hold the core's against.
struct World {
    rng: Rng,
    bench: Bench,
    running: Vec<(Call, Grant)>,
    starts: BTreeMap<CallId, u32>,
    steps: u64,
    calls: u64,
    tokens: u64,
    dollars: f64,
    began: u64,
    crashes: u32,
}

fn one_in(rng: &mut Rng, n: u32) -> bool {
    rng.u32(..n) == 0
}

fn hostile_setup(rng: &mut Rng) -> Setup {
    let mut setup = setup();
    let limits = &mut setup.limits;
    limits.steps = rng.u64(1..25);
    limits.tool_calls = rng.u64(0..50);
    limits.tokens = rng.choice([50, 2_000, 8_000, 30_000, 1_000_000, u64::MAX]).unwrap();
    limits.cost_usd = Money::from_dollars(rng.choice([0.0, 0.005, 0.03, 10.0, 10.0]).unwrap());
    limits.time_ms = rng.choice([0, 5_000, 60_000, 3_600_000, 3_600_000, u64::MAX]).unwrap();
    setup.model.context_window = rng.choice([100, 1_500, 3_000, 100_000]).unwrap();
    setup.model.price = rng.bool().then(|| "3,15".parse().unwrap());
    setup.fallback_model = one_in(rng, 4).then(|| setup.model.clone());
    setup.summary_model = one_in(rng, 4).then(|| setup.model.clone());
    setup.verifiers = vec!["verify".into(); rng.usize(..3)];
    (setup.check, setup.snapshots) = (setup.verifiers.first().cloned(), rng.bool());
    let policy = &mut setup.policy;
    (policy.attempts, policy.stall_repeats) = (if one_in(rng, 3) { 3 } else { 1 }, rng.u32(2..4));
    (policy.require_evidence, policy.review) = (one_in(rng, 3), one_in(rng, 3));
    (policy.plan_first, policy.retries) = (one_in(rng, 8), rng.u32(..3));
    setup
}

impl World {
    fn limits(&self) -> Limits {
        self.bench.state.setup().limits
    }

    fn cost(&self, input: u64, output: u64) -> f64 {
        self.bench
            .state
            .setup()
            .model
            .price
            .map_or(0.0, |_| (input as f64 * 3.0 + output as f64 * 15.0) / 1e6)
    }

    fn pay(&mut self, input: u64, output: u64) -> Usage {
        self.tokens += input + output;
        self.dollars += self.cost(input, output);
        Usage::new(input, output)
    }

    fn assert_in_time(&self) {
        assert!(self.bench.now - self.began < self.limits().time_ms, "started after the deadline");
    }

    fn ask(&mut self, ask: Ask) {
        self.assert_in_time();
        let (limits, window) = (self.limits(), self.bench.state.setup().model.context_window);
        assert!(self.running.is_empty(), "asked while calls were running");
        assert!(self.tokens + ask.input_tokens + ask.max_output_tokens <= limits.tokens);
        let most = self.dollars + self.cost(ask.input_tokens, ask.max_output_tokens);
        assert!(most <= limits.cost_usd.dollars() + 1e-9);
        assert!(ask.purpose != Purpose::Step || self.steps < limits.steps);
        assert!(ask.max_output_tokens > 0 && ask.input_tokens + ask.max_output_tokens <= window);
        for message in self.bench.context.messages() {
            if let Message::Step { observations, .. } = message {
                assert!(
                    observations.iter().all(|seen| !seen.text.is_empty()),
                    "a call lacks its result"
                );
            }
        }
        assert!(
            self.bench
                .context
                .messages()
                .iter()
                .any(|m| matches!(m, Message::User { text, .. } if text == "The task."))
        );
        self.bench.request(ask);
        self.bench.now += self.rng.choice([0, 10, 900, 20_000]).unwrap();
        if self.crashes > 0 && one_in(&mut self.rng, 30) {
            self.pay(ask.input_tokens, 0);
            return self.crash();
        }
        let output = self.rng.u64(..=ask.max_output_tokens.min(300));
        let usage = self.pay(ask.input_tokens, output);
        if one_in(&mut self.rng, 8) {
            let faults = [
                Fault::Transient,
                Fault::Transient,
                Fault::Transient,
                Fault::Overflow,
                Fault::Auth,
            ];
            let mut error = ModelError::new(self.rng.choice(faults).unwrap(), "no");
            error.retry_after_ms =
                self.rng.choice([None, Some(0), Some(9_000), Some(u64::MAX)]).unwrap();
            return self.bench.record(Event::ModelFailed { error, usage });
        }
        let mut reply = self.reply();
        reply.usage = usage;
        self.steps += u64::from(ask.purpose == Purpose::Step);
        self.bench.record(Event::Replied { purpose: ask.purpose, step: ask.step, reply });
    }

    fn reply(&mut self) -> Reply {
        let rng = &mut self.rng;
        let mut blocks =
            vec![Block::text(rng.choice(["", " ", "PASS", "FAIL: no", "好了"]).unwrap())];
        for _ in 0..rng.choice([0, 1, 1, 1, 1, 2, 3, 12]).unwrap() {
            let names =
                ["bash", "bash", "read_file", "read_file", "update_plan", "delegate", "nope"];
            let mut call = Block::call(rng.choice(names).unwrap(), json!({"n": rng.u8(..2)}));
            if let Block::Call(call) = &mut call {
                call.defect = one_in(rng, 15).then(|| "cut off".into());
            }
            blocks.push(call);
        }
        let mut reply = Reply::new(blocks);
        if one_in(rng, 8) {
            let ways = [
                Finish::Truncated,
                Finish::Paused,
                Finish::Looping,
                Finish::Unreadable("no".into()),
                Finish::Refused("no".into()),
            ];
            reply.finish = rng.choice(ways).unwrap();
        }
        reply
    }

    fn start(&mut self, call: Call, grant: Grant) {
        self.assert_in_time();
        let alone = self
            .running
            .iter()
            .all(|(other, _)| other.access == call.access && call.access != Access::Write);
        assert!(alone, "a call that writes ran beside another");
        match self.rng.u32(..if grant.admitted { 1 } else { 25 }) {
            1 => {
                let question = Question::new("risky", "all of it");
                return self.bench.record(Event::Asked {
                    call: Some(call.id),
                    args: None,
                    question,
                });
            }
            2 => {
                self.calls += 1;
                return self.bench.observe(&call, Observation::error(ErrorCode::Denied, "no"));
            }
            _ => {}
        }
        let starts = self.starts.entry(call.id).or_default();
        *starts += 1;
        assert!(*starts == 1 || call.access != Access::Write, "a side effect was repeated");
        self.calls += u64::from(*starts == 1);
        self.bench.start(&call, &grant);
        self.running.push((call, grant));
        let lent = self.running.iter().filter_map(|(_, grant)| grant.allowance);
        let (steps, calls) = lent.fold((self.steps, self.calls), |sum, share| {
            (sum.0 + share.steps, sum.1 + share.tool_calls)
        });
        assert!(calls <= self.limits().tool_calls && steps <= self.limits().steps);
    }

    fn finish_call(&mut self) {
        let (call, grant) = self.running.swap_remove(self.rng.usize(..self.running.len()));
        self.bench.now += self.rng.choice([0, 5, 700, 100_000]).unwrap();
        let mut observation = match self.rng.u32(..4) {
            0 => Observation::error(ErrorCode::CommandFailed, "exit code 1"),
            1 => Observation::new("1".repeat(grant.max_bytes.min(600))),
            _ => Observation::new("fine"),
        };
        observation.full_bytes = one_in(&mut self.rng, 10).then_some(50_000);
        if call.access == Access::Notes {
            observation.plan = Some(vec![PlanItem::new("do", PlanStatus::Pending)]);
        }
        if let Some(share) = grant.allowance {
            let mut spent = Totals::default();
            (spent.steps, spent.tool_calls) = (self.rng.u64(..=share.steps), share.tool_calls);
            spent.input_tokens = share.tokens.min(5_000);
            self.steps += spent.steps;
            self.calls += spent.tool_calls;
            self.tokens += spent.input_tokens;
            observation.spent = Some(spent);
        }
        self.bench.observe(&call, observation);
    }

    /// The process dies, and another takes over from the state's serialised form.
    fn crash(&mut self) {
        self.crashes -= 1;
        self.running.clear();
        self.bench.state =
            serde_json::from_value(serde_json::to_value(&self.bench.state).unwrap()).unwrap();
        self.bench.record(Event::Resumed);
    }

    fn run(&mut self) -> Stop {
        for _ in 0..MOST_EFFECTS {
            match self.rng.u32(..300) {
                0 => self.bench.record(Event::Interrupted),
                1..5 if self.crashes > 0 => self.crash(),
                _ => {}
            }
            match self.bench.state.next(self.bench.now) {
                Effect::Ask(ask) => self.ask(ask),
                Effect::Start(call, grant) => self.start(call, grant),
                Effect::Observe | Effect::Abort => self.finish_call(),
                Effect::Recover(call) => {
                    self.bench.observe(&call, Observation::error(ErrorCode::Interrupted, "lost"))
                }
                Effect::Approve(_) => {
                    let answers = [
                        Answer::Once,
                        Answer::Always,
                        Answer::No(String::new()),
                        Answer::No("no".into()),
                    ];
                    let answer = self.rng.choice(answers).filter(|_| !one_in(&mut self.rng, 4));
                    self.bench.record(
                        answer.map_or(Event::Unattended, |answer| Event::Answered { answer }),
                    );
                }
                Effect::Verify(..) => {
                    self.assert_in_time();
                    self.bench.record(Event::verified(
                        "verify",
                        if self.rng.bool() { Ok(()) } else { Err("no".into()) },
                    ));
                }
                Effect::Baseline { .. } => {
                    self.assert_in_time();
                    self.bench.record(Event::baseline(
                        "check",
                        CheckResult::new(false, None),
                        "no",
                    ));
                }
                Effect::Restore(_) => self.bench.record(Event::restored(vec![], &[], vec![])),
                Effect::Conclude(stop) => self.bench.record(Event::Stopped(stop)),
                Effect::Compact(compaction) => {
                    self.bench.record(self.bench.context.compact(&compaction))
                }
                Effect::Wait(until) => self.bench.now = until.min(self.bench.state.deadline_ms()),
                Effect::Record(event) => {
                    if let Event::Observed { observation, .. } = &event {
                        self.calls += u64::from(observation.error != Some(ErrorCode::NotRun));
                    }
                    self.bench.record(event);
                }
                Effect::Stop(stop) => return stop,
            }
        }
        panic!("the run did not end");
    }

    fn assert_each_call_has_one_observation(&self) {
        let (mut asked, mut observed) = (vec![], vec![]);
        for event in &self.bench.events {
            match event {
                Event::Replied { purpose: Purpose::Step, step, reply }
                    if !matches!(reply.finish, Finish::Looping | Finish::Refused(_)) =>
                {
                    asked.extend(
                        (1..=reply.calls().count() as u32)
                            .map(|index| CallId { step: *step, index }),
                    );
                }
                Event::Observed { call, .. } => observed.push(*call),
                _ => {}
            }
        }
        observed.sort();
        assert_eq!(asked, observed);
    }
}

#[test]
fn every_hostile_run_ends_within_its_budgets_with_one_observation_a_call() {
    let (mut reasons, mut most_attempts) = (BTreeSet::new(), 0);
    for seed in 0..RUNS {
        let mut rng = Rng::with_seed(seed);
        let bench = Bench::new(hostile_setup(&mut rng));
        let (running, starts) = Default::default();
        let mut world = World {
            rng,
            bench,
            running,
            starts,
            steps: 0,
            calls: 0,
            tokens: 0,
            dollars: 0.0,
            began: 0,
            crashes: 3,
        };
        let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for follow_up in [false, true] {
                if follow_up {
                    world.bench.record(Event::Resumed);
                    world.bench.record(Event::User { text: "More.".into(), images: vec![] });
                    (world.steps, world.calls, world.tokens, world.dollars) = (0, 0, 0, 0.0);
                    world.began = world.bench.now;
                }
                let mut stop = world.run();
                while stop.reason == Reason::AwaitingApproval {
                    reasons.insert(stop.reason.to_string());
                    world.bench.record(Event::Resumed);
                    stop = world.run();
                }
                reasons.insert(stop.reason.to_string());
                most_attempts = most_attempts.max(world.bench.state.attempt());
                world.assert_each_call_has_one_observation();
                let (spent, limits) = (world.bench.state.spent(), world.limits());
                assert_eq!(
                    (spent.steps, spent.tool_calls, spent.tokens()),
                    (world.steps, world.calls, world.tokens)
                );
                assert!(
                    spent.steps <= limits.steps
                        && spent.tool_calls <= limits.tool_calls
                        && spent.tokens() <= limits.tokens
                );
            }
        }));
        assert!(run.is_ok(), "seed {seed}");
    }
    assert_eq!(reasons.len(), 12, "some way to stop was never reached: {reasons:?}");
    assert!((2..=3).contains(&most_attempts), "{most_attempts}");
}
