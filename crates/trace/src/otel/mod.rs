//! Export of spans over OTLP, when the standard variables ask for it.

mod content;
mod spans;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use async_trait::async_trait;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use windlass_core::text::printable;
use windlass_core::{Record, RunId};
use windlass_runtime::{Observer, RunInfo};

use self::spans::Spans;
use crate::lock;

/// The longest that the end of a run waits for a collector.
const FLUSH: Duration = Duration::from_secs(2);

/// An [`Observer`] that exports a span for each run, model call and tool call, by OpenTelemetry's
/// conventions for generative AI. Clones share one exporter.
#[derive(Clone)]
pub struct Otel(Arc<Exporter>);

struct Exporter {
    provider: SdkTracerProvider,
    has_content: bool,
    /// The span of whoever started this process, if they named one.
    caller: opentelemetry::Context,
    runs: Mutex<HashMap<RunId, Spans>>,
    warning: Once,
}

impl Drop for Exporter {
    /// The provider's last handle waits for the collector when it is dropped, so that happens aside.
    fn drop(&mut self) {
        lock(&self.runs).clear();
        let idle = SdkTracerProvider::builder().build();
        let provider = std::mem::replace(&mut self.provider, idle);
        let _ = std::thread::Builder::new().spawn(move || drop(provider));
    }
}

impl Otel {
    /// The exporter that the `OTEL_*` variables ask for, or `None` if they ask for none.
    ///
    /// If they ask for one that can't be had, that is also `None`, with a warning on stderr: a run
    /// never fails for the sake of its telemetry.
    pub fn from_env() -> Option<Self> {
        let exporter = protocol().and_then(|protocol| protocol.map(Self::new).transpose());
        exporter.unwrap_or_else(|why| {
            warn(&why);
            None
        })
    }

    fn new(protocol: Protocol) -> Result<Self, String> {
        // It is an error only if the process already has a provider, and any will do.
        #[allow(deprecated, reason = "ring builds with a C compiler alone")]
        windlass_net::tls_provider();
        let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build();
        let exporter = exporter.map_err(|error| format!("{error}; check the OTEL_* variables"))?;
        let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
        let mut resource = Resource::builder();
        if variable("OTEL_SERVICE_NAME").is_none() && !attributes.contains("service.name") {
            let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
            resource = resource.with_service_name("windlass").with_attribute(version);
        }
        let provider = SdkTracerProvider::builder().with_resource(resource.build());
        let carrier = ["traceparent", "tracestate"]
            .map(|name| (name.to_owned(), variable(&name.to_uppercase()).unwrap_or_default()));
        let content = choice("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        Ok(Self(Arc::new(Exporter {
            provider: provider.with_batch_exporter(exporter).build(),
            has_content: matches!(
                content.as_deref(),
                Some("true" | "span_only" | "span_and_event")
            ),
            caller: TraceContextPropagator::new().extract(&HashMap::from(carrier)),
            runs: Mutex::default(),
            warning: Once::new(),
        })))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn choice(name: &str) -> Option<String> {
    variable(name).map(|value| value.trim().to_lowercase())
}

/// How to export, if at all.
fn protocol() -> Result<Option<Protocol>, String> {
    let setting = |name| {
        choice(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
            .or_else(|| choice(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    match choice("OTEL_TRACES_EXPORTER").as_deref() {
        _ if choice("OTEL_SDK_DISABLED").as_deref() == Some("true") => return Ok(None),
        Some("none") => return Ok(None),
        None if setting("ENDPOINT").is_none() => return Ok(None),
        Some(names) if !names.split(',').any(|name| name.trim() == "otlp") => {
            return Err(format!("OTEL_TRACES_EXPORTER is `{names}`, and only `otlp` is built in"));
        }
        _ => {}
    }
    if setting("ENDPOINT")
        .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
    {
        return Err("the OTLP endpoint must begin with http:// or https://".into());
    }
    match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Ok(Some(Protocol::HttpBinary)),
        Some("http/json") => Ok(Some(Protocol::HttpJson)),
        Some(other) => Err(format!(
            "the protocol `{other}` is not built in; set OTEL_EXPORTER_OTLP_PROTOCOL to \
             http/protobuf or http/json, and use the collector's HTTP port (usually 4318)"
        )),
    }
}

fn warn(why: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "warning: spans are not exported: {}", printable(why));
}

#[async_trait]
impl Observer for Otel {
    fn record(&self, run: &RunInfo, record: &Record) {
        let mut runs = lock(&self.0.runs);
        if let Some(spans) = runs.get_mut(&run.id) {
            return spans.see(record);
        }
        let parent = runs.values().find_map(|spans| spans.call_that_started(&run.id));
        let scope =
            InstrumentationScope::builder("windlass").with_version(env!("CARGO_PKG_VERSION"));
        let tracer = self.0.provider.tracer_with_scope(scope.build());
        let parent = parent.unwrap_or_else(|| self.0.caller.clone());
        runs.insert(run.id.clone(), Spans::open(tracer, &parent, run, record, self.0.has_content));
    }

    async fn close(&self, run: &RunInfo) {
        let spans = lock(&self.0.runs).remove(&run.id);
        spans.into_iter().for_each(Spans::close);
        if run.depth > 0 {
            return;
        }
        // Not `spawn_blocking`: a runtime that shuts down would wait for it.
        let (provider, (done, flushed)) =
            (self.0.provider.clone(), tokio::sync::oneshot::channel());
        let _ = std::thread::Builder::new().spawn(move || done.send(provider.force_flush()));
        let why = match tokio::time::timeout(FLUSH, flushed).await {
            Ok(Ok(Ok(()))) => return,
            Ok(Ok(Err(error))) => error.to_string(),
            _ => format!("the collector took none within {} s", FLUSH.as_secs()),
        };
        self.0.warning.call_once(|| warn(&format!("{why}; check OTEL_EXPORTER_OTLP_ENDPOINT")));
    }
}
