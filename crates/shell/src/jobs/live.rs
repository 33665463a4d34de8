//! The task that logs a job of this session, and carries its input and its stop to it.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::time::timeout;
use windlass_process::Process;
use windlass_runtime::Secrets;

use super::log::LogWriter;
use super::pty::Pty;
use super::record::{Ending, JobDir};
use crate::execution::{End, Execution, Sink};
use crate::invocation::Invocation;
use crate::keeper::Keeper;
use crate::lock;

/// How long a job that is stopped has between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);
const CTRL_C: char = '\x03';
const CTRL_D: char = '\x04';

pub(super) struct LiveJob {
    pub(super) terminal: Option<Arc<Pty>>,
    input: tokio::sync::Mutex<Option<pipe::Sender>>,
    requests: mpsc::UnboundedSender<Request>,
    outcome: Arc<JobStatus>,
    keeper: Weak<Keeper>,
    mark: String,
}

enum Request {
    Interrupt,
    Stop,
}

struct JobStatus {
    dir: JobDir,
    ending: OnceLock<Ending>,
}

impl JobStatus {
    /// The first ending stands.
    fn set(&self, ending: Ending) {
        self.ending.get_or_init(|| {
            let _ = self.dir.create_status().map(|file| serde_json::to_writer(file, &ending));
            ending
        });
    }
}

impl LiveJob {
    pub(super) async fn start(
        dir: &JobDir,
        keeper: &Arc<Keeper>,
        invocation: Invocation<'_>,
        has_terminal: bool,
        secrets: &Secrets,
    ) -> io::Result<Self> {
        let log = LogWriter::create(&dir.path, secrets.clone())?;
        let (execution, input, terminal) = if has_terminal {
            let (terminal, device) = Pty::open(&keeper.terminal_maker())?;
            let execution =
                keeper.run(Invocation { terminal: Some(&device), ..invocation }).await?;
            (execution, None, Some(Arc::new(terminal)))
        } else {
            let (execution, input) = keeper.run_with_input(invocation).await?;
            (execution, Some(input), None)
        };
        let outcome = Arc::new(JobStatus { dir: dir.clone(), ending: OnceLock::new() });
        let ((requests, pending), mark) = (mpsc::unbounded_channel(), execution.mark());
        tokio::spawn(work(execution, terminal.clone(), log, pending, outcome.clone()));
        let keeper = Arc::downgrade(keeper);
        Ok(Self { terminal, input: input.into(), requests, outcome, keeper, mark })
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.outcome.ending.get().copied()
    }

    pub(super) fn end_as(&self, ending: Ending) {
        self.outcome.set(ending);
    }

    pub(super) fn owns(&self, keeper: &Arc<Keeper>, orphan: &Process) -> bool {
        self.keeper.ptr_eq(&Arc::downgrade(keeper)) && orphan.has_variable(&self.mark)
    }

    pub(super) fn has_orphans(&self) -> bool {
        let orphans = self.keeper.upgrade().map_or(vec![], |keeper| keeper.orphans());
        orphans.iter().any(|orphan| orphan.has_variable(&self.mark))
    }

    pub(super) fn ask_to_stop(&self) {
        let _ = self.requests.send(Request::Stop);
    }

    pub(super) async fn type_in(&self, input: &str) -> io::Result<()> {
        let typing = async {
            match &self.terminal {
                Some(terminal) => terminal.type_in(input).await,
                None => self.write(input).await,
            }
        };
        let unread = || io::Error::other("it is not reading, and has got only a part of the input");
        timeout(INPUT_TIMEOUT, typing).await.map_err(|_| unread())?
    }

    /// A pipe knows no keys, so Ctrl-C and Ctrl-D are done for it.
    async fn write(&self, input: &str) -> io::Result<()> {
        let closed = || io::Error::other("its input is closed");
        let mut pipe = self.input.lock().await;
        for piece in input.split_inclusive([CTRL_C, CTRL_D]) {
            let text = piece.trim_end_matches([CTRL_C, CTRL_D]);
            if !text.is_empty() {
                let written = pipe.as_mut().ok_or_else(closed)?.write_all(text.as_bytes()).await;
                written.map_err(|why| {
                    if why.kind() == ErrorKind::BrokenPipe { closed() } else { why }
                })?;
            }
            match piece.chars().last() {
                Some(CTRL_C) => _ = self.requests.send(Request::Interrupt),
                Some(CTRL_D) => *pipe = None,
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for LiveJob {
    /// Its keeper is dropped with it, and the kill that follows is not the job's own exit.
    fn drop(&mut self) {
        self.end_as(Ending::WithSession);
    }
}

async fn work(
    mut execution: Execution,
    terminal: Option<Arc<Pty>>,
    log: LogWriter,
    mut requests: mpsc::UnboundedReceiver<Request>,
    outcome: Arc<JobStatus>,
) {
    let log = Mutex::new(log);
    let mut sink = |chunk: &[u8]| {
        terminal.iter().for_each(|terminal| terminal.show(chunk));
        lock(&log).push(chunk);
    };
    let mut from_terminal = sink;
    let reading = async {
        if let Some(terminal) = &terminal {
            terminal.drain(&mut from_terminal).await;
        }
        std::future::pending().await
    };
    let ending = tokio::select! {
        ending = serve(&mut execution, &mut requests, &mut sink) => ending,
        never = reading => never,
    };
    execution.settle(&mut sink).await;
    if let Some(terminal) = &terminal {
        let _ = timeout(GRACE / 10, terminal.drain(&mut sink)).await;
    }
    execution.release();
    lock(&log).finish();
    outcome.set(ending);
}

/// Follows the command to its end, which comes later if it has left something that still prints.
async fn serve(
    execution: &mut Execution,
    requests: &mut mpsc::UnboundedReceiver<Request>,
    sink: &mut impl Sink,
) -> Ending {
    loop {
        let running = async {
            let end = execution.follow(sink).await;
            execution.settle(sink).await;
            match end {
                End::Exited(0) if execution.has_writers() => {
                    execution.drain(sink).await;
                    Ending::Unknown
                }
                End::Exited(code) => Ending::Exited(code),
                _ => Ending::Unknown,
            }
        };
        let request = tokio::select! {
            ending = running => return ending,
            request = requests.recv() => request,
        };
        match request {
            Some(Request::Interrupt) => execution.interrupt(),
            Some(Request::Stop) | None => {
                execution.end(GRACE, sink).await;
                return Ending::Stopped;
            }
        }
    }
}
