//! What a conversation needs of the place where it is held.

use windlass::{AgentBuilder, Remote, State};

use crate::display::{DIM, Line};

/// What the user is waiting for.
pub(super) enum Job {
    /// Models and servers are being set up. An interrupt drops the work.
    Setup,
    /// A request, which what the user types can steer.
    Request(Remote),
    Compaction(Remote),
}

impl Job {
    pub(super) fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Setup => None,
            Self::Request(remote) | Self::Compaction(remote) => Some(remote),
        }
    }
}

pub(super) trait Front {
    /// Whether a person is typing, and not a script.
    fn is_attended(&self) -> bool;

    /// Lets this show the agent's runs and put its questions.
    fn attach(&self, agent: AgentBuilder) -> AgentBuilder;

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

    /// Attends to the user until `work` is done. Only a [`Job::Setup`] may give `None`.
    async fn watch<T>(&mut self, job: Job, work: impl Future<Output = T>) -> Option<T>;

    /// 0, unless a signal ended the conversation.
    fn exit_code(&self) -> u8;
}
