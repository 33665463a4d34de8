//! A throwaway home and workspace, and the binary run in them with a cleared environment.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use windlass_fake::Fake;

/// A user with a home, `WINDLASS_HOME` and a workspace, side by side in one temporary directory.
pub(crate) struct Project {
    root: TempDir,
}

impl Project {
    pub(crate) fn new() -> Self {
        let project = Self { root: TempDir::new().unwrap() };
        ["work", "home", "windlass"]
            .iter()
            .for_each(|dir| fs::create_dir(project.outside(dir)).unwrap());
        project
    }

    /// A path in the workspace.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.outside("work").join(name)
    }

    /// A path beside the workspace. `home` is `HOME`, and `windlass` is `WINDLASS_HOME`.
    pub(crate) fn outside(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes a file in the workspace.
    pub(crate) fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes the user's `config.toml`.
    pub(crate) fn config(self, content: impl AsRef<[u8]>) -> Self {
        self.file("../windlass/config.toml", content)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The journal of a run.
    pub(crate) fn journal(&self, run: &str) -> PathBuf {
        self.outside("windlass/runs").join(run).join("journal.jsonl")
    }

    /// The binary with these arguments, in the workspace, with no terminal and no input.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_windlass"), args)
    }

    /// `program` with `args`, and then the command line of `inner` for it to run.
    pub(crate) fn through(
        &self,
        program: impl AsRef<OsStr>,
        args: &[&str],
        inner: &Command,
    ) -> Command {
        let mut command = self.program(program, args);
        command.arg(inner.get_program()).args(inner.get_args());
        command
    }

    pub(crate) fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("")).env_clear().process_group(0);
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", self.outside("home"));
        command.env("WINDLASS_HOME", self.outside("windlass"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `windlass run` on `fake`. The task is among `args`.
    pub(crate) fn run_command(&self, fake: &Fake, args: &[&str]) -> Command {
        self.command(
            &[&["run", "-m", "compatible/scripted", "--base-url", &fake.url()], args].concat(),
        )
    }

    pub(crate) fn windlass(&self, args: &[&str]) -> Outcome {
        self.command(args).finish()
    }

    pub(crate) fn run(&self, fake: &Fake, args: &[&str]) -> Outcome {
        self.run_command(fake, args).finish()
    }
}

/// Seeing a process to its end.
pub(crate) trait Finish {
    fn finish(self) -> Outcome;
}

impl Finish for &mut Command {
    fn finish(self) -> Outcome {
        self.spawn().unwrap().finish()
    }
}

impl Finish for Child {
    fn finish(self) -> Outcome {
        let output = self.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code(), stdout, stderr }
    }
}

pub(crate) fn piped(mut command: Command, input: &[u8]) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.finish()
}

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        assert!(code != 2 || self.stdout.is_empty(), "exit 2 printed: {}", self.stdout);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    /// The lines of `--json`.
    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The last line of `--json`.
    #[track_caller]
    pub(crate) fn stop(&self) -> Value {
        let stop = self.events().pop().unwrap();
        assert_eq!(stop["type"], "stopped");
        stop
    }

    /// The run's id, from `--json`.
    pub(crate) fn id(&self) -> String {
        self.stop()["run"].as_str().unwrap().into()
    }
}

/// Sends a signal to a process that the test started.
pub(crate) fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

/// Waits for something that must happen. The limit is only there to end a broken test.
#[track_caller]
pub(crate) fn eventually(what: &str, happened: impl Fn() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether any process has `marker` in its command line.
pub(crate) fn is_running(marker: &str) -> bool {
    let lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| String::from_utf8_lossy(&line).replace('\0', " ").contains(marker))
}
