//! Many runs under fire, and one long run. `scripts/temporal-runs` has them at full size.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use windlass_fake::{Fake, Turn};

use crate::fleet::{Fleet, Outcome, Process, bash, eventually};

fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |size| size.parse().unwrap())
}

/// A server of the test's own, which keeps its data through a restart.
fn server(fleet: &Fleet) -> Process {
    let port = fleet.address.rsplit(':').next().unwrap();
    let mut start = fleet.program(&fleet.cli, "client");
    start.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]);
    start.args(["--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"]);
    start
        .arg("--db-filename")
        .arg(fleet.path("temporal.db"))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let server = Process(start.spawn().unwrap());
    // It lists workflows a little before it can start one.
    let mut probe = fleet.program(&fleet.cli, "client");
    probe.args([
        "workflow",
        "start",
        "--type",
        "probe",
        "--task-queue",
        "probe",
        "--address",
        &fleet.address,
    ]);
    eventually("the server started", || probe.output().unwrap().status.success());
    server
}

/// Runs of ten steps on three workers. Each of the first nine appends a line to a file.
fn many_runs(runs: usize, kills: usize) {
    let fake = Fake::builder().forget_requests().with(|request| match request.replies() {
        step @ ..9 => bash(&format!("echo {}.1 >> effects", step + 1)),
        _ => Turn::answer("Done."),
    });
    let Some(mut fleet) = Fleet::new(fake) else { return };
    let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    fleet.address = free.to_string();
    let mut temporal = Some(server(&fleet));
    let mut workers: Vec<Process> = (0..3).map(|_| fleet.worker(&[])).collect();

    let began = Instant::now();
    let mut random = fastrand::Rng::with_seed(1);
    let start = |number: usize| {
        std::fs::create_dir(fleet.path(&format!("work/{number}"))).unwrap();
        fleet.spawn(&["run", "--detach", "-C", &number.to_string(), "Count"])
    };
    let clients: Vec<_> = (0..runs).map(start).collect();
    let ids: Vec<String> = clients
        .into_iter()
        .map(|client| Outcome::of(client).exits(0).stdout.trim().into())
        .collect();
    let reach = |requests: usize| {
        (1..=requests)
            .for_each(|count| eventually("the runs went on", || fleet.fake.count() >= count))
    };
    for kill in 1..=kills {
        reach(runs * 10 * kill / (kills + 2));
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
        drop(workers.remove(0));
        workers.push(fleet.worker(&[]));
        if kill == kills.div_ceil(2) {
            eventually("the new worker is up", || {
                fleet.read("workers.log").matches("serving").count() == 3 + kill
            });
            drop(temporal.take());
            temporal = Some(server(&fleet));
        }
    }

    reach(runs * 10);
    let journal = |id: &String| fleet.read(&format!("shared/runs/{id}/journal.jsonl"));
    ids.iter()
        .for_each(|id| eventually("a run stopped", || journal(id).contains(r#""type":"stopped""#)));
    let seconds = began.elapsed().as_secs_f64();
    let (mut lost_calls, mut lost_requests) = (0, 0);
    for (number, id) in ids.iter().enumerate() {
        let outcome = fleet.client(&["watch", id, "--json"]).exits(0);
        assert_eq!(outcome.stop()["usage"]["steps"], 10);
        let effects = fleet.read(&format!("work/{number}/effects"));
        let done: BTreeSet<&str> = effects.lines().collect();
        assert_eq!(done.len(), effects.lines().count(), "doubled in run {id}:\n{effects}");
        let events = outcome.events();
        let observed: Vec<&Value> =
            events.iter().filter(|event| event["type"] == "observed").collect();
        assert_eq!(observed.len(), 9);
        for event in observed {
            let is_lost = event["observation"]["error"] == "INTERRUPTED";
            assert!(is_lost || done.contains(event["call"].as_str().unwrap()), "{event}");
            lost_calls += usize::from(is_lost);
        }
        lost_requests += events.iter().filter(|event| event["type"] == "resumed").count();
    }
    println!(
        "{runs} runs of 10 scripted steps, {kills} workers killed: {seconds:.1} s, {:.1} steps a second; \
         {lost_calls} calls and {lost_requests} requests were cut off",
        runs as f64 * 10.0 / seconds
    );
    drop((workers, temporal));
}

#[test]
fn no_run_is_lost_and_no_effect_doubled_while_workers_and_the_server_are_killed() {
    many_runs(size("RUNS", 12), size("KILLS", 2));
}

#[test]
fn a_long_run_continues_as_new_with_small_inputs() {
    let steps = size("STEPS", 130);
    let step = std::sync::atomic::AtomicUsize::new(1);
    let fake = Fake::builder().forget_requests().with(move |request| {
        if request.tool_names().is_empty() {
            return Turn::answer("The count is under way.");
        }
        match step.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            step if step < steps => {
                bash(&format!("echo {step} >> effects; seq {step} {}", step + 200))
            }
            _ => Turn::answer("Done."),
        }
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let budgets = ["--max-steps", "9999", "--max-tool-calls", "9999", "--max-tokens", "999999999"];
    let _worker = fleet.worker(&[&budgets[..], &["--price", "0,0"]].concat());
    let began = Instant::now();
    let outcome = fleet.client(&["run", "--json", "--context-window", "32000", "Count"]).exits(0);
    let seconds = began.elapsed().as_secs_f64();
    let run = outcome.id();
    assert!(outcome.kinds().contains(&"compacted".into()));
    assert!(
        fleet.read("work/effects").lines().map(|line| line.parse::<usize>().unwrap()).eq(1..steps)
    );

    let history: Value = serde_json::from_str(&fleet.temporal("show", &run)).unwrap();
    let events = history["events"].as_array().unwrap();
    assert!(
        events[0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"].is_string()
    );
    let inputs = events
        .iter()
        .map(|event| event["activityTaskScheduledEventAttributes"]["input"].to_string());
    assert!(inputs.map(|input| input.len()).max().unwrap() < 30_000);
    assert_eq!(fleet.client(&["watch", &run, "--json"]).exits(0).stdout, outcome.stdout);
    assert_eq!(fleet.replay(&run).steps as usize, steps);
    println!(
        "one run of {steps} scripted steps: {seconds:.1} s, {:.0} ms a step",
        seconds * 1000.0 / steps as f64
    );
}
