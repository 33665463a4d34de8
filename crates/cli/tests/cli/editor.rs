//! `windlass acp`, driven by the protocol's official Python client.

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Project, is_running, piped};

/// What an editor hears while it takes `actions`, or `None` where the client is not installed.
fn heard(project: &Project, fake: &Fake, actions: Value) -> Option<Vec<Value>> {
    let Some(python) = std::env::var_os("WINDLASS_TEST_PYTHON") else {
        windlass_fake::skip("set WINDLASS_TEST_PYTHON to a Python that has agent-client-protocol");
        return None;
    };
    let agent = project.command(&[
        "acp",
        "-m",
        "compatible/scripted",
        "--base-url",
        &fake.url(),
        "--approval",
        "ask",
    ]);
    let editor = project.through(
        python,
        &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/editor.py")],
        &agent,
    );
    Some(piped(editor, actions.to_string().as_bytes()).exits(0).events())
}

fn all<'a>(heard: &'a [Value], kind: &str) -> Vec<&'a Value> {
    heard.iter().filter(|item| item["heard"] == kind).collect()
}

fn text(heard: &[Value], kind: &str) -> String {
    all(heard, kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
}

#[test]
fn an_editor_sees_the_stream_the_plan_and_the_diff_approves_and_loads_the_run_later() {
    let project = Project::new().file("a.py", "x = 1\n");
    let edit = |new: &str| Turn::call("edit_file", json!({"path": "a.py", "old": "1", "new": new}));
    let plan = Turn::call("update_plan", json!({"plan": [{"step": "改 x", "status": "done"}]}));
    let turns = [
        plan.thinking("Hm."),
        edit("9"),
        Turn::answer("Refused. "),
        edit("2"),
        Turn::answer("改好了"),
        Turn::answer("Again."),
    ];
    let fake = Fake::script(turns);
    let actions = json!([{"prompt": "Nine.", "choose": "reject_once"}, {"prompt": "Two.", "choose": "allow_once"}]);
    let Some(first) = heard(&project, &fake, actions) else { return };
    assert_eq!(
        (text(&first, "agent_message_chunk"), text(&first, "agent_thought_chunk")),
        ("Refused. 改好了".into(), "Hm.".into())
    );
    assert_eq!(all(&first, "plan")[0]["entries"][0]["status"], "completed");
    let diff = json!({"type": "diff", "path": project.path("a.py"), "oldText": "x = 1\n", "newText": "x = 2\n"});
    let (asked, done) =
        (all(&first, "permission")[1], all(&first, "tool_call_update").pop().unwrap());
    assert_eq!((&asked["content"][1], &done["content"][0]), (&diff, &diff));
    assert_eq!((&asked["toolCallId"], &done["status"]), (&done["toolCallId"], &json!("completed")));
    assert_eq!(project.read("a.py"), "x = 2\n");

    let second =
        heard(&project, &fake, json!([{"load": first[0]["id"]}, {"prompt": "More."}])).unwrap();
    assert_eq!(text(&second, "user_message_chunk"), "Nine.Two.");
    assert_eq!(text(&second, "agent_message_chunk"), "Refused. 改好了Again.");
    assert_eq!(fake.requests()[5].user_texts(), ["Nine.", "Two.", "More."]);
}

#[test]
fn a_cancel_ends_the_command_and_keeps_the_session_and_a_failure_is_an_error() {
    let fake = Fake::script([
        Turn::call("bash", json!({"command": "sleep 3006"})),
        Turn::answer("Here."),
        Turn::error(401, "bad key"),
    ]);
    let actions = json!([{"prompt": "Wait.", "choose": "allow_once", "then": "cancel"}, {"prompt": "Well?"}, {"prompt": "And?"}]);
    let Some(heard) = heard(&Project::new(), &fake, actions) else { return };
    let reasons: Vec<&Value> = all(&heard, "stop").iter().map(|stop| &stop["reason"]).collect();
    assert_eq!(reasons, ["cancelled", "end_turn"]);
    assert!(all(&heard, "error")[0]["message"].as_str().unwrap().contains("bad key"));
    assert_eq!(all(&heard, "error")[0]["code"], -32000);
    assert!(!is_running("sleep 3006"));
}

#[test]
fn a_plan_is_approved_as_a_call_that_the_editor_knows() {
    let fake = Fake::script([Turn::answer("1. Look."), Turn::answer("Done.")]);
    let actions = json!([{"prompt": "Go.", "choose": "allow_once"}]);
    let Some(heard) = heard(&Project::new().config("plan = true"), &fake, actions) else { return };
    let [announced, asked, done] =
        ["tool_call", "permission", "tool_call_update"].map(|kind| all(&heard, kind)[0]);
    assert!(
        announced["toolCallId"] == asked["toolCallId"] && asked["toolCallId"] == done["toolCallId"]
    );
    assert_eq!((&done["status"], fake.count()), (&json!("completed"), 2));
}

#[test]
fn a_retried_reply_is_a_new_message_and_usage_is_reported() {
    let project = Project::new().config("price = '1,2'\ncontext_window = 50000");
    let fake =
        Fake::script([Turn::answer("Half a").cut(), Turn::answer("Whole.").usage(9000, 500)]);
    let Some(live) = heard(&project, &fake, json!([{"prompt": "Go."}])) else { return };
    let last_message = |heard: &[Value]| {
        let id = &all(heard, "agent_message_chunk").pop().unwrap()["messageId"];
        let own: Vec<Value> = heard.iter().filter(|it| it["messageId"] == *id).cloned().collect();
        (id.clone(), text(&own, "agent_message_chunk"))
    };
    assert!(text(&live, "agent_message_chunk").starts_with("Half"));
    assert_eq!(last_message(&live).1, "Whole.");
    let usage = all(&live, "usage_update").pop().unwrap();
    assert_eq!((&usage["size"], &usage["cost"]["currency"]), (&json!(50000), &json!("USD")));
    assert_eq!(usage["used"], 9500);
    assert!(usage["cost"]["amount"].as_f64().unwrap() >= 0.01, "{usage}");

    let loaded = heard(&project, &fake, json!([{"load": live[0]["id"]}])).unwrap();
    assert_eq!(last_message(&loaded), last_message(&live));
    assert_eq!(all(&loaded, "usage_update").pop(), Some(usage));
}

#[test]
fn sessions_are_listed_and_closed_and_each_error_has_its_code() {
    let project = Project::new();
    let fake = Fake::script([Turn::call("bash", json!({"command": "sleep 3007"}))]);
    let actions = json!([
        {"load": "absent"},
        {"prompt": "Go.", "cwd": "relative"},
        {"prompt": " "},
        {"prompt": "Wait.", "choose": "allow_once", "then": "close"},
        {"prompt": "Still there?"},
        {"list": {"cwd": project.path("")}},
        {"list": {"cwd": project.outside("home")}},
        {"list": {"cursor": "?"}},
    ]);
    let Some(heard) = heard(&project, &fake, actions) else { return };
    let codes: Value = all(&heard, "error").iter().map(|error| error["code"].clone()).collect();
    assert_eq!(codes, json!([-32002, -32602, -32602, -32002, -32602]));
    assert_eq!(all(&heard, "stop")[0]["reason"], "cancelled");
    assert!(!is_running("sleep 3007"));
    let (here, elsewhere) =
        (&all(&heard, "list")[0]["sessions"], &all(&heard, "list")[1]["sessions"]);
    assert_eq!(
        (&here[0]["sessionId"], &here[0]["title"]),
        (&all(&heard, "session")[0]["id"], &json!("Wait."))
    );
    assert!(here[0]["updatedAt"].as_str().unwrap().ends_with('Z') && *elsewhere == json!([]));
    let abilities = &all(&heard, "abilities")[0]["agentCapabilities"]["sessionCapabilities"];
    assert!(abilities["list"].is_object() && abilities["close"].is_object());
}

#[test]
fn the_model_asks_in_a_form_or_with_buttons() {
    let ask = || Turn::call("ask_user", json!({"question": "哪个?", "choices": ["甲", "乙"]}));
    let (project, fake) =
        (Project::new(), Fake::script((0..3).flat_map(|_| [ask(), Turn::answer("Ok.")])));
    let actions =
        json!([{"prompt": "1", "choose": "allow_once"}, {"prompt": "2", "choose": "reject_once"}]);
    let Some(buttons) = heard(&project, &fake, actions) else { return };
    assert!(all(&buttons, "permission")[0].to_string().contains("哪个?"));
    let actions = json!([{"prompt": "3", "fill": {"choice": "乙", "words": "for now"}}]);
    let form = heard(&project, &fake, actions).unwrap();
    assert!(all(&form, "form")[0].to_string().contains(r#"["甲","乙"]"#));
    let told = [1, 3, 5].map(|at| fake.requests()[at].last_text().to_owned());
    assert_eq!([&told[0], &told[2]], ["The user answered: 甲", "The user answered: 乙\nfor now"]);
    assert!(told[1].contains("in my next message"));
}

#[test]
fn an_editor_is_offered_the_commands_and_sees_output_while_it_comes() {
    let project = Project::new().file(".windlass/commands/check.md", "Check $ARGUMENTS.");
    let slow = Turn::call("bash", json!({"command": "echo early; sleep 600", "timeout_s": 3}));
    let fake = Fake::script([slow, Turn::answer("Checked.")]);
    let actions = json!([{"prompt": "/check a", "choose": "allow_once"}]);
    let Some(heard) = heard(&project, &fake, actions) else { return };
    assert_eq!(
        all(&heard, "available_commands_update")[0]["availableCommands"][0]["name"],
        "check"
    );
    assert_eq!(fake.requests()[0].last_text(), "Check a.");
    let is_live = |it: &&Value| it["status"].is_null() && it.to_string().contains("early");
    assert!(all(&heard, "tool_call_update").iter().any(is_live));
}
