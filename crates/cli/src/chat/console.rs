//! What a conversation needs of the place where it is held.

use windlass::host::SessionBuilder;
use windlass::{Session, State};

use crate::display::{DIM, Line};

/// What the user is waiting for.
pub(super) enum Wait {
    /// Models and servers are being set up. An interrupt drops the work.
    Setup,
    /// A request, which what the user types can steer.
    Request(Session),
    Compaction(Session),
}

impl Wait {
    pub(super) fn session(&self) -> Option<&Session> {
        match self {
            Self::Setup => None,
            Self::Request(session) | Self::Compaction(session) => Some(session),
        }
    }
}

pub(super) trait Console {
    /// Whether a person is typing, and not a script.
    fn is_attended(&self) -> bool;

    /// Lets this show the session's work and put its questions.
    fn attach(&self, session: SessionBuilder) -> SessionBuilder;

    fn say(&mut self, lines: Vec<Line>);

    fn note(&mut self, text: &str) {
        self.say(Line::each(DIM, text));
    }

    /// The model of the next message, and the run so far.
    fn stand_at(&mut self, _model: &str, _state: State) {}

    /// A request ended with this answer, or these findings.
    fn answered(&mut self, _answer: &str) {}

    /// The next message, or `None` once the user has left.
    async fn message(&mut self) -> Option<String>;

    /// A line typed after `prompt`, or `None` if the user would rather not say.
    async fn ask(&mut self, prompt: &str) -> Option<String>;

    /// Attends to the user until `work` is done. Only a [`Wait::Setup`] may give `None`.
    async fn watch<T>(&mut self, wait: Wait, work: impl Future<Output = T>) -> Option<T>;

    /// 0, unless a signal ended the conversation.
    fn exit_code(&self) -> u8;
}
