//! The requests behind the SDK's streamable HTTP transport, whose replies are read by `incoming`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::stream::{BoxStream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage, RequestId};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse as Reply,
};
use sse_stream::{Sse, SseStream};
use windlass_core::text;

use super::incoming::{self, MESSAGE_BYTES};

const SESSION: &str = "mcp-session-id";
const MOST_REDIRECTS: usize = 5;

type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;
type Failure = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub(super) struct HttpClient(pub(super) Client);

impl HttpClient {
    pub(super) async fn new(url: &Url) -> io::Result<Self> {
        let origin = url.origin();
        // Any other redirect would carry the headers to another server, or lose the body.
        let within_server = redirect::Policy::custom(move |to| {
            let keeps_body = matches!(to.status().as_u16(), 307 | 308);
            match keeps_body && to.url().origin() == origin && to.previous().len() <= MOST_REDIRECTS
            {
                true => to.follow(),
                false => to.stop(),
            }
        });
        windlass_net::build(windlass_net::client_for(url).redirect(within_server)).await.map(Self)
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Failure> {
        let mut request = self.0.post(&*uri).header(ACCEPT, "application/json, text/event-stream");
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some(session) = &session {
            request = request.header(SESSION, &**session);
        }
        let response = request.headers(headers.into_iter().collect()).json(&message).send().await?;
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (status, new_session) = (response.status(), header(SESSION));
        let asked = match (status, message) {
            (StatusCode::UNAUTHORIZED, _) => {
                let challenge = header(WWW_AUTHENTICATE.as_str()).unwrap_or_default();
                return Err(Failure::AuthRequired(AuthRequiredError::new(challenge)));
            }
            (StatusCode::NOT_FOUND, _) if session.is_some() => return Err(Failure::SessionExpired),
            (StatusCode::ACCEPTED | StatusCode::NO_CONTENT, _) => return Ok(Reply::Accepted),
            (_, JsonRpcMessage::Request(asked)) => asked,
            _ if status.is_success() => return Ok(Reply::Accepted),
            _ => return Err(unexpected(status, b"")),
        };
        let kind = header(CONTENT_TYPE.as_str()).unwrap_or_default().to_lowercase();
        if status.is_success() && kind.starts_with("text/event-stream") {
            return Ok(Reply::Sse(answering(response, asked.id), new_session));
        }
        let Some(body) = body(response).await? else {
            return Ok(Reply::Json(incoming::too_long(asked.id), new_session));
        };
        let error = match incoming::read(&body) {
            Some(reply @ JsonRpcMessage::Response(_)) => {
                return Ok(Reply::Json(reply, new_session));
            }
            Some(JsonRpcMessage::Error(reply)) => reply.error,
            // This is how a server that knows only `initialize` may answer.
            _ if matches!(asked.request, ClientRequest::DiscoverRequest(_)) => {
                ErrorData::invalid_request(unexpected(status, &body).to_string(), None)
            }
            _ => return Err(unexpected(status, &body)),
        };
        // A server that refuses a request unread does not know its id.
        Ok(Reply::Json(JsonRpcMessage::error(error, Some(asked.id)), None))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Failure> {
        let events = self.0.get_stream(uri, session, last_event, token, headers).await?;
        Ok(events.map(|event| event.map(condense)).boxed())
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.0.delete_session(uri, session, token, headers).await
    }
}

/// `None` if it is too long.
async fn body(mut response: Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MESSAGE_BYTES {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

fn unexpected(status: StatusCode, body: &[u8]) -> Failure {
    let words = match status.is_redirection() {
        true => {
            "Only a 307 or 308 within the same server is followed; put the new address in `url`"
                .into()
        }
        false => text::one_line(&windlass_text::decode(body, None).text, 2000),
    };
    Failure::UnexpectedServerResponse(format!("HTTP {status}. {words}").into())
}

/// The events of `response`. One that is too long is an error.
pub(super) fn bounded_events(response: Response) -> Events {
    let pending = Arc::new(AtomicUsize::new(0));
    let counted = pending.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        match counted.fetch_add(chunk.len(), Relaxed) + chunk.len() > MESSAGE_BYTES {
            true => Err(io::Error::from(io::ErrorKind::FileTooLarge)),
            false => Ok(chunk),
        }
    });
    SseStream::from_bytes_stream(bytes).inspect(move |_| pending.store(0, Relaxed)).boxed()
}

/// The events that answer the request `id`. One that is too long fails the request and ends them.
fn answering(response: Response, id: RequestId) -> Events {
    let events = bounded_events(response).scan(false, move |is_over, event| {
        let event = match event {
            _ if *is_over => None,
            Err(SseError::Body(error))
                if error.downcast_ref().map(io::Error::kind)
                    == Some(io::ErrorKind::FileTooLarge) =>
            {
                *is_over = true;
                let data = serde_json::to_string(&incoming::too_long(id.clone())).ok();
                Some(Ok(Sse { data, ..Sse::default() }))
            }
            event => Some(event.map(condense)),
        };
        std::future::ready(event)
    });
    events.boxed()
}

/// An event whose message is dropped still says where the stream can be resumed.
fn condense(event: Sse) -> Sse {
    let message = event.data.and_then(|data| incoming::read(data.as_bytes()));
    Sse { data: message.and_then(|message| serde_json::to_string(&message).ok()), ..event }
}
