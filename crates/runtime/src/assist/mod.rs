//! The help that a small model needs, laid over any model.
//!
//! It shows, constrains and checks; every change is the model's own. All of it is a function of the
//! request, so a resumed or forked run gets the same help. Nothing here may know a kind of task.

mod checked;
mod checks;
mod done;
mod files;
mod function;
mod indent;
mod menu;
mod prose;
mod rewrite;
mod talk;
mod view;
mod wording;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_core::{Block, Fault, ModelError, ModelInfo, Reply};

use self::checked::Verdict;
use self::talk::Talk;
use self::view::FINISH;
use crate::{Delta, Form, Model, Progress, Request};

/// How much a model is helped. The lower levels show what the help is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Assist {
    /// Not at all.
    Off,
    /// It gets the short prompt and the plain tools, and writes what it likes.
    Prompt,
    /// Each reply must also be a sentence and one valid call.
    Grammar,
    /// It also gets notes in place of its history, and a narrower choice. A reply that fails a
    /// check is begun again.
    #[default]
    All,
}

/// Lets a model of a few billion weights drive the loop.
///
/// ```
/// use windlass_runtime::{Agent, Assisted, Scripted};
///
/// # let small_model = Scripted::new();
/// let agent = Agent::builder(Assisted::new(small_model)).build()?;
/// # Ok::<(), windlass_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Assisted<M> {
    /// The model that is helped.
    pub model: M,
    assist: Assist,
    is_plain: bool,
    verdict: Arc<Verdict>,
}

impl<M> Assisted<M> {
    /// Gives `model` all the help.
    pub fn new(model: M) -> Self {
        Self { model, assist: Assist::All, is_plain: false, verdict: Arc::default() }
    }

    /// Sets how much it is helped.
    #[must_use]
    pub fn assist(self, assist: Assist) -> Self {
        Self { assist, ..self }
    }

    /// Says that the model keeps to every [`Form`]. With all the help, it then tries the task in
    /// prose before each step, and makes its calls in plain words.
    #[must_use]
    pub fn in_plain_words(self) -> Self {
        Self { is_plain: true, ..self }
    }
}

impl std::str::FromStr for Assist {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

#[async_trait]
impl<M: Model> Model for Assisted<M> {
    fn info(&self) -> ModelInfo {
        let mut info = self.model.info();
        info.is_small = self.assist != Assist::Off;
        info
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        if self.assist == Assist::Off || !request.is_step || request.context.tools().is_empty() {
            return self.model.reply(request, progress).await;
        }
        if request.context.tools().iter().any(|tool| tool.name == FINISH) {
            let why = format!("an assisted model answers with `{FINISH}`, so rename that tool");
            return Err(ModelError::new(Fault::Fatal, why));
        }
        let outer = progress.clone();
        let progress = Progress::new(move |delta| match delta {
            Delta::Text(text) => outer.send(Delta::Raw(text)),
            other => outer.send(other),
        });
        if self.assist == Assist::All {
            let mut talk = Talk {
                model: &self.model,
                request: Request { redraws: done::cut_replies(request.context), ..request },
                progress: &progress,
                is_plain: self.is_plain,
                messages: view::notes(request.context),
                spent: Vec::new(),
            };
            let reply = checked::reply(&mut talk, &self.verdict).await?;
            return Ok(as_answer(talk.conclude(reply)));
        }
        let context = view::with_start(request.context, request.context.messages().into(), false);
        let form = Form::Call(menu::all(&request));
        let form = Some(&form).filter(|_| self.assist == Assist::Grammar);
        self.model
            .reply(Request { context: &context, form, ..request }, &progress)
            .await
            .map(as_answer)
    }
}

/// A call of `finish` is an answer, and what was said before it is reasoning.
fn as_answer(mut reply: Reply) -> Reply {
    if reply.calls().next().is_none() {
        return reply;
    }
    if reply.calls().any(|call| call.name != FINISH) {
        // An answer must wait for the results of the calls beside it.
        reply.blocks.retain(|block| !matches!(block, Block::Call(call) if call.name == FINISH));
        return reply;
    }
    let answer = reply.calls().next().map(|call| call.args["answer"].clone());
    let answer = match answer {
        None | Some(Value::Null) => return checks::refuse(reply, |_| true, "`answer` is missing"),
        Some(Value::String(text)) => text,
        Some(other) => other.to_string(),
    };
    reply.blocks = vec![Block::Reasoning { text: reply.text(), opaque: None }, Block::text(answer)];
    reply
}
