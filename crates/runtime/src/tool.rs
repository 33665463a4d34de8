//! What the loop needs from a tool, and tools made from typed functions.

use std::any::Any;
use std::fmt;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_core::{Access, ErrorCode, Observation, ToolKind, ToolSpec};

use crate::{CallContext, RunInfo};

/// Something that the model can ask for. [`FnTool`] is the short way to write one.
#[async_trait]
pub trait Tool: Any + Send + Sync {
    /// Its name, description, schema and access.
    fn spec(&self) -> ToolSpec;

    /// Runs one call, whose arguments fit the schema.
    ///
    /// When the run is cut short, the call has a second to notice
    /// [`cancelled`](CallContext::cancelled) and say what it had done. Then it is dropped.
    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError>;

    /// What has happened outside any call since this was last asked, such as the end of a job. The
    /// model is told before its next step. This is asked at every turn of the loop, so it must be quick.
    fn news(&self, _run: &RunInfo) -> Vec<String> {
        vec![]
    }

    /// A line for each thing that [`close`](Self::close) would end now.
    fn running(&self, _run: &RunInfo) -> Vec<String> {
        vec![]
    }

    /// A new attempt begins, whose model has seen nothing that the tool showed to the last.
    fn forget(&self, _run: &RunInfo) {}

    /// Ends whatever the tool keeps going for `run`: after a failed attempt, and at its stop or,
    /// in a session, when that closes.
    async fn close(&self, _run: &RunInfo) {}
}

/// A failed call. The run goes on: the model is told the code and the message.
///
/// `?` makes one from any error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolError {
    /// The kind of failure.
    pub code: ErrorCode,
    /// What happened, and what to try.
    pub message: String,
}

impl ToolError {
    /// An error with this code.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(ErrorCode::ToolFailed, error.to_string())
    }
}

impl From<ToolError> for Observation {
    fn from(error: ToolError) -> Self {
        Self::error(error.code, error.message)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

type Handler =
    dyn Fn(Value, CallContext) -> BoxFuture<'static, Result<Observation, ToolError>> + Send + Sync;

/// A tool made from a type for its arguments and an async function.
///
/// The doc comments on the type's fields describe the arguments to the model. The function returns
/// text, an [`Observation`], or any `Serialize` in a [`Json`](windlass_core::Json).
pub struct FnTool {
    spec: ToolSpec,
    handler: Box<Handler>,
}

impl FnTool {
    /// A tool that may change the world. If it only reads, say so with [`access`](Self::access).
    pub fn new<A, O, F>(
        name: &str,
        description: &str,
        run: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<Observation>,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        Self::with_context(name, description, move |args, _| run(args))
    }

    /// As [`new`](Self::new), for a function that also takes the [`CallContext`].
    pub fn with_context<A, O, F>(
        name: &str,
        description: &str,
        run: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<Observation>,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let handler = move |args, context| -> BoxFuture<'static, _> {
            let running = serde_json::from_value(args).map(|args| run(args, context));
            let invalid = |error: serde_json::Error| {
                ToolError::new(ErrorCode::InvalidArguments, error.to_string())
            };
            Box::pin(async move { running.map_err(invalid)?.await.map(Into::into) })
        };
        let spec = ToolSpec::new(name, description.trim(), schema_of::<A>(), Access::Write);
        Self { spec, handler: Box::new(handler) }
    }

    /// Sets what the tool may touch.
    pub fn access(mut self, access: Access) -> Self {
        self.spec.access = access;
        self
    }

    /// Says what sort of tool it is.
    pub fn kind(mut self, kind: ToolKind) -> Self {
        self.spec.kind = kind;
        self
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        (self.handler)(args, context).await
    }
}

/// The JSON Schema of `T`, in the plain subset that all providers accept.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    if schema.get("type") == Some(&json!("object")) {
        schema.ensure_object().entry("properties").or_insert(json!({}));
    }
    schema.to_value()
}

/// An optional field is one that is not required; it need not be nullable too.
fn simplify(schema: &mut Schema) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|key, value| {
        key != "format" && !(key == "default" && (value.is_null() || *value == false))
    });
    if let Some(Value::Array(values)) = fields.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = fields.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        fields.insert("type".into(), only.clone());
    }
}
