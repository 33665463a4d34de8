//! A server as a child process, with the end of its stderr kept for when it fails.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;
use windlass_process::{Child, Pipes, inherited};
use windlass_runtime::Secrets;

use super::config::Server;

/// What a server needs beyond the basics, such as to reach the network. It inherits nothing else.
const INHERITED: [&str; 14] = [
    "LOGNAME",
    "TERM",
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
const STDERR_BYTES: usize = 16 << 10;
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct ServerProcess {
    child: Child,
    stderr: watch::Receiver<Vec<u8>>,
}

impl ServerProcess {
    pub(super) fn start(
        command: &str,
        server: &Server,
        dir: &Path,
    ) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let mut command = Command::new(command);
        command.args(&server.args).current_dir(dir);
        command.env_clear().envs(inherited(&INHERITED)).envs(&server.env);
        let (child, Pipes { stdin, stdout, stderr: errors }) = Child::spawn(command)?;
        let (tail, stderr) = watch::channel(Vec::new());
        tokio::spawn(drain(errors, tail));
        Ok((Self { child, stderr }, stdout, stdin))
    }

    pub(super) async fn exited(&self) {
        self.child.exited().await;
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
            self.child.status().map_or(String::new(), |exit| format!(" It ended with {exit}."));
        if !tail.is_empty() {
            words += &format!(" Its stderr ends: {tail}");
        }
        words
    }

    /// To be called once its stdin is closed, which is the polite way to ask.
    pub(super) async fn end(&self) {
        let _ = timeout(GRACE, self.exited()).await;
        self.child.end(GRACE).await;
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
