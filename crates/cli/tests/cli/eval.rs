//! `windlass eval`, with a scripted provider and real tools.

mod import;

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::process::Signal;
use serde_json::{Value, json};
use windlass_fake::{Fake, Request, Turn};

use crate::harness::{Finish, Project, signal};

const PORT: &str = r#"
family = "facts"
task = "Which port?"
checks = [{ answer_matches = "8443" }, { called = { tool = "read_file" } }, { unchanged = "." }]
reference = [{ tool = "read_file", args = { path = "app.ini" } }, { answer = "8443" }]
[files]
"app.ini" = "port = 8443\n"
"#;

fn port_suite() -> Project {
    Project::new().file("suite/port.toml", PORT)
}

/// Reads the file, and answers with what it saw.
fn reader(request: &Request) -> Turn {
    match request.results().last() {
        None => Turn::call("read_file", json!({"path": "app.ini"})),
        Some(seen) => Turn::answer(*seen),
    }
}

fn eval(project: &Project, fake: &Fake, args: &[&str]) -> Command {
    let model = ["eval", "suite", "-m", "compatible/scripted", "--base-url", &fake.url()];
    project.command(&[&model, args].concat())
}

fn results(project: &Project, dir: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{dir}/results.json"))).unwrap()
}

fn lacks_sandbox() -> bool {
    let outcome = port_suite().windlass(&["eval", "suite", "--validate"]);
    let lacks = outcome.stderr.contains("sandbox");
    if lacks {
        windlass_fake::skip("this system has no full sandbox");
    }
    lacks
}

#[test]
fn in_our_suite_every_reference_passes_and_doing_nothing_fails() {
    let suite = concat!(env!("CARGO_MANIFEST_DIR"), "/../../evals");
    let outcome = Project::new().windlass(&["eval", suite, "--validate", "--no-sandbox"]).exits(0);
    assert_eq!(outcome.stdout, "94 of 94 cases are sound\n");
}

#[test]
fn isolation_is_not_ignored_in_silence() {
    let (project, fake) = (port_suite(), Fake::with(reader));
    let with = |flag| eval(&project, &fake, &["--no-sandbox", flag]).finish();
    with("--isolate").exits(0).says("--isolate is not used");
    with("--parallel=2").exits(2).says("--parallel");
}

#[test]
fn validation_names_a_check_that_cannot_fail_and_a_reference_that_does_not_pass() {
    let lax = "task = 'Look.'\nchecks = [{ unchanged = '.' }]\nreference = [{ answer = 'x' }]";
    let project = Project::new()
        .file("suite/lax.toml", lax)
        .file("suite/loose.toml", format!("wrong_answers = ['80 or 8443']{PORT}"))
        .file("suite/wrong.toml", PORT.replace("answer = \"8443\"", "answer = \"80\""));
    let outcome = project.windlass(&["eval", "suite", "--validate", "--no-sandbox"]).exits(1);
    outcome
        .says("lax: doing nothing passes")
        .says("loose: the wrong answer `80 or 8443` passes")
        .says("wrong: its reference solution does not pass");
}

#[test]
fn a_report_has_each_form_and_links_to_each_trace() {
    let hard = PORT.replace("answer_matches = \"8443\"", "answer_matches = \"<b>\"");
    let (project, fake) = (port_suite().file("suite/hard.toml", hard), Fake::with(reader));
    let args = ["--no-sandbox", "--repeats", "2", "--out", "out", "--price", "1,1"];
    let table = eval(&project, &fake, &args).finish().exits(0).stdout;
    assert!(
        table.contains("2/4") && table.contains("50% (9–91)") && table.contains('$'),
        "{table}"
    );
    let junit = project.read("out/junit.xml");
    assert!(junit.contains(r#"tests="4" failures="2" errors="0""#), "{junit}");
    let page = project.read("out/report.html");
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>"));
    for trial in results(&project, "out")["trials"].as_array().unwrap() {
        let link = format!("traces/{}.html", trial["run"].as_str().unwrap());
        assert!(page.contains(&link) && project.path("out").join(link).is_file());
    }

    for (threshold, code) in [("50%", 0), ("0.51", 1), ("60", 2)] {
        eval(&project, &fake, &args).args(["--threshold", threshold]).finish().exits(code);
    }
    assert_eq!(fake.count(), 8);
    eval(&project, &fake, &args).arg("--bare").finish().exits(2).says("other settings");
}

#[test]
fn a_wrong_answer_with_exit_0_is_counted_apart_from_a_stop_at_a_limit() {
    let project = port_suite()
        .file("suite/guess.toml", PORT.replace("Which", "Guess the"))
        .file("suite/limit.toml", format!("max_tool_calls = 0{PORT}"));
    let fake = Fake::with(|request| match request.text().contains("Guess") {
        true => Turn::answer("80"),
        false => reader(request),
    });
    let args = ["--no-sandbox", "--out", "out", "--format", "markdown"];
    let table = eval(&project, &fake, &args).finish().exits(0).stdout;
    assert!(table.contains("| Rate (95%) | Wrong, exit 0 | Unobserved |"), "{table}");
    assert!(table.contains("| all | 1/3 | 33% (6–79) | 1 | 1 |"), "{table}");
    assert_eq!(results(&project, "out")["summary"]["wrong_with_exit_0"], 1);
    assert!(project.read("out/junit.xml").contains(r#"name="wrong_with_exit_0" value="1""#));
    assert_eq!(project.read("out/report.html").matches("wrong with exit 0").count(), 1);

    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/results-v1.json");
    let table = project.windlass(&["eval", "--compare", old, old, "--format", "markdown"]).stdout;
    assert!(table.contains("| all | 1/2 | 50% (9–91) | 1/2 | 50% (9–91) | 1, 1 |"), "{table}");
}

#[test]
fn cases_share_a_workspace_beside_them_and_an_edit_to_it_runs_them_again() {
    let case = |name| format!("workspace = '{name}'{}", PORT.split("[files]").next().unwrap());
    let project = Project::new()
        .file("suite/app.workspace/app.ini", "port = 8443")
        .file("suite/app.workspace/pyproject.toml", "[project]")
        .file("suite/flat.toml", case("app"))
        .file("suite/folder/case.toml", case("app"));
    let (fake, args) = (Fake::with(reader), ["--no-sandbox", "--out", "out", "--threshold", "1"]);
    eval(&project, &fake, &args).finish().exits(0);
    let project = project.file("suite/app.workspace/app.ini", "port = 80");
    eval(&project, &fake, &args).finish().exits(1);

    let project = project.file("other/climbs.toml", case("../suite/app"));
    project.windlass(&["eval", "other", "--list"]).exits(2).says("beside the case");
    let project = project.file("suite/folder/workspace/own", "");
    project.windlass(&["eval", "suite", "--list"]).exits(2).says("keep one of the two");
}

#[test]
fn an_outage_is_not_a_wrong_answer_and_is_tried_again() {
    let (project, down) = (port_suite(), Arc::new(AtomicBool::new(true)));
    let is_down = down.clone();
    let fake = Fake::with(move |request| match is_down.load(SeqCst) {
        true => Turn::error(503, "overloaded"),
        false => reader(request),
    });
    let args = ["--no-sandbox", "--retries", "0", "--out", "out", "--repeats", "9", "-j", "1"];
    eval(&project, &fake, &args).finish().exits(3).says("9 of 9 trials have no score");
    let summary = &results(&project, "out")["summary"];
    assert_eq!((&summary["outages"], &summary["rate"]), (&json!(3), &Value::Null));
    down.store(false, SeqCst);
    eval(&project, &fake, &args).finish().exits(0);
    assert_eq!(results(&project, "out")["summary"]["passed"], 9);
}

#[test]
fn a_stopped_evaluation_resumes_and_a_finished_one_starts_afresh() {
    for stop in [Signal::INT, Signal::KILL] {
        let (project, hung) = (port_suite(), AtomicBool::new(false));
        let project = project.file("suite/second.toml", PORT.replace("Which", "Second"));
        let fake = Fake::with(move |request| {
            let hangs = request.text().contains("Second") && !hung.swap(true, SeqCst);
            if hangs { Turn::silence() } else { reader(request) }
        });
        let command = || {
            let mut command = eval(&project, &fake, &["--no-sandbox", "-j", "1"]);
            command.env("TMPDIR", project.outside("home"));
            command
        };
        let child = command().spawn().unwrap();
        fake.wait_for(3);
        signal(&child, stop);
        assert_eq!(child.finish().code, (stop == Signal::INT).then_some(130));
        command().finish().exits(0).says("1 of 2 trials are already done");
        assert_eq!(fake.count(), 5);
        command().finish().exits(0);
        assert_eq!(fake.count(), 9);
    }
}

#[test]
fn the_agent_sees_neither_the_checks_nor_an_earlier_trial() {
    if lacks_sandbox() {
        return;
    }
    // The sandbox has a /tmp of its own, which would hide the suite anyway.
    let outside = tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (project, case) = (Project::new(), outside.path().join("suite/case.toml"));
    let text =
        "task = 'Look.'\nchecks = [{ command = 'grep SECRET key' }]\n[check_files]\nkey = 'SECRET'";
    std::fs::create_dir(case.parent().unwrap()).unwrap();
    std::fs::write(&case, text).unwrap();
    let decoy = outside.path().join("decoy");
    std::fs::write(&decoy, "VISIBLE").unwrap();
    let look = format!("cat {case:?} {decoy:?} key left; echo STALE > left; ln -s {decoy:?} key");
    let path = case.clone();
    let fake = Fake::with(move |request| match request.replies() {
        0 => Turn::call("read_file", json!({"path": path}))
            .and_call("bash", json!({"command": look})),
        _ => Turn::answer("Looked."),
    });
    let (suite, url) = (case.parent().unwrap().to_str().unwrap(), fake.url());
    let mut command =
        project.command(&["eval", suite, "-m", "compatible/scripted", "--base-url", &url]);
    command.args(["--repeats", "2", "-j", "1", "--threshold", "1", "--allow-write"]);
    command.arg(outside.path()).finish().exits(0);
    let seen = fake.requests()[3].results().concat();
    assert!(
        seen.contains("VISIBLE") && !seen.contains("SECRET") && !seen.contains("STALE"),
        "{seen}"
    );
    assert_eq!(std::fs::read_to_string(decoy).unwrap(), "VISIBLE");
}

#[test]
fn a_case_gains_no_permission_and_its_commands_are_confined_and_bounded() {
    if lacks_sandbox() {
        return;
    }
    let outside = tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mark = outside.path().join("mark");
    let case = format!(
        "task = 'Go.'\nmax_steps = 50\ncommand_timeout_s = 1\n\
         checks = [{{ command = 'touch {mark:?}' }}, {{ command = 'sleep 600' }}]\n\
         [files]\n'.windlass/config.toml' = 'allow_network = true'"
    );
    let project = Project::new().file("suite/greedy.toml", case);
    let fake = Fake::with(|_| Turn::call("list_files", json!({})));
    eval(&project, &fake, &["--max-steps", "2", "--out", "out"]).finish().exits(0);
    assert_eq!(fake.count(), 2);
    assert!(!fake.requests()[0].tool_names().contains(&"http_get") && !mark.exists());
    assert!(project.read("out/junit.xml").contains("`sleep 600` was killed after 1 s"));
}

#[test]
fn a_mistake_in_a_case_is_named_with_its_file_and_line() {
    for (line, problem) in [
        ("no_sandbox = true", "unknown field `no_sandbox`"),
        ("db = ['../x.db']", "inside the case's workspace"),
        ("db = ['postgres://localhost/x']", "inside the case's workspace"),
        ("checks = [{ answer_matches = '(' }]", "unclosed group"),
        ("checks = [{ answer_is = 'x' }]", "unknown variant `answer_is`"),
        ("checks = []", "no checks"),
        ("workspace = 'absent'", "NAME.workspace/ beside the case"),
        ("reference = [{ tol = 'bash' }]", "write a reply as"),
    ] {
        let project = Project::new().file("suite/bad.toml", format!("task = 'Go.'\n\n{line}"));
        project.windlass(&["eval", "suite", "--list"]).exits(2).says("bad.toml:3: ").says(problem);
    }
}

#[test]
fn filters_choose_cases_and_a_case_saved_on_windows_reads_the_same() {
    let text = format!("\u{feff}tags = ['中文']{PORT}").replace('\n', "\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = port_suite().file("suite/held-out/端口/case.toml", utf16);
    let list = |args: &[&str]| project.windlass(&[&["eval", "suite", "--list"], args].concat());
    for filter in [["--tag", "中文"], ["--split", "held-out"], ["--case", "端*"]] {
        assert_eq!(list(&filter).exits(0).stdout, "端口\tfacts\theld-out\tWhich port?\n");
    }
    assert_eq!(list(&["--family", "facts"]).stdout.lines().count(), 2);
    list(&["--case", "port", "--case", "prot"]).exits(2).says("no case matches `prot`");
}

#[test]
fn the_bare_loop_gets_no_help_and_compares_with_the_harness() {
    let case = format!("verify = 'true'{PORT}'AGENTS.md' = 'Be thorough.'");
    let project = Project::new().file("suite/port.toml", case);
    let guesser =
        Fake::script([Turn::json_call("list_files", json!({})), Turn::json_answer("8443")]);
    eval(&project, &guesser, &["--no-sandbox", "--bare", "--out", "a"]).finish().exits(0);
    let request = &guesser.requests()[0];
    assert!(request.tool_names().is_empty() && request.system().starts_with("Reply with exactly"));
    for help in ["Be thorough", "run_test", "update_plan"] {
        assert!(!request.system().contains(help), "{help}");
    }
    assert_eq!(results(&project, "a")["summary"]["unobserved"], 0);

    let fake = Fake::with(reader);
    eval(&project, &fake, &["--no-sandbox", "--out", "b"]).finish().exits(0);
    assert!(fake.requests()[0].system().contains("Be thorough"));
    let text = project.windlass(&["eval", "--compare", "a", "b"]).exits(0).stdout;
    assert!(text.contains("port  0/1  1/1  better"), "{text}");
    let table = project.windlass(&["eval", "--compare", "a", "b", "--format", "markdown"]).stdout;
    assert!(
        table.contains("| facts | 0/1 | 0% (0–79) | 1/1 | 100% (21–100) | 1, 0 | 0, 0 |"),
        "{table}"
    );
}

#[test]
fn a_judge_is_named_in_the_report_and_one_without_a_verdict_scores_nothing() {
    let case = "task = 'Greet.'\nchecks = [{ judge = 'It is polite.' }]";
    let project = Project::new().file("suite/polite.toml", case);
    for (reply, outcome, code) in [
        ("Kind.\n**Verdict: PASS**", "passed", 0),
        ("VERDICT: FAIL", "failed", 0),
        ("Hm.", "outage", 3),
    ] {
        let fake = Fake::script([Turn::answer("Good morning."), Turn::answer(reply)]);
        let args = ["--no-sandbox", "--out", outcome, "--judge", "compatible/scripted-judge"];
        eval(&project, &fake, &args[..3]).finish().exits(2).says("--judge");
        eval(&project, &fake, &args).finish().exits(code);
        assert_eq!(results(&project, outcome)["trials"][0]["outcome"], outcome);
        assert!(fake.requests()[1].text().contains("Good morning."));
    }
    assert!(
        project.read("passed/report.html").contains("model-judged by compatible/scripted-judge")
    );
}

#[test]
fn a_recorded_run_plays_back_with_no_model_and_notices_a_tool_that_acts_otherwise() {
    let project =
        Project::new().file("名单.txt", "b\r\na\r\n").file("old", "x").file(".env", "KEY=1");
    let sort = format!("sort {:?} > sorted; rm old", project.path("名单.txt"));
    let fake = Fake::script([
        Turn::call("read_file", json!({"path": "名单.txt"})),
        Turn::call("edit_file", json!({"path": "名单.txt", "old": "b", "new": "c"})),
        Turn::call("delegate", json!({"task": "Sort it."})),
        Turn::call("bash", json!({"command": sort, "timeout_s": null})),
        Turn::answer("Sorted."),
        Turn::answer("Done."),
    ]);
    project.run(&fake, &["--no-sandbox", "--verify", "test -s sorted", "Sort."]).exits(0);
    project.windlass(&["eval", "suite", "--record", "last", "--name", "sorts"]).exits(0);
    assert_eq!(project.read("suite/sorts/workspace/名单.txt"), "b\r\na\r\n");
    assert_eq!(project.read("suite/sorts/workspace/old"), "x");
    assert!(
        ["sorted", ".env"]
            .iter()
            .all(|name| !project.path("suite/sorts/workspace").join(name).exists())
    );

    let play = ["eval", "suite", "--no-sandbox", "--threshold", "1"];
    assert!(project.windlass(&play).exits(0).stdout.contains("scripted model: 1 of 1"));
    let project = project.file("suite/sorts/workspace/名单.txt", "b\r\nz\r\n");
    assert!(project.windlass(&play).exits(1).stdout.contains("file_hash"));
}

#[test]
fn a_narrower_selection_does_not_overwrite_a_fuller_report() {
    let (project, fake) = (port_suite().file("suite/second.toml", PORT), Fake::with(reader));
    let run = |args: &[&str]| {
        eval(&project, &fake, &[&["--no-sandbox", "--out", "out"], args].concat()).finish()
    };
    run(&["--repeats", "2"]).exits(0);
    run(&[]).exits(0);
    run(&["--case", "second"]).exits(2).says("also cover");
    assert_eq!(results(&project, "out")["trials"].as_array().unwrap().len(), 4);
}
