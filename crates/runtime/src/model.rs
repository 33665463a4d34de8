//! What the loop needs from a language model.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_core::{Context, ModelError, ModelInfo, Reply, ToolSpec};

use crate::Progress;

/// A language model.
#[async_trait]
pub trait Model: Send + Sync + 'static {
    /// Its name, window and price. This must be quick, and load nothing.
    fn info(&self) -> ModelInfo;

    /// Makes one attempt at a reply, reporting it to `progress` as it comes.
    ///
    /// Retries, limits and fallback are the harness's business. It cancels a call by dropping it.
    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError>;
}

#[async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    fn info(&self) -> ModelInfo {
        (**self).info()
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        (**self).reply(request, progress).await
    }
}

/// One request to a [`Model`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// What the model sees. A request for a review or a summary has no tools.
    pub context: &'a Context,
    /// The harness's estimate of the context, in tokens; 0 if it has made none.
    pub input_tokens: u64,
    /// The output cap, reasoning included. The budgets rely on it.
    pub max_output_tokens: u64,
    /// Whether the reply is a step of the run, and not a review or a summary.
    pub is_step: bool,
    /// An answer would be rejected, so a model that can be constrained should call a tool.
    pub must_call: bool,
    /// No tool call would run, so a model that can be constrained should answer.
    pub must_answer: bool,
    /// Which attempt at the user's message this is, from 1. A model that always gives the same
    /// reply to the same context should vary it in later ones.
    pub attempt: u32,
    /// The form that a model that can be constrained should keep to. The system prompt and the
    /// tools of such a request are the same from run to run.
    pub form: Option<&'a Form>,
}

/// What a reply may be.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// Some sentences, and then exactly one call.
    Call {
        /// How each sentence starts.
        openings: &'static [&'static str],
        /// What may be called now.
        choices: Vec<Choice>,
    },
    /// One of these texts.
    OneOf(&'static [&'static str]),
}

/// A call that a [`Form`] allows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// One of these follows the last opening, so that the model does what it says.
    pub verbs: &'static [&'static str],
    /// Its schema may differ from the one in the context.
    pub tool: ToolSpec,
}

impl<'a> Request<'a> {
    /// A request for an ordinary step.
    pub fn new(context: &'a Context, max_output_tokens: u64) -> Self {
        Self {
            context,
            input_tokens: 0,
            max_output_tokens,
            is_step: true,
            must_call: false,
            must_answer: false,
            form: None,
            attempt: 1,
        }
    }
}
