//! What a worker's operator has not allowed, no run gets.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use windlass_fake::Turn;

use crate::fleet::{Fleet, KEY, bash, by_step};

#[test]
fn a_run_that_asks_for_more_is_refused_and_nothing_starts() {
    let Some(fleet) = Fleet::new(by_step([Turn::answer("Done.")])) else { return };
    let _worker = fleet.worker(&["--approval", "ask", "--allow-model", "compatible/other"]);
    std::os::unix::fs::symlink(fleet.path("home"), fleet.path("work/link")).unwrap();
    for (args, said) in [
        (&["--approval", "auto"][..], "--approval"),
        (&["--no-sandbox", "--detach"], "--no-sandbox"),
        (&["--base-url", "http://elsewhere.invalid"], "--base-url"),
        (&["-m", "deepseek/deepseek-flash"], "--allow-model"),
        (&["-C", "absent"], "no workspace"),
        (&["-C", ".."], "no workspace"),
        (&["-C", "link"], "no workspace"),
    ] {
        fleet.client(&[&["run", "--json", "Go"], args].concat()).exits(2).says(said);
    }
    assert_eq!((fleet.fake.count(), fleet.path("shared/runs").exists()), (0, false));
    fleet.client(&["run", "-m", "compatible/other", "--approval", "read-only", "Go"]).exits(0);
}

#[test]
fn no_approval_lifts_the_workers_sandbox() {
    let leave = json!({"command": "touch ../escaped", "outside_sandbox": true});
    let Some(fleet) = Fleet::new(by_step([Turn::call("bash", leave), Turn::answer("No.")])) else {
        return;
    };
    let _worker = fleet.worker(&[]);
    fleet.client(&["run", "Leave"]).exits(0).says("no command leaves the sandbox");
    assert!(!fleet.path("escaped").exists());
}

/// All the payloads of a history, decoded.
fn payloads(history: &Value) -> String {
    match history {
        Value::Object(fields) if fields.contains_key("metadata") && fields.contains_key("data") => {
            let data = BASE64_STANDARD.decode(history["data"].as_str().unwrap()).unwrap();
            String::from_utf8(data).unwrap()
        }
        Value::Object(fields) => fields.values().map(payloads).collect(),
        Value::Array(items) => items.iter().map(payloads).collect(),
        _ => String::new(),
    }
}

#[test]
fn keys_stay_out_of_the_history_and_of_commands() {
    let turns = [bash("cat leak; env"), Turn::error(401, &format!("the key {KEY} is wrong"))];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    std::fs::write(fleet.path("work/leak"), format!("found {KEY}\n")).unwrap();
    let mut worker = fleet.program(env!("CARGO_BIN_EXE_windlass-temporal"), "shared");
    worker.args(["worker", "--tls=false"]).env("TEMPORAL_API_KEY", "dummy-key-of-temporal");
    let _worker = fleet.worker_from(worker, &[]);
    let run = fleet.client(&["run", "--json", "Look"]).exits(1).id();
    assert!(fleet.fake.requests()[0].header("authorization").unwrap().contains(KEY));

    let history = fleet.temporal("show", &run);
    let history = payloads(&serde_json::from_str(&history).unwrap()) + &history;
    assert!(history.contains("found [REDACTED]") && history.contains("WINDLASS_TASK_QUEUE="));
    assert!(!history.contains("dummy-key") && !history.contains("TEMPORAL_API_KEY"));
}
