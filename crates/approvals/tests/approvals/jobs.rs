//! What outlives the run, what stops a process, and what is typed into a job.

use serde_json::{Map, Value, json};
use windlass_approvals::{Approvals, Mode};
use windlass_core::{Access, Answer, Block, Call, Decision, Question, Reply, ToolKind};
use windlass_runtime::{Agent, FnTool, Middleware, Scripted, Store};

use crate::{approvals, call, expect, run, verdict};

fn bash(args: Value) -> Call {
    call("bash", args, Access::Write)
}

fn job(args: Value) -> Call {
    call("job", args, Access::Write)
}

async fn question(judge: &Approvals, call: &Call) -> Question {
    match judge.before(call, &run()).await {
        Decision::Ask(question) => question,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn keeping_asks_unless_every_command_is_allowed_and_there_is_no_sandbox() {
    let keep = bash(json!({"command": "serve", "keep": true}));
    let auto = |rule, confined| approvals(Mode::Auto).allow(rule).unwrap().confined(confined);
    let cases = [
        (auto("bash", true), "ask"),
        (auto("bash(serve)", false), "ask"),
        (auto("bash", false), "allow"),
        (approvals(Mode::ReadOnly).confined(true), "deny"),
    ];
    for (judge, expected) in cases {
        assert_eq!(verdict(&judge, &keep).await, expected);
    }
    assert_eq!(question(&auto("bash", true), &keep).await.rule.unwrap(), "keep: serve");
}

#[tokio::test]
async fn stopping_a_process_asks_where_it_could_be_the_hosts() {
    let stopping = [
        "kill 1234",
        "kill -9 $(lsof -ti :8000)",
        "kill -s TERM $(cat app.pid); serve & echo $! >app.pid",
        "lsof -ti :8000 | xargs kill",
        "pkill -f server.py",
        "fuser -k 8000/tcp",
        "systemctl --user restart app",
        "docker compose down",
    ];
    expect(&approvals(Mode::Auto), "ask", &stopping).await;
    expect(&approvals(Mode::Auto).confined(true), "allow", &stopping).await;
    expect(&approvals(Mode::Auto).allow("bash").unwrap(), "allow", &stopping).await;
    expect(&approvals(Mode::Auto), "allow", &["fuser 8000/tcp", "systemctl status app"]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_question_names_the_process_that_would_be_stopped() {
    let (pid, program) = (std::process::id(), std::env::args().next().unwrap());
    let kill = bash(json!({"command": format!("kill {pid}"), "outside_sandbox": true}));
    let reason = question(&approvals(Mode::Auto).confined(true), &kill).await.reason;
    let start: String = program.chars().take(20).collect();
    assert!(reason.contains(&format!("stops the host's process {pid} (`{start}")), "{reason}");
}

#[tokio::test]
async fn input_to_a_job_is_judged_as_a_command_and_watching_one_is_free() {
    let typed = |input: &str| job(json!({"id": 1, "input": input}));
    let auto = approvals(Mode::Auto).confined(true).deny("bash(make deploy)").unwrap();
    for (input, expected) in [("make deploy\r", "deny"), ("git push\n", "ask"), ("f(1)\n", "allow")]
    {
        assert_eq!(verdict(&auto, &typed(input)).await, expected, "{input}");
    }
    assert_eq!(verdict(&approvals(Mode::Ask), &typed("y\n")).await, "ask");
    for mode in [Mode::Auto, Mode::Ask, Mode::ReadOnly] {
        assert_eq!(verdict(&approvals(mode), &job(json!({"id": 1, "stop": true}))).await, "allow");
    }
}

#[tokio::test]
async fn a_command_is_judged_in_its_workdir_whatever_its_tool_is_named() {
    let at =
        |command, dir| call("shell", json!({"command": command, "workdir": dir}), Access::Write);
    let auto = approvals(Mode::Auto).confined(true);
    assert_eq!(verdict(&auto, &at("rm -rf *", "build")).await, "allow");
    assert_eq!(question(&auto, &at("rm -rf *", ".git")).await.detail, "cd .git && rm -rf *");
    assert_eq!(verdict(&auto, &at("rm -rf project", "..")).await, "ask");
    let ask = approvals(Mode::Ask).allow("bash(make)").unwrap();
    assert_eq!(verdict(&ask, &at("make", "src")).await, "allow");
    assert_eq!(verdict(&ask, &at("make", "/srv/other")).await, "ask");
}

#[tokio::test]
async fn a_call_that_was_recorded_without_a_kind_is_judged_by_its_tool_of_today() {
    let home = tempfile::tempdir().unwrap();
    let agent = |kind, mode| {
        let calls = ["ls", "git push"].map(|it| Block::call("bash", json!({"command": it})));
        let model = Scripted::new().then(Ok(Reply::new(calls.into()))).answer("done");
        let tool = FnTool::new("bash", "Runs nothing", async |_: Map<String, Value>| Ok("ran"));
        let agent = Agent::builder(model).tool(tool.kind(kind)).middleware(approvals(mode));
        agent.store(Store::at(home.path())).build().unwrap()
    };
    let run = agent(ToolKind::Other, Mode::Ask).run("go").await.unwrap().run;
    let today = agent(ToolKind::Command, Mode::Auto);
    let resumed = today.resume(today.store().open(&run).unwrap()).with_answer(Answer::Once);
    let stop = resumed.unwrap().finish().await.unwrap();
    assert_eq!(stop.waiting.unwrap().question.detail, "git push");
}
