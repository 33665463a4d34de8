//! One request, and the calls that led up to it.

use windlass_core::{Context, Message, Observation, ToolCall};
use windlass_runtime::Request;

/// A [`Request`] that can go to another thread.
pub(crate) struct Ask {
    pub(super) context: Context,
    pub(super) cap: usize,
    pub(super) must_call: bool,
    pub(super) must_answer: bool,
}

impl From<Request<'_>> for Ask {
    fn from(request: Request<'_>) -> Self {
        let Request { context, max_output_tokens, must_call, must_answer, .. } = request;
        Self { context: context.clone(), cap: max_output_tokens as usize, must_call, must_answer }
    }
}

/// Each call in `messages` with its observation, oldest first.
pub(super) fn calls(messages: &[Message]) -> Vec<(&ToolCall, &Observation)> {
    let steps = messages.iter().filter_map(|message| match message {
        Message::Step { reply, observations, .. } => Some(reply.calls().zip(observations)),
        _ => None,
    });
    steps.flatten().collect()
}
