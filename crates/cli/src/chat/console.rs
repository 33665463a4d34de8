//! What a conversation needs of the place where it is held.

use windlass::host::SessionBuilder;
use windlass::{Session, Settings, State};

use crate::display::{ACTION, DIM, Line, PLAIN};

const MOST_ECHOED_LINES: usize = 20;

/// Row `at` of something that the user typed.
pub(super) fn prompted(at: usize, text: &str) -> Line {
    Line::new(ACTION, if at == 0 { "> " } else { "  " }).with(PLAIN, text)
}

/// A message, as the transcript has it.
pub(super) fn echoed(text: &str) -> impl Iterator<Item = Line> {
    let lines = text.lines().take(MOST_ECHOED_LINES).enumerate();
    let more = text.lines().count().saturating_sub(MOST_ECHOED_LINES);
    let echo = lines.map(|(at, line)| prompted(at, windlass_core::text::head(line, 4000)));
    echo.chain((more > 0).then(|| Line::new(DIM, &format!("  … {more} more lines"))))
}

/// What the user is waiting for.
pub(super) enum Wait {
    /// Models and servers are being set up. An interrupt drops the work.
    Setup,
    /// A request, which what the user types can steer.
    Request(Session),
    /// A compaction or the user's own command, which can be interrupted but not steered.
    Chore(Session),
}

impl Wait {
    pub(super) fn session(&self) -> Option<&Session> {
        match self {
            Self::Setup => None,
            Self::Request(session) | Self::Chore(session) => Some(session),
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

    /// Shows words of the user's that were not just typed here.
    fn echo(&mut self, text: &str) {
        self.say([Line::default()].into_iter().chain(echoed(text)).collect());
    }

    /// Shows an earlier reply of the model's.
    fn recall(&mut self, markdown: &str) {
        self.say(Line::each(PLAIN, markdown));
    }

    /// What shows the end of a running command's output.
    fn live(&self) -> Box<dyn Fn(&str)> {
        Box::new(|_| {})
    }

    /// The settings of the next message, and the run so far.
    fn stand_at(&mut self, _settings: &Settings, _state: State) {}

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
