//! The JSON protocol, laid over any model.

use async_trait::async_trait;
use windlass_core::{ModelError, ModelInfo, Reply, json_protocol};

use crate::{Delta, Model, Progress, Request};

/// Lets a model without native tool calls use tools, by writing its thought and action as JSON.
pub struct JsonProtocol<M>(pub M);

#[async_trait]
impl<M: Model> Model for JsonProtocol<M> {
    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    async fn reply(&self, request: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        if !request.is_step {
            return self.0.reply(request, progress).await;
        }
        let context = json_protocol::encode(request.context);
        let outer = progress.clone();
        let progress = Progress::new(move |delta| match delta {
            Delta::Text(text) => outer.send(Delta::Raw(text)),
            other => outer.send(other),
        });
        let reply =
            self.0.reply(Request { context: &context, form: None, ..request }, &progress).await;
        json_protocol::keep(request.context, context);
        reply.map(json_protocol::decode)
    }
}
