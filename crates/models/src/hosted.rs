//! One attempt at a reply: encode, send, decode, and explain what went wrong.

use std::collections::HashSet;
use std::fmt;
use std::sync::Mutex;

use async_trait::async_trait;
use jiff::Timestamp;
use windlass_core::{Block, Fault, Finish, Message, ModelError, ModelInfo, Reply, ToolSpec};
use windlass_runtime::{Delta, Model, Progress, Request, lock};

use crate::failure::Failure;
use crate::figures::Figures;
use crate::history::{Recipient, wire_name};
use crate::outgoing::OutgoingRequest;
use crate::repair::{self, Repairs};
use crate::schema::{self, Function};
use crate::stream::{ReplyDecoder, Stream};
use crate::transport::Endpoint;
use crate::{Api, ModelConfig, ProviderConfig, Reasoning, chat, leaked, messages, responses};

const MOST_REPAIRS: usize = 4;

/// A model behind an HTTP API. Start with [`Hosted::builder`].
pub struct Hosted {
    /// Tells it from any other in this process, even one of the same name.
    pub(crate) serial: u64,
    pub(crate) info: ModelInfo,
    /// The provider's name for it.
    pub(crate) id: String,
    pub(crate) provider: ProviderConfig,
    pub(crate) figures: Figures,
    /// What the `figures` come to.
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
        let (api, controls) = (self.provider.api.unwrap_or_default(), &self.model.reasoning);
        if let Some(warning) = self.reasoning.and_then(|it| it.shortfall(api, controls.as_deref()))
        {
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
    /// Asks the server for the model's real window, if it is of a kind that tells: Ollama,
    /// llama.cpp, vLLM or OpenRouter. Ollama knows only once it has loaded the model, and is asked
    /// to if `may_load` is true. If the server says nothing, the figures stay as they were.
    pub async fn discover(mut self, may_load: bool) -> Self {
        if let Some(discovery) = self.provider.discovery {
            self.figures.served = discovery.ask(&self.endpoint, &self.id, may_load).await;
            (self.info, self.model) = (self.figures.info(&self.info.name), self.figures.model());
        }
        self
    }

    /// Whether it is known to have so few weights that it is better
    /// [`Assisted`](windlass_runtime::Assisted).
    pub fn is_small(&self) -> bool {
        self.model.weights.is_some_and(|weights| weights < 4_500_000_000)
    }

    /// Whether its price is a guess, or missing, since nothing lists one.
    pub fn lacks_price(&self) -> bool {
        !self.figures.is_priced()
    }

    /// What its user should be told: that it is retired, that its window or price is assumed, or
    /// that its server gives it a small window.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = self.figures.warnings(&self.info).into_iter();
        warnings.map(|warning| format!("{} {warning}", self.info.name)).collect()
    }

    async fn attempt(
        &self,
        request: Request<'_>,
        repairs: &Repairs,
        progress: &Progress,
    ) -> Result<Reply, Failure> {
        let (context, api) = (request.context, self.provider.api.unwrap_or_default());
        let takes_images = self.model.images != Some(false);
        let entries =
            Recipient { model: &self.info.name, api, takes_images, repairs }.entries(context);
        let tools = context.tools().iter().filter_map(|tool| self.offer(tool, progress)).collect();
        let outgoing = OutgoingRequest {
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
        let (body, decoder): (_, Box<dyn ReplyDecoder>) = match api {
            Api::Chat => (chat::encode(&outgoing), Box::<chat::ChatDecoder>::default()),
            Api::Responses => {
                (responses::encode(&outgoing), Box::<responses::ResponsesDecoder>::default())
            }
            Api::Messages => {
                (messages::encode(&outgoing), Box::<messages::MessagesDecoder>::default())
            }
        };
        let body = body.map_err(|error| Failure::new(Fault::Fatal, error.to_string()))?;
        let (sent, stream) = (body.len(), Stream::new(decoder, progress.clone()));
        let began = Timestamp::now();
        let mut reply = self.endpoint.exchange(body, stream, progress).await?;

        if leaked::recover_calls(&mut reply, &outgoing.tools) {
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
            self.check_for_truncation(&reply, request, sent, progress).await?;
        }
        let billed = reply.usage.cost_usd.filter(|_| self.provider.reports_cost == Some(true));
        let is_counted = reply.usage.input_tokens > 0 && reply.usage.output_tokens > 0;
        let price = self.model.price.as_ref().filter(|_| is_counted);
        reply.usage.cost_usd =
            billed.or_else(|| price?.off_peak_cost(&reply.usage, [began, Timestamp::now()]));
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

    /// Fails as an overflow if the request was larger than the server's window, or the usage shows
    /// that most of the `sent` bytes were dropped. The model may not have seen its task, so what it
    /// replied is worth nothing.
    async fn check_for_truncation(
        &self,
        reply: &Reply,
        Request { context, input_tokens, .. }: Request<'_>,
        sent: usize,
        progress: &Progress,
    ) -> Result<(), Failure> {
        const MOST_BYTES_A_TOKEN: usize = 7;
        const FEWEST_BYTES_A_TOKEN: usize = 2;
        let pictures: usize = repair::images(context).map(|image| image.data.len()).sum();
        // Chat templates leave out earlier reasoning.
        let blocks = context.messages().iter().flat_map(|message| match message {
            Message::Step { reply, .. } => &reply.blocks[..],
            _ => &[],
        });
        let reasoning: usize = blocks
            .map(|block| match block {
                Block::Reasoning { text, opaque: Some(_) } => text.len(),
                _ => 0,
            })
            .sum();
        let bytes = sent.saturating_sub(pictures + reasoning);
        let (least, most) =
            ((bytes / MOST_BYTES_A_TOKEN) as u64, (bytes / FEWEST_BYTES_A_TOKEN) as u64);
        let read = reply.usage.input_tokens;
        let window = match (self.figures.served.context_window, self.provider.discovery) {
            // It has loaded the model by now, and so knows.
            (None, Some(server)) => {
                server.ask(&self.endpoint, &self.id, false).await.context_window
            }
            (known, _) => known,
        };
        let is_whole = match window.map(u64::from) {
            Some(window) if most < window => true,
            Some(window) if input_tokens > window => false,
            _ => !(1..least).contains(&read),
        };
        if is_whole {
            return Ok(());
        }
        let warning = "read only part of the prompt, as the server's window is too small. Start \
            Ollama with OLLAMA_CONTEXT_LENGTH=64000 or more";
        self.warn(warning.into(), progress);
        Err(Failure::new(
            Fault::Overflow,
            format!("the server read only {read} tokens of the prompt"),
        ))
    }

    fn warn(&self, warning: String, progress: &Progress) {
        let line = format!("{} {warning}", self.info.name);
        if lock(&self.warned).insert(warning) {
            progress.send(Delta::Status(line));
        }
    }
}

impl fmt::Debug for Hosted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.info.name, self.endpoint.address())
    }
}
