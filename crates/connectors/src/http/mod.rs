//! The `http_get` tool: one bounded request, with every hop checked before it is made.

mod html;
mod page;
mod route;

use std::time::Duration;

use reqwest::Response;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, LOCATION};
use serde_json::{Value, json};
use url::Url;
use windlass_core::{Access, ErrorCode, Observation, ToolKind, ToolSpec, text};
use windlass_net::HostRule;
use windlass_runtime::{CallContext, Tool, ToolError, async_trait};

use self::page::Page;
use self::route::{Reach, failed};

const MOST_REDIRECTS: usize = 10;
const ERROR_BODY_BYTES: usize = 2000;

/// The `http_get` tool. It refuses private, loopback and link-local addresses.
///
/// ```
/// let tool = windlass_connectors::HttpGet::new().allow_host("localhost:8080");
/// ```
#[derive(Clone, Debug)]
pub struct HttpGet {
    reach: Reach,
    time: Duration,
    max_bytes: usize,
}

impl Default for HttpGet {
    fn default() -> Self {
        Self::new()
    }
}

impl HttpGet {
    /// A tool that reaches public addresses only.
    pub fn new() -> Self {
        Self { reach: Reach::default(), time: Duration::from_secs(30), max_bytes: 2 << 20 }
    }

    /// Allows `host`, or `host:port`, whatever its address. It must be spelt as in the URL.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.reach.trusted.extend(host.into().parse::<HostRule>());
        self
    }

    /// Refuses every host but these, and those of [`allow_host`](Self::allow_host).
    pub fn only_domains(mut self, domains: impl IntoIterator<Item = HostRule>) -> Self {
        self.reach.only.get_or_insert_default().extend(domains);
        self
    }

    /// Sets how long a call may take, redirects included. The default is 30 seconds.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.time = time;
        self
    }

    /// Sets how much of a body is read. The default is 2 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    async fn follow(&self, mut url: Url) -> Result<(Url, Response), ToolError> {
        for _ in 0..=MOST_REDIRECTS {
            let response = route::request(&url, &self.reach).await?.send().await;
            let response = response.map_err(|error| failed(&url, error))?;
            let location = response.headers().get(LOCATION);
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok((url, response));
            };
            url = url.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|error| {
                ToolError::new(
                    ErrorCode::ToolFailed,
                    format!("{url} redirects to a bad URL: {error}."),
                )
            })?;
        }
        let message = format!("Gave up after {MOST_REDIRECTS} redirects, at {url}.");
        Err(ToolError::new(ErrorCode::ToolFailed, message))
    }

    async fn get(&self, url: Url) -> Result<Observation, ToolError> {
        let (url, mut response) = self.follow(url).await?;
        let header = |name| {
            let value = response.headers().get(name).and_then(|value| value.to_str().ok());
            text::one_line(&value.unwrap_or_default().to_lowercase(), 200)
        };
        let mut page = Page {
            content_type: header(CONTENT_TYPE),
            is_gzip: header(CONTENT_ENCODING).contains("gzip"),
            body: Vec::new(),
            max_bytes: self.max_bytes,
        };
        while page.body.len() <= self.max_bytes
            && let Some(chunk) = response.chunk().await.map_err(|error| failed(&url, error))?
        {
            page.body.extend_from_slice(&chunk);
        }
        let heading = format!("HTTP {} from {url}", response.status());
        match tokio::task::spawn_blocking(|| page.read()).await? {
            Ok(mut seen) if response.status().is_success() => {
                seen.text.insert_str(0, &format!("{heading}\n\n"));
                Ok(seen)
            }
            Ok(Observation { text: why, .. }) | Err(why) => {
                let message = format!("{heading}\n\n{}", text::ends(&why, ERROR_BODY_BYTES));
                Err(ToolError::new(ErrorCode::ToolFailed, message))
            }
        }
    }
}

#[async_trait]
impl Tool for HttpGet {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({
            "type": "object",
            "properties": {"url": {"type": "string", "description": "The whole URL."}},
            "required": ["url"],
        });
        let mut description = include_str!("description.txt").trim().to_owned();
        if let Some(hosts) = self.reach.named() {
            description += &format!(" It reaches only these hosts: {hosts}.");
        }
        ToolSpec::new("http_get", description, parameters, Access::Read).kind(ToolKind::Fetch)
    }

    async fn call(&self, args: Value, context: CallContext) -> Result<Observation, ToolError> {
        let url = Url::parse(args["url"].as_str().unwrap_or_default()).map_err(|error| {
            let message = format!("`url`: {error}. Give a whole URL, starting with https://.");
            ToolError::new(ErrorCode::InvalidArguments, message)
        })?;
        tokio::select! {
            biased;
            () = context.cancelled() => {
                Err(ToolError::new(ErrorCode::Interrupted, "The request was cancelled."))
            }
            () = tokio::time::sleep(self.time) => {
                let message = format!("{url} gave no whole answer within {:?}.", self.time);
                Err(ToolError::new(ErrorCode::Timeout, message))
            }
            outcome = self.get(url.clone()) => outcome,
        }
    }
}
