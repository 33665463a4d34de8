//! A question on the screen, and when the keyboard begins to answer it.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use windlass::{Answer, Question};

use crate::display::{self, BOLD, Line, PLAIN};
use crate::prompt::read_answer;

/// How long the keyboard must rest before what is typed counts as an answer.
const REST: Duration = Duration::from_millis(500);

/// Until it listens, keys go on writing the message that they were writing.
pub(super) struct Approval {
    question: Question,
    reply: oneshot::Sender<Answer>,
    /// When it was first on the screen, or the latest key since.
    resting_since: Option<Instant>,
    is_listening: bool,
}

impl Approval {
    pub(super) fn new(question: Question, reply: oneshot::Sender<Answer>) -> Self {
        Self { question, reply, resting_since: None, is_listening: false }
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        self.reply.is_closed()
    }

    pub(super) fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub(super) fn key_pressed(&mut self) {
        self.resting_since = None;
    }

    /// To be called when all is drawn and no key is waiting.
    pub(super) fn tick(&mut self, draft: &str) {
        let rested = self.resting_since.get_or_insert_with(Instant::now).elapsed() >= REST;
        self.is_listening |= rested && draft.is_empty();
    }

    pub(super) fn prompt(&self, draft: &str) -> Line {
        match (self.is_listening, draft) {
            (true, _) => display::choices(&self.question),
            (false, "") => Line::default(),
            (false, _) => Line::new(BOLD, "Waiting for you:")
                .with(PLAIN, " to answer, first send your message or clear it with Ctrl-U"),
        }
    }

    /// Gives the answer in `line`, or itself back if there is none.
    pub(super) fn answer(self, line: &str) -> Option<Self> {
        let Some(answer) = read_answer(line, &self.question) else { return Some(self) };
        let _ = self.reply.send(answer);
        None
    }
}
