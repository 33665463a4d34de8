//! The line from the engine's thread back to the reply that waits for it.

use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use windlass_runtime::Delta;

use crate::error::{Error, Result};

/// Reports on one reply's work. Dropping the receiver cancels that work.
pub(crate) struct Reporter(UnboundedSender<Delta>);

impl Reporter {
    /// The queue needs no bound of its own: it gets one item a token, up to the output cap.
    pub(crate) fn new() -> (Self, UnboundedReceiver<Delta>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    /// Every long loop calls this several times a second.
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.is_closed() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `work` until it ends or the reply is cancelled.
    pub(crate) async fn race<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            () = self.0.closed() => Err(Error::Cancelled),
        }
    }

    pub(crate) fn notice(&self, text: String) {
        self.send(Delta::Status(text));
    }

    pub(crate) fn send(&self, delta: Delta) {
        // With nobody listening, the next `check` ends the work.
        let _ = self.0.send(delta);
    }

    pub(crate) fn meter(&self, label: String, total: u64) -> Meter<'_> {
        Meter { reporter: self, label, total, shown: None }
    }
}

/// Progress through some bytes, reported a few times a second.
pub(crate) struct Meter<'a> {
    reporter: &'a Reporter,
    label: String,
    total: u64,
    shown: Option<Instant>,
}

impl Meter<'_> {
    pub(crate) fn at(&mut self, done: u64) {
        let due = self.shown.is_none_or(|shown| shown.elapsed() >= Duration::from_millis(250));
        // What is done in one go needs no meter, but one that was shown must reach its end.
        let report = if done < self.total { due } else { self.shown.is_some() };
        if report {
            self.shown = Some(Instant::now());
            self.reporter.send(Delta::Meter { label: self.label.clone(), done, total: self.total });
        }
    }
}

/// A number of bytes as people read it.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        1_000_000_000.. => format!("{:.1} GB", bytes as f64 / 1e9),
        1_000_000.. => format!("{} MB", bytes / 1_000_000),
        _ => format!("{} kB", bytes.div_ceil(1000)),
    }
}
