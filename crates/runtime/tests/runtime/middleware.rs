//! Middleware, approvals and secrets.

use serde_json::json;
use windlass_core::*;
use windlass_runtime::*;

use crate::kit::*;

#[tokio::test]
async fn middleware_changes_denies_and_stops_and_the_journal_says_so() {
    let rule = Rule(|call| match call.args["name"].as_str().unwrap() {
        "change" => Decision::Change(json!({"name": "changed"})),
        "break" => Decision::Change(json!({})),
        "deny" => Decision::Deny("not that".into()),
        "stop" => Decision::Stop("never that".into()),
        _ => Decision::Allow,
    });
    let log = Log::default();
    let model =
        calling(["change", "break", "deny", "stop", "after"].map(|name| work_call("act", name, 0)));
    let agent = log.agent(model).middleware(rule).build().unwrap();
    let stop = agent.run("Work.").await.unwrap();
    assert_eq!((stop.reason, log.lines().concat()), (Reason::Denied, "+changed-changed".into()));
    let records = agent.store().read(&stop.run).unwrap();
    assert_eq!(
        records.iter().filter(|record| matches!(record.event, Event::Decided { .. })).count(),
        4
    );
    let seen = texts(agent.store().open(&stop.run).unwrap().context());
    for (text, start) in
        seen.iter().zip(["changed", "INVALID_ARGUMENTS", "DENIED: not that", "DENIED", "NOT_RUN"])
    {
        assert!(text.starts_with(start), "{text}");
    }
}

#[tokio::test]
async fn a_later_denial_beats_an_earlier_question() {
    let model = calling([work_call("act", "a", 0)]);
    let agent = Log::default()
        .agent(model.clone())
        .middleware(ASK_BEFORE_ACTING)
        .middleware(Rule(|_| Decision::Deny("no".into())));
    agent.build().unwrap().run("Work.").await.unwrap();
    assert_eq!(seen(&model), ["DENIED: no"]);
}

#[tokio::test]
async fn with_nobody_there_the_run_waits_and_later_goes_on_with_exactly_that_call() {
    let log = Log::default();
    let model = calling([work_call("act", "a", 0), work_call("act", "b", 0)]);
    let agent = log.agent(model.clone()).middleware(ASK_BEFORE_ACTING).build().unwrap();
    let mut stop = agent.run("Work.").await.unwrap();
    for answer in [Answer::No("too risky".into()), Answer::Once] {
        assert_eq!((stop.reason, log.lines().len()), (Reason::AwaitingApproval, 0));
        let run = agent.resume(agent.store().open(&stop.run).unwrap());
        stop = run.with_answer(answer).unwrap().finish().await.unwrap();
    }
    assert_eq!((stop.reason, log.lines().concat()), (Reason::Answered, "+b-b".into()));
    assert!(seen(&model)[0].ends_with("too risky"));
    let again = agent.resume(agent.store().open(&stop.run).unwrap()).with_answer(Answer::Once);
    assert!(matches!(again, Err(Error::NotAsking(_))));
}

#[tokio::test(start_paused = true)]
async fn always_is_asked_once_and_a_persons_time_is_not_counted() {
    let model = calling([work_call("act", "a", 0), work_call("act", "b", 0)]);
    let agent = Log::default()
        .agent(model.clone())
        .middleware(ASK_BEFORE_ACTING)
        .person(Slow::says(Answer::Always));
    assert_eq!(agent.build().unwrap().run("Work.").await.unwrap().reason, Reason::Answered);
    assert_eq!(seen(&model), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_running_call_can_ask_and_hears_when_nobody_is_there() {
    let asking = |_: serde_json::Value, context: CallContext| async move {
        Ok(format!("{:?}", context.ask(Question::new("more", "rights")).await))
    };
    let model =
        calling([Block::call("ask", json!({})), Block::call("ask", json!({"again": true}))]);
    let agent = Agent::builder(model.clone())
        .tool(FnTool::with_context("ask", "", asking))
        .person(Slow::says(Answer::Once));
    agent.build().unwrap().run("Work.").await.unwrap();
    assert_eq!(seen(&model), ["Some(Once)", "None"]);
}

#[tokio::test]
async fn a_secret_reaches_neither_the_model_nor_the_disk() {
    const KEY: &str = "sk-dummy-123456";
    let leak = FnTool::new("env", "", |_: serde_json::Value| async {
        Ok(format!("KEY={KEY}\n").repeat(9000))
    });
    let model = Scripted::new()
        .call("env", json!({}))
        .then(Err(ModelError::new(Fault::Auth, format!("bad key {KEY}"))));
    let agent =
        Agent::builder(model.clone()).tool(leak).secrets(Secrets::new([KEY])).build().unwrap();
    let stop = agent.run(format!("Try {KEY}.")).await.unwrap();
    assert_eq!(stop.detail.unwrap(), "bad key [REDACTED]");
    for file in ["journal.jsonl", "outputs/1.1"] {
        let stored = std::fs::read_to_string(agent.store().dir(&stop.run).join(file)).unwrap();
        assert!(stored.contains("[REDACTED]") && !stored.contains("sk-dummy"), "{file}");
    }
}
