//! The stdio transport: one message a line, with a bound on its length.

use std::io;
use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc};

use super::incoming::{self, MESSAGE_BYTES};
use super::top_level::TopLevel;

pub(super) struct StdioTransport {
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
    stdin: Arc<Mutex<Option<ChildStdin>>>,
}

impl StdioTransport {
    pub(super) fn new(stdout: ChildStdout, stdin: ChildStdin) -> Self {
        let (sender, messages) = mpsc::channel(1);
        tokio::spawn(read_lines(BufReader::new(stdout), sender));
        Self { messages, stdin: Arc::new(Mutex::new(Some(stdin))) }
    }
}

impl Transport<RoleClient> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let stdin = self.stdin.clone();
        // In a task, so that a line is never left half written.
        let writing = tokio::spawn(async move {
            let line = serde_json::to_string(&message)? + "\n";
            let mut stdin = stdin.lock().await;
            stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes()).await
        });
        async { writing.await? }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.stdin.lock().await.take();
        Ok(())
    }
}

async fn read_lines(
    mut stdout: BufReader<ChildStdout>,
    messages: mpsc::Sender<ServerJsonRpcMessage>,
) -> io::Result<()> {
    let mut overlong: Option<TopLevel> = None;
    while !messages.is_closed() {
        let mut line = Vec::new();
        if (&mut stdout).take(MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            break;
        }
        let is_whole = line.len() < MESSAGE_BYTES || line.ends_with(b"\n");
        if !is_whole || overlong.is_some() {
            overlong.get_or_insert_default().extend(&line);
        }
        let message = match overlong.take_if(|_| is_whole) {
            Some(top) => incoming::stand_in(&top, incoming::too_long),
            None => is_whole.then(|| incoming::read(&line)).flatten(),
        };
        if let Some(message) = message {
            let _ = messages.send(message).await;
        }
        // A server that never pauses must not keep the run from its deadline.
        tokio::task::consume_budget().await;
    }
    Ok(())
}
