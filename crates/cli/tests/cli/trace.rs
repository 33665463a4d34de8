//! `show`, `replay`, the debugger in a real terminal, and spans at a collector on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, is_running};

/// Step 1 fails, step 2 writes a file through the shell, and step 3 answers.
fn script() -> Fake {
    Fake::script([
        Turn::call("read_file", json!({"path": "缺失.txt"})),
        Turn::call("bash", json!({"command": "echo 你好 > made.txt"})),
        Turn::answer("完成"),
    ])
}

fn recorded() -> (Project, String) {
    let project = Project::new();
    let run = project.run(&script(), &["--json", "打个招呼"]).exits(0).id();
    (project, run)
}

#[test]
fn show_gives_the_run_a_step_a_request_a_page_and_a_trajectory() {
    let (project, run) = recorded();
    let show = |args: &[&str]| project.windlass(&[&["show", &run], args].concat());
    assert!(show(&[]).exits(0).stdout.contains("! result 1.1 read_file"));
    assert!(show(&["--step", "2"]).exits(0).stdout.contains("command: echo 你好"));
    let request = show(&["--step", "2", "--request"]).exits(0).stdout;
    assert!(request.contains("FILE_NOT_FOUND") && !request.contains("made.txt"), "{request}");
    let request = show(&["--step", "2", "--request", "--format", "json"]).exits(0).events();
    assert_eq!(request[0]["messages"][0]["text"], "打个招呼");
    show(&["--step", "4"]).exits(2).says("it has 3");
    // Only the checkpoints know what a command changed.
    assert!(show(&["--format", "html"]).exits(0).stdout.contains("\\n+你好"));
    let atif: Value = serde_json::from_str(&show(&["--format", "atif"]).exits(0).stdout).unwrap();
    assert_eq!(atif["steps"].as_array().unwrap().last().unwrap()["message"], "完成");
}

#[test]
fn replay_runs_no_tool_and_names_the_first_step_that_differs() {
    let (project, run) = recorded();
    fs::remove_file(project.path("made.txt")).unwrap();
    assert!(project.windlass(&["replay", "last"]).exits(0).stdout.contains("3 steps"));
    assert!(!project.path("made.txt").exists());
    let journal = fs::read_to_string(project.journal(&run)).unwrap();
    fs::write(project.journal(&run), journal.replace("echo 你好", "echo 再见")).unwrap();
    project.windlass(&["replay", "last"]).exits(1).says("differs at step 3");
}

#[test]
fn without_a_terminal_the_debugger_says_so_and_nothing_runs() {
    let ((project, _), fake) = (recorded(), script());
    project.windlass(&["debug", "last"]).exits(2).says("needs a terminal");
    project.run(&fake, &["--step", "go"]).exits(2).says("needs a terminal");
    project.run(&fake, &["--break", "soon", "go"]).exits(2).says("tool:NAME");
    assert_eq!(fake.count(), 0);
}

/// The binary in a tmux server of its own, with its stdout in the file `out`.
struct Window<'a>(&'a Project);

impl<'a> Window<'a> {
    fn open(project: &'a Project, windlass: &Command) -> Option<Self> {
        let shell = r#"before=$(stty -g); sh -c 'echo $$ >../pid; exec "$@"' sh "$@" >../out
            code=$?; [ "$before" = "$(stty -g)" ] && echo "restored after exit $code"; read -r _"#;
        let mut tmux = Self(project).tmux();
        tmux.args(["new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", shell, "sh"]);
        tmux.arg(windlass.get_program()).args(windlass.get_args());
        let Ok(status) = tmux.status() else {
            windlass_fake::skip("tmux is not installed");
            return None;
        };
        assert!(status.success());
        Some(Self(project))
    }

    fn tmux(&self) -> Command {
        let (mut tmux, model) = (Command::new("tmux"), self.0.command(&[]));
        tmux.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.current_dir(self.0.path("")).env("LANG", "C.UTF-8");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.outside("tmux"));
        tmux
    }

    fn screen(&self) -> String {
        let captured = self.tmux().args(["capture-pane", "-p"]).output().unwrap();
        String::from_utf8(captured.stdout).unwrap()
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        eventually(text, || self.screen().contains(text));
        self
    }

    fn press(&self, key: &str) -> &Self {
        assert!(self.tmux().args(["send-keys", key]).status().unwrap().success());
        self
    }

    fn terminate(&self) -> &Self {
        let pid = rustix::process::Pid::from_raw(self.0.read("../pid").trim().parse().unwrap());
        rustix::process::kill_process(pid.unwrap(), rustix::process::Signal::TERM).unwrap();
        self
    }

    #[track_caller]
    fn ends(&self, code: i32) {
        assert!(!self.shows(&format!("restored after exit {code}")).screen().contains("budgets"));
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        let _ = self.tmux().arg("kill-server").output();
    }
}

#[test]
fn debug_starts_at_its_breakpoint_and_goes_both_ways() {
    let (project, _) = recorded();
    let debug = project.command(&["debug", "last", "--break", "error"]);
    let Some(window) = Window::open(&project, &debug) else { return };
    window.shows("result 1.1 read_file (tool → harness").shows("steps 1/100");
    window.press("Left").shows("path: 缺失.txt").press("End").shows("steps 3/100");
    window.press("q").ends(0);
    assert_eq!(project.read("../out"), "");
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was_in_both_debuggers() {
    for is_live in [false, true] {
        let ((project, _), fake) = (recorded(), script());
        let live = project.run_command(&fake, &["--step", "go"]);
        let command = if is_live { live } else { project.command(&["debug", "last"]) };
        let Some(window) = Window::open(&project, &command) else { return };
        window.shows("budgets").terminate().ends(143);
        assert_eq!(fake.count(), 0);
    }
}

#[test]
fn a_stepped_run_can_skip_a_call_and_keeps_stdout_for_its_answer() {
    let (project, fake) = (Project::new(), script());
    let run = project.run_command(&fake, &["--step", "--break", "tool:bash", "go"]);
    let Some(window) = Window::open(&project, &run) else { return };
    window
        .shows("s skip")
        .shows("command: echo 你好")
        .press("s")
        .shows("DENIED")
        .press("c")
        .ends(0);
    assert!(!project.path("made.txt").exists());
    assert_eq!(project.read("../out"), "完成\n");
}

#[test]
fn a_paused_run_ends_when_its_terminal_is_closed() {
    let (project, fake) = (Project::new(), script());
    let task = project.path("task").display().to_string();
    let run = project.run_command(&fake, &["--step", &task]);
    let Some(window) = Window::open(&project, &run) else { return };
    window.shows("paused");
    drop(window);
    eventually("the end of the run", || !is_running(&task));
    assert!(project.windlass(&["show", "last"]).stdout.contains("Stopped as interrupted"));
}

/// A collector's URL, and the head and body of each request that it accepts.
fn collector() -> (String, mpsc::Receiver<(String, Vec<u8>)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let lines =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender.send((head, body)).unwrap();
            let _ = stream
                .get_mut()
                .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
    });
    (url, requests)
}

/// The spans that `command` exports as JSON.
fn spans(command: &mut Command) -> Vec<Value> {
    let (url, requests) = collector();
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    command.finish().exits(0);
    let batches =
        requests.try_iter().map(|(_, body)| serde_json::from_slice::<Value>(&body).unwrap());
    let spans =
        |batch: Value| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().cloned();
    batches.flat_map(|batch| spans(batch).unwrap()).collect()
}

fn attribute(span: &Value, key: &str) -> Option<String> {
    let found = span["attributes"].as_array()?.iter().find(|attribute| attribute["key"] == key)?;
    let value = found["value"].as_object()?.values().next()?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

#[test]
fn spans_nest_sub_agents_under_their_calls_and_hold_no_content() {
    let fake = Fake::script([
        Turn::call("delegate", json!({"task": "private subtask"})).usage(100, 7),
        Turn::call("read_file", json!({"path": "private.txt"})),
        Turn::answer("private finding"),
        Turn::answer("private answer"),
    ]);
    let project = Project::new();
    let caller = format!("00-{}-{}-01", "a".repeat(32), "b".repeat(16));
    let spans = spans(project.run_command(&fake, &["private task"]).env("TRACEPARENT", caller));
    assert!(!json!(spans).to_string().contains("private"));
    assert!(spans.iter().all(|span| span["traceId"] == "a".repeat(32)));
    let named = |name: &str| spans.iter().find(|span| span["name"] == name).unwrap();
    let read = named("execute_tool read_file");
    let parent = |span: &&Value| spans.iter().find(|other| other["spanId"] == span["parentSpanId"]);
    let line: Vec<_> =
        std::iter::successors(Some(read), parent).map(|span| &span["name"]).collect();
    assert_eq!(
        line[1..],
        ["invoke_agent windlass", "execute_tool delegate", "invoke_agent windlass"]
    );
    assert_eq!(attribute(read, "error.type").unwrap(), "FILE_NOT_FOUND");
    assert_eq!(read["status"]["code"], 2);
    assert_eq!(attribute(named("chat scripted"), "gen_ai.usage.input_tokens").unwrap(), "100");
    assert_eq!(spans.len(), 8);
}

#[test]
fn on_request_a_resumed_run_exports_its_whole_conversation() {
    let fake = Fake::script([Turn::answer("一"), Turn::answer("二")]);
    let project = Project::new();
    project.run(&fake, &["数数"]).exits(0);
    let mut resume = project.command(&["resume", "last", "继续"]);
    let spans = spans(resume.env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"));
    let chat = spans.iter().find(|span| span["name"] == "chat scripted").unwrap();
    let texts = |key| -> Vec<Value> {
        let messages: Vec<Value> = serde_json::from_str(&attribute(chat, key).unwrap()).unwrap();
        messages.iter().map(|message| message["parts"][0]["content"].clone()).collect()
    };
    assert_eq!(texts("gen_ai.input.messages"), ["数数", "一", "继续"]);
    assert_eq!(texts("gen_ai.output.messages"), ["二"]);
}

#[test]
fn the_standard_variables_choose_whether_and_how_spans_go() {
    let (project, (url, requests)) = (Project::new(), collector());
    let run = |name: &str, value: &str| {
        let fake = Fake::script([Turn::answer("done")]);
        let mut command = project.run_command(&fake, &["go"]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &url).env(name, value).finish().exits(0)
    };
    run("OTEL_SDK_DISABLED", "true");
    run("OTEL_TRACES_EXPORTER", "none");
    run("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc").says("`grpc` is not built in");
    assert!(requests.try_recv().is_err());
    run("OTEL_EXPORTER_OTLP_HEADERS", "x-team=billing");
    let (head, body) = requests.try_recv().unwrap();
    for wanted in ["post /v1/traces ", "application/x-protobuf", "x-team: billing"] {
        assert!(head.contains(wanted), "{head}");
    }
    assert!(String::from_utf8_lossy(&body).contains("chat scripted"));
}

#[test]
fn a_collector_that_never_answers_does_not_hold_the_run() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (project, fake) = (Project::new(), Fake::script([Turn::answer("done")]));
    let mut command = project.run_command(&fake, &["go"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()));
    let outcome = command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000").finish();
    assert_eq!(outcome.exits(0).says("spans are not exported").stdout, "done\n");
}
