//! The requests that make up one step, and what they cost together.

use windlass_core::{Context, Message, ModelError, Reply, Usage};

use super::view;
use crate::{Form, Model, Progress, Request};

const CHOICE_TOKENS: u64 = 24;

pub(super) struct Talk<'a> {
    pub(super) model: &'a dyn Model,
    /// The step's own request, whose cap is lowered by each reply.
    pub(super) request: Request<'a>,
    pub(super) progress: &'a Progress,
    /// The model keeps to every [`Form`], so it needs no tools in its context.
    pub(super) is_plain: bool,
    /// What it is shown, up to the next question.
    pub(super) messages: Vec<Message>,
    pub(super) spent: Vec<Usage>,
}

impl Talk<'_> {
    /// The reply to `question`, in at most `cap` tokens. Neither is kept.
    pub(super) async fn ask(
        &mut self,
        question: Message,
        form: Option<&Form>,
        cap: u64,
    ) -> Result<Reply, ModelError> {
        let messages = [&self.messages[..], &[question]].concat();
        let context = view::with_start(self.request.context, messages, self.is_plain);
        self.send(&context, form, cap).await
    }

    /// Whether the model says the first of `two` texts to `question`.
    pub(super) async fn agrees(
        &mut self,
        question: Message,
        two: &'static [&'static str; 2],
    ) -> Result<bool, ModelError> {
        let messages = [&self.messages[..], &[question]].concat();
        let context = view::with_start(self.request.context, messages, self.is_plain);
        self.choose(&context, two).await
    }

    /// Whether the model does not say the second of `two` texts. A server can't be made to say either,
    /// so the last word decides.
    pub(super) async fn choose(
        &mut self,
        context: &Context,
        two: &'static [&'static str; 2],
    ) -> Result<bool, ModelError> {
        let form = Form::OneOf(two);
        let reply = self.send(context, Some(&form), CHOICE_TOKENS).await?;
        let word = two[1].rsplit(' ').next().unwrap_or_default();
        Ok(!reply.text().to_lowercase().contains(word))
    }

    /// Whether the step's cap leaves room for a reply of `tokens`, and a choice.
    pub(super) fn affords(&self, tokens: u64) -> bool {
        self.request.max_output_tokens > tokens + CHOICE_TOKENS
    }

    async fn send(
        &mut self,
        context: &Context,
        form: Option<&Form>,
        cap: u64,
    ) -> Result<Reply, ModelError> {
        let left = self.request.max_output_tokens;
        let mut asked = Request { context, form, max_output_tokens: cap.min(left), ..self.request };
        if let Some(Form::OneOf(_)) = form {
            asked = Request { form, ..Request::new(context, asked.max_output_tokens) };
        }
        let reply = self.model.reply(asked, self.progress).await?;
        self.request.max_output_tokens = left.saturating_sub(reply.usage.output_tokens).max(1);
        self.spent.push(reply.usage);
        Ok(reply)
    }

    /// `reply`, which bears the cost of all the requests. What a cache held counts once.
    pub(super) fn conclude(mut self, mut reply: Reply) -> Reply {
        let price = self.model.info().price;
        self.spent.iter().position(|it| *it == reply.usage).map(|own| self.spent.remove(own));
        let usage = &mut reply.usage;
        for other in &self.spent {
            usage.cost_usd = [usage.cost(price), other.cost(price)].into_iter().sum();
            usage.output_tokens += other.output_tokens;
            usage.discarded_tokens += other.input_tokens.saturating_sub(other.cached_tokens);
        }
        reply
    }
}
