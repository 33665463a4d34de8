//! The process that starts a run's commands and ends them all with it. `keeper.sh` is its side.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::{Resource, Rlimit, getrlimit};
use tokio::net::unix::pipe;
use windlass_runtime::Secrets;

use crate::environment::{self, Environment};
use crate::job::{GRACE, Job};
use crate::layout::{Layout, Shared};
use crate::link::Link;
use crate::options::{Options, Place};
use crate::processes::{Processes, has_exited};
use crate::sandbox::Sandbox;
use crate::{lock, sys};

/// Linux takes no argument over 128 KiB, and bash reads its requests a byte at a time.
const INLINE_BYTES: usize = 4096;
/// Bash sizes a table of exit statuses by the limit on processes that it starts with. At the usual
/// limit that is 512 KiB, which each command's subshell would fill anew. The script lifts this.
const PROCESSES_AT_START: u64 = 64;

pub(crate) struct Keeper {
    pub(crate) layout: Layout,
    pub(crate) sandbox: Option<Arc<Sandbox>>,
    link: Link,
    next_id: AtomicU64,
    processes: Mutex<Option<Processes>>,
}

impl Keeper {
    pub(crate) async fn start(
        options: Arc<Options>,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Self> {
        let environment = environment::for_commands(&options, secrets);
        tokio::task::spawn_blocking(move || Self::launch(&options, place, environment)).await?
    }

    fn launch(options: &Options, place: Place, mut environment: Environment) -> io::Result<Self> {
        let workspace = &options.workspace;
        if !workspace.is_dir() {
            return Err(io::Error::other(format!("{} is not a directory", workspace.display())));
        }
        if options.read_only && place == Place::Host {
            return Err(io::Error::other("read-only mode needs a sandbox, and there is none here"));
        }
        let bash = find_bash(&environment)?;
        let private = fs::Permissions::from_mode(0o700);
        let root = tempfile::Builder::new().prefix("windlass-").permissions(private).tempdir()?;
        let mut layout = Layout::create(root.path().canonicalize()?)?;
        let sandbox = match place {
            Place::Sandbox => Some(Sandbox::prepare(options, &mut layout, &mut environment)?),
            Place::Host => None,
        };
        let (last_words, stderr) = io::pipe()?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", "eval \"$JANITOR\"", "janitor"])
            .arg(&layout.root)
            .args(sandbox.iter().flat_map(Sandbox::litter))
            .env_clear()
            .envs(environment.get_key_value(OsStr::new("PATH")))
            .env("JANITOR", include_str!("janitor.sh"))
            .current_dir("/")
            .process_group(0)
            .stdin(last_words)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let _the_janitor_removes_it = root.keep();
        let mut processes = Processes { keeper: None, janitor: Some(janitor) };

        // In its arguments, the script would be hit by a command's `pkill -f` for almost any word.
        environment.insert("WINDLASS_KEEPER".into(), include_str!("keeper.sh").into());
        environment.insert("WINDLASS_PIPES".into(), layout.pipes.inside.clone().into());
        let limit = getrlimit(Resource::Nproc);
        let usual = limit.current.map_or("unlimited".into(), |most| most.to_string());
        environment.insert("WINDLASS_PROCESSES".into(), usual.into());
        let lowered = limit.current.unwrap_or(u64::MAX).min(PROCESSES_AT_START);
        let (socket, theirs) = std::os::unix::net::UnixStream::pair()?;
        let program = sys::Program {
            path: &bash,
            args: &["--norc", "-p", "-c", "eval \"$WINDLASS_KEEPER\""],
            environment: &environment,
            directory: workspace,
            processes: Rlimit { current: Some(lowered), ..limit },
            stdio: [theirs.as_fd(), theirs.as_fd(), stderr.as_fd()],
        };
        processes.keeper = Some(match &sandbox {
            Some(sandbox) => sandbox.spawn(&program)?,
            None => program.spawn(0, &mut || Ok(()))?,
        });

        Ok(Self {
            layout,
            sandbox: sandbox.map(Arc::new),
            link: Link::over(socket)?,
            next_id: AtomicU64::new(1),
            processes: Mutex::new(Some(processes)),
        })
    }

    /// A command can kill its own keeper where there is no process namespace.
    pub(crate) fn is_alive(&self) -> bool {
        let pid = lock(&self.processes).as_ref().and_then(|processes| processes.keeper);
        self.link.is_open() && pid.is_some_and(|pid| !has_exited(pid))
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) async fn run(&self, command: &str) -> io::Result<Job> {
        if command.contains('\0') {
            return Err(io::Error::other("a command can't hold a NUL character"));
        }
        if let Some(sandbox) = &self.sandbox {
            sandbox.renew()?;
        }
        let id = self.next_id();
        let Shared { outside, inside } = &self.layout.pipes;
        let mut request = command.to_owned();
        if command.len() > INLINE_BYTES {
            let script = format!("{id}.sh");
            io::Write::write_all(
                &mut File::create_new(outside.join(&script))?,
                command.as_bytes(),
            )?;
            let script = inside.join(script).to_string_lossy().replace('\'', r"'\''");
            request = format!("eval \"$(<'{script}')\"");
        }
        let path = outside.join(id.to_string());
        sys::make_fifo(&path)?;
        let output = pipe::OpenOptions::new().open_receiver(&path)?;
        let status = self.link.run(id, &request)?;
        let job = Job::started(output, status, self.link.clone()).await;
        let _ = fs::remove_file(path);
        job
    }

    /// Asks what still runs to end, kills what does not, and waits until nothing is left.
    pub(crate) async fn close(&self) {
        let running = self.link.running();
        for pid in running.iter().filter_map(|status| status.borrow().pid) {
            self.link.signal("TERM", pid);
        }
        let deadline = tokio::time::Instant::now() + GRACE;
        for mut status in running {
            let exit = status.wait_for(|status| status.code.is_some());
            let _ = tokio::time::timeout_at(deadline, exit).await;
        }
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

fn find_bash(environment: &Environment) -> io::Result<PathBuf> {
    let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/bin".into()]);
    let mut candidates = directories.filter(|dir| dir.is_absolute()).map(|dir| dir.join("bash"));
    let found = candidates.find(|path| Path::is_file(path));
    found.ok_or_else(|| io::Error::other("there is no `bash` on the PATH; install it"))
}
