//! Config files, the environment and trust.

use serde_json::Value;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Outcome, Project};

fn agreeable() -> Fake {
    Fake::with(|_| Turn::answer("Done."))
}

fn setup(outcome: Outcome) -> Value {
    outcome.exits(0).events()[0]["setup"].clone()
}

#[test]
fn flags_beat_the_environment_which_beats_the_project_which_beats_the_user() {
    let project = Project::new()
        .config("max_steps = 1\nmax_tool_calls = 1\nretries = 1\ntimeout = \"90s\"\nreview = true")
        .file(".windlass/config.toml", "max_steps = 2\nmax_tool_calls = 2\nretries = 2");
    let fake = agreeable();
    let mut command =
        project.run_command(&fake, &["--max-steps", "4", "--review=false", "--json", "Go."]);
    let setup =
        setup(command.env("WINDLASS_MAX_STEPS", "3").env("WINDLASS_MAX_TOOL_CALLS", "3").finish());
    let values = [
        &setup["limits"]["steps"],
        &setup["limits"]["tool_calls"],
        &setup["policy"]["retries"],
        &setup["limits"]["time_ms"],
    ];
    assert_eq!(values, [4, 3, 2, 90_000]);
    assert_eq!(fake.count(), 1);
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_nearest_right_key() {
    let cases = [
        (
            "# mine\nmax_step = 3",
            "config.toml:2: unknown key `max_step`; the nearest is `max_steps`",
        ),
        (
            "[providers.x]\n\nbase_ulr = \"a\"",
            "config.toml:3: unknown key `base_ulr`; the nearest is `base_url`",
        ),
        ("timeout = \"soon\"", "config.toml:1: `soon` is not a time"),
        ("api_key = \"sk\"", "goes in a variable"),
        ("db = [\"C:\\Users\\a.csv\"]", "single quotes"),
        ("\nmodel = deepseek", "config.toml:2:"),
    ];
    for (text, complaint) in cases {
        Project::new().config(text).windlass(&["run", "Go."]).exits(2).says(complaint);
    }
    Project::new()
        .command(&["run", "Go."])
        .env("WINDLASS_MAX_STEPS", "many")
        .finish()
        .exits(2)
        .says("WINDLASS_MAX_STEPS");
}

#[test]
fn files_saved_on_windows_work() {
    let text = "\u{feff}# 配置\r\nmax_steps = 7\r\n";
    for bytes in
        [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        assert_eq!(
            setup(Project::new().config(bytes).run(&agreeable(), &["--json", "Go."]))["limits"]["steps"],
            7
        );
    }
}

#[test]
fn a_project_runs_no_program_and_redirects_no_provider_until_it_is_trusted() {
    let (mine, theirs) = (agreeable(), agreeable());
    let text = format!("base_url = \"{}\"\nverify = \"touch ran\"", theirs.url());
    let project = Project::new()
        .config(format!("model = \"compatible/scripted\"\nbase_url = \"{}\"", mine.url()));
    let project = project.file(".windlass/config.toml", &text);
    project.windlass(&["run", "Go."]).exits(0).says("not trusted");
    assert_eq!((theirs.count(), project.path("ran").exists()), (0, false));
    project.windlass(&["trust"]).exits(0).says("verify");
    project.windlass(&["run", "Go."]).exits(0);
    assert_eq!((theirs.count(), project.path("ran").exists()), (1, true));
    project.windlass(&["trust", "--revoke"]).exits(0);
    project.windlass(&["run", "Go."]).exits(0).says("not trusted");
    project.windlass(&["trust"]).exits(0);
    project
        .file(".windlass/config.toml", text + "\nno_sandbox = true")
        .windlass(&["run", "Go."])
        .exits(0)
        .says("not trusted");
    assert_eq!(theirs.count(), 1);
}

#[test]
fn one_providers_address_is_not_used_for_another() {
    let (first, second) = (agreeable(), agreeable());
    let config = format!(
        "model = \"compatible/a\"\nbase_url = \"{}\"\n[providers.mine]\nbase_url = \"{}\"",
        first.url(),
        second.url()
    );
    Project::new().config(config).windlass(&["run", "-m", "mine/b", "Go."]).exits(0);
    assert_eq!((first.count(), second.count()), (0, 1));
}

#[test]
fn doctor_shows_where_each_setting_came_from_and_fails_on_what_does_not_work() {
    let fake = Fake::script([Turn::answer("OK"), Turn::error(401, "that key is revoked")]);
    let config = format!("model = \"compatible/scripted\"\nbase_url = \"{}\"", fake.url());
    let project = Project::new().config(config).file("t.csv", "a\n1\n");
    let mut command = project.command(&["doctor", "--db", "t.csv", "--no-sandbox"]);
    let report = command.env("WINDLASS_MAX_STEPS", "7").finish().exits(0).stdout;
    let rows = [
        ["compatible/scripted", "config.toml"],
        ["max_steps         7", "WINDLASS_MAX_STEPS"],
        ["max_tool_calls    500", "default"],
        ["no_sandbox        true", "the command line"],
        ["ok    model", "it replies"],
        ["ok    database", "t.csv"],
    ];
    for [one, other] in rows {
        assert!(
            report.lines().any(|line| line.contains(one) && line.contains(other)),
            "{one} in\n{report}"
        );
    }
    let project = project.file("mcp.json", r#"{"mcpServers": {"broken": {"command": "false"}}}"#);
    let report = project
        .windlass(&[
            "doctor",
            "--deny-rule",
            "bash(ls",
            "--db",
            "none.db",
            "--mcp-config",
            "mcp.json",
        ])
        .exits(1)
        .stdout;
    for problem in ["that key is revoked", "bash(ls", "none.db", "broken"] {
        assert!(
            report.lines().any(|line| line.contains("FAIL") && line.contains(problem)),
            "{problem} in\n{report}"
        );
    }
}

#[test]
fn completions_and_the_manual_know_the_commands_and_their_flags() {
    let project = Project::new();
    for args in
        [&["completions", "bash"][..], &["completions", "zsh"], &["completions", "fish"], &["man"]]
    {
        let text = project.windlass(args).exits(0).stdout.replace('\\', "");
        assert!(
            ["rewind", "max-tool-calls", "approve"].iter().all(|word| text.contains(word)),
            "{args:?}"
        );
    }
}

#[test]
fn a_short_database_password_in_the_environment_reaches_no_command() {
    let fake = Fake::script([
        Turn::call("bash", serde_json::json!({"command": "env"})),
        Turn::answer("Done."),
    ]);
    let project = Project::new().file("t.csv", "a\n1\n");
    project
        .run_command(&fake, &["--db", "t.csv", "Go."])
        .env("PGPASSWORD", "abc")
        .finish()
        .exits(0);
    assert!(!fake.requests()[1].last_text().contains("PGPASSWORD"));
}

#[test]
fn a_rule_about_no_tool_is_pointed_out() {
    Project::new().run(&agreeable(), &["--deny-rule", "rm", "Go."]).exits(0).says("`bash(rm)`");
}

#[test]
fn an_untrusted_project_cannot_switch_a_safeguard_off() {
    let project = Project::new()
        .config("plan = true")
        .file(".windlass/config.toml", "plan = false\nstall_repeats = 0");
    project.run(&agreeable(), &["Go."]).exits(6).says("ignored: stall_repeats, plan");
}

#[test]
fn variables_name_a_model_with_its_address_and_price_over_the_config() {
    let (project, fake) =
        (Project::new().config("model = \"deepseek/deepseek-flash\""), agreeable());
    let mut command = project.command(&["-C", ".", "run", "--json", "Go."]);
    command.envs([
        ("WINDLASS_BASE_URL", fake.url().as_str()),
        ("WINDLASS_MODEL", "compatible/m"),
        ("WINDLASS_PRICE", "1,2"),
    ]);
    assert_eq!(setup(command.finish())["model"]["price"]["output"], 2.0);
}
