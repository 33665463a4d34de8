//! The process that starts a run's commands and ends them all with it. `keeper.sh` is its side.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};
use windlass_runtime::Secrets;

use crate::environment::{self, Environment};
use crate::job::{Job, Status};
use crate::sandbox::Sandbox;
use crate::shell::{Options, Place};
use crate::{lock, sys};

/// Linux takes no argument over 128 KiB, and bash reads its requests a byte at a time.
const INLINE_BYTES: usize = 4096;
/// How long a process has between TERM and KILL.
pub(crate) const GRACE: Duration = Duration::from_millis(400);
/// How long the keeper and its janitor each have to finish.
const PATIENCE: Duration = Duration::from_secs(2);

type Jobs = Mutex<HashMap<u64, watch::Sender<Status>>>;

/// A directory under its two names.
#[derive(Clone)]
pub(crate) struct Shared {
    /// For this process.
    pub(crate) outside: PathBuf,
    /// For commands.
    pub(crate) inside: PathBuf,
}

/// A keeper's own directories.
#[derive(Clone)]
pub(crate) struct Layout {
    /// Holds the others, and goes with the keeper.
    pub(crate) root: PathBuf,
    /// The private temporary directory.
    pub(crate) tmp: Shared,
    /// Holds a named pipe for each command's output. Commands can't add or replace a file here.
    pub(crate) pipes: Shared,
}

pub(crate) struct Keeper {
    pub(crate) layout: Layout,
    pub(crate) sandbox: Option<Arc<Sandbox>>,
    remote: Remote,
    jobs: Arc<Jobs>,
    next_id: AtomicU64,
    processes: Mutex<Option<Processes>>,
}

/// Sends requests to a keeper, also from `drop`.
#[derive(Clone)]
pub(crate) struct Remote(mpsc::UnboundedSender<Option<String>>);

impl Remote {
    pub(crate) fn signal(&self, name: &str, pid: u32) {
        let _ = self.0.send(Some(format!("{name}\0{pid}\0\0")));
    }

    fn hang_up(&self) {
        let _ = self.0.send(None);
    }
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
        let (socket, theirs) = std::os::unix::net::UnixStream::pair()?;
        let program = sys::Program {
            path: &bash,
            args: &["--norc", "-p", "-c", "eval \"$WINDLASS_KEEPER\""],
            environment: &environment,
            directory: workspace,
            stdio: [theirs.as_fd(), theirs.as_fd(), stderr.as_fd()],
        };
        processes.keeper = Some(match &sandbox {
            Some(sandbox) => sandbox.spawn(&program)?,
            None => program.spawn(0, &mut || Ok(()))?,
        });

        socket.set_nonblocking(true)?;
        let (requests, pending) = mpsc::unbounded_channel();
        let jobs = Arc::<Jobs>::default();
        tokio::spawn(converse(UnixStream::from_std(socket)?, pending, jobs.clone()));
        Ok(Self {
            layout,
            sandbox: sandbox.map(Arc::new),
            remote: Remote(requests),
            jobs,
            next_id: AtomicU64::new(1),
            processes: Mutex::new(Some(processes)),
        })
    }

    /// A command can kill its own keeper where there is no process namespace.
    pub(crate) fn is_alive(&self) -> bool {
        let pid = lock(&self.processes).as_ref().and_then(|processes| processes.keeper);
        !self.remote.0.is_closed() && pid.is_some_and(|pid| !has_exited(pid))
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
        let mut request = format!("run\0{id}\0{command}\0");
        if command.len() > INLINE_BYTES {
            let script = format!("{id}.sh");
            io::Write::write_all(
                &mut File::create_new(outside.join(&script))?,
                command.as_bytes(),
            )?;
            let script = inside.join(script).to_string_lossy().replace('\'', r"'\''");
            request = format!("run\0{id}\0eval \"$(<'{script}')\"\0");
        }
        let path = outside.join(id.to_string());
        sys::make_fifo(&path)?;
        let output = pipe::OpenOptions::new().open_receiver(&path)?;
        let (report, status) = watch::channel(Status::default());
        lock(&self.jobs).insert(id, report);
        let sent = self.remote.0.send(Some(request));
        sent.map_err(|_| io::Error::other("the shell has gone; try again"))?;
        let job = Job::started(output, status, self.remote.clone()).await;
        let _ = fs::remove_file(path);
        job
    }

    /// Asks what still runs to end, kills what does not, and waits until nothing is left.
    pub(crate) async fn close(&self) {
        let running: Vec<_> = lock(&self.jobs).values().map(watch::Sender::subscribe).collect();
        for pid in running.iter().filter_map(|status| status.borrow().pid) {
            self.remote.signal("TERM", pid);
        }
        let deadline = tokio::time::Instant::now() + GRACE;
        for mut status in running {
            let exit = status.wait_for(|status| status.code.is_some());
            let _ = tokio::time::timeout_at(deadline, exit).await;
        }
        self.remote.hang_up();
        let Some(mut processes) = lock(&self.processes).take() else { return };
        let _ = tokio::task::spawn_blocking(processes.reaper()).await;
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.remote.hang_up();
    }
}

impl Layout {
    fn create(root: PathBuf) -> io::Result<Self> {
        let create = |name| {
            let path = root.join(name);
            fs::create_dir_all(&path).map(|()| Shared { outside: path.clone(), inside: path })
        };
        Ok(Self { tmp: create("tmp")?, pipes: create("dev/windlass")?, root })
    }
}

fn find_bash(environment: &Environment) -> io::Result<PathBuf> {
    let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/bin".into()]);
    let mut candidates = directories.filter(|dir| dir.is_absolute()).map(|dir| dir.join("bash"));
    let found = candidates.find(|path| Path::is_file(path));
    found.ok_or_else(|| io::Error::other("there is no `bash` on the PATH; install it"))
}

/// Carries requests to the keeper and its reports to the jobs, until either side hangs up.
async fn converse(
    socket: UnixStream,
    mut requests: mpsc::UnboundedReceiver<Option<String>>,
    jobs: Arc<Jobs>,
) {
    let (reports, mut socket) = socket.into_split();
    let writing = async {
        while let Some(Some(request)) = requests.recv().await
            && socket.write_all(request.as_bytes()).await.is_ok()
        {}
    };
    let reading = async {
        let (mut reports, mut line) = (BufReader::new(reports), String::new());
        while let Ok(1..) = (&mut reports).take(100).read_line(&mut line).await {
            deliver(&std::mem::take(&mut line), &jobs);
        }
    };
    tokio::select! { () = writing => {}, () = reading => {} }
    requests.close();
    lock(&jobs).clear();
}

fn deliver(report: &str, jobs: &Jobs) -> Option<()> {
    let mut words = report.split_whitespace();
    let (id, event) = (words.next()?.parse().ok()?, words.next()?);
    let number = Some(words.next()?.parse().ok()?);
    match event {
        "started" => lock(jobs).get(&id)?.send_modify(|status| status.pid = number),
        _ => lock(jobs).remove(&id)?.send_modify(|status| status.code = number),
    }
    Some(())
}

/// Our two children, which must be waited for.
struct Processes {
    keeper: Option<Pid>,
    janitor: Option<Child>,
}

impl Processes {
    /// The blocking work of waiting for both.
    fn reaper(&mut self) -> impl FnOnce() + use<> {
        let (keeper, janitor) = (self.keeper.take(), self.janitor.take());
        move || {
            if let Some(pid) = keeper {
                if !within_patience(|| has_exited(pid)) {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                }
                let reap = || rustix::process::waitpid(Some(pid), WaitOptions::NOHANG);
                within_patience(|| !matches!(reap(), Ok(None)));
            }
            if let Some(mut janitor) = janitor {
                within_patience(|| !matches!(janitor.try_wait(), Ok(None)));
            }
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        if self.janitor.is_some() {
            let _ = std::thread::Builder::new().spawn(self.reaper());
        }
    }
}

/// It does not reap, so the pid stays ours to signal.
fn has_exited(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(rustix::process::waitid(WaitId::Pid(pid), options), Ok(None))
}

fn within_patience(mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200) + start.elapsed() / 8);
    }
    true
}
