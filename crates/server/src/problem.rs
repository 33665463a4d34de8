//! Errors as responses, and the extractors whose refusals take the same form.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use windlass_core::RunId;
use windlass_host::Error;

pub(crate) const BODY_BYTES: usize = 4 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);

/// Why a request was not carried out.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// One word for programs, such as `not_found`, `refused` or `too_many_runs`.
    error: &'static str,
    /// What happened, for a person.
    message: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, error: &'static str, message: impl ToString) -> Self {
        Self { status, error, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use windlass_checkpoint::Error as Files;
        use windlass_runtime::Error as Run;
        let (status, word) = match &error {
            Error::Run(Run::NoSuchRun(run)) => {
                let why = format!("the server has no run `{run}`; GET /v1/runs lists its runs");
                return Self::new(StatusCode::NOT_FOUND, "not_found", why);
            }
            Error::Refused(_) => (StatusCode::FORBIDDEN, "refused"),
            Error::Full(_) => (StatusCode::TOO_MANY_REQUESTS, "too_many_runs"),
            Error::TooLong { .. } => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Error::Working(_)
            | Error::Run(Run::Locked(_))
            | Error::Checkpoint(Files::Run(Run::Locked(_))) => (StatusCode::CONFLICT, "working"),
            Error::NotWorking(_) => (StatusCode::CONFLICT, "not_working"),
            Error::Run(Run::NotAsking(_)) => (StatusCode::CONFLICT, "not_asking"),
            Error::NoCheckpoints => (StatusCode::CONFLICT, "no_checkpoints"),
            Error::Checkpoint(Files::NoChange | Files::NothingToRedo) => {
                (StatusCode::CONFLICT, "no_change")
            }
            Error::Checkpoint(Files::DiffTooLarge(_) | Files::Stale) => {
                (StatusCode::CONFLICT, "conflict")
            }
            Error::Run(_) | Error::Checkpoint(_) | Error::File { .. } | Error::Closed => {
                return Self::failed(error);
            }
            _ => return Self::invalid(error),
        };
        Self::new(status, word, error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let mut response = (self.status, Json(self)).into_response();
        let advice = advice.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(advice);
        response
    }
}

/// A body of JSON, whatever its `Content-Type`. None at all counts as `{}`.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let read = tokio::time::timeout(BODY_TIME, Bytes::from_request(request, state)).await;
        let slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "slow", "the body never ended");
        let bytes = read.map_err(slow)?.map_err(|refusal| match refusal.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
                status,
                "too_large",
                format!("a body may have {} MiB", BODY_BYTES >> 20),
            ),
            _ => Problem::invalid(refusal.body_text()),
        })?;
        // `curl -d @task.json` sends a file as it was saved.
        let text = windlass_text::decode(&bytes, None).text;
        let json = if text.trim().is_empty() { "{}" } else { &text };
        let parsed = serde_json::from_str(json).map(Self);
        parsed.map_err(|why| Problem::invalid(format_args!("the body is not as expected: {why}")))
    }
}

/// The run that the path names.
pub(crate) struct Named(pub(crate) RunId);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(run)| Self(run)).map_err(|refusal| Problem::invalid(refusal.body_text()))
    }
}
