//! A reply, or a call's output, while it is still coming.

use std::sync::Arc;

use windlass_core::CallId;

/// A piece of a reply or a call in progress. It is for display, and is not journaled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta {
    /// The provider took the request, so it costs tokens even if the stream now fails.
    Accepted,
    /// Text for the user.
    Text(String),
    /// The model's thinking.
    Reasoning(String),
    /// Part of a tool call's arguments.
    Arguments(String),
    /// Protocol text that means nothing to a reader until it is whole.
    Raw(String),
    /// A line about the model itself, such as a download or a warning.
    Status(String),
    /// How far long work is.
    #[expect(missing_docs, reason = "the names say it")]
    Meter { label: String, done: u64, total: u64 },
    /// The end of what a running call has printed, with secrets masked. It replaces the last one.
    #[expect(missing_docs, reason = "the names say it")]
    Output { call: CallId, tail: String },
}

/// Where a [`Model`](crate::Model) reports [`Delta`]s. Any thread may use a clone.
#[derive(Clone)]
pub struct Progress(Arc<dyn Fn(Delta) + Send + Sync>);

impl Progress {
    /// Reports to `listener`.
    pub fn new(listener: impl Fn(Delta) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }

    /// Reports one piece.
    pub fn send(&self, delta: Delta) {
        (self.0)(delta);
    }
}

impl Default for Progress {
    fn default() -> Self {
        Self::new(drop)
    }
}
