//! The public face of the crate: a shell and its builder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use windlass_net::HostRule;
use windlass_runtime::{Hidden, Protected, Secrets, StandIn, Tool, Verifier};

use crate::bash::Bash;
use crate::credentials::credential_stores;
use crate::job_tool::JobTool;
use crate::keepers::Keepers;
use crate::limits::Limits;
use crate::options::Options;
use crate::sandbox::{self, Confinement};
use crate::user_command::{self, CommandOutcome};
use crate::verify::{self, CommandCheck};

/// Runs commands in one workspace. Clones are cheap, and any number of runs may share one.
#[derive(Clone)]
pub struct Shell(Keepers);

impl Shell {
    /// Begins a shell whose commands start in `workspace`, sandboxed and with no network.
    pub fn builder(workspace: impl AsRef<Path>) -> ShellBuilder {
        let workspace = workspace.as_ref();
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.into());
        ShellBuilder(Options { workspace, sandbox: true, ..Options::default() }, vec![])
    }

    /// The `bash` tool.
    pub fn tool(&self) -> impl Tool + use<> {
        Bash(self.0.clone(), false)
    }

    /// As [`tool`](Self::tool), with the argument `read_only`. By it one command runs in a second
    /// sandbox, which can write nothing and has no network. Middleware sets it to run one unasked.
    pub fn tool_with_read_only(&self) -> impl Tool + use<> {
        Bash(self.0.clone(), true)
    }

    /// The `job` tool, by which the model follows what `bash` has left running.
    pub fn job_tool(&self) -> impl Tool + use<> {
        JobTool(self.0.clone())
    }

    /// What `command` prints to stdout, if it exits 0 within `timeout`. It belongs to no run,
    /// and is confined as the model's commands are, but in a sandbox it can't write to the workspace.
    pub async fn output(&self, command: &str, timeout: Duration) -> Option<String> {
        verify::output_of(&self.0, command, timeout).await
    }

    /// Runs what the user typed, outside the sandbox, until it ends or is `cancelled`. A few times
    /// a second, `show` gets the end of its output so far.
    pub async fn run_for_user(
        &self,
        command: &str,
        cancelled: impl Future<Output = ()>,
        show: impl Fn(&str),
    ) -> std::io::Result<CommandOutcome> {
        user_command::run(&self.0, command, cancelled, show).await
    }

    /// A check named `verify`, which accepts an answer only when `command` exits 0.
    pub fn verifier(&self, command: &str) -> impl Verifier + use<> {
        CommandCheck::new(&self.0, command)
    }

    /// The `run_test` tool, which runs `command`.
    pub fn test_tool(&self, command: &str) -> impl Tool + use<> {
        CommandCheck::new(&self.0, command)
    }

    /// How well commands are confined on this system. The first call takes a few milliseconds.
    ///
    /// Commands run even when it is not [`Full`](Confinement::Full), so tell your user.
    pub fn confinement(&self) -> Confinement {
        if self.0.options.sandbox {
            sandbox::confinement(&self.0.options)
        } else {
            Confinement::None("the sandbox is turned off".into())
        }
    }

    /// What commands may write, reach and see, in a few sentences for the model.
    pub fn describe(&self) -> String {
        sandbox::describe(&self.0.options)
    }

    /// The limits on what a run's commands take together, in words. They hold with the sandbox and
    /// without. `None` on a system whose `/proc` does not let them be measured.
    pub fn limits(&self) -> Option<String> {
        Limits::of(&self.0.options).map(|limits| limits.describe(&self.0.options.workspace))
    }
}

/// The options of a [`Shell`]. Relative paths start at the workspace.
#[must_use]
pub struct ShellBuilder(Options, Vec<PathBuf>);

impl ShellBuilder {
    /// Turns the sandbox on, which is the default, or off.
    pub fn sandbox(mut self, on: bool) -> Self {
        self.0.sandbox = on;
        self
    }

    /// Lets commands use the network, and write to the usual package caches.
    pub fn allow_network(mut self, allow: bool) -> Self {
        self.0.network = allow;
        self
    }

    /// Lets commands reach `host` through the sandbox's proxy, and write to the usual package caches.
    pub fn allow_domain(mut self, host: HostRule) -> Self {
        self.0.domains.push(host);
        self
    }

    /// Lets commands write at and below `path`. If it does not exist, it is made as a directory.
    pub fn allow_write(mut self, path: impl AsRef<Path>) -> Self {
        self.0.writable.push(self.0.workspace.join(path));
        self
    }

    /// Lets commands write only to their private temporary directory.
    ///
    /// This needs the sandbox, so it turns it on. On a system that has none, no command runs.
    pub fn read_only(mut self, on: bool) -> Self {
        self.0.read_only = on;
        self
    }

    /// Keeps commands from changing or creating `path`. Git's hooks and config always are.
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        self.0.protected.push(self.0.workspace.join(path));
        self
    }

    /// As [`protect`](Self::protect), for a directory that git may track, such as `.windlass`.
    ///
    /// `git switch` and `git pull` still update it, and nothing stands in for it while it is absent.
    /// Any other change is taken back when the command ends.
    pub fn protect_versioned(mut self, path: impl AsRef<Path>) -> Self {
        self.0.versioned.push(self.0.workspace.join(path));
        self
    }

    /// Makes what `protected` matches read-only, as each command starts. A mount can't stop a new
    /// file that matches; `Protection`, of the checkpoints, takes that back.
    pub fn protected(mut self, protected: Protected) -> Self {
        self.0.protected_globs = protected;
        self
    }

    /// Has commands find the copy at the original's paths, and in variables such as `PATH`.
    pub fn stand_in(mut self, stand_in: StandIn) -> Self {
        self.0.stand_in = Some(stand_in);
        self
    }

    /// Keeps commands from reading `path`. The [`credential_stores`] are too, unless revealed.
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        self.1.push(self.0.workspace.join(path));
        self
    }

    /// Sets the globs that are hidden from commands, and those that are revealed to them.
    pub fn hidden(mut self, hidden: Hidden) -> Self {
        self.0.hidden = hidden;
        self
    }

    /// Sets how much memory a run's commands may hold together. The default is three quarters of
    /// the machine's, or of the container's.
    pub fn max_memory(mut self, bytes: u64) -> Self {
        self.0.max_memory = Some(bytes);
        self
    }

    /// Sets how many processes and threads a run's commands may have together. The default is 8192,
    /// or half of what the system allows if that is less.
    pub fn max_processes(mut self, count: u64) -> Self {
        self.0.max_processes = Some(count);
        self
    }

    /// Sets how much commands must leave free on a disk. The default is 1 GiB, or a tenth of a
    /// smaller disk.
    pub fn min_free_disk(mut self, bytes: u64) -> Self {
        self.0.min_free_disk = Some(bytes);
        self
    }

    /// Keeps these variables from commands.
    pub fn remove_env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.removed_env.extend(names.into_iter().map(Into::into));
        self
    }

    /// Keeps variables that hold these values from the [`verifier`](Shell::verifier), and masks
    /// them in its output. The tools learn the agent's secrets by themselves.
    pub fn secrets(mut self, secrets: Secrets) -> Self {
        self.0.secrets = secrets;
        self
    }

    /// Makes the shell. Nothing starts before its first command.
    pub fn build(mut self) -> Shell {
        self.0.sandbox |= self.0.read_only;
        self.0.hidden = self.1.iter().fold(self.0.hidden, Hidden::path);
        self.0.hidden = credential_stores().iter().fold(self.0.hidden, Hidden::by_default);
        Shell(Keepers::new(self.0))
    }
}
