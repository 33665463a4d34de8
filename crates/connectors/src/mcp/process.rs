//! A server as a child process that cannot outlive this one. All that is particular to Unix.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use windlass_runtime::Secrets;

use super::config::Server;

/// What a program needs to run and to reach the network. It inherits nothing else.
const INHERITED: [&str; 23] = [
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];
/// Leads the server's process group, and ends it when its stdin closes. That happens however
/// this process ends, `kill -9` included.
const KEEPER: &str = "trap '' HUP INT TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0";
const STDERR_BYTES: usize = 16 << 10;
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Process {
    /// It is never waited for, so the group's id cannot pass to another process.
    keeper: Child,
    exit: watch::Receiver<Option<ExitStatus>>,
    stderr: watch::Receiver<Vec<u8>>,
}

impl Process {
    pub(super) fn start(
        command: &str,
        server: &Server,
        dir: &Path,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let inherited =
            || INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER])
            .env_clear()
            .envs(inherited())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = keeper.id().ok_or(io::ErrorKind::NotFound)?;
        let mut child = Command::new(command)
            .args(&server.args)
            .current_dir(dir)
            .env_clear()
            .envs(inherited())
            .envs(&server.env)
            .process_group(group.cast_signed())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(stdin), Some(stdout), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let ((exited, exit), (tail, stderr)) = (watch::channel(None), watch::channel(Vec::new()));
        tokio::spawn(drain(errors, tail));
        tokio::spawn(async move { exited.send(child.wait().await.ok()) });
        Ok((Self { keeper, exit, stderr }, stdout, stdin))
    }

    pub(super) async fn exited(&self) {
        let _ = self.exit.clone().wait_for(Option::is_some).await;
    }

    /// How it ended, if it has, and the last that it wrote to stderr.
    pub(super) async fn last_words(&self, secrets: &Secrets) -> String {
        let mut stderr = self.stderr.clone();
        let ended = async {
            self.exited().await;
            while stderr.changed().await.is_ok() {}
        };
        let _ = timeout(GRACE, ended).await;
        let mut tail = windlass_text::decode(&self.stderr.borrow(), None).text;
        secrets.mask(&mut tail);
        let tail = windlass_core::text::printable(windlass_core::text::tail(tail.trim(), 600));
        let mut words =
            self.exit.borrow().map_or(String::new(), |exit| format!(" It ended with {exit}."));
        if !tail.is_empty() {
            words += &format!(" Its stderr ends: {tail}");
        }
        words
    }

    /// To be called once its stdin is closed, which is the polite way to ask.
    pub(super) async fn end(&self) {
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = timeout(GRACE, self.exited()).await;
            self.signal(signal);
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.keeper.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// A server whose stderr is not read blocks once the pipe is full.
async fn drain(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = vec![0; STDERR_BYTES];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
        });
    }
}
