//! Conventions, memory and plans, as the command sets them up.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project};

fn remembering(fact: &str) -> Fake {
    Fake::script([Turn::call("remember", json!({"fact": fact})), Turn::answer("noted")])
}

/// The system prompt of a new run.
fn system(project: &Project, args: &[&str]) -> String {
    let fake = Fake::script([Turn::answer("done")]);
    project.run(&fake, args).exits(0);
    fake.requests()[0].system().to_owned()
}

#[test]
fn a_fact_is_in_the_next_first_request_until_it_is_removed() {
    let project = Project::new().file("../other/f", "");
    let fact = "测试前要先运行 make db";
    let run = project.run(&remembering(fact), &["--json", "note it"]).exits(0).id();
    assert!(system(&project, &["跑测试"]).contains(fact));
    assert!(!system(&project, &["--no-memory", "跑测试"]).contains(fact));
    assert!(!system(&project, &["-C", "../other", "跑测试"]).contains(fact));

    let listed = project.windlass(&["memory"]).exits(0).stdout;
    assert!(listed.contains(fact) && listed.contains(&run), "{listed}");
    let id = listed.split(' ').next().unwrap();
    project.windlass(&["memory", "remove", id]).exits(0).says(fact);
    project.windlass(&["memory", "remove", id]).exits(2).says("no fact");
    assert!(!system(&project, &["跑测试"]).contains(fact));
}

#[test]
fn runs_that_remember_at_once_lose_nothing() {
    let project = Project::new();
    let fakes: Vec<Fake> = (0..4).map(|n| remembering(&format!("fact {n}"))).collect();
    let start = |fake| project.run_command(fake, &["note it"]).spawn().unwrap();
    for run in fakes.iter().map(start).collect::<Vec<_>>() {
        run.finish().exits(0);
    }
    assert_eq!(project.windlass(&["memory"]).exits(0).stdout.lines().count(), 4);
}

#[test]
fn the_key_of_the_provider_is_not_remembered() {
    let project = Project::new();
    let fake = remembering("the key is dummy-key-value");
    let mut command = project.run_command(&fake, &["note it"]);
    command.env("WINDLASS_API_KEY", "dummy-key-value").finish().exits(0);
    assert!(!project.windlass(&["memory"]).exits(0).stdout.contains("dummy-key-value"));
}

#[test]
fn recall_finds_what_an_earlier_run_saw() {
    let project = Project::new().file("ops.txt", "预发布数据库的端口是 6543\n");
    let first =
        Fake::script([Turn::call("read_file", json!({"path": "ops.txt"})), Turn::answer("read")]);
    let run = project.run(&first, &["--json", "look"]).exits(0).id();
    let second =
        Fake::script([Turn::call("recall", json!({"query": "数据库端口"})), Turn::answer("6543")]);
    project.run(&second, &["哪个端口？"]).exits(0);
    let expected = format!("[run {run}, read_file result at step 1] 预发布数据库的端口是 6543");
    assert_eq!(second.requests()[1].last_text().lines().next(), Some(&*expected));
}

#[test]
fn rules_are_in_the_prompt_and_a_skill_is_loaded_on_demand() {
    let project = Project::new()
        .file(".git/HEAD", "")
        .file("AGENTS.md", "Root rule.")
        .file("app/AGENTS.md", "App rule.")
        .file("../windlass/AGENTS.md", "My rule.")
        .file(
            "../home/.agents/skills/ship/SKILL.md",
            "---\ndescription: Ship it.\n---\nTag first.",
        );
    let fake = Fake::with(|request| match request.results().last() {
        Some(skill) => Turn::answer(*skill),
        None => {
            let listed = request.system().split_once("- ship (").unwrap().1;
            Turn::call("read_file", json!({"path": listed.split_once("): Ship it.").unwrap().0}))
        }
    });
    assert!(project.run(&fake, &["-C", "app", "ship"]).exits(0).stdout.contains("Tag first."));
    let system = fake.requests()[0].system().to_owned();
    assert!(
        ["My rule.", "Root rule.", "App rule."].map(|rule| system.find(rule).unwrap()).is_sorted()
    );
    assert!(!system.contains("Tag first."));
}

#[test]
fn rules_too_long_for_the_window_are_cut_with_a_warning() {
    let project = Project::new().file("AGENTS.md", "Keep it simple.\n".repeat(20_000));
    let fake = Fake::builder().max_tokens(8000).script([Turn::answer("done")]);
    project
        .run(&fake, &["--context-window", "8000", "hello"])
        .exits(0)
        .says("AGENTS.md is too long");
    assert!(fake.requests()[0].system().contains("read_file at offset"));
}

#[test]
fn a_plan_whose_first_file_is_missing_is_rewritten_and_finished() {
    let project = Project::new().file("src/app.py", "print(1)\n");
    let plan = |step, status| {
        Turn::call("update_plan", json!({"plan": [{"step": step, "status": status}]}))
    };
    let fake = Fake::script([
        plan("Read app.py", "in_progress"),
        Turn::call("read_file", json!({"path": "app.py"})),
        plan("Read src/app.py", "in_progress"),
        Turn::call("read_file", json!({"path": "src/app.py"})),
        Turn::answer("too early"),
        plan("Read src/app.py", "done"),
        Turn::answer("It prints 1."),
    ]);
    let outcome = project.run(&fake, &["what does app.py do?"]).exits(0).says("Read src/app.py");
    assert_eq!(outcome.stdout.trim(), "It prints 1.");
    let reminder = fake.requests()[5].last_text().to_owned();
    assert!(reminder.contains("[>] Read src/app.py") && !reminder.contains("Read app.py"));
}
