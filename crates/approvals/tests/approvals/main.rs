//! What the modes, rules and hooks decide. Commands are only judged here, unless a test says so.
#![allow(clippy::unwrap_used, reason = "a test's own setup may panic")]

mod hooks;
mod jobs;
mod modes;
mod routine;
mod rules;

use serde_json::{Value, json};
use windlass_approvals::{Approvals, Mode};
use windlass_core::{Access, Call, Decision, RunId, ToolKind};
use windlass_runtime::{Middleware, RunInfo};

fn call(name: &str, args: Value, access: Access) -> Call {
    let kind = match name {
        "bash" | "shell" => ToolKind::Command,
        "job" => ToolKind::Job,
        "run_test" => ToolKind::Check,
        "write_file" | "edit_file" => ToolKind::Edit,
        "read_file" => ToolKind::Read,
        "list_files" => ToolKind::List,
        "search_files" => ToolKind::Search,
        _ if name.starts_with("mcp__") => ToolKind::External,
        _ => ToolKind::Other,
    };
    let call = json!({"id": "1.1", "name": name, "args": args, "access": access, "kind": kind});
    serde_json::from_value(call).unwrap()
}

fn bash(command: &str) -> Call {
    call("bash", json!({ "command": command }), Access::Write)
}

fn write(path: &str) -> Call {
    call("write_file", json!({"path": path, "content": "new"}), Access::Write)
}

fn run() -> RunInfo {
    RunInfo::new(RunId::new("test"), "")
}

fn approvals(mode: Mode) -> Approvals {
    Approvals::new(mode).workspace("/srv/project")
}

async fn verdict(judge: &impl Middleware, call: &Call) -> &'static str {
    match judge.before(call, &run()).await {
        Decision::Allow => "allow",
        Decision::Ask(_) => "ask",
        Decision::Deny(_) => "deny",
        Decision::Stop(_) => "stop",
        _ => "change",
    }
}

async fn expect(judge: &Approvals, expected: &str, commands: &[&str]) {
    let mut wrong = vec![];
    for command in commands {
        let verdict = verdict(judge, &bash(command)).await;
        wrong.extend((verdict != expected).then_some((verdict, command)));
    }
    assert!(wrong.is_empty(), "expected {expected}: {wrong:?}");
}
