//! How the agent, on any thread, reaches the one place that draws.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};
use windlass::{
    Answer, Inquiry, Observer, Person, Question, Record, Respondent, RunInfo, async_trait,
};

use super::approval::Asked;
use crate::display::{Line, Surface, Voice};

pub(super) enum Update {
    Lines(Vec<Line>),
    Stream(Voice, String),
    Meter(String),
    Close,
    Record(Box<Record>),
    Live(Vec<Line>),
    Asked(Asked),
    Files(Vec<String>),
}

/// The queue has no limit of its own: the run works only in turns with the loop that empties it.
#[derive(Clone)]
pub(super) struct Link {
    updates: mpsc::UnboundedSender<Update>,
    /// Sub-agents' questions take turns.
    turn: Arc<Mutex<()>>,
}

impl Link {
    pub(super) fn new() -> (Self, mpsc::UnboundedReceiver<Update>) {
        let (updates, inbox) = mpsc::unbounded_channel();
        (Self { updates, turn: Arc::default() }, inbox)
    }

    pub(super) fn send(&self, update: Update) {
        let _ = self.updates.send(update);
    }
}

impl Surface for Link {
    fn lines(&mut self, lines: Vec<Line>) {
        self.send(Update::Lines(lines));
    }

    fn stream(&mut self, voice: Voice, piece: &str) {
        self.send(Update::Stream(voice, piece.into()));
    }

    fn meter(&mut self, label: &str, percent: u64) {
        self.send(Update::Meter(format!("{label} {percent}%")));
    }

    fn live(&mut self, lines: Vec<Line>) {
        self.send(Update::Live(lines));
    }

    fn close(&mut self) {
        self.send(Update::Close);
    }
}

impl Observer for Link {
    fn record(&self, run: &RunInfo, record: &Record) {
        if run.depth == 0 {
            self.send(Update::Record(Box::new(record.clone())));
        }
    }
}

#[async_trait]
impl Person for Link {
    async fn answer(&self, question: &Question) -> Option<Answer> {
        let _turn = self.turn.lock().await;
        let (sender, answer) = oneshot::channel();
        self.send(Update::Asked(Asked::Consent(question.clone(), sender)));
        answer.await.ok()
    }
}

#[async_trait]
impl Respondent for Link {
    async fn reply(&self, inquiry: &Inquiry) -> Option<String> {
        let _turn = self.turn.lock().await;
        let (sender, reply) = oneshot::channel();
        self.send(Update::Asked(Asked::Reply(inquiry.clone(), sender)));
        reply.await.ok()?
    }
}
