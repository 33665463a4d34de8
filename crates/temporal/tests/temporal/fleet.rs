//! Workers with a task queue and a shared directory of their own, and a client that shares nothing.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_fake::{Fake, Turn};

pub(crate) const KEY: &str = "dummy-key-of-the-worker";

/// A process that is killed, as by `kill -9`, when this is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Fleet {
    root: TempDir,
    pub(crate) address: String,
    pub(crate) queue: String,
    pub(crate) cli: String,
    pub(crate) fake: Fake,
}

impl Fleet {
    /// `None`, and a word that the test is skipped, if there is no server.
    pub(crate) fn new(fake: Fake) -> Option<Self> {
        let variables = ["WINDLASS_TEST_TEMPORAL", "WINDLASS_TEST_TEMPORAL_CLI"];
        let [Ok(address), Ok(cli)] = variables.map(std::env::var) else {
            windlass_fake::skip("no Temporal server; .ci/run starts one");
            return None;
        };
        let queue = format!("test-{}", windlass::Store::new_id());
        let fleet = Self { root: TempDir::new().unwrap(), address, queue, cli, fake };
        ["work", "home"].iter().for_each(|dir| fs::create_dir(fleet.path(dir)).unwrap());
        Some(fleet)
    }

    /// `work` is the workspace, `shared` the workers' `WINDLASS_HOME` and `client` the client's.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// `program` in the workspace, with a cleared environment and no terminal.
    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>, home: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("work")).env_clear().process_group(0);
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", self.path("home"));
        command.env("WINDLASS_HOME", self.path(home)).env("WINDLASS_TASK_QUEUE", &self.queue);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A worker on the scripted provider, which may be `program` in place of ours.
    pub(crate) fn worker_from(&self, mut program: Command, args: &[&str]) -> Process {
        let log = File::options().create(true).append(true).open(self.path("workers.log")).unwrap();
        program.args(["--address", &self.address, "--workspace"]).arg(self.path("work"));
        program.args(["-m", "compatible/scripted", "--base-url", &self.fake.url()]).args(args);
        Process(program.env("WINDLASS_API_KEY", KEY).stderr(log).spawn().unwrap())
    }

    pub(crate) fn worker(&self, args: &[&str]) -> Process {
        let mut program = self.program(env!("CARGO_BIN_EXE_windlass-temporal"), "shared");
        program.arg("worker");
        self.worker_from(program, args)
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        let mut client = self.program(env!("CARGO_BIN_EXE_windlass-temporal"), "client");
        client.args(args).args(["--address", &self.address]).spawn().unwrap()
    }

    pub(crate) fn client(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.spawn(args))
    }

    /// Starts a run, and gives its id.
    pub(crate) fn detach(&self, args: &[&str]) -> String {
        self.client(&[&["run", "--detach"], args].concat()).exits(0).stdout.trim().into()
    }

    /// What the `temporal` program prints as JSON about a run's workflow.
    pub(crate) fn temporal(&self, verb: &str, run: &str) -> String {
        let mut temporal = self.program(&self.cli, "client");
        temporal.args(["workflow", verb, "-w", run, "-o", "json", "--address", &self.address]);
        Outcome::of(temporal.spawn().unwrap()).exits(0).stdout
    }

    /// Exports a run, and replays the copy against its digests.
    pub(crate) fn replay(&self, run: &str) -> windlass::trace::Replay {
        self.client(&["export", run]).exits(0);
        let store = windlass::Store::at(self.path("client/runs"));
        let trace = windlass::trace::Trace::load(&store, &windlass::RunId::new(run));
        trace.unwrap().replay().unwrap()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the workers said:\n{}", self.read("workers.log"));
        }
    }
}

#[derive(Debug)]
pub(crate) struct Outcome {
    code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        assert!(code != 2 || self.stdout.is_empty(), "exit 2 printed: {}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The type of each line of `--json`, with a sub-agent's after a `>`.
    pub(crate) fn kinds(&self) -> Vec<String> {
        let kind = |event: Value| match event["event"]["type"].as_str() {
            Some(inner) => format!(">{inner}"),
            None => event["type"].as_str().unwrap().into(),
        };
        self.events().into_iter().map(kind).collect()
    }

    pub(crate) fn stop(&self) -> Value {
        self.events().pop().filter(|last| last["type"] == "stopped").unwrap()
    }

    pub(crate) fn id(&self) -> String {
        self.stop()["run"].as_str().unwrap().into()
    }
}

pub(crate) fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

/// A provider that plays `turns` by how far the conversation is, so a request may come twice.
pub(crate) fn by_step(turns: impl IntoIterator<Item = Turn>) -> Fake {
    let turns: Vec<Turn> = turns.into_iter().collect();
    Fake::with(move |request| turns[request.replies()].clone())
}

pub(crate) fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

/// Waits for something that must happen. The limit is only there to end a broken test.
#[track_caller]
pub(crate) fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
