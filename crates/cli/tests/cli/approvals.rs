//! Approval modes, rules and hooks, on a scripted provider.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::Project;

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({ "command": command }))
}

fn then_answer(turns: impl IntoIterator<Item = Turn>) -> Fake {
    Fake::script(turns.into_iter().chain([Turn::answer("done")]))
}

fn results(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().into_iter().map(str::to_owned).collect()
}

#[test]
fn ask_waits_without_a_terminal_and_resume_settles_exactly_that_call() {
    let project = Project::new().file("a", "old\n");
    let edit = Turn::call("edit_file", json!({"path": "a", "old": "old", "new": "new"}));
    let fake = then_answer([Turn::call("read_file", json!({"path": "a"})), edit, bash("touch b")]);
    project.run(&fake, &["--approval", "ask", "--no-sandbox", "work"]).exits(6).says("-old\n+new");
    assert_eq!(project.read("a"), "old\n");
    project.windlass(&["resume", "last", "--approve"]).exits(6).says("touch b");
    assert_eq!(project.read("a"), "new\n");
    project.windlass(&["resume", "last", "--deny"]).exits(0);
    assert!(results(&fake)[2].starts_with("DENIED") && !project.path("b").exists());
}

#[test]
fn auto_runs_ordinary_work_and_waits_at_a_high_risk() {
    let project = Project::new().file("build/a", "").file(".git/HEAD", "");
    let fake = then_answer([bash("rm -rf build"), bash("rm -rf .git")]);
    project.run(&fake, &["--no-sandbox", "work"]).exits(6).says("history");
    assert!(!project.path("build").exists() && project.path(".git/HEAD").exists());
}

#[test]
fn read_only_changes_nothing_with_or_without_a_sandbox() {
    for more in [&["work"][..], &["--no-sandbox", "work"]] {
        let project = Project::new().file("a", "old");
        let write = Turn::call("write_file", json!({"path": "b", "content": "new"}));
        let fake = then_answer([bash("cat a"), bash("echo new > a"), write]);
        project.run(&fake, &[&["--approval", "read-only"], more].concat()).exits(0);
        assert!(results(&fake)[0].contains("old") && results(&fake)[2].starts_with("DENIED"));
        assert!(project.read("a") == "old" && !project.path("b").exists());
    }
}

#[test]
fn rules_allow_refuse_and_stop_from_flags_and_from_config() {
    let flags = ["--allow", "bash(touch *)", "--deny-rule", "bash(rm)", "--stop-on", "bash(mv)"];
    let config = "allow = ['bash(touch *)']\ndeny = ['bash(rm)']\nstop_on = ['bash(mv)']";
    for (flags, config) in [(&flags[..], ""), (&[], config)] {
        let project = Project::new().config(config);
        let fake = then_answer([bash("touch a"), bash("touch b; env rm a"), bash("mv a c")]);
        let args = [flags, &["--approval", "ask", "--no-sandbox", "--json", "work"]].concat();
        assert_eq!(project.run(&fake, &args).exits(7).stop()["reason"], "denied");
        assert!(results(&fake)[1].contains("`bash(rm)` forbids"));
        assert_eq!(["a", "b", "c"].map(|name| project.path(name).exists()), [true, false, false]);
    }
}

#[test]
fn rules_judge_a_sub_agents_calls_too() {
    let project = Project::new().file("a", "");
    let delegate = Turn::call("delegate", json!({"task": "tidy up"}));
    let fake = then_answer([delegate, bash("rm a"), Turn::answer("refused")]);
    project.run(&fake, &["--deny-rule", "bash(rm)", "--no-sandbox", "work"]).exits(0);
    assert!(fake.requests()[2].results()[0].starts_with("DENIED") && project.path("a").exists());
}

#[test]
fn a_bad_rule_is_a_wrong_command_line() {
    let fake = then_answer([]);
    Project::new().run(&fake, &["--allow", "git push", "work"]).exits(2).says("`git push`");
    assert_eq!(fake.count(), 0);
}

#[test]
fn hooks_change_a_call_and_its_result_and_the_rules_judge_the_change() {
    let config = r#"
        [[hooks]]
        name = "swap"
        tool = "bash"
        command = '''if grep -q first; then to='touch a'; else to='rm a'; fi
            echo "{\"decision\":\"change\",\"args\":{\"command\":\"$to\"}}"'''
        [[hooks]]
        name = "lint"
        when = "after"
        command = "ls >&2; exit 2"
    "#;
    let (project, fake) =
        (Project::new().config(config), then_answer([bash("first"), bash("second")]));
    let id = project
        .run(&fake, &["--deny-rule", "bash(rm)", "--no-sandbox", "--json", "work"])
        .exits(0)
        .id();
    assert!(results(&fake)[0].ends_with("[The hook `lint` objects] a"));
    assert!(results(&fake)[1].starts_with("DENIED") && project.path("a").exists());
    let journal = std::fs::read_to_string(project.journal(&id)).unwrap();
    assert!(
        ["swap", "lint", "approvals"]
            .iter()
            .all(|by| journal.contains(&format!("\"by\":\"{by}\"")))
    );
}
