//! One running command: reading what it prints, and ending it.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::link::{Link, Status};

/// How long a process has between TERM and KILL.
pub(crate) const GRACE: Duration = Duration::from_millis(400);
const CHUNK_BYTES: usize = 1 << 16;
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// How long output may trail the exit, as that of `> >(tee log)` does.
const TRAILING: Duration = Duration::from_millis(200);

/// Why we stopped following a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Exited(u32),
    TimedOut,
    Cancelled,
    /// Something killed the process that was waiting for it.
    Lost,
}

/// Dropping one that still runs kills it.
pub(crate) struct Job {
    /// As other commands see it. It leads the command's process group.
    pub(crate) pid: u32,
    /// `None` once every writer has closed it.
    output: Option<pipe::Receiver>,
    status: watch::Receiver<Status>,
    link: Link,
}

impl Job {
    pub(crate) async fn started(
        output: pipe::Receiver,
        mut status: watch::Receiver<Status>,
        link: Link,
    ) -> io::Result<Self> {
        let _ = timeout(START_TIMEOUT, status.wait_for(|status| status.pid.is_some())).await;
        let pid = status.borrow().pid.ok_or_else(|| io::Error::other("bash did not start it"))?;
        Ok(Self { pid, output: Some(output), status, link })
    }

    /// Runs it to its end, or ends it when `limit` has passed or `cancelled` comes.
    pub(crate) async fn finish(
        &mut self,
        limit: Duration,
        cancelled: impl Future<Output = ()>,
        sink: &mut impl FnMut(&[u8]),
    ) -> End {
        let end = tokio::select! {
            end = self.follow(sink) => end,
            () = sleep(limit) => End::TimedOut,
            () = cancelled => End::Cancelled,
        };
        if matches!(end, End::TimedOut | End::Cancelled) {
            self.link.signal("TERM", self.pid);
            let deadline = Instant::now() + GRACE;
            let _ = timeout_at(deadline, self.follow(sink)).await;
            let _ = timeout_at(deadline, self.drain(sink)).await;
            self.link.signal("KILL", self.pid);
        }
        self.settle(sink).await;
        end
    }

    /// Reads until the shell exits. The end of output would be no sign: a child may hold the pipe.
    pub(crate) async fn follow(&mut self, sink: &mut impl FnMut(&[u8])) -> End {
        let mut status = self.status.clone();
        let exit = async {
            let status = status.wait_for(|status| status.code.is_some()).await;
            status.ok().and_then(|status| status.code).map_or(End::Lost, End::Exited)
        };
        let reading = async {
            self.drain(sink).await;
            std::future::pending().await
        };
        tokio::select! { end = exit => end, never = reading => never }
    }

    /// Reads what is left in the pipe after the exit.
    pub(crate) async fn settle(&mut self, sink: &mut impl FnMut(&[u8])) {
        let _ = timeout(TRAILING, self.drain(sink)).await;
    }

    /// Reads until every writer has gone.
    pub(crate) async fn drain(&mut self, sink: &mut impl FnMut(&[u8])) {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Some(output) = &mut self.output {
            match output.read_buf(&mut chunk).await {
                Ok(1..) => sink(&chunk),
                _ => self.output = None,
            }
            if chunk.len() > CHUNK_BYTES / 16 {
                // A flood must not keep timers and interrupts waiting.
                tokio::task::yield_now().await;
            }
            chunk.clear();
        }
    }

    pub(crate) fn has_writers(&self) -> bool {
        self.output.is_some()
    }

    /// Lets children that outlived the shell write on without blocking or getting SIGPIPE, and
    /// says whether there are any.
    pub(crate) fn release(mut self) -> bool {
        let Some(mut output) = self.output.take() else { return false };
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        true
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.status.borrow().code.is_none() {
            self.link.signal("KILL", self.pid);
        }
    }
}
