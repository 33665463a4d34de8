//! Runs calls through a real agent, and hands back their observations.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_core::{Event, Observation};
use windlass_runtime::{Agent, AgentBuilder, Run, Scripted, Update};
use windlass_shell::Shell;

/// An agent that makes these calls to `bash`, and then answers.
pub(crate) fn agent(shell: &Shell, calls: impl IntoIterator<Item = Value>) -> AgentBuilder {
    let script = calls.into_iter().fold(Scripted::new(), |script, args| script.call("bash", args));
    Agent::builder(script.answer("done").answer("done")).tool(shell.tool()).tool(shell.job_tool())
}

pub(crate) fn command(text: &str) -> Value {
    json!({"command": text})
}

pub(crate) async fn follow(mut run: Run) -> Vec<Observation> {
    let mut observations = vec![];
    while let Some(update) = run.next().await {
        if let Update::Event(event) = update
            && let Event::Observed { observation, .. } = event
        {
            observations.push(observation);
        }
    }
    run.finish().await.unwrap();
    observations
}

pub(crate) async fn observe<const N: usize>(agent: AgentBuilder) -> [Observation; N] {
    follow(agent.build().unwrap().start("go").unwrap()).await.try_into().unwrap()
}

/// What the model is told about each of these commands.
pub(crate) async fn run<const N: usize>(shell: &Shell, commands: [&str; N]) -> [String; N] {
    observe(agent(shell, commands.map(command))).await.map(|observation| observation.text)
}

/// A shell with the sandbox and one without, each in a new workspace.
pub(crate) fn both() -> [(TempDir, Shell); 2] {
    [true, false].map(|sandbox| {
        let workspace = TempDir::new().unwrap();
        let shell = Shell::builder(&workspace).sandbox(sandbox).build();
        (workspace, shell)
    })
}

/// Whether a process still has `directory` as its own. Pids would differ across namespaces.
pub(crate) fn is_in_use(directory: &Path) -> bool {
    let mut processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes.any(|process| process.path().join("cwd").read_link().is_ok_and(|at| at == directory))
}

pub(crate) async fn eventually(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came true that {what}");
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
