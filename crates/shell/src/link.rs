//! The socket to a keeper: requests go in, and reports come out. `keeper.sh` describes both.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, watch};

use crate::lock;

type Statuses = Mutex<HashMap<u64, watch::Sender<Status>>>;

/// What the keeper has reported of a command.
#[derive(Clone, Copy, Default)]
pub(crate) struct Status {
    pub(crate) pid: Option<u32>,
    pub(crate) code: Option<u32>,
}

/// It never waits, so `drop` can use it too.
#[derive(Clone)]
pub(crate) struct KeeperLink {
    /// `None` hangs up.
    requests: mpsc::UnboundedSender<Option<String>>,
    statuses: Arc<Statuses>,
}

impl KeeperLink {
    pub(crate) fn over(socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let ((requests, pending), statuses) =
            (mpsc::unbounded_channel(), Arc::<Statuses>::default());
        tokio::spawn(converse(UnixStream::from_std(socket)?, pending, statuses.clone()));
        Ok(Self { requests, statuses })
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.requests.is_closed()
    }

    pub(crate) fn run(&self, id: u64, command: &str) -> io::Result<watch::Receiver<Status>> {
        let (report, status) = watch::channel(Status::default());
        lock(&self.statuses).insert(id, report);
        let sent = self.requests.send(Some(format!("run\0{id}\0{command}\0")));
        sent.map(|()| status).map_err(|_| io::Error::other("the shell has gone; try again"))
    }

    /// The commands that have not been reported to exit.
    pub(crate) fn running(&self) -> Vec<watch::Receiver<Status>> {
        lock(&self.statuses).values().map(watch::Sender::subscribe).collect()
    }

    pub(crate) fn signal(&self, name: &str, pid: u32) {
        let _ = self.requests.send(Some(format!("{name}\0{pid}\0\0")));
    }

    pub(crate) fn hang_up(&self) {
        let _ = self.requests.send(None);
    }
}

/// Carries requests to the keeper and its reports to the commands, until either side hangs up.
async fn converse(
    socket: UnixStream,
    mut requests: mpsc::UnboundedReceiver<Option<String>>,
    statuses: Arc<Statuses>,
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
            deliver(&std::mem::take(&mut line), &statuses);
        }
    };
    tokio::select! { () = writing => {}, () = reading => {} }
    requests.close();
    lock(&statuses).clear();
}

fn deliver(report: &str, statuses: &Statuses) -> Option<()> {
    let mut words = report.split_whitespace();
    let (id, event) = (words.next()?.parse().ok()?, words.next()?);
    let number = Some(words.next()?.parse().ok()?);
    match event {
        "started" => lock(statuses).get(&id)?.send_modify(|status| status.pid = number),
        _ => lock(statuses).remove(&id)?.send_modify(|status| status.code = number),
    }
    Some(())
}
