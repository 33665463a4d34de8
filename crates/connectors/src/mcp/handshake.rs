//! Reaching a server, and agreeing on a version of the protocol with it.

use std::path::Path;

use rmcp::RoleClient;
use rmcp::model::{ClientConfig, ErrorCode, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use url::Url;
use windlass_net::with_causes;

use super::config::Server;
use super::http::HttpClient;
use super::legacy_sse::LegacySse;
use super::login;
use super::process::ServerProcess;
use super::stdio::StdioTransport;
use super::throttle::Throttle;
use super::tokens::TokenFile;

pub(super) type Service = RunningService<RoleClient, ClientConfig>;
type Attempt = Result<Service, ClientInitializeError>;

pub(super) struct Handshake<'a> {
    pub(super) name: &'a str,
    pub(super) server: &'a Server,
    pub(super) base_dir: &'a Path,
    pub(super) tokens: Option<&'a TokenFile>,
}

impl Handshake<'_> {
    /// Leaves the server's `process` there even on failure, for its last words.
    pub(super) async fn run(&self, process: &mut Option<ServerProcess>) -> Result<Service, String> {
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let second = match self.attempt(newest_first.clone(), process).await? {
            Ok(service) => return Ok(service),
            Err(error) if error.is_authorization_required() => return Err(self.why(error)),
            // A server of the new kind was too slow to start, and so was taken for an old one.
            Err(ClientInitializeError::JsonRpcError(error))
                if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION =>
            {
                newest_first
            }
            // Some old servers exit, or answer nonsense, when `initialize` does not come first.
            Err(_) => ClientLifecycleMode::Initialize,
        };
        self.attempt(second, process).await?.map_err(|error| self.why(error))
    }

    fn why(&self, error: ClientInitializeError) -> String {
        match error.is_authorization_required() {
            true => format!("it {}", wants_login(self.name)),
            false => format!("{}.", with_causes(&error)),
        }
    }

    async fn attempt(
        &self,
        mode: ClientLifecycleMode,
        process: &mut Option<ServerProcess>,
    ) -> Result<Attempt, String> {
        match (&self.server.command, self.server.parsed_url()?) {
            (Some(command), None) => {
                let dir = self.base_dir.join(self.server.cwd.as_deref().unwrap_or("."));
                if !dir.is_dir() {
                    return Err(format!("its `cwd`, {}, is not a directory.", dir.display()));
                }
                *process = None;
                let (started, stdout, stdin) =
                    ServerProcess::start(command.trim(), self.server, &dir)
                        .map_err(|error| format!("cannot start `{command}`: {error}."))?;
                *process = Some(started);
                Ok(serve(StdioTransport::new(stdout, stdin), mode).await)
            }
            (None, Some(url)) => self.over_http(&url, mode).await,
            _ => Err("it needs either a `command` or a `url`.".into()),
        }
    }

    async fn over_http(&self, url: &Url, mode: ClientLifecycleMode) -> Result<Attempt, String> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        for (name, value) in &self.server.headers {
            let (Ok(key), Ok(value)) = (name.parse(), value.trim().parse()) else {
                return Err(format!(
                    "its header `{name}` has a character that HTTP does not allow."
                ));
            };
            config.custom_headers.insert(key, value);
        }
        if self.server.transport.as_deref() == Some("sse") {
            let opened = LegacySse::open(url, config.custom_headers.into_iter().collect()).await;
            let transport = opened.map_err(|error| format!("{}.", with_causes(&error)))?;
            return Ok(serve(transport, ClientLifecycleMode::Initialize).await);
        }
        let client = HttpClient::new(url).await.map_err(|error| format!("{error}."))?;
        let manager = match self.tokens {
            Some(file) => login::restore(url, file).await.map_err(|error| {
                format!("{}. Try `windlass mcp login {}`.", with_causes(&error), self.name)
            })?,
            None => None,
        };
        Ok(match manager {
            Some(manager) => {
                let client = AuthClient::new(client, manager);
                serve(StreamableHttpClientTransport::with_client(client, config), mode).await
            }
            None => serve(StreamableHttpClientTransport::with_client(client, config), mode).await,
        })
    }
}

async fn serve(
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
) -> Attempt {
    let us = Implementation::new("windlass", env!("CARGO_PKG_VERSION"));
    let mut client = ClientConfig::new(Default::default(), us);
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    client.serve_with_lifecycle(Throttle::new(transport), mode).await
}

pub(super) fn wants_login(name: &str) -> String {
    format!(
        "wants a login. Run `windlass mcp login {name}`, or put a valid token in its `headers`."
    )
}
