//! The protocol's first HTTP transport, which the SDK has dropped: all replies come in one stream
//! of events, whose first names the address to which messages are posted.

use std::io;

use futures_util::StreamExt;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::http::{Events, HttpClient, bounded_events};
use super::incoming;

pub(super) struct LegacySse {
    client: Client,
    headers: HeaderMap,
    endpoint: Url,
    events: Events,
}

impl LegacySse {
    pub(super) async fn open(url: &Url, headers: HeaderMap) -> io::Result<Self> {
        let HttpClient(client) = HttpClient::new(url).await?;
        let request = client.get(url.clone()).header(ACCEPT, "text/event-stream");
        let response = request.headers(headers.clone()).send().await;
        let response = response.and_then(|it| it.error_for_status()).map_err(io::Error::other)?;
        let mut events = bounded_events(response);
        while let Some(Ok(event)) = events.next().await {
            if event.event.as_deref() == Some("endpoint") {
                // The headers must not go to another server.
                let endpoint = url.join(event.data.unwrap_or_default().trim()).ok();
                let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin());
                let endpoint = endpoint.ok_or(io::Error::other("it names another server"))?;
                return Ok(Self { client, headers, endpoint, events });
            }
        }
        Err(io::Error::other(
            "it named no endpoint for messages; try it without `\"type\": \"sse\"`",
        ))
    }
}

impl Transport<RoleClient> for LegacySse {
    type Error = reqwest::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = reqwest::Result<()>> + Send + 'static {
        let request = self.client.post(self.endpoint.clone()).headers(self.headers.clone());
        let sending = request.json(&message).send();
        async { sending.await?.error_for_status().map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data.unwrap_or_default();
            if let Some(message) = incoming::read(data.as_bytes()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> reqwest::Result<()> {
        Ok(())
    }
}
