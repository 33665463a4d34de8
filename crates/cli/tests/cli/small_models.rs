//! The help for a small model behind a server, which is scripted here.

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::Project;

/// The requests of a run on Ollama, which says that its model is of this `size`.
fn requests(size: &str, last: Turn, options: &[&str]) -> Vec<Value> {
    let project = Project::new()
        .file("deploy.yaml", "db: green.ini\n")
        .file("conf/green.ini", "host = heron\n");
    let model = json!({"name": "m", "context_length": 32_000, "details": {"parameter_size": size}});
    let script = [Turn::call("read_file", json!({"path": "deploy.yaml"})), last];
    let fake = Fake::builder().page("/api/ps", vec![json!({"models": [model]})]).script(script);
    let url = fake.url() + "/v1";
    let run = [&["run", "-m", "ollama/m", "--base-url", &url], options, &["Which host?"]].concat();
    assert_eq!(project.windlass(&run).exits(0).stdout.trim(), "heron");
    fake.requests().into_iter().map(|request| request.body).collect()
}

fn finish() -> Turn {
    Turn::call("finish", json!({"answer": "heron"}))
}

#[test]
fn a_model_that_its_server_calls_small_gets_the_help_unasked() {
    let sent = requests("3.1B", finish(), &[]);
    let tools = sent[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
    let plain =
        ["read_file", "search_files", "write_file", "edit_file", "bash", "give_up", "finish"];
    assert_eq!(tools.collect::<Vec<_>>(), plain);
    assert_eq!(sent[0]["tool_choice"], "required");
    assert!(sent[0]["messages"].to_string().contains(r"conf/green.ini\ndeploy.yaml"));
    assert!(sent[1]["messages"].to_string().contains("conf/green.ini may be related"));
}

#[test]
fn assist_sets_the_help_whatever_the_size() {
    let is_forced = |sent: &[Value]| sent[0]["tool_choice"] == "required";
    assert!(!is_forced(&requests("32B", Turn::answer("heron"), &[])));
    assert!(!is_forced(&requests("494.03M", Turn::answer("heron"), &["--assist", "off"])));
    assert!(!is_forced(&requests("32B", finish(), &["--assist", "prompt"])));
    let sent = requests("32B", finish(), &["--assist", "grammar"]);
    assert!(is_forced(&sent) && !sent[1].to_string().contains("may be related"));
}

#[test]
fn a_rule_against_reading_turns_the_leads_off() {
    let sent = requests("3.1B", finish(), &["--deny-rule", "read_file(conf/*)"]);
    assert!(!sent[1].to_string().contains("may be related"));
}

#[test]
fn the_line_that_a_failed_command_points_to_is_quoted() {
    let project = Project::new().file("days.txt", "Monday\nTuesdy\n");
    let check = json!({"command": "echo 'days.txt, line 2: no such day'; false"});
    let fake = Fake::script([Turn::call("bash", check), finish()]);
    project.run(&fake, &["--assist", "all", "Why does it fail?"]).exits(0);
    let sent = fake.requests()[1].body.to_string();
    assert!(sent.contains(r"Line 2 of days.txt is:\n```\nTuesdy\n```"), "{sent}");
}
