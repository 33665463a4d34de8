//! What the server refuses, and what it says of itself.

use serde_json::{Value, json};
use windlass::host::Options;
use windlass_fake::{Fake, Turn};

use super::bash;
use super::client::{Server, TOKEN};
use crate::harness::{Finish, Project};

#[test]
fn only_a_client_here_that_has_the_token_gets_in() {
    let (fake, project) = (Fake::script([]), Project::new());
    let server = Server::start(&project, &fake, &[]);
    assert_eq!(server.greeting["token"], Value::Null);
    for (header, value, status, error) in [
        ("Authorization", "", 401, "unauthorized"),
        ("Authorization", "Bearer dummy-server-toke", 401, "unauthorized"),
        ("Authorization", TOKEN, 401, "unauthorized"),
        ("Host", "", 403, "wrong_host"),
        ("Host", "example.test", 403, "wrong_host"),
        ("Host", "localhost.example.test:80", 403, "wrong_host"),
        ("Origin", "http://example.test", 403, "wrong_origin"),
        ("Origin", "http://127.0.0.1:1", 403, "wrong_origin"),
        ("Origin", "null", 403, "wrong_origin"),
    ] {
        for (method, path) in [("POST", "runs"), ("GET", "openapi.json"), ("GET", "absent")] {
            server.call(method, path, &[(header, value)], br#"{"task":"Go."}"#).is(status, error);
        }
    }
    let own = [("Host", "localhost:9"), ("Origin", "http://localhost:9")];
    assert_eq!(server.call("GET", "runs", &own, b"").ok()["total"], 0);

    let server = Server::of(&mut Server::command(&project, &fake, &[]));
    server.get("runs").is(401, "unauthorized");
    let token = format!("Bearer {}", server.greeting["token"].as_str().unwrap());
    server.call("GET", "runs", &[("Authorization", &token)], b"").ok();
}

#[test]
fn no_command_gets_the_token_however_short() {
    let fake = Fake::script([bash("echo \"[$WINDLASS_SERVER_TOKEN]\""), Turn::answer("Done.")]);
    let project = Project::new();
    let server =
        Server::of(Server::command(&project, &fake, &[]).env("WINDLASS_SERVER_TOKEN", "k"));
    server.call("POST", "runs", &[("Authorization", "Bearer k")], br#"{"task":"Go."}"#).ok();
    fake.wait_for(2);
    assert!(fake.requests()[1].results()[0].contains("[]"));
}

#[test]
fn a_client_can_narrow_the_servers_options_and_not_widen_them() {
    let fake = Fake::with(|request| bash(&format!("echo {}", request.index)));
    let project = Project::new().file("private/key.txt", "x");
    let project = project.file(".windlass/config.toml", "max_tool_calls = 9");
    let server = Server::start(&project, &fake, &["--max-steps", "3", "--hide", "private"]);
    for asked in [
        json!({"options": {"max_steps": 4}}),
        json!({"options": {"max_tool_calls": 10}}),
        json!({"options": {"max_cost": 11}}),
        json!({"options": {"timeout": "2h"}}),
        json!({"options": {"price": "0,0"}}),
        json!({"options": {"no_sandbox": true}}),
        json!({"options": {"model": "compatible/other"}}),
        json!({"options": {"hooks": [{"name": "a", "command": "true"}]}}),
        json!({"workspace": ".."}),
        json!({"workspace": "private"}),
    ] {
        let mut body = asked;
        body["task"] = "Go.".into();
        server.post("runs", body).is(403, "refused");
    }
    assert_eq!((fake.count(), &server.get("runs").ok()["total"]), (0, &json!(0)));

    let run = server.post("runs", json!({"task": "Go.", "options": {"max_steps": 1}})).ok();
    let run = run["run"].as_str().unwrap();
    let steps = || server.events(run, None).pop().unwrap().1["usage"]["steps"].clone();
    assert_eq!(steps(), 1);
    server.act(run, "resume", json!({"options": {"max_steps": 4}})).is(403, "refused");
    server.act(run, "resume", json!({"options": {"max_steps": 2}})).ok();
    assert_eq!(steps(), 2);
}

#[test]
fn a_server_knows_only_the_runs_that_were_served_in_its_workspaces() {
    let fake = Fake::with(|_| Turn::answer("Done."));
    let project = Project::new().file("a/x", "").file("b/x", "");
    let local = project.run(&fake, &["--json", "Mine."]).exits(0).id();
    let wide = Server::start(&project, &fake, &["--workspace", ".", "--allow-model", "compatible"]);
    let asked = json!({"task": "Go.", "workspace": "a", "options": {"model": "compatible/other"}});
    let run = wide.post("runs", asked).ok();
    let run = run["run"].as_str().unwrap();
    assert!(wide.status(run)["workspace"].as_str().unwrap().ends_with("work/a"));
    wide.post("runs", json!({"task": "Go.", "workspace": "a/../.."})).is(403, "refused");

    let narrow = Server::start(&project, &fake, &["-C", "b"]);
    for (server, run) in [(&wide, &*local), (&narrow, run), (&wide, &format!("..%2Fruns%2F{run}"))]
    {
        for path in ["", "/events", "/diff"] {
            server.get(&format!("runs/{run}{path}")).is(404, "not_found");
        }
        server.act(run, "undo", json!({})).is(404, "not_found");
    }
    assert_eq!([wide, narrow].map(|it| it.get("runs").ok()["total"].clone()), [1, 0]);
}

#[test]
fn a_named_agent_has_only_a_model_that_the_operator_offers() {
    let fake = Fake::with(|_| Turn::answer("Done."));
    let agent = |model| format!("---\nmodel: compatible/{model}\n---\nWork.");
    let project = Project::new()
        .file(".windlass/agents/dear.md", agent("dear"))
        .file(".windlass/agents/cheap.md", agent("cheap"));
    project.windlass(&["trust"]).exits(0);
    let server = Server::start(&project, &fake, &["--allow-model", "compatible/cheap"]);
    let start = |agent| server.post("runs", json!({"task": "Go.", "options": {"agent": agent}}));
    start("dear").is(403, "refused");
    server.events(start("cheap").ok()["run"].as_str().unwrap(), None);
    let [request] = &fake.requests()[..] else { panic!("{}", fake.count()) };
    let tools = request.body["tools"].to_string();
    assert_eq!(request.body["model"], "cheap");
    assert!(tools.contains(r#""enum":["cheap"]"#), "{tools}");
}

#[test]
fn a_wrong_request_gets_an_error_that_says_what_is_wrong() {
    let (fake, project) = (Fake::with(|_| Turn::answer("Done.")), Project::new());
    let server = Server::start(&project, &fake, &["--context-window", "8000"]);
    for (body, named) in [
        ("{", "EOF"),
        ("", "task"),
        (r#"{"task": " "}"#, "empty"),
        (r#"{"task": "Go.", "model": "a"}"#, "model"),
        (r#"{"task": "Go.", "options": {"max_step": 1}}"#, "max_step"),
        (r#"{"task": "Go.", "options": {"max_steps": 0}}"#, "max_steps"),
    ] {
        let message = server.call("POST", "runs", &[], body.as_bytes()).is(400, "invalid");
        assert!(message.contains(named), "{body}: {message}");
    }
    server.post("runs", json!({"task": "a ".repeat(3 << 20)})).is(413, "too_large");
    server.post("runs", json!({"task": "word ".repeat(20_000)})).is(413, "too_large");
    server.call("DELETE", "runs", &[], b"").is(405, "not_found");
    server.get("runs?limit=many").is(400, "invalid");
    assert_eq!(server.get("runs").ok()["total"], 0);

    let json = "\u{feff}{\"task\":\r\n\"你好\"}";
    let utf16: Vec<u8> = json.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [json.as_bytes(), &utf16] {
        let run = server.call("POST", "runs", &[], saved).ok();
        let run = run["run"].as_str().unwrap();
        assert_eq!(server.status(run)["task"], "你好");
        let last = [("Last-Event-ID", "x")];
        server.call("GET", &format!("runs/{run}/events"), &last, b"").is(400, "invalid");
    }
    let port = server.url().rsplit(':').next().unwrap().to_owned();
    project.windlass(&["serve", "--port", &port]).exits(1).says("--port");
    project.command(&["serve"]).env("WINDLASS_SERVER_TOKEN", "a b").finish().exits(2).says("ASCII");
}

#[test]
fn the_document_describes_operations_and_options_that_exist() {
    let (fake, project) = (Fake::script([]), Project::new());
    let server = Server::start(&project, &fake, &[]);
    let document = server.get("openapi.json").ok();
    let manual = include_str!("../../../../../docs/server.md");
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in ["get", "post"].into_iter().filter(|method| item[method].is_object()) {
            let operation = format!("`{} {}`", method.to_uppercase(), path.replace("{run}", "ID"));
            assert!(manual.contains(&operation), "{operation}");
        }
    }
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["Start"]["required"], json!(["task"]));
    for (key, schema) in schemas["Options"]["properties"].as_object().unwrap() {
        let samples = match schema["type"].as_str().unwrap() {
            "boolean" => json!([true]),
            "integer" => json!([1]),
            "number" => json!([0.5]),
            "array" => json!([["a"]]),
            _ => schema.get("enum").cloned().unwrap_or(json!([])),
        };
        for sample in samples.as_array().unwrap() {
            assert!(serde_json::from_value::<Options>(json!({key: sample})).is_ok(), "{key}");
        }
    }
}

#[test]
fn a_client_gets_no_hidden_file_as_a_database_and_no_more_tries_than_were_set() {
    let fake = Fake::with(|_| Turn::answer("Done."));
    let project = Project::new().file("pay.csv", "a,b\n1,2\n").file("open.csv", "a,b\n1,2\n");
    std::os::unix::fs::symlink("pay.csv", project.path("link.csv")).unwrap();
    let own = ["--hide", "pay.csv", "--attempts", "1", "--verify-rounds", "1", "--retries", "1"];
    let server = Server::start(&project, &fake, &own);
    let start = |options| server.post("runs", json!({"task": "Go.", "options": options}));
    start(json!({"db": ["pay.csv"]})).is(403, "refused");
    start(json!({"db": ["link.csv"]})).is(403, "refused");
    for option in ["attempts", "verify_rounds", "retries"] {
        start(json!({option: 2})).is(403, "refused");
    }
    start(json!({"db": ["open.csv"], "attempts": 1})).ok();
}
