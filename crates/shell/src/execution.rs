//! One running command: reading what it prints, and ending it.

use std::io;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use windlass_process::{Process, Signal};

use crate::link::{KeeperLink, Status};

/// How long a process has between TERM and KILL.
pub(crate) const GRACE: Duration = Duration::from_millis(400);
const CHUNK_BYTES: usize = 1 << 16;
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// How long output may trail the exit, as that of `> >(tee log)` does.
const TRAILING: Duration = Duration::from_millis(200);
/// How long the decoder may hold text back, to learn its encoding.
const PAUSE: Duration = Duration::from_millis(200);

/// Takes a command's output. An empty chunk says that nothing may be held back any longer.
pub(crate) trait Sink: FnMut(&[u8]) {}
impl<F: FnMut(&[u8])> Sink for F {}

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
pub(crate) struct Execution {
    /// As other commands see it. It leads the command's process group.
    pid: u32,
    /// `None` once every writer has closed it.
    output: Option<pipe::Receiver>,
    status: watch::Receiver<Status>,
    link: KeeperLink,
    /// The keeper, which adopts the command's orphans, and its number for the command.
    origin: (Option<Process>, u64),
    /// When the sink is next told to hold nothing back.
    pause: Option<Instant>,
}

impl Execution {
    pub(crate) async fn started(
        output: pipe::Receiver,
        mut status: watch::Receiver<Status>,
        link: KeeperLink,
        origin: (Option<Process>, u64),
    ) -> io::Result<Self> {
        let _ = timeout(START_TIMEOUT, status.wait_for(|status| status.pid.is_some())).await;
        let Some(pid) = status.borrow().pid else {
            // Otherwise it could still run, after the model has been told that it did not.
            link.hang_up();
            return Err(io::Error::other("bash did not start it"));
        };
        Ok(Self { pid, output: Some(output), status, link, origin, pause: None })
    }

    /// Runs it to its end, or ends it when `limit` has passed or `cancelled` comes.
    pub(crate) async fn finish(
        &mut self,
        limit: Duration,
        cancelled: impl Future<Output = ()>,
        sink: &mut impl Sink,
    ) -> End {
        let end = tokio::select! {
            end = self.follow(sink) => end,
            () = sleep(limit) => End::TimedOut,
            () = cancelled => End::Cancelled,
        };
        if matches!(end, End::TimedOut | End::Cancelled) {
            self.end(GRACE, sink).await;
        }
        self.settle(sink).await;
        end
    }

    /// Sends TERM to all that it started, and KILL to what is left after `grace`.
    pub(crate) async fn end(&mut self, grace: Duration, sink: &mut impl Sink) {
        self.signal("TERM", Signal::TERM);
        let ended = async {
            self.follow(sink).await;
            self.drain(sink).await;
            while !self.orphans().is_empty() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(grace, ended).await.is_err() {
            self.signal("KILL", Signal::KILL);
            let _ = timeout(TRAILING, self.follow(sink)).await;
        }
    }

    /// As Ctrl-C would.
    pub(crate) fn interrupt(&self) {
        self.signal("INT", Signal::INT);
    }

    fn signal(&self, name: &str, signal: Signal) {
        let orphans = self.orphans();
        // Once the shell has exited, its pid may be a stranger's.
        if self.status.borrow().code.is_none() || self.origin.0.is_none() {
            self.link.signal(name, self.pid);
        }
        orphans.iter().flat_map(Process::tree).for_each(|process| process.signal(signal));
    }

    /// The processes that it started whose parents have exited.
    pub(crate) fn orphans(&self) -> Vec<Process> {
        let (adopted, mark) = (self.origin.0.iter().flat_map(Process::children), self.mark());
        adopted.filter(|process| process.has_variable(&mark)).collect()
    }

    /// The variable that its processes inherit.
    pub(crate) fn mark(&self) -> String {
        format!("WINDLASS_COMMAND_ID={}", self.origin.1)
    }

    /// Reads until the shell exits. The end of output would be no sign: a child may hold the pipe.
    pub(crate) async fn follow(&mut self, sink: &mut impl Sink) -> End {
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
    pub(crate) async fn settle(&mut self, sink: &mut impl Sink) {
        let _ = timeout(TRAILING, self.drain(sink)).await;
        // On a busy runtime the time can run out before the reader hears of what the pipe holds.
        let Some(output) = &self.output else { return };
        let mut rest = vec![0; rustix::io::ioctl_fionread(output).unwrap_or(0) as usize];
        if let Ok(read @ 1..) = rustix::io::read(output, &mut rest) {
            sink(&rest[..read]);
        }
    }

    /// Reads until every writer has gone.
    pub(crate) async fn drain(&mut self, sink: &mut impl Sink) {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while let Some(output) = &mut self.output {
            let reading = output.read_buf(&mut chunk);
            let read = match self.pause {
                Some(due) if due <= Instant::now() => None,
                Some(due) => timeout_at(due, reading).await.ok(),
                None => Some(reading.await),
            };
            match read {
                Some(Ok(1..)) => _ = self.pause.get_or_insert_with(|| Instant::now() + PAUSE),
                Some(_) => return self.output = None,
                None => self.pause = None,
            }
            sink(&chunk);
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
        let Some(mut output) = self.output.take() else { return !self.orphans().is_empty() };
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        true
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if self.status.borrow().code.is_none() {
            self.signal("KILL", Signal::KILL);
        }
    }
}
