//! The spans of one run, named and labelled by the conventions for generative AI.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Array, Context as Span, KeyValue, Value};
use opentelemetry_sdk::trace::SdkTracer;
use windlass_core::{
    Ask, CallId, Context, Event, Finish, Observation, Reason, Record, Reply, RunId, State, Stop,
    Totals, Usage,
};
use windlass_runtime::{RunInfo, Store};

use super::content;
use crate::moment::{Moment, purpose_of, word};

const AGENT: &str = "windlass";

pub(super) struct Spans {
    tracer: SdkTracer,
    state: State,
    /// Kept only if content is exported.
    context: Option<Context>,
    /// What the run had spent before this process took it up.
    earlier: Totals,
    now: SystemTime,
    agent: Span,
    chat: Option<Span>,
    calls: BTreeMap<CallId, Span>,
}

impl Spans {
    /// Begins the span of `run` under `parent`, at the `first` record that is heard of it.
    pub(super) fn open(
        tracer: SdkTracer,
        parent: &Span,
        run: &RunInfo,
        first: &Record,
        has_content: bool,
    ) -> Self {
        let mut spans = Self {
            tracer,
            state: State::default(),
            context: has_content.then(Context::default),
            earlier: Totals::default(),
            now: SystemTime::UNIX_EPOCH,
            agent: Span::new(),
            chat: None,
            calls: BTreeMap::new(),
        };
        // An observer hears nothing of a resumed run's past, which has its models and its context.
        let journal = match (&first.event, run.dir.parent()) {
            (Event::Started { .. }, _) | (_, None) => None,
            (_, Some(root)) => Store::at(root).read(&run.id).ok(),
        };
        let known = journal.as_deref().unwrap_or(std::slice::from_ref(first));
        known.iter().for_each(|record| spans.fold(record));
        spans.earlier = *spans.state.total();
        let mut attributes = model(&spans.state.model().name).0;
        attributes.push(KeyValue::new("gen_ai.agent.name", AGENT));
        attributes.push(KeyValue::new("gen_ai.conversation.id", run.id.to_string()));
        spans.agent = spans.begin("invoke_agent", AGENT, SpanKind::Internal, attributes, parent);
        spans
    }

    /// The span of the call that `child` serves, if it is this run's sub-agent.
    pub(super) fn call_that_started(&self, child: &RunId) -> Option<Span> {
        let found = self.calls.iter().find(|(call, _)| self.state.run().child(**call) == *child);
        found.map(|(_, span)| span.clone())
    }

    fn fold(&mut self, record: &Record) {
        self.now = SystemTime::UNIX_EPOCH + Duration::from_millis(record.time_ms);
        self.state.apply(record);
        self.context.iter_mut().for_each(|context| context.apply(&record.event));
    }

    pub(super) fn see(&mut self, record: &Record) {
        self.fold(record);
        match &record.event {
            Event::Requested { ask, prompt, .. } => self.requested(ask, prompt.as_deref()),
            Event::Replied { reply, .. } => self.replied(reply),
            Event::ModelFailed { error, usage } => {
                let chat = self.chat.take().unwrap_or_default();
                self.end(&chat, tokens(usage), Some(word(&error.fault)));
            }
            Event::CallStarted { call, name, args, .. } => {
                let span = self.call(*call, name);
                if self.context.is_some() {
                    span.span().set_attribute(content::arguments(args));
                }
                if let Some(suspended) = self.calls.insert(*call, span) {
                    self.end(&suspended, vec![], None);
                }
            }
            Event::Observed { call, name, observation } => self.observed(*call, name, observation),
            Event::Stopped(stop) => self.stopped(stop),
            other => {
                // Only our own word for it: the rest of a moment is content.
                let name = format!("windlass.{}", Moment::of(other, &self.state).kind);
                self.agent.span().add_event_with_timestamp(name, self.now, vec![]);
            }
        }
    }

    fn requested(&mut self, ask: &Ask, prompt: Option<&str>) {
        let full_name = &self.state.setup().model_for(ask.role).name;
        let (mut attributes, name) = model(full_name);
        attributes.extend([
            KeyValue::new("gen_ai.conversation.id", self.state.run().to_string()),
            count("gen_ai.request.max_tokens", ask.max_output_tokens),
            count("windlass.step", ask.step.into()),
        ]);
        attributes
            .extend(purpose_of(ask.purpose).map(|why| KeyValue::new("windlass.purpose", why)));
        if let Some(context) = &self.context {
            let aside = prompt.map(Context::from_prompt);
            attributes.extend(content::input(aside.as_ref().unwrap_or(context)));
        }
        let kind =
            if full_name.starts_with("local/") { SpanKind::Internal } else { SpanKind::Client };
        self.chat = Some(self.begin("chat", name, kind, attributes, &self.agent));
    }

    fn replied(&mut self, reply: &Reply) {
        let reason = match reply.finish {
            Finish::Truncated | Finish::Looping => "length",
            Finish::Refused(_) => "content_filter",
            _ if reply.calls().next().is_some() => "tool_call",
            _ => "stop",
        };
        let mut attributes = tokens(&reply.usage);
        let reasons = Value::Array(Array::String(vec![reason.into()]));
        attributes.push(KeyValue::new("gen_ai.response.finish_reasons", reasons));
        if self.context.is_some() {
            attributes.push(content::output(self.state.step(), reply, reason));
        }
        let chat = self.chat.take().unwrap_or_default();
        self.end(&chat, attributes, None);
    }

    fn call(&self, call: CallId, name: &str) -> Span {
        // A name that the model made up is its own text, and of no bounded set.
        let spec = self.state.setup().tools.iter().find(|tool| tool.name == name);
        let name = spec.map_or("unknown", |spec| &spec.name);
        let mut attributes = vec![
            KeyValue::new("gen_ai.tool.name", name.to_owned()),
            KeyValue::new("gen_ai.tool.call.id", call.to_string()),
            KeyValue::new("gen_ai.tool.type", "function"),
        ];
        let description = spec.map(|spec| spec.description.clone());
        attributes.extend(spec.map(|spec| KeyValue::new("windlass.tool.kind", word(&spec.kind))));
        attributes.extend(description.map(|text| KeyValue::new("gen_ai.tool.description", text)));
        self.begin("execute_tool", name, SpanKind::Internal, attributes, &self.agent)
    }

    fn observed(&mut self, call: CallId, name: &str, observation: &Observation) {
        // A call that was refused never started, and still belongs in the trace.
        let span = self.calls.remove(&call).unwrap_or_else(|| self.call(call, name));
        let result = self.context.as_ref().map(|_| content::result(observation));
        let exit_code = observation.facts.exit_code.map(i64::from);
        let exit_code = exit_code.map(|code| KeyValue::new("process.exit.code", code));
        self.end(
            &span,
            result.into_iter().chain(exit_code).collect(),
            observation.error.map(|code| code.to_string()),
        );
    }

    fn stopped(&self, stop: &Stop) {
        let (now, earlier) = (&stop.usage, &self.earlier);
        let mut attributes = tokens(&Usage::new(
            now.input_tokens.saturating_sub(earlier.input_tokens),
            now.output_tokens.saturating_sub(earlier.output_tokens),
        ));
        attributes.push(KeyValue::new("windlass.stop_reason", stop.reason.to_string()));
        let paid = earlier.cost_usd.unwrap_or_default().dollars();
        let cost =
            now.cost_usd.map(|cost| KeyValue::new("windlass.cost_usd", cost.dollars() - paid));
        attributes.extend(cost);
        let is_sound = matches!(stop.reason, Reason::Answered | Reason::AwaitingApproval);
        self.end(&self.agent, attributes, (!is_sound).then(|| stop.reason.to_string()));
    }

    /// Ends what is still open: calls that wait for approval, or all if the harness itself failed.
    pub(super) fn close(self) {
        let error = self.state.stop().is_none().then(|| "_OTHER".to_owned());
        for span in self.calls.values().chain(&self.chat).chain([&self.agent]) {
            self.end(span, vec![], error.clone());
        }
    }

    fn begin(
        &self,
        operation: &'static str,
        subject: &str,
        kind: SpanKind,
        mut attributes: Vec<KeyValue>,
        parent: &Span,
    ) -> Span {
        attributes.push(KeyValue::new("gen_ai.operation.name", operation));
        let span = SpanBuilder::from_name(format!("{operation} {subject}"))
            .with_kind(kind)
            .with_start_time(self.now)
            .with_attributes(attributes);
        Span::new().with_span(span.start_with_context(&self.tracer, parent))
    }

    fn end(&self, span: &Span, attributes: Vec<KeyValue>, error: Option<String>) {
        let span = span.span();
        span.set_attributes(attributes);
        if let Some(error) = error {
            span.set_attribute(KeyValue::new("error.type", error));
            span.set_status(Status::error(""));
        }
        span.end_with_timestamp(self.now);
    }
}

/// The attributes that name the model `PROVIDER/NAME`, and its `NAME`.
fn model(full_name: &str) -> (Vec<KeyValue>, &str) {
    let (provider, name) = full_name.split_once('/').unwrap_or((full_name, full_name));
    let provider = match provider {
        "azure" => "azure.ai.openai",
        "bedrock" | "bedrock-openai" => "aws.bedrock",
        "gemini" | "google" => "gcp.gemini",
        "openai-chat" => "openai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        same => same,
    };
    let attributes = vec![
        KeyValue::new("gen_ai.provider.name", provider.to_owned()),
        KeyValue::new("gen_ai.request.model", name.to_owned()),
    ];
    (attributes, name)
}

fn tokens(usage: &Usage) -> Vec<KeyValue> {
    let counts = [
        ("gen_ai.usage.input_tokens", usage.input_tokens),
        ("gen_ai.usage.output_tokens", usage.output_tokens),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens),
        ("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens),
        ("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens),
    ];
    let counts = counts.into_iter().filter(|(_, tokens)| *tokens > 0);
    let estimated = usage.estimated.then(|| KeyValue::new("windlass.usage.estimated", true));
    counts.map(|(name, tokens)| count(name, tokens)).chain(estimated).collect()
}

fn count(name: &'static str, number: u64) -> KeyValue {
    KeyValue::new(name, i64::try_from(number).unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_is_named_as_the_conventions_name_it_whatever_its_protocol() {
        for name in ["openai/gpt-5.5", "openai-chat/gpt-5.5"] {
            assert_eq!(model(name).0[0], KeyValue::new("gen_ai.provider.name", "openai"));
        }
    }

    #[test]
    fn tokens_that_are_written_to_the_cache_have_their_current_name() {
        let mut usage = Usage::default();
        usage.cache_write_tokens = 7;
        assert_eq!(tokens(&usage), [count("gen_ai.usage.cache_write.input_tokens", 7)]);
    }
}
