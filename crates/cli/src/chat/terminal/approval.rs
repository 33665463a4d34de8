//! A question on the screen, and when the keyboard begins to answer it.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use windlass::{Answer, Inquiry, Question};

use crate::display::{self, BOLD, Line, PLAIN};
use crate::prompt::{read_answer, read_reply};

/// How long the keyboard must rest before what is typed counts as an answer.
const REST: Duration = Duration::from_millis(500);

/// What is wanted of the user, and where it goes.
pub(super) enum Asked {
    Consent(Question, oneshot::Sender<Answer>),
    Reply(Inquiry, oneshot::Sender<Option<String>>),
}

/// Until it listens, keys go on writing the message that they were writing.
pub(super) struct Approval {
    asked: Asked,
    /// When it was first on the screen, or the latest key since.
    resting_since: Option<Instant>,
    is_listening: bool,
    pub(super) has_rung: bool,
}

impl Approval {
    pub(super) fn new(asked: Asked) -> Self {
        Self { asked, resting_since: None, is_listening: false, has_rung: false }
    }

    pub(super) fn lines(&self) -> Vec<Line> {
        match &self.asked {
            Asked::Consent(question, _) => display::question(question),
            Asked::Reply(inquiry, _) => display::inquiry(inquiry),
        }
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        match &self.asked {
            Asked::Consent(_, sender) => sender.is_closed(),
            Asked::Reply(_, sender) => sender.is_closed(),
        }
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
            (true, _) => match &self.asked {
                Asked::Consent(question, _) => display::choices(question),
                Asked::Reply(inquiry, _) => display::replies(inquiry),
            },
            (false, "") => Line::default(),
            (false, _) => Line::new(BOLD, "Waiting for you:")
                .with(PLAIN, " to answer, first send your message or clear it with Ctrl-U"),
        }
    }

    /// Gives the answer in `line`, or itself back if there is none.
    pub(super) fn answer(self, line: &str) -> Option<Self> {
        match self.asked {
            Asked::Consent(question, sender) => match read_answer(line, &question) {
                Some(answer) => _ = sender.send(answer),
                None => return Some(Self { asked: Asked::Consent(question, sender), ..self }),
            },
            Asked::Reply(inquiry, sender) => _ = sender.send(read_reply(line, &inquiry)),
        }
        None
    }
}
