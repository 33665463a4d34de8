//! The help for a model that keeps to every form, with a scripted one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use windlass_core::{
    Access, Context, ErrorCode, Message, ModelError, ModelInfo, Observation, Reason, Reply, Stop,
    ToolKind, ToolSpec,
};
use windlass_runtime::{
    Agent, AgentBuilder, Assisted, Delta, FnTool, Form, Model, Progress, Request, Scripted,
    ToolError, async_trait,
};

use crate::kit::{Edit, One};

const QUESTION: &str = "It asks for information";
const CHANGE: &str = "It asks for a change";

/// Notes the tools that each call may be of. `halt()` only ever replaces `go()`, so no edit may offer both.
struct Watched(Scripted, Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Model for Watched {
    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        assert!(request.context.tools().is_empty());
        if let Some(Form::Plain(choices)) = request.form {
            let names = choices.iter().map(|it| {
                let paths = it.tool.parameters["properties"]["path"]["pattern"].as_str();
                let lines = it.tool.parameters["properties"]["old"]["pattern"].to_string();
                assert!(!(lines.contains("halt") && lines.contains("go")), "{lines}");
                format!("{}/{}{}", it.tool.name, it.words.len(), paths.unwrap_or_default())
            });
            self.1.lock().unwrap().push(names.collect::<Vec<_>>().join(" "));
        }
        progress.send(Delta::Status(format!("{:?}", request.form)));
        self.0.reply(request, progress).await
    }
}

/// The stop, what each step said and called, and each choice of tools.
async fn run(script: Scripted) -> (Stop, Vec<(String, Value)>, Vec<String>) {
    run_with(script, |agent| agent).await
}

async fn run_with(
    script: Scripted,
    more: impl FnOnce(AgentBuilder) -> AgentBuilder,
) -> (Stop, Vec<(String, Value)>, Vec<String>) {
    let read = |name| {
        let tool = FnTool::new(name, "Reads.", |One { path }| async move {
            match &*path {
                "absent" => Err(ToolError::new(ErrorCode::FileNotFound, path)),
                "c.py" => Err(ToolError::new(
                    ErrorCode::FileNotFound,
                    "c.py is absent. See: x y/c.py, x/d.py",
                )),
                _ => Ok(format!("def {path}():\n    if x > 17:\n        go()\n")),
            }
        });
        tool.access(Access::Read).kind(ToolKind::Read)
    };
    let edit = FnTool::new("edit", "Edits.", |Edit { path, old, new }| async move {
        Ok::<_, ToolError>(format!("{path}: {} bytes for {}", new.len(), old.len()))
    });
    let menus = Arc::default();
    let model = Assisted::new(Watched(script, Arc::clone(&menus))).in_plain_words();
    let agent = more(Agent::builder(model)).tool(read("read")).tool(read("peek"));
    let agent = agent.tool(edit.kind(ToolKind::Edit)).allow_giving_up().build().unwrap();
    let stop = agent.run("Mend `Go.`").await.unwrap();
    let journal = agent.store().open(&stop.run).unwrap();
    let steps = journal.context().messages().iter().filter_map(|message| match message {
        Message::Step { reply, .. } => Some((reply.text(), reply.calls().next()?.args.clone())),
        _ => None,
    });
    let menus = menus.lock().unwrap().clone();
    (stop, steps.collect(), menus)
}

fn look(script: Scripted, path: &str) -> Scripted {
    let script = script.answer("Look further.").answer("The answer is still unknown");
    script.call("read", json!({"path": path}))
}

#[tokio::test]
async fn prose_is_the_answer_only_when_the_model_says_so_and_a_question_offers_no_edit() {
    let script = look(Scripted::new().answer(QUESTION), "a");
    let (stop, steps, menus) = run(script.answer("It is 17.").answer("The answer is known")).await;
    assert_eq!((stop.reason, stop.answer.as_deref()), (Reason::Answered, Some("It is 17.")));
    assert_eq!(steps, [("Look further.".into(), json!({"path": "a"}))]);
    assert_eq!(menus, ["read/1 peek/0"]);
}

#[tokio::test]
async fn a_figure_that_no_result_shows_is_asked_again() {
    let script =
        look(Scripted::new().answer(QUESTION), "a").answer("It is 40.").answer("It is 17.");
    let (stop, ..) = run(script.answer("The answer is known")).await;
    assert_eq!(stop.answer.as_deref(), Some("It is 17."));
}

#[tokio::test]
async fn a_block_written_from_the_margin_goes_where_its_lines_stand() {
    for (old, new, real_old, real_new) in [
        (
            "if x > 17:\n    go()",
            "if x:\n    go()",
            "    if x > 17:\n        go()",
            "    if x:\n        go()",
        ),
        ("go()", "go()\nstop()", "        go()", "        go()\n        stop()"),
        ("        go()", "go()", "        go()", "go()"),
        ("  def a():", "  def b():", "def a():", "def b():"),
    ] {
        let script = Scripted::new().answer(CHANGE).call("read", json!({"path": "a"}));
        let script =
            script.answer("So.").call("edit", json!({"path": "a", "old": old, "new": new}));
        let (stop, steps, _) = run(script.answer("Edited.").answer("The task is done")).await;
        assert_eq!(steps[1].1, json!({"path": "a", "old": real_old, "new": real_new}));
        assert_eq!(stop.answer.as_deref(), Some("Edited."));
    }
}

#[tokio::test]
async fn a_change_that_was_never_made_can_only_end_by_giving_up() {
    let read =
        |script: Scripted, path| script.call("read", json!({"path": path})).answer("It is done.");
    let script = ["a", "b", "c"].into_iter().fold(Scripted::new().answer(CHANGE), read);
    let (stop, _, menus) = run(script.call("give_up", json!({"reason": "No idea."}))).await;
    assert_eq!(stop.reason, Reason::Unverified);
    assert_eq!(menus[2..], ["read/1 peek/0 edit/3", "read/1 peek/0 edit/3 give_up/1"]);
}

#[tokio::test]
async fn a_model_that_keeps_missing_is_asked_for_its_answer() {
    let script = look(Scripted::new().answer(QUESTION), "absent");
    let miss = |script: Scripted| script.call("read", json!({"path": "absent"}));
    let again = |script| miss(miss(look(script, "absent")));
    let script = again(again(miss(miss(miss(script)))));
    let (stop, steps, _) = run(script.answer("I could not find out.")).await;
    assert_eq!((steps.len(), stop.answer.as_deref()), (4, Some("I could not find out.")));
}

/// Its commands fail if they start with "bad", and `Go.` does at first.
fn with_shell(agent: AgentBuilder) -> AgentBuilder {
    let has_run = Arc::new(AtomicBool::new(false));
    let shell = FnTool::new("shell", "Runs.", move |One { path }| {
        let fails = path.starts_with("bad") || (path == "Go." && !has_run.swap(true, Relaxed));
        let mut seen = match fails {
            true => Observation::error(ErrorCode::CommandFailed, "no\n    def a():"),
            false => Observation::new("yes"),
        };
        (seen.facts.exit_code, seen.facts.workspace_changed) = (Some(fails.into()), Some(false));
        async { Ok::<_, ToolError>(seen) }
    });
    agent.tool(shell.kind(ToolKind::Command))
}

#[tokio::test]
async fn a_change_after_a_failed_command_must_be_tested_and_pass() {
    let test = |script: Scripted, path| script.call("shell", json!({"path": path}));
    let edit = |script: Scripted, new| {
        script.answer("It is done.").call("edit", json!({"path": "a", "old": "no", "new": new}))
    };
    let script = edit(test(edit(test(Scripted::new().answer(CHANGE), "bad"), "x"), "bad"), "y");
    let script = test(script, "good").answer("It works.").answer("The task is done");
    let (stop, _, menus) = run_with(script, with_shell).await;
    assert_eq!(stop.answer.as_deref(), Some("It works."));
    assert_eq!([&menus[2], &menus[4]], ["shell/1"; 2]);
}

#[tokio::test]
async fn what_the_model_reports_at_its_very_first_request_is_passed_on() {
    let model = Watched(look(Scripted::new().answer(QUESTION), "a"), Arc::default());
    let tool = |name, kind| {
        let mut tool = ToolSpec::new(name, "Does it.", json!({"type": "object"}), Access::Read);
        tool.kind = kind;
        tool
    };
    let tools = vec![tool("read", ToolKind::Read), tool("edit", ToolKind::Edit)];
    let context =
        Context::new("", tools, vec![Message::User { text: "Go.".into(), images: vec![] }]);
    let (sender, reports) = std::sync::mpsc::channel();
    let progress = Progress::new(move |delta| sender.send(delta).unwrap());
    let model = Assisted::new(model).in_plain_words();
    model.reply(Request::new(&context, 1000), &progress).await.unwrap();
    assert!(matches!(reports.try_recv(), Ok(Delta::Status(form)) if form.contains(QUESTION)));
}

#[tokio::test]
async fn a_plan_that_spells_out_an_edit_is_not_followed_by_more_reading() {
    for (plan, menu) in [
        ("Change `x > 17` to `x >= 17`.", "edit/3"),
        ("See why `x > 17` holds, in `b`.", "read/1 peek/0 edit/3"),
    ] {
        let script = Scripted::new().answer(CHANGE).call("read", json!({"path": "a"}));
        let script = script.answer(plan).call("edit", json!({"path": "a", "old": "x", "new": "y"}));
        let (.., menus) = run(script.answer("Edited.").answer("The task is done")).await;
        assert_eq!(menus[1], menu);
    }
}

#[tokio::test]
async fn only_the_failing_command_that_the_task_quotes_tests_a_change() {
    let test = |script: Scripted, path| script.call("shell", json!({"path": path}));
    let script = test(Scripted::new().answer(CHANGE), "Go.").answer("So.");
    let script = script.call("edit", json!({"path": "a", "old": "no", "new": "x"}));
    let script = test(test(script, "other"), "Go.").answer("It works.").answer("The task is done");
    let (stop, _, menus) = run_with(script, with_shell).await;
    assert_eq!(stop.answer.as_deref(), Some("It works."));
    assert_eq!(menus[2..], ["shell/1", "shell/1 give_up/1"]);
}

#[tokio::test]
async fn after_a_path_that_is_not_there_only_those_of_that_name_can_be_read() {
    let script =
        look(Scripted::new().answer(QUESTION), "c.py").call("read", json!({"path": "x y/c.py"}));
    let (.., menus) = run(script.answer("It is 17.").answer("The answer is known")).await;
    assert_eq!(menus[1], r"read/1^(x y/c\.py)$ peek/0^(x y/c\.py)$");
}

#[tokio::test]
async fn a_file_that_was_printed_is_not_read_as_well() {
    let script =
        Scripted::new().answer(QUESTION).answer("So.").answer("The answer is still unknown");
    let script = look(script.call("shell", json!({"path": "cat a"})), "a");
    let script = script.call("peek", json!({"path": "b"})).answer("It is 17.");
    let (_, steps, _) = run_with(script.answer("The answer is known"), with_shell).await;
    assert_eq!(steps[1].1, json!({"path": "b"}));
}

#[tokio::test]
async fn a_file_and_not_a_traceback_says_how_a_line_is_indented() {
    let script = Scripted::new().answer(CHANGE).call("read", json!({"path": "a"})).answer("So.");
    let edit = json!({"path": "a", "old": "def a():", "new": "def b():"});
    let script =
        script.call("shell", json!({"path": "bad"})).answer("So.").call("edit", edit.clone());
    let script = script.call("shell", json!({"path": "good"})).answer("It works.");
    let (_, steps, _) = run_with(script.answer("The task is done"), with_shell).await;
    assert_eq!(steps[2].1, edit);
}

#[tokio::test]
async fn a_figure_that_is_guessed_twice_is_no_answer() {
    let script =
        look(Scripted::new().answer(QUESTION), "a").answer("It is 40.").answer("It is 41.");
    let script = script.call("read", json!({"path": "b"})).answer("It is 17.");
    let (stop, steps, _) = run(script.answer("The answer is known")).await;
    assert_eq!((steps.len(), stop.answer.as_deref()), (2, Some("It is 17.")));
}

#[tokio::test]
async fn a_miss_among_the_files_is_followed_by_a_query_if_none_has_been_made() {
    let query = FnTool::new("query", "Asks.", |_: One| async { Ok::<_, ToolError>("17") });
    let script =
        look(Scripted::new().answer(QUESTION), "absent").call("query", json!({"path": ""}));
    let script = script.answer("It is 17.").answer("The answer is known");
    let (.., menus) = run_with(script, |agent| agent.tool(query.kind(ToolKind::Query))).await;
    assert_eq!(menus, ["query/1 read/1 peek/0", "query/1"]);
}

#[tokio::test]
async fn a_line_that_was_replaced_is_no_longer_on_offer() {
    let edit = |old, new| json!({"path": "a", "old": old, "new": new});
    let script = Scripted::new().answer(CHANGE).call("read", json!({"path": "a"})).answer("So.");
    let script =
        script.call("edit", edit("go()", "halt()")).answer("More.").answer("Something is left");
    let script = script.call("edit", edit("halt()", "rest()")).answer("Edited.");
    let (stop, _, menus) = run(script.answer("The task is done")).await;
    assert_eq!((stop.answer.as_deref(), &*menus[2]), (Some("Edited."), "read/1 peek/0 edit/3"));
}
