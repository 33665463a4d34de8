//! Stdout and stderr while a run works. A thread does the writing, so a reader that stops reading
//! holds up neither the run nor its deadline.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Condvar, LazyLock, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use tokio::sync::Notify;
use windlass_runtime::lock;

/// A reader that takes nothing for this long has stopped reading.
const PATIENCE: Duration = Duration::from_secs(2);
/// How much is written at once, so that a slow reader is seen to be reading.
const CHUNK_BYTES: usize = 4096;

pub(crate) static STDOUT: LazyLock<Output> = LazyLock::new(|| Output::to(io::stdout().as_fd()));
/// After `2>&1` it shares stdout's queue, which keeps their lines whole and in order.
pub(crate) static STDERR: LazyLock<&Output> = LazyLock::new(|| {
    let identity = |fd: BorrowedFd| {
        let file = File::from(fd.try_clone_to_owned().ok()?).metadata().ok()?;
        Some((file.dev(), file.ino()))
    };
    match identity(io::stdout().as_fd()) == identity(io::stderr().as_fd()) {
        true => &STDOUT,
        false => Box::leak(Box::new(Output::to(io::stderr().as_fd()))),
    }
});

pub(crate) struct Output {
    queue: OnceLock<mpsc::Sender<Vec<u8>>>,
    file: Option<File>,
    progress: Mutex<Progress>,
    moved: Condvar,
    failed: Notify,
}

#[derive(Default)]
struct Progress {
    queued: usize,
    written: usize,
    error: Option<Arc<io::Error>>,
    is_abandoned: bool,
}

impl Output {
    fn to(fd: BorrowedFd) -> Self {
        let (queue, progress, moved, failed) = Default::default();
        Self { file: fd.try_clone_to_owned().ok().map(File::from), queue, progress, moved, failed }
    }

    /// From now on no write waits, unless it is to a terminal, where it must come before a prompt.
    pub(crate) fn write_behind(&'static self) {
        let (queue, texts) = mpsc::channel();
        if !self.file.as_ref().is_some_and(File::is_terminal) && self.queue.set(queue).is_ok() {
            std::thread::spawn(move || texts.iter().for_each(|text| self.write_now(&text)));
        }
    }

    pub(crate) fn write(&self, text: impl Into<Vec<u8>>) {
        let text = text.into();
        lock(&self.progress).queued += text.len();
        match self.queue.get() {
            Some(queue) => drop(queue.send(text)),
            None => self.write_now(&text),
        }
    }

    /// Ends when a write has failed, as when the reader has left or the disk is full.
    pub(crate) async fn failed(&self) {
        self.failed.notified().await;
    }

    /// Waits until all is written, or until the reader has stopped reading: that is `TimedOut`.
    pub(crate) fn flush(&self) -> io::Result<()> {
        let mut progress = lock(&self.progress);
        loop {
            let before = progress.written;
            match &progress.error {
                Some(error) => return Err(io::Error::new(error.kind(), error.clone())),
                None if before == progress.queued => return Ok(()),
                None if progress.is_abandoned => break,
                None => {}
            }
            let waited = self.moved.wait_timeout(progress, PATIENCE);
            let (next, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            progress = next;
            if wait.timed_out() && progress.written == before {
                break;
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "nobody is reading it"))
    }

    /// Has no later [`flush`](Self::flush) wait.
    pub(crate) fn abandon(&self) {
        lock(&self.progress).is_abandoned = true;
    }

    fn write_now(&self, text: &[u8]) {
        for chunk in text.chunks(CHUNK_BYTES) {
            // After a gap, the rest would only mislead.
            if lock(&self.progress).error.is_some() {
                return;
            }
            match self.file.as_ref().map_or(Ok(()), |mut file| file.write_all(chunk)) {
                Ok(()) => lock(&self.progress).written += chunk.len(),
                Err(error) => {
                    lock(&self.progress).error = Some(Arc::new(error));
                    self.failed.notify_one();
                }
            }
            self.moved.notify_all();
        }
    }
}
