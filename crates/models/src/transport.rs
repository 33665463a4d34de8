//! One request over a kept-alive connection, with a bound on every wait.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};
use windlass_core::{Fault, Reply, Retry};
use windlass_runtime::{Delta, Progress};

use crate::ProviderConfig;
use crate::failure::{Failure, retry_after};
use crate::stream::Stream;

const CONNECT: Duration = Duration::from_secs(15);
/// A reply can trickle for ever.
const WHOLE_REPLY: Duration = Duration::from_secs(2 * 60 * 60);
/// The wait for the usage that follows a finished reply, and for the text of an error.
const TRAILER: Duration = Duration::from_secs(5);
/// The wait for the end of the body after its last event, which frees the connection for reuse.
const HANG_UP: Duration = Duration::from_millis(500);
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Several times the longest list of models.
const MAX_LIST_BYTES: usize = 32 << 20;
/// Anything shorter is a placeholder, and masking it would garble messages.
const SHORTEST_SECRET: usize = 6;

/// Where requests go.
pub(crate) struct Endpoint {
    url: Url,
    headers: HeaderMap,
    secrets: Vec<String>,
    /// What to do when the key is refused.
    pub(crate) key_advice: String,
    first_token: Duration,
    idle: Duration,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub(crate) fn new(
        url: Url,
        mut headers: HeaderMap,
        mut secrets: Vec<String>,
        key_advice: String,
        provider: &ProviderConfig,
    ) -> Self {
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Self {
            url,
            headers,
            secrets,
            key_advice,
            first_token: Duration::from_secs(provider.first_token_timeout_s.map_or(300, u64::from)),
            idle: Duration::from_secs(provider.idle_timeout_s.map_or(180, u64::from)),
            client: OnceCell::new(),
        }
    }

    /// The URL without the password or query that it may hold.
    pub(crate) fn address(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    /// `text` without the keys, which some servers quote in their errors.
    pub(crate) fn mask(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }

    /// Whether the server is on this machine or a private network, and is sent no key.
    pub(crate) fn is_private_and_keyless(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_private = match host.parse() {
            Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
            Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local(),
            Err(_) => {
                !host.contains('.') || host.ends_with(".local") || host.ends_with(".internal")
            }
        };
        is_private && self.secrets.is_empty()
    }

    /// The JSON at `path`, which is relative to the base URL without its `/v1`. A `body` is posted.
    pub(crate) async fn ask(&self, path: &str, body: Option<Value>) -> Option<Value> {
        let client = self.client.get_or_try_init(|| self.connect()).await.ok()?;
        let mut url = self.url.clone();
        let routes = ["/chat/completions", "/responses", "/messages", "/v1"];
        let root = routes.iter().fold(self.url.path(), |path, end| path.trim_end_matches(end));
        url.set_path(&format!("{root}/{path}"));
        let request = match body {
            Some(body) => client.post(url).body(body.to_string()),
            None => client.get(url),
        };
        let response = request.headers(self.headers.clone()).send().await.ok()?;
        let body = read_body(response.error_for_status().ok()?, MAX_LIST_BYTES).await.ok()?;
        serde_json::from_slice(&body).ok()
    }

    /// Sends `body`, and reads the response through `stream`.
    pub(crate) async fn exchange(
        &self,
        body: Bytes,
        stream: Stream,
        progress: &Progress,
    ) -> Result<Reply, Failure> {
        let may_be_stale = self.client.initialized();
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        let request = client.post(self.url.clone()).headers(self.headers.clone()).body(body);
        let spare = request.try_clone().filter(|_| may_be_stale);
        let sending = async {
            match (request.send().await, spare) {
                // The server closed the kept connection just as it was used again.
                (Err(error), Some(spare)) if !error.is_connect() => spare.send().await,
                (sent, _) => sent,
            }
        };
        let sent = timeout(self.first_token, sending).await;
        let sent = sent.map_err(|_| silent(self.first_token))?;
        let response = sent.map_err(|error| self.unreachable(error))?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        progress.send(Delta::Accepted);
        let read = timeout(WHOLE_REPLY, self.read(response, stream)).await;
        read.map_err(|_| Failure::transient("the reply was still unfinished after two hours"))?
    }

    async fn read(&self, mut response: Response, mut stream: Stream) -> Result<Reply, Failure> {
        let (mut advance, mut advanced_at) = (stream.advance(), Instant::now());
        while !stream.is_closed() {
            if stream.advance() != advance {
                (advance, advanced_at) = (stream.advance(), Instant::now());
            }
            let wait = match (stream.is_finished(), stream.has_begun()) {
                (true, _) => TRAILER,
                (false, true) => self.idle,
                (false, false) => self.first_token,
            };
            // A timeout yields to a read that is ready, as it always is in a flood of keep-alives.
            let read = match advanced_at.elapsed() < wait {
                true => {
                    timeout(wait.saturating_sub(advanced_at.elapsed()), response.chunk()).await.ok()
                }
                false => None,
            };
            match read {
                Some(Ok(Some(bytes))) => stream.feed(&bytes)?,
                None if !stream.is_finished() => return Err(silent(wait)),
                // Whether a reply is whole is for its events to say, however the connection ends.
                _ => return stream.end(),
            }
            // A server that is never slow must not keep the caller from cancelling.
            tokio::task::yield_now().await;
        }
        let _ = timeout(HANG_UP, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
        stream.end()
    }

    async fn connect(&self) -> Result<Client, Failure> {
        let built =
            windlass_net::build(windlass_net::client_for(&self.url).connect_timeout(CONNECT));
        let fatal =
            |error| Failure::new(Fault::Fatal, format!("HTTP could not be set up: {error}"));
        built.await.map_err(fatal)
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let cause = cause(&error.without_url());
        let (fault, advice) = match cause.contains("certificate") {
            true => (Fault::Fatal, "If you trust its issuer, name that in SSL_CERT_FILE."),
            false => {
                (Fault::Transient, "Check the address, the network, and that the server is up.")
            }
        };
        Failure::new(fault, format!("could not reach {}: {cause}. {advice}", self.address()))
    }
}

/// The document at `url`. No key is sent.
pub(crate) async fn download(url: Url) -> Result<Vec<u8>, String> {
    let endpoint = Endpoint::new(url, HeaderMap::new(), vec![], String::new(), &Default::default());
    let client = endpoint.connect().await.map_err(|failure| failure.message)?;
    let sent = client.get(endpoint.url.clone()).timeout(endpoint.idle).send().await;
    let response = sent.map_err(|error| endpoint.unreachable(error).message)?;
    match response.status().is_success() {
        true => read_body(response, MAX_LIST_BYTES).await,
        false => Err(format!("the server answered HTTP {}", response.status().as_u16())),
    }
}

async fn read_body(mut response: Response, most: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(|error| cause(&error))? {
        body.extend_from_slice(&bytes);
        if body.len() > most {
            return Err(format!("it is over {} MiB", most >> 20));
        }
    }
    Ok(body)
}

fn cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

fn silent(wait: Duration) -> Failure {
    Failure::transient(format!("the server sent nothing for {} s", wait.as_secs()))
}

async fn refusal(mut response: Response) -> Failure {
    let mut body = Vec::new();
    let _ = timeout(TRAILER, async {
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(bytes)) = response.chunk().await
        {
            body.extend_from_slice(&bytes);
        }
    })
    .await;
    let mut failure =
        Failure::read(Some(response.status().as_u16()), &String::from_utf8_lossy(&body));
    failure.retry_after_ms = retry_after(response.headers()).or(failure.retry_after_ms);
    if response.headers().get("x-should-retry").is_some_and(|advice| advice == "false") {
        failure.retry = Retry::Never;
    }
    failure
}
