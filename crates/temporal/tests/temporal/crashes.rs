//! Workers die, hang and are replaced, and the promises hold.

use prost::Message;
use rustix::process::Signal;
use serde_json::json;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, Url,
};
use temporalio_common::protos::temporal::api::history::v1::History;
use windlass_fake::{Fake, Turn};

use crate::fleet::{Fleet, Outcome, bash, by_step, eventually, signal};

const SLOW_WRITE: &str = "echo begun | tee -a effects; sleep 600";

/// Makes one call, and answers with its observation.
fn reporting(call: Turn) -> Fake {
    Fake::with(move |request| match request.results().last() {
        None => call.clone(),
        Some(result) => Turn::answer(*result),
    })
}

#[test]
fn a_write_that_loses_its_worker_may_have_partly_run_and_is_not_repeated() {
    let Some(fleet) = Fleet::new(reporting(bash(SLOW_WRITE))) else { return };
    let first = fleet.worker(&[]);
    let run = fleet.detach(&["Write"]);
    eventually("it printed", || !fleet.read(&format!("shared/runs/{run}/outputs/1.1")).is_empty());
    drop(first);
    let _second = fleet.worker(&[]);
    let answer = fleet.client(&["watch", &run]).exits(0).stdout;
    assert!(answer.contains("may have partly run") && answer.contains("begun"), "{answer}");
    assert_eq!(fleet.read("work/effects"), "begun\n");
}

#[test]
fn a_worker_that_hangs_and_wakes_adds_nothing_to_the_run() {
    let Some(fleet) = Fleet::new(reporting(bash(SLOW_WRITE))) else { return };
    let mut first = fleet.worker(&["--no-checkpoints"]);
    let run = fleet.detach(&["Write"]);
    eventually("it began", || !fleet.read("work/effects").is_empty());
    signal(&first.0, Signal::STOP);
    let _second = fleet.worker(&["--no-checkpoints"]);
    assert!(fleet.client(&["watch", &run]).exits(0).stdout.contains("may have partly run"));
    let journal = || fleet.read(&format!("shared/runs/{run}/journal.jsonl"));
    let before = journal();
    signal(&first.0, Signal::CONT);
    signal(&first.0, Signal::TERM);
    assert!(first.0.wait().unwrap().success());
    assert_eq!((journal(), fleet.read("work/effects")), (before, "begun\n".into()));
}

#[test]
fn a_model_call_that_loses_its_worker_is_charged_and_sent_again() {
    let fake = Fake::script([Turn::silence(), Turn::answer("Done.").usage(10, 1)]);
    let Some(fleet) = Fleet::new(fake) else { return };
    let first = fleet.worker(&[]);
    let client = fleet.spawn(&["run", "--json", "Think"]);
    fleet.fake.wait_for(1);
    drop(first);
    let _second = fleet.worker(&[]);
    let outcome = Outcome::of(client).exits(0);
    assert_eq!(
        outcome.kinds(),
        ["started", "requested", "resumed", "requested", "replied", "stopped"]
    );
    assert!(outcome.stop()["usage"]["input_tokens"].as_u64().unwrap() > 100);
    assert_eq!(fleet.replay(&outcome.id()).requests, 2);
}

#[test]
fn a_read_that_loses_its_worker_is_run_again() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let Some(fleet) =
        Fleet::new(reporting(Turn::call("http_get", json!({"url": format!("http://{host}/")}))))
    else {
        return;
    };
    let allowed = ["--allow-network", "--allow-host", &host];
    let first = fleet.worker(&allowed);
    let run = fleet.detach(&["Read"]);
    let _unanswered = listener.accept().unwrap();
    drop(first);
    let _second = fleet.worker(&allowed);
    let (mut again, _) = listener.accept().unwrap();
    let mut request = std::io::BufRead::lines(std::io::BufReader::new(&again));
    request.find(|line| line.as_ref().unwrap().is_empty());
    let page =
        "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: 10\r\n\r\nsecond try";
    std::io::Write::write_all(&mut again, page.as_bytes()).unwrap();
    assert!(fleet.client(&["watch", &run]).exits(0).stdout.contains("second try"));
}

#[test]
fn a_run_waits_for_approval_through_a_restart_of_every_worker() {
    let turns =
        [bash("echo yes >> effects"), bash("echo no >> effects"), bash("echo never >> effects")];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    let first = [(); 2].map(|()| fleet.worker(&["--approval", "ask", "--allow-host", "a.invalid"]));
    let run = fleet
        .client(&["run", "--json", "--allow-host", "a.invalid", "Write"])
        .exits(6)
        .says("windlass-temporal resume")
        .id();
    drop(first);
    assert!(fleet.temporal("describe", &run).contains("STATUS_RUNNING"));
    let _second = [(); 2].map(|()| fleet.worker(&["--approval", "ask"]));
    let watcher = fleet.spawn(&["watch", &run, "--json"]);

    fleet.client(&["resume", &run, "--approve", "--no-sandbox"]).exits(2).says("--no-sandbox");
    fleet.client(&["resume", &run, "--approve"]).exits(6).says("echo no");
    fleet.client(&["resume", &run, "--deny", "Not that"]).exits(6).says("Not that");
    fleet.client(&["cancel", &run]).exits(0);
    let watched = Outcome::of(watcher).exits(130);
    assert_eq!(watched.kinds().iter().filter(|kind| *kind == "stopped").count(), 4);
    assert_eq!(fleet.read("work/effects"), "yes\n");
}

#[test]
fn a_terminated_workflow_is_resumed_from_its_journal() {
    let Some(fleet) = Fleet::new(reporting(bash(SLOW_WRITE))) else { return };
    let _worker = fleet.worker(&[]);
    let run = fleet.detach(&["Write"]);
    eventually("it began", || !fleet.read("work/effects").is_empty());
    fleet.temporal("terminate", &run);
    fleet.client(&["watch", &run]).exits(1).says("terminated");
    assert!(fleet.client(&["resume", &run]).exits(0).stdout.contains("may have partly run"));
    assert_eq!(fleet.read("work/effects"), "begun\n");
}

#[tokio::main]
async fn history(address: &str, run: &str) -> History {
    let options = ConnectionOptions::new(Url::parse(&format!("http://{address}")).unwrap());
    let connection = Connection::connect(options.build()).await.unwrap();
    let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
    let history =
        client.get_workflow_handle::<UntypedWorkflow>(run).fetch_history(Default::default());
    History { events: history.into_events().await.unwrap() }
}

/// With `RECORD_HISTORY=FILE`, this saves the history that the workflow's own tests replay.
#[test]
fn one_run_survives_all_of_it() {
    let fake = Fake::with(|request| match (request.user_texts()[0], request.replies()) {
        ("Help", _) => Turn::answer("Helped."),
        _ if request.index == 0 => Turn::error(503, "overloaded"),
        (_, 0) => {
            Turn::call("list_files", json!({})).and_call("search_files", json!({"pattern": "a"}))
        }
        (_, 1) => Turn::call("delegate", json!({"task": "Help"})),
        (_, 2) => bash("git push"),
        (_, 3) => bash(SLOW_WRITE),
        _ => Turn::answer("Done."),
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let first = fleet.worker(&[]);
    let run = fleet.client(&["run", "--json", "--verify", "true", "Lead"]).exits(6).id();
    let client = fleet.spawn(&["resume", &run, "--deny"]);
    eventually("it began", || !fleet.read("work/effects").is_empty());
    fleet.client(&["steer", &run, "Be brief"]).exits(0);
    drop(first);
    let _second = fleet.worker(&[]);
    assert_eq!(Outcome::of(client).exits(0).stdout, "Done.\n");
    assert_eq!(fleet.replay(&run).steps, 5);
    if let Some(file) = std::env::var_os("RECORD_HISTORY") {
        std::fs::write(file, history(&fleet.address, &run).encode_to_vec()).unwrap();
    }
}
