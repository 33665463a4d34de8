//! `windlass serve`, as a client in another language sees it.

mod client;
mod guards;

use std::sync::{Mutex, mpsc};

use rustix::process::Signal;
use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use self::client::{Server, TOKEN};
use crate::harness::{Finish, Project, eventually, is_running, piped};

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

fn write(path: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": "你好\n"}))
}

fn count(events: &[(u64, Value)], kind: &str) -> usize {
    events.iter().filter(|(_, event)| event["type"] == kind).count()
}

/// A model that plays each of its turns only when the test lets it.
fn gated(turns: Vec<Turn>) -> (Fake, mpsc::Sender<()>) {
    let (open, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    let fake = Fake::with(move |request| {
        let _ = gate.lock().unwrap().recv();
        turns[request.index].clone()
    });
    (fake, open)
}

#[test]
fn a_run_is_started_followed_continued_and_undone() {
    let fake = Fake::script([write("a.txt"), Turn::answer("写好了。"), Turn::answer("Yes.")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &[]);
    let run = server.run("写一个文件");
    let events = server.events(&run, None);
    let journal = std::fs::read_to_string(project.journal(&run)).unwrap();
    let records = journal.lines().map(|line| serde_json::from_str(line).unwrap());
    assert_eq!(events, Vec::from_iter((0..).zip(records)));
    assert_eq!(server.events(&run, Some(2)), events[3..]);
    assert_eq!(server.events(&run, Some(9999)), []);
    assert_eq!(server.status(&run)["answer"], "写好了。");

    let diff = server.get(&format!("runs/{run}/diff")).ok();
    assert!(diff["diff"].as_str().unwrap().contains("+你好"), "{diff}");
    assert_eq!(server.act(&run, "undo", json!({})).ok()["changed"], json!(["a.txt"]));
    assert!(!project.path("a.txt").exists());
    server.act(&run, "undo", json!({})).is(409, "no_change");
    server.act(&run, "redo", json!({})).ok();
    project.read("a.txt");

    server.act(&run, "send", json!({"message": "Sure?"})).ok();
    let later = server.events(&run, Some(events.len() as u64 - 1));
    assert_eq!((count(&later, "rewound"), &later.last().unwrap().1["answer"]), (2, &json!("Yes.")));
    let listed = server.get("runs").ok();
    assert_eq!((&listed["total"], &listed["runs"][0]["task"]), (&json!(1), &json!("写一个文件")));
    assert_eq!(server.get("runs?offset=1").ok()["runs"], json!([]));

    std::fs::write(project.path("a.txt"), "mine").unwrap();
    assert_eq!(server.act(&run, "undo", json!({})).ok()["kept"], json!(["a.txt"]));
    assert_eq!(project.read("a.txt"), "mine");
}

#[test]
fn the_python_example_approves_one_call_and_denies_another() {
    let fake = Fake::script([write("yes.txt"), write("no.txt"), Turn::answer("One of two.")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &["--approval", "ask"]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/client.py");
    let mut python = project.program("python3", &[example, &server.url(), "Go."]);
    python.env("WINDLASS_SERVER_TOKEN", TOKEN);
    assert_eq!(piped(python, b"y\nn\n").exits(0).says("write_file").stdout, "One of two.\n");
    assert_eq!(["yes.txt", "no.txt"].map(|name| project.path(name).exists()), [true, false]);
}

#[test]
fn steering_is_heard_even_if_it_comes_too_late() {
    let (fake, gate) = gated(vec![bash("true"), Turn::answer("One."), Turn::answer("Two.")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &[]);
    let run = server.run("Go.");
    for (request, message) in [(1, "Be quick."), (2, "And in French.")] {
        fake.wait_for(request);
        server.act(&run, "steer", json!({"message": message})).ok();
        server.act(&run, "send", json!({"message": "More."})).is(409, "working");
        gate.send(()).unwrap();
    }
    gate.send(()).unwrap();
    let events = json!(server.events(&run, None)).to_string();
    assert!(events.contains("Be quick.") && events.contains("And in French."), "{events}");
    assert_eq!(server.status(&run)["answer"], "Two.");
    server.act(&run, "steer", json!({"message": "Late."})).is(409, "not_working");
    server.act(&run, "approve", json!({})).is(409, "not_asking");
}

#[test]
fn a_run_outlives_its_reader_and_stops_at_an_interrupt() {
    let fake = Fake::script([bash("sleep 7001"), Turn::answer("Done.")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &[]);
    let run = server.run("Go.");
    drop(server.send("GET", &format!("runs/{run}/events"), &[], b""));
    eventually("the command runs", || is_running("sleep 7001"));
    assert_eq!(server.status(&run)["status"], "running");
    assert_eq!(server.act(&run, "interrupt", json!({})).ok()["status"], "interrupted");
    assert!(!is_running("sleep 7001"));
    server.act(&run, "resume", json!({})).ok();
    assert_eq!(server.events(&run, None).pop().unwrap().1["answer"], "Done.");
}

#[test]
fn a_run_goes_on_under_the_next_server_and_repeats_nothing() {
    for (signal, sleep) in [(Signal::KILL, "sleep 7002"), (Signal::TERM, "sleep 7003")] {
        let work = bash(&format!("echo once >> log; {sleep}"));
        let leave = Turn::call("bash", json!({"command": "true", "outside_sandbox": true}));
        let fake = Fake::script([work, leave, Turn::answer("Done.")]);
        let project = Project::new();
        let server = Server::start(&project, &fake, &[]);
        let asked = json!({"task": "Go.", "options": {"max_steps": 7}});
        let run = server.post("runs", asked).ok()["run"].as_str().unwrap().to_owned();
        eventually("the command runs", || project.path("log").exists() && is_running(sleep));
        server.end(signal);
        eventually("the command ends", || !is_running(sleep));

        let server = Server::start(&project, &fake, &[]);
        let events = server.events(&run, None);
        assert_eq!((count(&events, "resumed"), count(&events, "asked")), (1, 0));
        assert_eq!((count(&events, "configured"), count(&events, "stopped")), (0, 1));
        assert_eq!(server.status(&run)["answer"], "Done.");
        assert_eq!(project.read("log"), "once\n");
    }
}

#[test]
fn a_run_that_the_next_server_may_not_take_up_says_why() {
    let (fake, project) = (Fake::script([Turn::silence()]), Project::new());
    let server = Server::start(&project, &fake, &[]);
    let run = server.post("runs", json!({"task": "Go.", "options": {"max_steps": 7}})).ok();
    let run = run["run"].as_str().unwrap();
    server.end(Signal::KILL);
    let server = Server::start(&project, &fake, &["--max-steps", "3"]);
    server.events(run, None);
    let status = server.status(run);
    assert_eq!(status["status"], "unfinished");
    assert!(status["detail"].as_str().unwrap().contains("--max-steps"), "{status}");
}

#[test]
fn jobs_last_until_their_run_is_closed_or_must_make_room() {
    let job = |command| Turn::call("bash", json!({"command": command, "background": true}));
    let [one, two] = ["sleep 7004", "sleep 7005"];
    let done = || Turn::answer("Done.");
    let fake = Fake::script([job(one), done(), job(two), done(), Turn::silence()]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &["--max-runs", "1"]);
    let first = server.run("One.");
    server.events(&first, None);
    assert!(is_running(one));
    let second = server.run("Two.");
    server.events(&second, None);
    assert!(!is_running(one) && is_running(two));
    let ended = server.act(&second, "close", json!({})).ok();
    assert!(ended["ended"][0].as_str().unwrap().contains(two) && !is_running(two), "{ended}");

    server.act(&first, "send", json!({"message": "Again."})).ok();
    server.post("runs", json!({"task": "Three."})).is(429, "too_many_runs");
    assert_eq!(server.get("runs").ok()["total"], 2);
}

#[test]
fn a_clients_run_stays_in_the_sandbox_when_the_command_resumes_it() {
    let leave = || Turn::call("bash", json!({"command": "touch ../out", "outside_sandbox": true}));
    let done = || Turn::answer("Done.");
    let (fake, project) =
        (Fake::script([done(), leave(), done(), leave(), done()]), Project::new());
    let server = Server::start(&project, &fake, &[]);
    let run = server.run("Go.");
    server.events(&run, None);
    server.end(Signal::TERM);
    for _ in 0..2 {
        let outcome = project.command(&["resume", &run, "More.", "--json"]).finish().exits(0);
        assert!(outcome.stdout.contains("no command leaves the sandbox"), "{}", outcome.stdout);
    }
}

#[test]
fn an_answer_that_names_its_call_answers_no_other() {
    let fake = Fake::script([write("a.txt"), write("b.txt"), Turn::answer("Done.")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &["--approval", "ask"]);
    let run = server.run("Go.");
    server.events(&run, None);
    server.act(&run, "approve", json!({"call": "1.1"})).ok();
    server.events(&run, None);
    for action in ["approve", "deny"] {
        server.act(&run, action, json!({"call": "1.1"})).is(409, "not_asking");
    }
    assert_eq!(server.status(&run)["waiting"]["call"]["id"], "2.1");
    assert_eq!(["a.txt", "b.txt"].map(|name| project.path(name).exists()), [true, false]);
}

#[test]
fn a_diff_takes_no_place_from_another_run() {
    let fake = Fake::script([write("a.txt"), Turn::answer("Done."), bash("sleep 7009")]);
    let project = Project::new();
    let server = Server::start(&project, &fake, &["--max-runs", "1"]);
    let first = server.run("Write.");
    server.events(&first, None);
    let second = server.run("Wait.");
    eventually("the command runs", || is_running("sleep 7009"));
    let diff = server.get(&format!("runs/{first}/diff")).ok();
    assert!(diff["diff"].as_str().unwrap().contains("a.txt"), "{diff}");
    assert_eq!(server.act(&second, "interrupt", json!({})).ok()["status"], "interrupted");
}
