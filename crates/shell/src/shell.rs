//! A shell's options, and the keepers of the runs that use it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use windlass_core::RunId;
use windlass_runtime::{RunInfo, Secrets, Tool, Verifier};

use crate::bash::Bash;
use crate::keeper::Keeper;
use crate::verify::Check;
use crate::{Confinement, credential_stores, lock, sandbox};

/// Runs commands in one workspace. Clones are cheap, and any number of runs may share one.
#[derive(Clone)]
pub struct Shell {
    pub(crate) options: Arc<Options>,
    keepers: Arc<Mutex<HashMap<(RunId, Place), Slot>>>,
}

/// Sub-agents may reach for their run's keeper at the same time, and must get the same one.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Keeper>>>>;

/// Where a command runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Sandbox,
    Host,
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) workspace: PathBuf,
    pub(crate) sandbox: bool,
    pub(crate) network: bool,
    pub(crate) read_only: bool,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) removed_env: Vec<String>,
    pub(crate) secrets: Secrets,
}

impl Shell {
    /// Begins a shell whose commands start in `workspace`, sandboxed and with no network.
    pub fn builder(workspace: impl AsRef<Path>) -> ShellBuilder {
        let workspace = workspace.as_ref();
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.into());
        let hidden = credential_stores();
        ShellBuilder(Options { workspace, sandbox: true, hidden, ..Options::default() })
    }

    /// The `bash` tool.
    pub fn tool(&self) -> impl Tool + use<> {
        Bash(self.clone())
    }

    /// A check named `verify`, which accepts an answer only when `command` exits 0.
    pub fn verifier(&self, command: &str) -> impl Verifier + use<> {
        Check { shell: self.clone(), command: command.into() }
    }

    /// The `run_test` tool, which runs `command`.
    pub fn test_tool(&self, command: &str) -> impl Tool + use<> {
        Check { shell: self.clone(), command: command.into() }
    }

    /// How well commands are confined on this system. The first call takes a few milliseconds.
    ///
    /// Commands run even when it is not [`Full`](Confinement::Full), so tell your user.
    pub fn confinement(&self) -> Confinement {
        if self.options.sandbox {
            sandbox::confinement(&self.options)
        } else {
            Confinement::None("the sandbox is turned off".into())
        }
    }

    /// Where commands run unless a person lets one out.
    pub(crate) fn usual_place(&self) -> Place {
        if self.options.sandbox && sandbox::is_available() { Place::Sandbox } else { Place::Host }
    }

    /// The run's keeper for `place`, started if it has none that is alive.
    pub(crate) async fn keeper(
        &self,
        run: &RunInfo,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Arc<Keeper>> {
        let slot = lock(&self.keepers).entry((run.root.clone(), place)).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(keeper) = slot.as_ref().filter(|keeper| keeper.is_alive()) {
            return Ok(keeper.clone());
        }
        let keeper = Keeper::start(self.options.clone(), place, secrets).await?;
        Ok(slot.insert(Arc::new(keeper)).clone())
    }

    /// The run's usual keeper, if an earlier command started it.
    pub(crate) async fn running_keeper(&self, run: &RunInfo) -> Option<Arc<Keeper>> {
        let slot = lock(&self.keepers).get(&(run.root.clone(), self.usual_place())).cloned()?;
        slot.lock().await.clone().filter(|keeper| keeper.is_alive())
    }

    /// Ends all that the run started. A sub-agent's commands belong to the run at the root.
    pub(crate) async fn close(&self, run: &RunInfo) {
        for place in [Place::Host, Place::Sandbox] {
            let Some(slot) = lock(&self.keepers).remove(&(run.id.clone(), place)) else { continue };
            if let Some(keeper) = slot.lock().await.take() {
                keeper.close().await;
            }
        }
    }
}

/// The options of a [`Shell`]. Relative paths start at the workspace.
#[must_use]
pub struct ShellBuilder(Options);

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

    /// Keeps commands from reading `path`. The [`credential_stores`] always are.
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        self.0.hidden.push(self.0.workspace.join(path));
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
        Shell { options: Arc::new(self.0), keepers: Arc::default() }
    }
}
