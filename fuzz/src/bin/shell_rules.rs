//! Any text as a command and as a rule. What the rules take for `echo` alone, bash is asked about.
#![no_main]

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use futures_util::FutureExt;
use libfuzzer_sys::fuzz_target;
use serde_json::json;
use windlass_approvals::{Approvals, Mode};
use windlass_core::{Decision, RunId};
use windlass_runtime::{Middleware, RunInfo};

/// Leaves bash able to do nothing but `echo`, and to name any other command on descriptor 77.
const CAGE: &str = r#"exec 77>&1 >/dev/null
command_not_found_handle() { echo "ran $1" >&77; }
PATH=/nonexistent
set -r
enable -n $(compgen -b -X echo)
"#;

static ONLY_ECHO: LazyLock<Approvals> =
    LazyLock::new(|| Approvals::new(Mode::Ask).allow("bash(echo *)").unwrap());
static NO_PULL: LazyLock<Approvals> =
    LazyLock::new(|| Approvals::new(Mode::Auto).deny("bash(git pull *)").unwrap());
static READ_ONLY: LazyLock<Approvals> = LazyLock::new(|| Approvals::new(Mode::ReadOnly));

fn allows(judge: &Approvals, command: &str) -> bool {
    let call =
        json!({"id": "1.1", "name": "bash", "args": {"command": command}, "access": "write"});
    let (call, run) = (serde_json::from_value(call).unwrap(), RunInfo::new(RunId::new("run"), ""));
    judge.before(&call, &run).now_or_never().unwrap() == Decision::Allow
}

fn only_echoes(command: &str) -> bool {
    let dir = tempfile::tempdir().unwrap();
    let mut bash = Command::new("timeout");
    bash.args(["2", "bash", "--norc", "-c", &format!("{CAGE}{command}")]);
    bash.env_clear().env("PATH", "/usr/bin:/bin").current_dir(&dir).stdin(Stdio::null());
    let output = bash.output().unwrap();
    let tried_to_write = String::from_utf8_lossy(&output.stderr).contains("restricted: cannot");
    !output.stdout.starts_with(b"ran ") && !tried_to_write
}

fuzz_target!(|text: &str| {
    if let Ok(judge) = Approvals::new(Mode::Auto).deny(&format!("bash({text})")) {
        allows(&judge, text);
    }
    // The cage takes no path, and no loop or range is worth waiting for.
    let fits_cage = !["/", "\0", "while", "until", ".."].iter().any(|word| text.contains(word));
    if allows(&ONLY_ECHO, text) {
        assert!(allows(&READ_ONLY, text), "`echo` only reads");
        assert!(!fits_cage || only_echoes(text), "bash does more than `echo`");
    }
    assert!(!allows(&NO_PULL, &format!("git pull\n{text}")), "nothing hides what came before");
    let quoted = text.replace(['\'', '\0'], "");
    assert!(allows(&ONLY_ECHO, &format!("echo '{quoted}'")), "quoted text is only text");
});
