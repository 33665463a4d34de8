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
    /// An answer must be JSON, as the system prompt says.
    pub wants_json: bool,
    /// Which attempt at the user's message this is, from 1. A model that always gives the same
    /// reply to the same context should vary it in later ones.
    pub attempt: u32,
    /// How many replies to this step have been turned down. The likeliest has failed, so after the
    /// first such a model should vary its reply too.
    pub redraws: u32,
    /// The form that a model that can be constrained should keep to. The system prompt and the
    /// tools of such a request are the same from run to run.
    pub form: Option<&'a Form>,
}

/// What a reply may be.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// One sentence, and then one call of these tools, in the format that the model was trained on.
    /// Their schemas may differ from those in the context.
    Call(Vec<ToolSpec>),
    /// One call in plain words, such as "I will read `a.txt`". The context has no tools.
    Plain(Vec<Choice>),
    /// One of these texts.
    OneOf(&'static [&'static str]),
}

/// A call that [`Form::Plain`] allows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Choice {
    /// The words before each required argument, all of which are strings. After words that end in a
    /// colon comes a block of code, and after others a line in backticks. With none, the model gives
    /// the tool's name and JSON.
    pub words: &'static [&'static str],
    /// The words before that name.
    pub verb: &'static str,
    /// The tool.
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
            wants_json: false,
            form: None,
            attempt: 1,
            redraws: 0,
        }
    }
}
