//! The process that starts a run's commands and ends them all with it. `keeper.sh` is its side.

use std::fs::{self, File};
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::net::unix::pipe;
use tokio::sync::Semaphore;
use windlass_process::{Process, Signal};
use windlass_runtime::Secrets;

use crate::environment::{self, Environment};
use crate::execution::{Execution, GRACE};
use crate::invocation::{Invocation, quote};
use crate::launch::{Launched, launch};
use crate::layout::{Layout, Shared};
use crate::link::KeeperLink;
use crate::monitor::Monitor;
use crate::options::{Options, Place};
use crate::processes::{Processes, has_exited};
use crate::sandbox::Sandbox;
use crate::{lock, sys};

/// Linux takes no argument over 128 KiB, and bash reads its requests a byte at a time.
const INLINE_BYTES: usize = 4096;
/// A launch forks, which holds up every thread that touches new memory. Hundreds at once would
/// starve the runs that have started.
static LAUNCHES: Semaphore = Semaphore::const_new(4);

pub(crate) struct Keeper {
    pub(crate) layout: Layout,
    pub(crate) sandbox: Option<Arc<Sandbox>>,
    pub(crate) monitor: Arc<Monitor>,
    link: KeeperLink,
    next_id: AtomicU64,
    process: Option<Process>,
    processes: Mutex<Option<Processes>>,
}

impl Keeper {
    pub(crate) async fn start(
        options: Arc<Options>,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Self> {
        let environment = environment::for_commands(&options, secrets);
        let _turn = LAUNCHES.acquire().await;
        tokio::task::spawn_blocking(move || Self::launch(&options, place, environment)).await?
    }

    fn launch(options: &Options, place: Place, environment: Environment) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let Launched { layout, sandbox, processes, pid } =
            launch(options, place, environment, include_str!("keeper.sh"), |janitor| {
                Ok([theirs.try_clone()?.into(), theirs.into(), janitor.into()])
            })?;
        let (sandbox, process) = (sandbox.map(Arc::new), Process::find(pid));
        let monitor =
            Monitor::start(options, process.clone(), &layout.tmp.outside, sandbox.clone())?;
        Ok(Self {
            layout,
            sandbox,
            monitor: Arc::new(monitor),
            link: KeeperLink::over(socket)?,
            next_id: AtomicU64::new(1),
            process,
            processes: Mutex::new(Some(processes)),
        })
    }

    /// A command can kill its own keeper where there is no process namespace.
    pub(crate) fn is_alive(&self) -> bool {
        let pid = lock(&self.processes).as_ref().and_then(|processes| processes.keeper);
        // On a busy machine, one that was killed may not have had its turn to exit.
        let is_killed = self.process.as_ref().is_some_and(Process::is_exiting);
        self.link.is_open() && !is_killed && pid.is_some_and(|pid| !has_exited(pid))
    }

    /// Starts a command whose input is empty.
    pub(crate) async fn run(&self, invocation: Invocation<'_>) -> io::Result<Execution> {
        self.run_as(self.next_id.fetch_add(1, Ordering::Relaxed), invocation).await
    }

    /// Starts a command whose input is a pipe.
    pub(crate) async fn run_with_input(
        &self,
        invocation: Invocation<'_>,
    ) -> io::Result<(Execution, pipe::Sender)> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let path = self.layout.pipes.outside.join(format!("{id}.in"));
        sys::make_fifo(&path)?;
        // A pipe's writing end opens only while there is a reader.
        let _reader = pipe::OpenOptions::new().open_receiver(&path)?;
        let input = pipe::OpenOptions::new().open_sender(&path)?;
        let execution = self.run_as(id, invocation).await;
        let _ = fs::remove_file(path);
        Ok((execution?, input))
    }

    async fn run_as(&self, id: u64, invocation: Invocation<'_>) -> io::Result<Execution> {
        let mut request = invocation.command.to_owned();
        if let Some(sandbox) = &self.sandbox {
            sandbox.renew()?;
        }
        let Shared { outside, inside } = &self.layout.pipes;
        if request.len() > INLINE_BYTES {
            let script = format!("{id}.sh");
            io::Write::write_all(
                &mut File::create_new(outside.join(&script))?,
                request.as_bytes(),
            )?;
            request = format!("eval \"$(<{})\"", quote(&inside.join(script).to_string_lossy()));
        }
        let request = Invocation { command: &request, ..invocation }.script();
        if invocation.command.contains('\0') || request.contains('\0') {
            return Err(io::Error::other("a command can't hold a NUL character"));
        }
        let path = outside.join(id.to_string());
        sys::make_fifo(&path)?;
        let output = pipe::OpenOptions::new().open_receiver(&path)?;
        let status = self.link.run(id, &request)?;
        let origin = (self.process.clone(), id);
        let execution = Execution::started(output, status, self.link.clone(), origin).await;
        let _ = fs::remove_file(path);
        execution
    }

    /// The device that makes terminals for its commands, as this process can reach it.
    pub(crate) fn terminal_maker(&self) -> PathBuf {
        let sandboxed = self.process.as_ref().filter(|_| self.sandbox.is_some());
        let root = sandboxed.map_or("/".into(), |keeper| format!("/proc/{}/root", keeper.pid()));
        PathBuf::from(root).join("dev/ptmx")
    }

    /// The processes that have outlived their parents, and so have fallen to the keeper.
    pub(crate) fn orphans(&self) -> Vec<Process> {
        let Some(keeper) = &self.process else { return vec![] };
        // Its own subshells, which wait for commands, have its command line.
        let own = keeper.command_line();
        let is_orphan = |child: &Process| child.command_line() != own && child.is_running();
        keeper.children().into_iter().filter(is_orphan).collect()
    }

    /// Asks what still runs to end, kills what does not, and waits until nothing is left.
    pub(crate) async fn close(&self) {
        let (running, orphans) = (self.link.running(), self.orphans());
        for pid in running.iter().filter_map(|status| status.borrow().pid) {
            self.link.signal("TERM", pid);
        }
        orphans.iter().flat_map(Process::tree).for_each(|process| process.signal(Signal::TERM));
        let ended = async {
            for mut status in running {
                let _ = status.wait_for(|status| status.code.is_some()).await;
            }
            while orphans.iter().any(Process::is_running) {
                tokio::time::sleep(GRACE / 40).await;
            }
        };
        let _ = tokio::time::timeout(GRACE, ended).await;
        self.link.hang_up();
        let Some(mut processes) = lock(&self.processes).take() else { return };
        let _ = tokio::task::spawn_blocking(processes.reaper()).await;
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.link.hang_up();
    }
}
