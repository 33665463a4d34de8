//! A router that writes its own OpenAPI document, from the types that its handlers take and give.

use axum::extract::State;
use axum::handler::Handler;
use axum::routing::{get, post};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_core::RunId;
use windlass_host::Service;

use crate::problem::{Body, Named, Problem};

pub(crate) const DOCUMENT: &str = "/v1/openapi.json";

pub(crate) struct Api {
    router: Router<Service>,
    paths: Value,
    schemas: SchemaGenerator,
}

/// An operation's path, its name and what it does.
pub(crate) type Place = (&'static str, &'static str, &'static str);

/// What a handler comes to.
pub(crate) trait Reply<T>: Future<Output = Result<T, Problem>> + Send + 'static {}
impl<T, F: Future<Output = Result<T, Problem>> + Send + 'static> Reply<T> for F {}

impl Api {
    pub(crate) fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// A GET of the run in the path.
    pub(crate) fn read<O, F>(mut self, place: Place, handle: fn(Service, RunId) -> F) -> Self
    where
        O: Serialize + JsonSchema + 'static,
        F: Reply<O>,
    {
        let handler = move |State(it), Named(run)| async move { handle(it, run).await.map(Json) };
        self.router = self.router.route(place.0, get(handler));
        self.describe::<O>("get", place, json!({}))
    }

    /// A POST to the run in the path.
    pub(crate) fn act<I, O, F>(mut self, place: Place, handle: fn(Service, RunId, I) -> F) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Reply<O>,
    {
        let handler = move |State(it), Named(run), Body(body)| async move {
            handle(it, run, body).await.map(Json)
        };
        self.router = self.router.route(place.0, post(handler));
        let body = self.body::<I>();
        self.describe::<O>("post", place, body)
    }

    /// A POST that names no run.
    pub(crate) fn make<I, O, F>(mut self, place: Place, handle: fn(Service, I) -> F) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Reply<O>,
    {
        let handler = move |State(it), Body(body)| async move { handle(it, body).await.map(Json) };
        self.router = self.router.route(place.0, post(handler));
        let body = self.body::<I>();
        self.describe::<O>("post", place, body)
    }

    /// A GET whose query is a `Q`.
    pub(crate) fn search<Q, O, F>(mut self, place: Place, handle: fn(Service, Q) -> F) -> Self
    where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Reply<O>,
    {
        let handler = move |State(it), uri| async move {
            let query = axum::extract::Query::try_from_uri(&uri);
            handle(it, query.map_err(|why| Problem::invalid(why.body_text()))?.0).await.map(Json)
        };
        self.router = self.router.route(place.0, get(handler));
        let query = Q::json_schema(&mut self.schemas).to_value();
        let fields = query["properties"].as_object().into_iter().flatten();
        let fields = fields.map(|(name, it)| json!({"name": name, "in": "query", "schema": it}));
        self.describe::<O>("get", place, json!({"parameters": Vec::from_iter(fields)}))
    }

    /// A GET of server-sent events.
    pub(crate) fn stream<T: 'static>(
        mut self,
        place: Place,
        handler: impl Handler<T, Service>,
    ) -> Self {
        self.router = self.router.route(place.0, get(handler));
        let last = json!({"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer"}});
        self = self.describe::<String>("get", place, json!({"parameters": [last]}));
        self.paths[place.0]["get"]["responses"]["200"]["content"] =
            json!({"text/event-stream": {"schema": {"type": "string"}}});
        self
    }

    /// The router, which also serves the document.
    pub(crate) fn finish(self) -> Router<Service> {
        let place = (DOCUMENT, "openapi", "This document");
        let Self { router, paths, mut schemas } = self.describe::<Value>("get", place, json!({}));
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Windlass", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": schemas.take_definitions(true),
            },
        });
        let document = std::sync::Arc::new(document);
        router.route(DOCUMENT, get(async move || Json(Value::clone(&document))))
    }

    fn body<I: JsonSchema>(&mut self) -> Value {
        let required = I::json_schema(&mut self.schemas).get("required").is_some();
        let content = json_of(self.schemas.subschema_for::<I>());
        json!({"requestBody": {"required": required, "content": content}})
    }

    fn describe<O: JsonSchema>(mut self, method: &str, place: Place, mut operation: Value) -> Self {
        let (path, name, summary) = place;
        let (done, refused) =
            (self.schemas.subschema_for::<O>(), self.schemas.subschema_for::<Problem>());
        (operation["operationId"], operation["summary"]) = (name.into(), summary.into());
        operation["responses"] = json!({
            "200": {"description": "Done", "content": json_of(done)},
            "default": {"description": "Not done", "content": json_of(refused)},
        });
        if path.contains("{run}") {
            self.paths[path]["parameters"] = json!([{"name": "run", "in": "path", "required": true, "schema": {"type": "string"}}]);
        }
        self.paths[path][method] = operation;
        self
    }
}

fn json_of(schema: Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}
