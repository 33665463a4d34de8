use futures_util::FutureExt;
use serde_json::json;
use windlass_core::{Block, Event, Reply};
use windlass_host::{SessionUpdate, Subscription};
use windlass_runtime::Scripted;

use crate::project::Project;

async fn records(mut updates: Subscription) -> Vec<SessionUpdate> {
    let mut all = vec![];
    while let Some(update) = updates.next().await.unwrap() {
        all.extend(matches!(update, SessionUpdate::Record { .. }).then_some(update));
    }
    all
}

#[tokio::test]
async fn a_live_reader_and_a_late_one_get_the_same_numbered_records() {
    let delegate = |task| Block::call("delegate", json!({"task": task}));
    let model = Scripted::new().then(Ok(Reply::new(vec![delegate("A"), delegate("B")])));
    let (project, model) =
        (Project::new(), model.answer("a").answer("b").answer("Both.").answer("Yes."));
    let session = project.session(&model).await.unwrap();
    let (live, idle) = (tokio::spawn(records(session.subscribe(0))), session.subscribe(0));
    session.send("Go.").await.unwrap();
    session.send("Sure?").await.unwrap();
    session.close().await;

    let live = live.await.unwrap();
    assert_eq!(records(idle).await, live);
    assert_eq!(records(session.subscribe(7)).await, live[7..]);
    assert_eq!(serde_json::from_value::<Vec<SessionUpdate>>(json!(live)).unwrap(), live);
    let mut outline = vec![];
    for (place, update) in (0..).zip(live) {
        let SessionUpdate::Record { number, run, record } = update else { continue };
        assert_eq!(number, place);
        match record.event {
            Event::Started { task, .. } | Event::User { text: task, .. } => outline.push(task),
            Event::Stopped(_) => outline.push(format!("stop at depth {}", run.depth())),
            _ => {}
        }
    }
    let [own, child] = ["stop at depth 0", "stop at depth 1"];
    assert_eq!(outline, ["Go.", "A", child, "B", child, own, "Sure?", own]);
}

#[tokio::test]
async fn a_reader_that_comes_after_the_close_ends_while_others_still_use_the_session() {
    let (project, model) =
        (Project::new(), Scripted::new().call("bash", json!({"command": "true"})).answer("1"));
    let session = project.session(&model).await.unwrap();
    let (mut working, mut closing) = (session.send("Go."), Box::pin(session.close()));
    let mut queued = session.send("Too late.");
    assert!((&mut working).now_or_never().is_none());
    assert!((&mut closing).now_or_never().is_none());
    assert!((&mut queued).now_or_never().is_none());
    working.await.unwrap();
    closing.await;
    assert_eq!(records(session.subscribe(0)).await.len(), session.records().unwrap().len());
}
