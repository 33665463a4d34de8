//! Commands that run unasked because they only read, and those that "always" covers by prefix.

use serde_json::json;
use windlass_approvals::{Approvals, Mode};
use windlass_core::Decision;
use windlass_runtime::Middleware;

use crate::{approvals, bash, run};

fn asking() -> Approvals {
    approvals(Mode::Ask).confined(true).run_reading(true)
}

async fn judge(judge: &Approvals, command: &str) -> Decision {
    judge.before(&bash(command), &run()).await
}

#[tokio::test]
async fn only_what_reads_in_the_workspace_runs_unasked_and_then_read_only() {
    for command in [
        "git log --oneline -5 | head",
        "cd src && git --no-pager diff HEAD~1 -- a.rs",
        "git branch -a; git stash list",
        "sed -n 1,20p a.py",
        "grep -rn TODO src/*.rs 2>/dev/null",
    ] {
        let read_only = json!({"command": command, "read_only": true});
        assert_eq!(judge(&asking(), command).await, Decision::Change(read_only));
    }
    for command in [
        "git branch -D main",
        "git diff --output=a",
        "git -c core.pager=x log",
        "git log > a",
        "git log; make",
        "sed -n 1p -i a",
        "find . -delete",
        "cat /etc/passwd",
        "cat ../a",
        "cat ~/a",
        "cat $A",
        "cat </etc/passwd",
        "cd; ls",
        "grep -f/etc/passwd a",
    ] {
        assert!(matches!(judge(&asking(), command).await, Decision::Ask(_)), "{command}");
    }
    for other in [asking().confined(false), asking().deny("read_file(*.pem)").unwrap()] {
        assert!(matches!(judge(&other, "cat a.pem").await, Decision::Ask(_)));
    }
}

#[tokio::test]
async fn always_covers_the_prefix_of_a_routine_command_and_no_more() {
    for (command, covered) in [
        ("cargo test -p a", Some("cargo test *")),
        ("cd a && cargo test b 2>&1 | tail -5", Some("cargo test *")),
        ("npm run lint -- --fix", Some("npm run lint *")),
        ("python3 -m pytest tests/a.py", Some("python3 -m pytest *")),
        ("pytest", Some("pytest *")),
        ("cargo test && rm a", None),
        ("cargo test $(rm a)", None),
        ("cargo test; cat ~/a", None),
        ("cd .. && cargo test", None),
        ("A=1 cargo test", None),
        ("cargo publish", None),
        ("python3 a.py", None),
    ] {
        let Decision::Ask(question) = judge(&asking(), command).await else { panic!("{command}") };
        assert_eq!(question.rule, Some(format!("bash({})", covered.unwrap_or(command))));
    }
}
