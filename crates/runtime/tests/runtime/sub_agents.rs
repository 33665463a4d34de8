//! Sub-agents.

use std::time::Duration;

use serde_json::json;
use windlass_core::*;
use windlass_runtime::*;

use crate::kit::*;

fn delegate(task: &str) -> Block {
    Block::call("delegate", json!({"task": task}))
}

/// The parent hands out `a` and `b`; each child acts once; all answer with what they saw.
const FAMILY: Reacting = Reacting(|context| match (context.request(), texts(context)) {
    (_, seen) if !seen.is_empty() => vec![Block::text(seen.join("&"))],
    ("Work.", _) => vec![delegate("a"), delegate("b")],
    (task, _) => vec![work_call("act", task, if task == "a" { 10 } else { 20 })],
});

#[tokio::test(start_paused = true)]
async fn children_run_side_by_side_with_their_own_journals_and_count_against_the_parent() {
    let log = Log::default();
    let agent = log.agent(FAMILY).delegation().build().unwrap();
    let stop = agent.run("Work.").await.unwrap();
    assert_eq!((stop.answer.unwrap(), log.lines().concat()), ("a&b".into(), "+a+b-a-b".into()));
    assert_eq!((stop.usage.steps, stop.usage.tool_calls), (6, 4));
    let call = CallId { step: 1, index: 2 };
    let child = agent.store().read(&stop.run.child(call)).unwrap().remove(0);
    assert!(
        matches!(child.event, Event::Started { origin, .. } if origin == Some(Origin::Parent { run: stop.run, call }))
    );
    assert_eq!(agent.store().list().unwrap().len(), 1);
}

#[tokio::test]
async fn children_that_breed_without_end_stay_within_the_depth_and_the_budget() {
    let breeding = Reacting(|context| {
        vec![delegate(&format!("{}+", context.messages().len())), delegate("more")]
    });
    let root = tempfile::tempdir().unwrap();
    let agent = Agent::builder(breeding)
        .delegation()
        .max_steps(40)
        .store(Store::at(root.path()))
        .build()
        .unwrap();
    let stop = agent.run("Work.").await.unwrap();
    let ids: Vec<String> = root
        .path()
        .read_dir()
        .unwrap()
        .map(|dir| dir.unwrap().file_name().into_string().unwrap())
        .collect();
    let records = ids.iter().flat_map(|id| agent.store().read(&RunId::new(id)).unwrap());
    let replies = records.filter(|record| matches!(record.event, Event::Replied { .. })).count();
    assert!(replies <= 40 && replies as u64 == stop.usage.steps, "{replies}");
    assert_eq!(ids.iter().map(|id| id.matches('-').count()).max(), Some(2));
}

#[tokio::test(start_paused = true)]
async fn a_childs_question_reaches_the_user_through_the_parent() {
    let log = Log::default();
    let agent = log.agent(FAMILY).delegation().middleware(ASK_BEFORE_ACTING).build().unwrap();
    let mut stop = agent.run("Work.").await.unwrap();
    for (about, answer) in [("\"a\"", Answer::Once), ("\"b\"", Answer::No("no".into()))] {
        assert_eq!(stop.reason, Reason::AwaitingApproval);
        let journal = agent.store().open(&stop.run).unwrap();
        assert!(journal.state().question().unwrap().detail.contains(about));
        stop = agent.resume(journal).with_answer(answer).unwrap().finish().await.unwrap();
    }
    assert!(stop.answer.unwrap().starts_with("a&DENIED"));
    assert_eq!((log.lines().concat(), stop.usage.steps), ("+a-a".into(), 6));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_dies_inside_a_child_resumes_there_and_repeats_nothing() {
    let log = Log::default();
    let agent = log.agent(FAMILY).delegation().build().unwrap();
    let run = agent.start("Work.").unwrap();
    let id = run.id().clone();
    assert!(tokio::time::timeout(Duration::from_secs(15), run.finish()).await.is_err());
    tokio::time::sleep(Duration::from_secs(1)).await;
    let stop = agent.resume(agent.store().open(&id).unwrap()).finish().await.unwrap();
    assert!(stop.answer.unwrap().starts_with("a&INTERRUPTED"));
    assert_eq!(log.lines().concat(), "+a+b-a");
}

#[tokio::test(start_paused = true)]
async fn the_parents_deadline_reaches_its_children() {
    let agent =
        Log::default().agent(FAMILY).delegation().timeout(Duration::from_secs(5)).build().unwrap();
    let stop = agent.run("Work.").await.unwrap();
    let child = agent.store().open(&stop.run.child(CallId { step: 1, index: 1 })).unwrap();
    assert!(stop.reason == Reason::Timeout && child.state().stop().is_some());
}

#[tokio::test]
async fn another_agent_as_a_tool_is_held_to_the_callers_middleware() {
    let log = Log::default();
    let expert = log.agent(FAMILY).build().unwrap().into_tool("expert", "Knows.");
    let model = calling([Block::call("expert", json!({"task": "a"}))]);
    let no_writes = Rule(|call| {
        if call.access == Access::Write { Decision::Deny("no".into()) } else { Decision::Allow }
    });
    Agent::builder(model.clone())
        .tool(expert)
        .middleware(no_writes)
        .build()
        .unwrap()
        .run("Ask.")
        .await
        .unwrap();
    assert_eq!((seen(&model), log.lines().len()), (vec!["DENIED: no".into()], 0));
}

#[tokio::test]
async fn a_rule_that_ends_a_childs_run_ends_the_parents_too() {
    let no_writes = Rule(|call| match call.access {
        Access::Write => Decision::Stop("never".into()),
        _ => Decision::Allow,
    });
    let agent = Log::default().agent(FAMILY).delegation().middleware(no_writes).build().unwrap();
    let stop = agent.run("Work.").await.unwrap();
    assert_eq!((stop.reason, stop.detail.as_deref()), (Reason::Denied, Some("never")));
}

#[tokio::test(start_paused = true)]
async fn a_child_that_a_new_message_calls_off_is_still_paid_for() {
    let agent =
        Log::default().agent(FAMILY).delegation().middleware(ASK_BEFORE_ACTING).build().unwrap();
    let journal = agent.store().open(&agent.run("Work.").await.unwrap().run).unwrap();
    let stop = agent.resume(journal).with_message("Never mind.").finish().await.unwrap();
    assert_eq!((stop.reason, stop.usage.steps), (Reason::Answered, 4));
}
