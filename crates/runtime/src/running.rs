//! The tool calls that are in flight.

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use windlass_core::Event;

use crate::call_context::Consultation;

/// The calls in flight. Each ends in the events to record for it, its outcome last.
pub(crate) struct Running {
    pub(crate) tasks: JoinSet<Vec<Event>>,
    pub(crate) finished: std::vec::IntoIter<Event>,
    pub(crate) cancel: CancellationToken,
    pub(crate) consult: mpsc::Sender<Consultation>,
    pub(crate) consultations: mpsc::Receiver<Consultation>,
}

impl Running {
    pub(crate) fn new() -> Self {
        let (consult, consultations) = mpsc::channel(1);
        let (tasks, finished, cancel) = Default::default();
        Self { tasks, finished, cancel, consult, consultations }
    }

    /// Cancels every call and waits for it, for when the journal can take no more.
    pub(crate) async fn drain(&mut self) {
        self.cancel.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    /// Cuts the calls short, and gives their next event.
    pub(crate) async fn abort(&mut self) -> Option<Event> {
        self.cancel.cancel();
        if let Some(event) = self.finished.next() {
            return Some(event);
        }
        let done = self.tasks.join_next().await?;
        self.first_of(done)
    }

    pub(crate) fn first_of(
        &mut self,
        done: Result<Vec<Event>, tokio::task::JoinError>,
    ) -> Option<Event> {
        self.finished = done.expect("a call catches its own panics").into_iter();
        self.finished.next()
    }
}

impl Drop for Running {
    /// Aborting a task does not reach the blocking work that it started.
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
