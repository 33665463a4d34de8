//! Users' own commands, really run.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_approvals::{Hook, When};
use windlass_core::{Decision, ErrorCode, Observation};
use windlass_runtime::Middleware;

use crate::{bash, run, verdict, write};

async fn before(command: &str) -> Decision {
    Hook::new("mine", command).before(&bash("ls"), &run()).await
}

async fn after(command: &str) -> Observation {
    let mut observation = Observation::new("card 1234");
    observation.full_bytes = Some(9);
    Hook::new("mine", command).when(When::After).after(&bash("ls"), &mut observation, &run()).await;
    observation
}

#[tokio::test]
async fn exit_status_and_json_become_decisions() {
    assert_eq!(before("true").await, Decision::Allow);
    assert_eq!(
        before("echo no >&2; exit 2").await,
        Decision::Deny("the hook `mine` refused this: no".into())
    );
    let change = r#"echo '{"decision":"change","args":{"command":"pwd"}}'"#;
    assert_eq!(before(change).await, Decision::Change(json!({"command": "pwd"})));
    for decision in ["allow", "deny", "ask", "stop"] {
        let hook =
            Hook::new("mine", format!(r#"echo '{{"decision":"{decision}","reason":"why"}}'"#));
        assert_eq!(verdict(&hook, &bash("ls")).await, decision);
    }
}

#[tokio::test]
async fn a_hook_that_fails_in_any_way_denies_or_withholds() {
    for command in ["exit 1", "no-such-program", "echo hello", "echo {}", "kill -9 $$", "yes"] {
        assert!(
            matches!(before(command).await, Decision::Deny(why) if why.contains("`mine` failed")),
            "{command}"
        );
        let withheld = after(command).await;
        assert_eq!((withheld.error, withheld.full_bytes), (Some(ErrorCode::ToolFailed), None));
        assert!(!withheld.text.contains("1234"));
    }
    let slow = Hook::new("mine", "sleep 600").timeout(Duration::from_millis(50));
    assert!(
        matches!(slow.before(&bash("ls"), &run()).await, Decision::Deny(why) if why.contains("longer"))
    );
}

#[tokio::test]
async fn an_after_hook_rewrites_or_adds_to_the_observation() {
    assert_eq!(after("true").await.text, "card 1234");
    let rewritten = after(r#"grep -q 'card 1234' && echo '{"text":"card ****"}'"#).await;
    assert_eq!((rewritten.text.as_str(), rewritten.full_bytes), ("card ****", None));
    assert!(
        after("echo lint >&2; exit 2").await.text.ends_with("1234\n[The hook `mine` objects] lint")
    );
}

#[tokio::test]
async fn a_hook_gets_the_call_and_none_of_our_variables_and_leaves_no_process() {
    let dir = tempfile::tempdir().unwrap();
    let hook = Hook::new("mine", "cat > call; env > env; sleep 600 &").workspace(dir.path());
    // The `sleep` holds the hook's output open, so the hook is over only once it has died.
    assert_eq!(verdict(&hook, &bash("ls")).await, "allow");
    let read = |name| std::fs::read_to_string(dir.path().join(name)).unwrap();
    let call: Value = serde_json::from_str(&read("call")).unwrap();
    assert_eq!(
        call,
        json!({"run": "test", "call": "1.1", "tool": "bash", "args": {"command": "ls"}})
    );
    assert!(read("env").contains("PATH=") && !read("env").contains("CARGO_PKG_NAME"));
    let big = bash(&"x".repeat(1 << 20));
    assert_eq!(verdict(&Hook::new("deaf", "true"), &big).await, "allow");
}

#[tokio::test]
async fn config_names_the_tools_and_is_checked() {
    let hook = |extra: &str| {
        serde_json::from_str::<Hook>(&format!(r#"{{"name":"a","command":"exit 2",{extra}}}"#))
    };
    let files = hook(r#""tool":"write_*|edit_file","timeout_s":60"#).unwrap();
    assert_eq!(
        [verdict(&files, &write("a")).await, verdict(&files, &bash("ls")).await],
        ["deny", "allow"]
    );
    for wrong in [r#""tools":"bash""#, r#""when":"never""#, r#""timeout_s":0"#] {
        assert!(hook(wrong).is_err(), "{wrong}");
    }
}

#[tokio::test]
async fn changed_arguments_too_deep_for_the_journal_deny_the_call() {
    for (levels, expected) in [(64, "change"), (65, "deny")] {
        let args = (0..levels).fold(json!(0), |inner, _| json!({"a": inner}));
        let hook =
            Hook::new("mine", format!("echo '{}'", json!({"decision": "change", "args": args})));
        assert_eq!(verdict(&hook, &bash("ls")).await, expected);
    }
}
