//! A program that ends with its handle, or with this process.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::tree::Process;
use crate::watchdog::watchdog;

const END_THE_GROUP: &str = "kill -s TERM 0; sleep 1; kill -s KILL 0";

/// A running program, in a process group of its own. Dropping it kills all that it started.
pub struct Child {
    /// It leads the group and is never waited for, so the group's id can't pass to a stranger.
    watchdog: tokio::process::Child,
    process: Option<Process>,
    exit: watch::Receiver<Option<ExitStatus>>,
}

/// A child's standard streams. It blocks if an output is left unread.
pub struct Pipes {
    /// Its input.
    pub stdin: ChildStdin,
    /// Its output.
    pub stdout: ChildStdout,
    /// Its errors.
    pub stderr: ChildStderr,
}

impl Child {
    /// Starts `command`, with pipes as its standard streams.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        let watchdog = tokio::process::Command::from(watchdog(END_THE_GROUP)).spawn()?;
        command.process_group(watchdog.id().ok_or(io::ErrorKind::NotFound)?.cast_signed());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let process = child.id().and_then(Process::find);
        let (exited, exit) = watch::channel(None);
        tokio::spawn(async move { exited.send(child.wait().await.ok()) });
        Ok((Self { watchdog, process, exit }, Pipes { stdin, stdout, stderr }))
    }

    /// How the program ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        *self.exit.borrow()
    }

    /// Waits for the program to end. It gives `None` if the system has lost its status.
    pub async fn exited(&self) -> Option<ExitStatus> {
        let _ = self.exit.clone().wait_for(Option::is_some).await;
        self.status()
    }

    /// Sends TERM to the program and all that it started, and KILL once it has ended or `grace`
    /// has passed.
    pub async fn end(&self, grace: Duration) {
        let tree = self.tree();
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(&tree, signal);
            let _ = timeout(grace, self.exited()).await;
        }
    }

    /// Sends KILL to the program and all that it started.
    pub fn kill(&self) {
        self.signal(&self.tree(), Signal::KILL);
    }

    fn tree(&self) -> Vec<Process> {
        self.process.as_ref().map_or(vec![], Process::tree)
    }

    /// The group has the orphans, and `tree` has those that made a group of their own.
    fn signal(&self, tree: &[Process], signal: Signal) {
        let Some(group) = self.watchdog.id() else { return };
        let strays = tree.iter().filter(|process| process.group() != Some(group));
        strays.for_each(|process| process.signal(signal));
        if let Some(group) = Pid::from_raw(group.cast_signed()) {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
