//! What the menu allows after a given history. The model has random weights.

use llguidance::Matcher;
use serde_json::{Value, json};
use windlass_core::{Access, ErrorCode, Finish, Observation, ToolSpec};
use windlass_runtime::Request;

use super::*;
use crate::engine::synthetic;

fn tool(name: &str, argument: &str, access: Access) -> ToolSpec {
    let required = if name == "list_files" { vec![] } else { vec![argument] };
    let properties =
        json!({argument: {"type": "string"}, "offset": {"type": "integer", "minimum": 1}});
    ToolSpec::new(
        name,
        "Does it.",
        json!({"type": "object", "properties": properties, "required": required}),
        access,
    )
}

fn step(name: &str, args: Value, seen: impl Into<Observation>) -> Message {
    let reply = Reply::new(vec![Block::text("Next."), Block::call(name, args)]);
    Message::Step { step: 1, reply, observations: vec![seen.into()] }
}

fn cut(text: &str) -> Observation {
    let mut observation = Observation::new(text);
    observation.facts.cut = true;
    observation
}

fn user(text: &str) -> Message {
    Message::User { text: text.into(), images: vec![] }
}

fn ask(messages: &[Message]) -> Ask {
    let tools = vec![
        tool("list_files", "path", Access::Read),
        tool("read_file", "path", Access::Read),
        tool("write_file", "path", Access::Write),
        tool("bash", "command", Access::Write),
    ];
    Ask::from(Request::new(&Context::new("Be brief.", tools, messages.to_vec()), 2000))
}

fn listed() -> Vec<Message> {
    vec![
        user("看看logs/old.log的内容"),
        step("list_files", json!({}), "Makefile\nsrc/a b.py\n文档/说明.md"),
    ]
}

fn allows(ask: &Ask, action: Value) -> bool {
    thread_local!(static ENGINE: Engine = synthetic::engine("llama"));
    ENGINE.with(|engine| {
        let mut grammar: Matcher = grammar::compile(&Menu::new(ask), engine).unwrap();
        let tokens = grammar
            .tok_env()
            .unwrap()
            .tokenize(&json!({"thought": "I need to go on.", "action": action}).to_string());
        grammar.try_consume_tokens(&tokens).unwrap() == tokens.len()
    })
}

fn allows_path(messages: &[Message], tool: &str, path: &str) -> bool {
    allows(&ask(messages), json!({"name": tool, "args": {"path": path}}))
}

#[test]
fn the_first_move_lists_the_files_and_the_model_must_then_make_one_of_its_own() {
    let (mut engine, (reporter, _deltas)) = (synthetic::engine("llama"), Reporter::new());
    let reply = reply(&mut engine, &ask(&[user("Why?")]), &reporter).unwrap();
    let calls: Vec<_> = reply.calls().map(|call| (call.name.as_str(), &call.args)).collect();
    assert_eq!(calls, [("list_files", &json!({}))]);

    let look = Message::Step { step: 1, reply, observations: vec!["a.py".into()] };
    let ask = ask(&[user("Why?"), look]);
    assert!(!allows(&ask, json!({"name": "FINISH", "final_answer": "Because."})));
    assert!(allows(&ask, json!({"name": "read_file", "args": {"path": "a.py"}})));
    assert!(!allows(&ask, json!({"name": "read_file", "args": {"path": "a.py", "offset": 2}})));
    assert!(prompt::turns(&ask.context)[1].content.contains("files:\na.py"));
}

#[test]
fn only_listed_or_mentioned_files_can_be_read_but_any_can_be_written() {
    for path in ["Makefile", "src/a b.py", "文档/说明.md", "logs/old.log"] {
        assert!(allows_path(&listed(), "read_file", path), "{path}");
    }
    assert!(!allows_path(&listed(), "read_file", "app.py"));
    assert!(!allows_path(&listed(), "read_file", "src"));
    assert!(!allows_path(&listed(), "list_files", "src"));
    assert!(allows_path(&[listed(), vec![user("And now?")]].concat(), "list_files", "src"));
    assert!(allows_path(&listed(), "write_file", "app.py"));
}

#[test]
fn new_files_and_saved_outputs_become_readable() {
    let handle = windlass_core::CallId { step: 3, index: 1 }.handle();
    let mut messages = listed();
    messages.push(step("write_file", json!({"path": "NOTES"}), "Done."));
    messages.push(step(
        "bash",
        json!({"command": "make > out.txt"}),
        format!("[cut; read_file \"{handle}\"]"),
    ));
    for path in ["NOTES", "out.txt", &handle] {
        assert!(allows_path(&messages, "read_file", path), "{path}");
    }
}

#[test]
fn a_workspace_too_big_to_list_leaves_paths_free() {
    let messages = [user("Why?"), step("list_files", json!({}), cut("src/ (50000 files)"))];
    assert!(allows_path(&messages, "read_file", "src/deep/one.c"));
}

#[test]
fn a_file_is_read_again_only_if_there_is_more_or_something_may_have_changed() {
    let after = |text: Observation, then: &[Message]| {
        let read = step("read_file", json!({"path": "Makefile"}), text);
        allows_path(&[&listed(), &[read][..], then].concat(), "read_file", "Makefile")
    };
    let failed = Observation::error(ErrorCode::Denied, "no");
    assert!(!after("all:".into(), &[]));
    assert!(!after("all:".into(), &[step("write_file", json!({"path": "Makefile"}), failed)]));
    assert!(after(cut("all:"), &[]));
    assert!(!after("all:\n[A line of the file.]".into(), &[]));
    assert!(after("all:".into(), &[step("write_file", json!({"path": "Makefile"}), "Done.")]));
    assert!(after("all:".into(), &[user("And now?")]));
}

#[test]
fn the_request_can_withhold_the_answer_or_the_tools() {
    let finish = json!({"name": "FINISH", "final_answer": "是\n\"42\""});
    let call = json!({"name": "bash", "args": {"command": "ls"}});
    for (must_call, must_answer) in [(false, false), (true, false), (false, true)] {
        let ask = Ask { must_call, must_answer, ..ask(&listed()) };
        assert_eq!(
            (allows(&ask, finish.clone()), allows(&ask, call.clone())),
            (!must_call, !must_answer)
        );
    }
}

#[test]
fn arguments_must_fit_the_schema_and_a_schema_beyond_the_grammar_costs_no_tool() {
    for args in [
        json!({}),
        json!({"command": 1}),
        json!({"command": "ls", "offset": 2}),
        json!({"command": "ls", "x": 1}),
    ] {
        assert!(!allows(&ask(&listed()), json!({"name": "bash", "args": args})), "{args}");
    }
    let odd = ToolSpec::new("odd", "", json!({"$ref": "#/nowhere"}), Access::Read);
    let ask = Ask::from(Request::new(&Context::new("", vec![odd], vec![user("Go.")]), 99));
    assert!(allows(&ask, json!({"name": "odd", "args": {"a": 1}})));
}

#[test]
fn a_model_that_repeats_its_last_call_has_to_choose_another() {
    let (mut engine, (reporter, _deltas)) = (synthetic::engine("llama"), Reporter::new());
    let tools = ["ping", "pong"].map(|name| {
        ToolSpec::new(name, "", json!({"type": "object", "properties": {}}), Access::Read)
    });
    for (made, other) in [("ping", "pong"), ("pong", "ping")] {
        let context =
            Context::new("", tools.to_vec(), vec![user("Go."), step(made, json!({}), "Nothing.")]);
        let reply = reply(
            &mut engine,
            &Ask { must_call: true, ..Ask::from(Request::new(&context, 3000)) },
            &reporter,
        )
        .unwrap();
        assert_eq!(reply.finish, Finish::Complete);
        assert_eq!(reply.calls().next().unwrap().name, other);
    }
}

#[test]
fn the_chat_only_grows_and_restates_the_task_after_each_observation() {
    let messages = [listed(), vec![step("bash", json!({"command": "ls"}), "a")]].concat();
    let (before, after) =
        (prompt::turns(&ask(&listed()).context), prompt::turns(&ask(&messages).context));
    assert_eq!(before, after[..before.len()]);
    assert!(
        after[0].content.starts_with("Be brief.")
            && after[0].content.contains("- bash(command, offset?): Does it.")
    );
    assert!(
        after[5].content.starts_with("Observation:\na\n")
            && after[5].content.contains("logs/old.log")
    );
}

#[test]
fn a_request_without_tools_is_plain_text_within_its_cap() {
    let (mut engine, (reporter, _deltas)) = (synthetic::engine("qwen3"), Reporter::new());
    let context = Context::from_prompt("Sum it up.");
    assert_eq!(prompt::turns(&context).len(), 1);
    let reply = reply(&mut engine, &Ask::from(Request::new(&context, 5)), &reporter).unwrap();
    assert_eq!((reply.finish, reply.usage.output_tokens), (Finish::Truncated, 5));
}

#[test]
fn a_long_thought_said_twice_means_that_the_model_is_stuck() {
    let stuck = |before: &str, now: &str| {
        let say = |text| Reply::new(vec![Block::text(text), Block::call("read_file", json!({}))]);
        let last = Message::Step { step: 1, reply: say(before), observations: vec!["ok".into()] };
        is_stuck(&ask(&[user("Go."), last]).context, &say(now))
    };
    let long = "I know it now. ".repeat(5);
    assert!(stuck(&long, &long));
    assert!(!stuck("Next page.", "Next page.") && !stuck("Something else.", &long));
}
