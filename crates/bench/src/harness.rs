//! Pointing each harness at the provider, and seeing one run of it through.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::crowd;
use crate::memory::Memory;
use crate::provider::{self, Script, Times};

const TASK: &str = "Do the work.";
/// A window that no run here fills, so that every harness sends its whole history.
const WIDE_WINDOW: u64 = 2_000_000;

const SAFEGUARDS: [&str; 3] = ["sandbox", "checkpoint", "snapshot"];

/// A harness, and its program.
pub(crate) enum Harness {
    Windlass(PathBuf),
    Pi(PathBuf),
    Codex(PathBuf),
    /// `windlass serve`, with a [`crowd`] of clients.
    Server(PathBuf),
}

/// Where and how a harness runs.
pub(crate) struct Setting {
    pub(crate) home: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) window: u64,
    /// Whether Windlass takes up the last run in `home`.
    pub(crate) resumes: bool,
}

pub(crate) struct Outcome {
    pub(crate) times: Times,
    /// When the last reply was due.
    pub(crate) memory: Memory,
}

impl Setting {
    /// A new home and an empty workspace under `scratch`.
    pub(crate) fn fresh(scratch: &Path) -> Result<Self> {
        let dir = tempfile::tempdir_in(scratch)?.keep();
        let [home, workspace] = ["home", "workspace"].map(|name| dir.join(name));
        [&home, &workspace].into_iter().try_for_each(fs::create_dir)?;
        Ok(Self { home, workspace, window: WIDE_WINDOW, resumes: false })
    }

    fn write(&self, dir: &str, name: &str, text: &str) -> Result<()> {
        fs::create_dir_all(self.home.join(dir))?;
        Ok(fs::write(self.home.join(dir).join(name), text)?)
    }
}

impl Harness {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Windlass(_) | Self::Server(_) => "Windlass",
            Self::Pi(_) => "pi",
            Self::Codex(_) => "Codex",
        }
    }

    pub(crate) fn run(&self, setting: &Setting, script: &Script<'_>) -> Result<Outcome> {
        let (pid, memory, arrived) = (OnceLock::new(), OnceLock::new(), Mutex::new(0));
        let think = |done| {
            if done >= script.steps {
                let mut arrived = arrived.lock().unwrap_or_else(PoisonError::into_inner);
                *arrived += 1;
                if *arrived == script.runs {
                    memory.get_or_init(|| Memory::of(*pid.wait()));
                }
            }
            (script.think)(done);
        };
        let times = provider::serve(&Script { think: &think, ..*script }, |url| {
            let log = setting.home.with_file_name("output");
            let output = File::create(&log)?;
            let mut command = self.command(setting, url)?;
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
            let is_server = matches!(self, Self::Server(_));
            if is_server {
                command.stdout(Stdio::piped());
            }
            let started = Instant::now();
            let mut child = command.spawn().with_context(|| format!("{command:?}"))?;
            pid.get_or_init(|| child.id());
            let served = is_server.then(|| crowd::attend(&mut child, TASK, script.runs));
            let status = child.wait()?;
            let said = fs::read_to_string(log)?;
            let end = &said[said.floor_char_boundary(said.len().saturating_sub(1000))..];
            ensure!(is_server || status.success(), "{status}: {end}");
            served.transpose().with_context(|| format!("the server said: {end}"))?;
            // A run without its sandbox or its checkpoints would only look faster.
            let mut warnings = said.lines().filter(|line| line.starts_with("windlass: "));
            let loss = warnings.find(|line| SAFEGUARDS.iter().any(|word| line.contains(word)));
            ensure!(loss.is_none(), "{}", loss.unwrap_or_default());
            Ok(started)
        });
        let times = times.with_context(|| format!("{} failed", self.name()))?;
        let memory = memory.into_inner().flatten().context("/proc does not show its memory")?;
        Ok(Outcome { times, memory })
    }

    fn command(&self, setting: &Setting, url: &str) -> Result<Command> {
        let (Self::Windlass(program)
        | Self::Pi(program)
        | Self::Codex(program)
        | Self::Server(program)) = self;
        let Setting { home, workspace, window, resumes } = setting;
        let mut command = bare(program);
        command.current_dir(workspace).env("HOME", home);
        match self {
            Self::Windlass(_) | Self::Server(_) => {
                match self {
                    Self::Server(_) => command
                        .args(["serve", "--port", "0"])
                        .env("WINDLASS_SERVER_TOKEN", crowd::TOKEN),
                    _ => command.args(if *resumes { ["resume", "last"] } else { ["run", TASK] }),
                };
                command.args(["-m", "compatible/scripted", "--base-url", url]);
                command.args(["--context-window", &window.to_string()]);
                for budget in ["--max-steps", "--max-tool-calls", "--max-tokens"] {
                    command.args([budget, "4000000000"]);
                }
                command.env("WINDLASS_HOME", home.join("windlass"));
            }
            Self::Pi(_) => {
                let models = json!({"providers": {"bench": {"baseUrl": url, "apiKey": "dummy",
                    "api": "openai-completions",
                    "models": [{"id": "scripted", "contextWindow": window}]}}});
                setting.write(".pi/agent", "models.json", &models.to_string())?;
                command.args(["--model", "bench/scripted", "-p", TASK]);
                command.envs([("PI_OFFLINE", "1"), ("PI_SKIP_VERSION_CHECK", "1")]);
            }
            Self::Codex(_) => {
                let config = format!(include_str!("codex.toml.in"), url = url, window = window);
                setting.write(".codex", "config.toml", &config)?;
                command.args(["exec", "--skip-git-repo-check", TASK]).env("BENCH_KEY", "dummy");
            }
        }
        Ok(command)
    }
}

/// A command with no variable but `PATH`, so that no key or setting of the user's reaches it.
pub(crate) fn bare(program: impl AsRef<Path>) -> Command {
    // Given a bare name and a new PATH, `Command` forks, which would slow the baselines down.
    let dirs = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&dirs).map(|dir| dir.join(&program)).find(|path| path.is_file());
    let mut command = Command::new(found.as_deref().unwrap_or(program.as_ref()));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}
