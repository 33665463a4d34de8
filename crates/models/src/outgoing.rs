//! What each protocol writes its request from.

use windlass_runtime::Request;

use crate::fields::{Fields, merge};
use crate::history::Entry;
use crate::repair::Repairs;
use crate::schema::Function;
use crate::{ModelConfig, ProviderConfig, Reasoning};

pub(crate) struct OutgoingRequest<'a> {
    /// Tells its model from any other in this process.
    pub(crate) serial: u64,
    /// The provider's name for the model.
    pub(crate) id: &'a str,
    pub(crate) provider: &'a ProviderConfig,
    pub(crate) model: &'a ModelConfig,
    pub(crate) reasoning: Option<Reasoning>,
    pub(crate) repairs: &'a Repairs,
    pub(crate) request: Request<'a>,
    pub(crate) entries: Vec<Entry<'a>>,
    pub(crate) tools: Vec<Function<'a>>,
}

impl OutgoingRequest<'_> {
    pub(crate) fn system(&self) -> Option<&str> {
        Some(self.request.context.system()).filter(|system| !system.trim().is_empty())
    }

    /// All fields but the history and the tools: the protocol's `own`, then the config's.
    pub(crate) fn settings(&self, own: serde_json::Value) -> Fields {
        let Self { id, provider, model, reasoning, .. } = *self;
        let mut fields = Fields::from_iter([("model".into(), id.into())]);
        let cap = self.request.max_output_tokens;
        let controls = model.reasoning.as_deref();
        let thinking = match reasoning {
            Some(level) => Some(level.fields(provider, controls, cap)),
            None if controls.is_some_and(<[_]>::is_empty) => None,
            None => provider.reasoning_default.clone(),
        };
        let by_name =
            provider.body_for.iter().flatten().filter(|(start, _)| id.starts_with(*start));
        let layers =
            [own.as_object(), thinking.as_ref(), provider.body.as_ref()].into_iter().flatten();
        for layer in layers.chain(by_name.map(|(_, body)| body)).chain(&model.body) {
            merge(&mut fields, layer);
        }
        fields.retain(|key, _| match key.as_str() {
            "messages" | "input" | "tools" | "system" | "instructions" => false,
            "parallel_tool_calls" | "tool_choice" | "tool_stream" if self.tools.is_empty() => false,
            _ => !provider.omit.iter().flatten().any(|omitted| omitted == key),
        });
        self.repairs.omit_from(&mut fields);
        fields.insert("stream".into(), true.into());
        fields
    }
}
