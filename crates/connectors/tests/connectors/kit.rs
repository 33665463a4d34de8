//! Calling a tool as a run does.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use windlass_connectors::Sql;
use windlass_core::{Message, Observation};
use windlass_runtime::{Agent, Scripted, Tool};

/// What the model is told when it calls `name`.
pub(crate) async fn call(tools: Vec<Arc<dyn Tool>>, name: &str, args: Value) -> Observation {
    let model = Scripted::new().call(name, args).answer("done");
    Agent::builder(model.clone()).tools(tools).build().unwrap().run("go").await.unwrap();
    let observed = model.requests()[1].messages().iter().find_map(|message| match message {
        Message::Step { observations, .. } => observations.first().cloned(),
        _ => None,
    });
    observed.unwrap()
}

pub(crate) async fn query(sql: &Sql, statement: &str) -> Observation {
    call(vec![Arc::new(sql.clone())], "query_sql", json!({"sql": statement})).await
}

/// The result of `statement` on one file.
pub(crate) async fn query_file(name: &str, file: impl AsRef<[u8]>, statement: &str) -> String {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(name), file).unwrap();
    query(&Sql::new([name], dir.path()).unwrap(), statement).await.text
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// The variable by which `.ci/services` names something.
pub(crate) fn service(variable: &str) -> Option<String> {
    needs(variable, std::env::var(variable).ok())
}

pub(crate) fn python() -> Option<()> {
    needs("python3", std::process::Command::new("python3").arg("-V").output().ok().map(drop))
}

fn needs<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        windlass_fake::skip(format_args!("it needs {what}; see .ci/services"));
    }
    found
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..600 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never became true that {what}");
}
