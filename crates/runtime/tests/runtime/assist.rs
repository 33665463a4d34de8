//! The help for small models, with a scripted one.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_core::{
    Access, Block, Context, ErrorCode, Message, ModelError, ModelInfo, Reason, Reply, Stop,
    ToolKind, Usage,
};
use windlass_runtime::{
    Agent, Assist, Assisted, FnTool, Form, Model, Progress, Request, Scripted, ToolError,
    async_trait,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    path: String,
    offset: Option<u32>,
}

/// Notes the tools that each request's form allows.
#[derive(Clone)]
struct Watched(Scripted, Arc<Mutex<Vec<Vec<String>>>>);

#[async_trait]
impl Model for Watched {
    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        if let Some(Form::Call(tools)) = request.form {
            self.1.lock().unwrap().push(tools.iter().map(|tool| tool.name.clone()).collect());
        }
        let mut reply = self.0.reply(request, progress).await?;
        reply.usage = Usage::new(100, 10);
        Ok(reply)
    }
}

struct Ran {
    stop: Stop,
    /// The calls that the journal holds.
    calls: Vec<Value>,
    requests: Vec<Context>,
    menus: Vec<Vec<String>>,
}

async fn run(script: Scripted, assist: Assist, task: &str) -> Ran {
    let read = FnTool::new("read", "Reads. At length.", |Place { path, offset }| async move {
        if path.ends_with(".conf") {
            return Ok("debug = off".to_owned());
        }
        Ok(format!("{path} from {offset:?}: total 1234.567, {}", "padding ".repeat(900)))
    });
    let edit = FnTool::new("edit", "Edits.", |Place { path, .. }| async move {
        if path == "absent" {
            Err(ToolError::new(ErrorCode::FileNotFound, path))
        } else if path == "unread" {
            Err(ToolError::new(ErrorCode::Conflict, path))
        } else {
            Ok("Done.")
        }
    });
    let model = Watched(script.clone(), Arc::default());
    let agent = Agent::builder(Assisted::new(model.clone()).assist(assist))
        .tool(read.access(Access::Read).kind(ToolKind::Read))
        .tool(edit.kind(ToolKind::Edit))
        .instructions("Our own rule.");
    let agent = agent.build().unwrap();
    let stop = agent.run(task).await.unwrap();
    let journal = agent.store().open(&stop.run).unwrap();
    let calls = journal.context().messages().iter().flat_map(|message| match message {
        Message::Step { reply, .. } => reply.calls().map(|call| call.args.clone()).collect(),
        _ => vec![],
    });
    let menus = model.1.lock().unwrap().clone();
    Ran { stop, calls: calls.collect(), requests: script.requests(), menus }
}

fn finish(script: Scripted, answer: &str) -> Scripted {
    let call = Block::call("finish", json!({"answer": answer}));
    script.then(Ok(Reply::new(vec![Block::text("Next, I will answer."), call])))
}

/// The text of all that the user's side says.
fn shown(context: &Context) -> String {
    let texts = context.messages().iter().map(|message| match message {
        Message::Notice { text } | Message::User { text, .. } => text.as_str(),
        Message::Step { .. } => "[step]",
    });
    texts.collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn the_model_is_shown_little_and_makes_every_call_itself() {
    let script = Scripted::new().call("read", json!({"path": "a"}));
    let ran = run(finish(script, "It is 1,234.57."), Assist::All, "What is the total?").await;
    assert_eq!(
        (ran.stop.reason, ran.stop.answer.as_deref()),
        (Reason::Answered, Some("It is 1,234.57."))
    );
    assert_eq!(ran.calls, [json!({"path": "a"})]);
    assert_eq!((ran.stop.usage.input_tokens, ran.stop.usage.output_tokens), (200, 20));

    let last = &ran.requests[1];
    assert!(!last.system().contains("Our own rule."), "the cached start must hold nothing private");
    assert_eq!(last.messages()[0], Message::Notice { text: "Our own rule.".into() });
    assert_eq!(last.tools()[0].description, "Reads.");
    assert!(last.tools()[0].parameters["properties"].get("offset").is_none());
    let notes = shown(last);
    assert!(notes.contains("total 1234.567") && !notes.contains("[step]") && notes.len() < 3000);
    assert_eq!(notes.matches("What is the total?").count(), 2);
}

#[tokio::test]
async fn a_repeat_is_begun_again_without_its_tool_unless_something_has_changed() {
    let (a, b) = (json!({"path": "a"}), json!({"path": "b"}));
    let script = Scripted::new().call("read", a.clone()).call("read", a.clone());
    let script = script.call("edit", b.clone()).answer("Modify.").call("read", a.clone());
    let ran = run(finish(script, "Mended."), Assist::All, "Mend it").await;
    assert_eq!(ran.calls, [a.clone(), b, a]);
    assert!(shown(&ran.requests[2]).contains("already called"));
    assert_eq!(ran.menus[1..3], [vec!["read", "edit", "finish"], vec!["edit", "finish"]]);
    assert_eq!((ran.stop.usage.input_tokens, ran.stop.usage.output_tokens), (600, 60));
}

#[tokio::test]
async fn a_first_miss_is_no_ground_for_an_answer_and_may_be_tried_in_another_way() {
    let (absent, other) = (json!({"path": "absent"}), json!({"path": "other"}));
    let script =
        Scripted::new().call("edit", absent.clone()).answer("Modify.").call("edit", absent.clone());
    let ran = run(finish(script.call("edit", other.clone()), "So."), Assist::All, "Mend it").await;
    assert_eq!(ran.calls, [absent, other]);
    assert_eq!(
        ran.menus[1..],
        [vec!["read", "edit"], vec!["read", "edit"], vec!["read", "edit", "finish"]]
    );
}

#[tokio::test]
async fn a_number_of_the_task_that_gained_a_digit_is_pointed_out() {
    let script = Scripted::new().call("read", json!({"path": "over 300000"}));
    let script = script.call("read", json!({"path": "over 30000"}));
    let ran = run(finish(script, "So."), Assist::All, "Who has over 30,000?").await;
    assert_eq!(ran.calls, [json!({"path": "over 30000"})]);
}

#[tokio::test]
async fn a_figure_that_no_result_shows_gets_a_second_look() {
    let script = Scripted::new().call("read", json!({"path": "a"}));
    let script = finish(finish(script, "1. 共有 40 行"), "1. About 1235");
    let ran = run(script, Assist::All, "How many?").await;
    assert!(shown(&ran.requests[2]).contains("shows 40"));
    assert_eq!(ran.stop.answer.as_deref(), Some("1. About 1235"));
}

#[tokio::test]
async fn the_lower_levels_neither_remind_nor_check() {
    for (assist, forms) in [(Assist::Prompt, 0), (Assist::Grammar, 3)] {
        let script =
            Scripted::new().call("read", json!({"path": "a"})).call("read", json!({"path": "a"}));
        let ran = run(finish(script, "40"), assist, "How many?").await;
        assert_eq!((ran.calls.len(), ran.menus.len()), (2, forms));
        assert!(matches!(ran.requests[2].messages().last(), Some(Message::Step { .. })));
    }
}

#[tokio::test]
async fn no_file_is_changed_when_the_model_says_that_it_was_only_asked_a_question() {
    let script = Scripted::new().call("edit", json!({"path": "a"}));
    let script = script.answer("The user asks only for information");
    let ran = run(finish(script, "So."), Assist::All, "Why?").await;
    assert!(ran.calls.is_empty() && ran.stop.reason == Reason::Answered);
    assert_eq!(ran.menus[1], ["read", "finish"]);
}

#[tokio::test]
async fn a_call_that_was_held_back_is_no_repeat_once_something_has_come_since() {
    let unread = json!({"path": "unread"});
    let script = Scripted::new().call("edit", unread.clone()).answer("Modify.");
    let script = script.call("read", unread.clone()).call("edit", unread);
    assert_eq!(run(finish(script, "So."), Assist::All, "Mend it").await.calls.len(), 3);
}

#[tokio::test]
async fn an_answer_waits_for_the_calls_beside_it_and_need_not_be_a_string() {
    let early = Block::call("finish", json!({"answer": "Early."}));
    let both = Reply::new(vec![early, Block::call("read", json!({"path": "a"}))]);
    let script = Scripted::new().then(Ok(both)).call("finish", json!({"answer": {"x": 1}}));
    let ran = run(script, Assist::All, "What is x?").await;
    assert_eq!(ran.calls, [json!({"path": "a"})]);
    assert_eq!(ran.stop.answer.as_deref(), Some(r#"{"x":1}"#));
}

#[tokio::test]
async fn an_edit_that_was_dropped_does_not_run_when_it_is_sent_again() {
    let script = Scripted::new().call("edit", json!({"path": "a"}));
    let script = script.answer("The user asks only for information");
    let ran = run(finish(script.call("edit", json!({"path": "a"})), "So."), Assist::All, "?").await;
    let notes = shown(&ran.requests[3]);
    assert!(notes.contains("leave the files as they are") && !notes.contains("Done."), "{notes}");
}

#[tokio::test]
async fn files_that_are_alike_do_not_end_the_search() {
    let read = |script: Scripted, path: &str| script.call("read", json!({"path": path}));
    let script = ["a.conf", "b.conf", "c.conf"].into_iter().fold(Scripted::new(), read);
    let ran = run(finish(script, "So."), Assist::All, "Is it on anywhere?").await;
    assert_eq!(ran.menus[3], ["read", "edit", "finish"]);
}
