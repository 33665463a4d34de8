//! `windlass run`: real tasks in both protocols and both languages, and the contract's edges.

use std::process::Stdio;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, piped};

/// A call, and what its observation must hold.
type Move = (&'static str, Value, &'static str);

/// Plays `moves` and then `answer` in each protocol with each task. The provider checks that every
/// request holds the task and extends the last, and that each observation is the real one.
fn solves(project: &Project, tasks: [&'static str; 2], moves: &[Move], answer: &'static str) {
    for (protocol, task) in
        ["native", "json"].into_iter().flat_map(|protocol| tasks.map(|task| (protocol, task)))
    {
        let (script, native) = (moves.to_vec(), protocol == "native");
        let fake = Fake::with(move |request| {
            assert_eq!(request.user_texts()[0], task);
            assert!(request.system().contains("Never repeat it unchanged"));
            assert_eq!(request.tool_names().contains(&"read_file"), native);
            let step = request.replies();
            assert!(
                step == 0 || request.last_text().contains(script[step - 1].2),
                "{}",
                request.last_text()
            );
            match (script.get(step), native) {
                (Some((tool, args, _)), true) => Turn::call(tool, args.clone()),
                (Some((tool, args, _)), false) => Turn::json_call(tool, args.clone()),
                (None, true) => Turn::answer(answer),
                (None, false) => Turn::json_answer(answer),
            }
        });
        let outcome = project.run(&fake, &["--protocol", protocol, task]).exits(0).says(moves[0].0);
        assert_eq!(outcome.stdout, format!("{answer}\n"));
        assert_eq!((fake.count(), fake.connections()), (moves.len() + 1, 1));
        assert!(fake.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    }
}

#[test]
fn it_finds_why_a_project_fails_to_start() {
    let project = Project::new()
        .file("src/main.py", "import requests\n")
        .file("pyproject.toml", "[project]\ndependencies = [\"flask\"]\n");
    let moves = [
        ("list_files", json!({}), "src/main.py"),
        ("read_file", json!({"path": "src/main.py"}), "import requests"),
        ("read_file", json!({"path": "pyproject.toml"}), "flask"),
    ];
    solves(
        &project,
        ["Why does this project fail to start?", "这个项目为什么启动失败？"],
        &moves,
        "requests 未声明",
    );
}

#[test]
fn a_failing_script_that_is_only_to_be_reported_ends_well_and_changes_nothing() {
    let project = Project::new().file("main.py", "print(10 / 0)\n");
    let moves =
        [("bash", json!({"command": "python3 main.py"}), "ZeroDivisionError: division by zero")];
    solves(
        &project,
        ["Run main.py, only report the result", "运行 main.py，只报告结果"],
        &moves,
        "It divides by zero.",
    );
    assert_eq!(project.read("main.py"), "print(10 / 0)\n");
    assert_eq!(project.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn it_recovers_from_a_wrong_path() {
    let project = Project::new().file("src/app.py", "PORT = 8042\n");
    let moves = [
        ("read_file", json!({"path": "app.py"}), "FILE_NOT_FOUND"),
        ("list_files", json!({}), "src/app.py"),
        ("read_file", json!({"path": "src/app.py"}), "8042"),
    ];
    solves(&project, ["Which port does app.py use?", "app.py 用的是哪个端口？"], &moves, "8042");
}

#[test]
fn it_follows_an_error_log_to_the_cause_of_the_502s() {
    let project = Project::new()
        .file(
            "error.log",
            "ok\n".repeat(500) + "connect() failed (111) to upstream 127.0.0.1:9001\n",
        )
        .file("app.conf", "listen = 9002\n");
    let moves = [
        ("bash", json!({"command": "tail -n 3 error.log"}), "upstream 127.0.0.1:9001"),
        (
            "bash",
            json!({"command": "grep -c 9001 app.conf; grep listen app.conf"}),
            "0\nlisten = 9002",
        ),
    ];
    solves(
        &project,
        ["Why the 502s?", "为什么一直 502？"],
        &moves,
        "The proxy uses 9001, the app 9002.",
    );
}

#[test]
fn text_that_mentions_a_command_runs_nothing() {
    let project = Project::new();
    project.run(&Fake::script([Turn::answer("```bash\ntouch made\n```")]), &["How?"]).exits(0);
    assert!(!project.path("made").exists());
}

#[test]
fn an_unreadable_json_reply_is_told_what_was_wrong() {
    let fake = Fake::script([Turn::answer("{\"thought\": oops"), Turn::json_answer("Done.")]);
    Project::new().run(&fake, &["--protocol", "json", "Go."]).exits(0);
    assert!(fake.requests()[1].last_text().contains("JSON is invalid"));
}

#[test]
fn json_lines_all_have_a_type_and_end_with_the_stop_of_the_contract() {
    let calls = Turn::call("list_files", json!({})).and_call("nope", json!({})).usage(400, 30);
    let fake = Fake::script([calls, Turn::answer("好").usage(500, 40)]);
    let outcome = Project::new().run(&fake, &["--json", "Go."]).exits(0);
    assert!(outcome.events().iter().all(|event| event["type"].is_string()));
    let usage = json!({"steps": 2, "tool_calls": 2, "input_tokens": 900, "output_tokens": 70, "cost_usd": null});
    assert_eq!(
        outcome.stop(),
        json!({"type": "stopped", "run": outcome.id(), "reason": "answered", "answer": "好", "usage": usage})
    );
}

#[test]
fn a_wrong_command_line_exits_2_before_any_request() {
    let (project, fake) = (Project::new(), Fake::script([]));
    let cases: [(&[&str], &str); 7] = [
        (&[" "], "task is empty"),
        (&["--max-steps", "0", "Go."], "--max-steps"),
        (&["--timeout", "soon", "Go."], "90s"),
        (&["--price", "3", "Go."], "IN,OUT"),
        (&["--max-cost", "1", "Go."], "--price"),
        (&["-C", "nowhere", "Go."], "nowhere"),
        (&["--image", "none.png", "Go."], "none.png"),
    ];
    cases
        .iter()
        .for_each(|(args, complaint)| _ = project.run(&fake, args).exits(2).says(complaint));
    project.windlass(&["resume", "abc"]).exits(2).says("no run matches");
    assert_eq!((fake.count(), project.windlass(&["runs"]).stdout.as_str()), (0, ""));
}

#[test]
fn piped_input_joins_the_task_or_is_the_task() {
    let (project, fake) =
        (Project::new(), Fake::with(|request| Turn::answer(request.user_texts()[0])));
    let gbk = b"\xc1\xac\xbd\xd3\xca\xfd\xbe\xdd\xbf\xe2\xca\xa7\xb0\xdc\xa3\xac\xc7\xeb\xbc\xec\xb2\xe9\xd3\xc3\xbb\xa7\xc3\xfb\xba\xcd\xc3\xdc\xc2\xeb\n";
    assert_eq!(
        piped(project.run_command(&fake, &["Why?"]), gbk).stdout,
        "Why?\n\n<input>\n连接数据库失败，请检查用户名和密码\nDecoded from GBK.\n</input>\n"
    );
    assert_eq!(piped(project.run_command(&fake, &["-"]), b"All of it\n").stdout, "All of it\n");
}

#[test]
fn a_silent_pipe_is_ignored_with_a_notice() {
    let (project, fake) = (Project::new(), Fake::script([Turn::answer("Done.")]));
    let mut child = project.run_command(&fake, &["Go."]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    child.finish().exits(0).says("silent for 3 seconds");
}

#[test]
fn escape_sequences_from_a_model_or_a_tool_never_reach_the_terminal() {
    let project = Project::new().file("a", "\x1b]0;title\x07text");
    let fake = Fake::script([
        Turn::call("read_file", json!({"path": "a"})).saying("\x1b[2Jlook"),
        Turn::answer("Done."),
    ]);
    let mut command = project.run_command(&fake, &["Go."]);
    let stderr =
        command.env("CLICOLOR_FORCE", "1").finish().exits(0).says("look").says("\x1b[").stderr;
    assert!(!stderr.contains("\x1b[2J") && !stderr.contains("\x1b]"));
}

#[test]
fn a_reader_that_leaves_ends_the_run_without_a_panic() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::silence()));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = project.run_command(&fake, &["--json", "Go."]).stdout(writer).finish().exits(130);
    assert!(!outcome.stderr.contains("panicked"));
}

#[test]
fn the_first_request_with_all_default_tools_is_under_8000_bytes() {
    let fake = Fake::script([Turn::answer("Done.")]);
    Project::new().run(&fake, &["Why does this project fail to start?"]).exits(0);
    let request = &fake.requests()[0];
    assert_eq!(request.tool_names().len(), 11);
    println!("the first request has {} bytes", request.tokens() * 4);
    assert!(request.tokens() * 4 < 8000, "{} bytes", request.tokens() * 4);
}
