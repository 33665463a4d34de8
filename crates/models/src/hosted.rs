//! One attempt at a reply: encode, send, decode, and explain what went wrong.

use std::collections::HashSet;
use std::fmt;
use std::sync::Mutex;

use async_trait::async_trait;
use windlass_core::{Block, Context, Fault, Finish, ModelError, ModelInfo, Reply, ToolSpec, text};
use windlass_runtime::{Delta, Model, Progress, Request, lock};

use crate::failure::Failure;
use crate::history::{Reader, wire_name};
use crate::outgoing::Outgoing;
use crate::repair::{self, Repairs};
use crate::schema::{self, Function};
use crate::stream::{Decoder, Stream};
use crate::transport::Endpoint;
use crate::{Api, ModelConfig, ProviderConfig, Reasoning, chat, messages, responses};

const MOST_REPAIRS: usize = 4;
const MAX_MESSAGE_BYTES: usize = 1000;

/// A model behind an HTTP API. Start with [`Hosted::builder`].
pub struct Hosted {
    /// Tells it from any other in this process, even one of the same name.
    pub(crate) serial: u64,
    pub(crate) info: ModelInfo,
    /// The provider's name for it.
    pub(crate) id: String,
    pub(crate) provider: ProviderConfig,
    pub(crate) model: ModelConfig,
    pub(crate) reasoning: Option<Reasoning>,
    pub(crate) endpoint: Endpoint,
    pub(crate) repairs: Mutex<Repairs>,
    pub(crate) warned: Mutex<HashSet<String>>,
}

#[async_trait]
impl Model for Hosted {
    fn info(&self) -> ModelInfo {
        self.info.clone()
    }

    async fn reply(
        &self,
        mut request: Request<'_>,
        progress: &Progress,
    ) -> Result<Reply, ModelError> {
        if self.reasoning.is_some() && self.model.reasoning.as_ref().is_some_and(Vec::is_empty) {
            let warning =
                "is listed as having no setting for reasoning, so --reasoning is not sent";
            self.warn(warning.into(), progress);
        }
        let mut repaired = 0;
        loop {
            let repairs = lock(&self.repairs).clone();
            let cap = request.max_output_tokens.min(repairs.most_output.unwrap_or(u64::MAX)).max(1);
            request.max_output_tokens = cap;
            let failure = match self.attempt(request, &repairs, progress).await {
                Ok(reply) => return Ok(reply),
                Err(failure) if repaired == MOST_REPAIRS => return Err(self.explain(failure)),
                Err(failure) => failure,
            };
            repaired += 1;
            if let Some(room) = repair::room_for_output(&failure, cap) {
                request.max_output_tokens = room;
            } else if repairs.clone().learn(&failure, request.context, cap) {
                // Tried on a copy first, since a request beside this one may have learned it too.
                lock(&self.repairs).learn(&failure, request.context, cap);
            } else {
                return Err(self.explain(failure));
            }
            let said = self.quote(&failure);
            progress.send(Delta::Status(format!(
                "adjusting the request for {}: {said}",
                self.info.name
            )));
        }
    }
}

impl Hosted {
    async fn attempt(
        &self,
        request: Request<'_>,
        repairs: &Repairs,
        progress: &Progress,
    ) -> Result<Reply, Failure> {
        let (context, api) = (request.context, self.provider.api.unwrap_or_default());
        let takes_images = self.model.images != Some(false);
        let entries =
            Reader { model: &self.info.name, api, takes_images, repairs }.entries(context);
        let tools = context.tools().iter().filter_map(|tool| self.offer(tool, progress)).collect();
        let outgoing = Outgoing {
            serial: self.serial,
            id: &self.id,
            provider: &self.provider,
            model: &self.model,
            reasoning: self.reasoning,
            repairs,
            request,
            entries,
            tools,
        };
        let (body, decoder): (_, Box<dyn Decoder>) = match api {
            Api::Chat => (chat::encode(&outgoing), Box::<chat::Chunks>::default()),
            Api::Responses => (responses::encode(&outgoing), Box::<responses::Items>::default()),
            Api::Messages => (messages::encode(&outgoing), Box::<messages::Blocks>::default()),
        };
        let body = body.map_err(|error| Failure::new(Fault::Fatal, error.to_string()))?;
        let (sent, stream) = (body.len(), Stream::new(decoder, progress.clone()));
        let mut reply = self.endpoint.exchange(body, stream, progress).await?;

        if api == Api::Chat && chat::recover_calls(&mut reply, &outgoing.tools) {
            let hint =
                "wrote a tool call as text; check the server's tool parser, or try --protocol json";
            self.warn(hint.into(), progress);
        }
        for block in &mut reply.blocks {
            if let Block::Call(call) = block
                && let Some(tool) =
                    context.tools().iter().find(|tool| wire_name(&tool.name) == call.name)
            {
                call.name.clone_from(&tool.name);
            }
        }
        // llama.cpp's Responses route calls a reply complete when the cap has cut it.
        let at_cap = reply.usage.output_tokens == request.max_output_tokens;
        if at_cap && reply.finish == Finish::Complete && reply.calls().next().is_none() {
            reply.finish = Finish::Truncated;
        }
        if self.provider.truncates_silently == Some(true) {
            self.notice_truncation(&mut reply, context, sent, progress);
        }
        reply.model.clone_from(&self.info.name);
        Ok(reply)
    }

    fn offer<'a>(&self, tool: &'a ToolSpec, progress: &Progress) -> Option<Function<'a>> {
        let function = schema::function(tool, self.provider.plain_schemas == Some(true));
        if function.is_none() {
            let name = &tool.name;
            self.warn(
                format!("is not offered `{name}`, whose arguments are not an object"),
                progress,
            );
        }
        function
    }

    /// Sees from the usage that most of the `sent` bytes were dropped, and keeps that count from
    /// being taken for the context's size.
    fn notice_truncation(
        &self,
        reply: &mut Reply,
        context: &Context,
        sent: usize,
        progress: &Progress,
    ) {
        const MOST_BYTES_A_TOKEN: usize = 7;
        let pictures: usize = repair::images(context).map(|image| image.data.len()).sum();
        let least = (sent.saturating_sub(pictures) / MOST_BYTES_A_TOKEN) as u64;
        if (1..least).contains(&reply.usage.input_tokens) {
            reply.usage.input_tokens = 0;
            let warning = "read only part of the prompt, as the server's window is too small. Start \
                Ollama with OLLAMA_CONTEXT_LENGTH=64000 or more, and give that to --context-window";
            self.warn(warning.into(), progress);
        }
    }

    fn warn(&self, warning: String, progress: &Progress) {
        let line = format!("{} {warning}", self.info.name);
        if lock(&self.warned).insert(warning) {
            progress.send(Delta::Status(line));
        }
    }

    fn quote(&self, failure: &Failure) -> String {
        text::one_line(&self.endpoint.mask(&failure.message), MAX_MESSAGE_BYTES)
    }

    fn explain(&self, failure: Failure) -> ModelError {
        let advice = match (failure.fault, failure.status) {
            (Fault::Auth, _) => self.endpoint.key_advice.clone(),
            (Fault::Billing, _) => "Top up the account, or resume with another --model.".into(),
            (Fault::Overflow, _) => {
                "If this goes on, give the true size to --context-window.".into()
            }
            (_, Some(300..400 | 404 | 405)) => format!(
                "Check the model's name and the base URL, which often ends in /v1; the request went to {}.",
                self.endpoint.address()
            ),
            (Fault::Fatal, _) if failure.message.contains("tool") => {
                "If this model can't call tools, try --protocol json.".into()
            }
            _ => String::new(),
        };
        let status = failure.status.map(|status| format!(" answered HTTP {status}"));
        let mut message = self.info.name.clone() + &status.unwrap_or_default();
        let said = self.quote(&failure);
        if !said.is_empty() {
            message = format!("{message}: {said}");
        }
        if !advice.is_empty() {
            message = format!("{}. {advice}", message.trim_end_matches(['.', '。']));
        }
        let mut error = ModelError::new(failure.fault, message);
        error.retry_after_ms = failure.retry_after_ms;
        error
    }
}

impl fmt::Debug for Hosted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.info.name, self.endpoint.address())
    }
}
