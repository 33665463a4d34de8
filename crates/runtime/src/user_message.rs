//! What a user says to a run.

use windlass_core::{Image, Message};

/// What a user says: a task or a follow-up. Text converts into one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UserMessage {
    /// The words.
    pub text: String,
    /// Attached pictures.
    pub images: Vec<Image>,
    /// The conversation before a new run's task. A follow-up has the run's own.
    pub earlier: Vec<Message>,
}

impl UserMessage {
    /// A task that goes on from an existing conversation.
    pub fn after(earlier: impl IntoIterator<Item = Message>, task: impl Into<Self>) -> Self {
        Self { earlier: earlier.into_iter().collect(), ..task.into() }
    }
}

impl<T: Into<String>> From<T> for UserMessage {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
