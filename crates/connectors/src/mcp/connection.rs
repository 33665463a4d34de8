//! One server: starting it, calling it and ending it, each within a time limit.

use std::future::pending;
use std::path::Path;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, Implementation, JsonObject, Tool,
};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use tokio::sync::RwLock;
use tokio::time::timeout;
use windlass_core::{ErrorCode, text};
use windlass_runtime::{Secrets, ToolError};

use super::config::Server;
use super::process::Process;
use crate::cause::with_causes;

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    pub(super) name: String,
    service: RwLock<Service>,
    process: Option<Process>,
    call_time: Duration,
    secrets: Secrets,
}

impl Connection {
    /// Also gives the server's tools, by name.
    pub(super) async fn open(
        name: &str,
        server: Server,
        base_dir: &Path,
        secrets: &Secrets,
    ) -> Result<(Self, Vec<Tool>), String> {
        let (start_time, call_time) = server.times()?;
        let mut process = None;
        let starting = async {
            let service = start(&server, base_dir, &mut process).await?;
            let has_tools =
                service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
            let tools = if has_tools { service.list_all_tools().await } else { Ok(Vec::new()) };
            tools.map(|tools| (service, tools)).map_err(|error| format!("{}.", with_causes(&error)))
        };
        let late =
            || format!("it was not ready within {start_time:?}; `startupTimeout` gives it longer.");
        match timeout(start_time, starting).await.unwrap_or_else(|_| Err(late())) {
            Ok((service, mut tools)) => {
                let chosen = server.enabled_tools.as_ref();
                tools.retain(|tool| {
                    chosen.is_none_or(|names| names.iter().any(|name| *name == tool.name))
                });
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                let (name, secrets) = (name.to_owned(), secrets.clone());
                Ok((Self { name, service: service.into(), process, call_time, secrets }, tools))
            }
            Err(why) => Err(explain(why, process.as_ref(), secrets).await),
        }
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub(super) async fn call(
        &self,
        tool: &str,
        args: JsonObject,
    ) -> Result<CallToolResult, ToolError> {
        let name = &self.name;
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(args);
        let peer = self.service.read().await.peer().clone();
        // A child of the server may hold its stdout open after it has gone.
        let exited = async {
            let Some(process) = &self.process else { return pending().await };
            process.exited().await;
            // Its last answer may still be in the pipe.
            tokio::time::sleep(Duration::from_millis(500)).await;
        };
        let outcome = tokio::select! {
            biased;
            outcome = peer.call_tool(request) => outcome,
            () = exited => Err(ServiceError::TransportClosed),
            () = tokio::time::sleep(self.call_time) => {
                let message = format!(
                    "The MCP server `{name}` did not answer within {:?}, its `toolTimeout`. \
                     The call may have partly run.",
                    self.call_time
                );
                return Err(ToolError::new(ErrorCode::Timeout, message));
            }
        };
        let message = match outcome {
            Ok(result) => return Ok(result),
            // The SDK's own words name a setting that is not the user's to change.
            Err(ServiceError::ResponseTooLarge { max_line_length }) => format!(
                "The MCP server `{name}` ran the call, but its result is over {} MiB and was \
                 dropped. Ask for less at a time.",
                max_line_length >> 20
            ),
            Err(ServiceError::McpError(error)) => {
                format!("The MCP server `{name}` says: {}", error.message)
            }
            Err(error) => {
                let why = format!("The MCP server `{name}` failed: {}.", with_causes(&error));
                explain(why, self.process.as_ref(), &self.secrets).await
            }
        };
        Err(ToolError::new(ErrorCode::ToolFailed, message))
    }

    pub(super) async fn close(&self) {
        let _ = self.service.write().await.close_with_timeout(Duration::from_secs(1)).await;
        if let Some(process) = &self.process {
            process.end().await;
        }
    }
}

async fn start(
    server: &Server,
    base_dir: &Path,
    process: &mut Option<Process>,
) -> Result<Service, String> {
    let us = Implementation::new("windlass", env!("CARGO_PKG_VERSION"));
    let client = ClientConfig::new(Default::default(), us);
    let service = match (&server.command, &server.url) {
        _ if server.transport.as_deref() == Some("sse") => {
            return Err(
                "the old SSE transport is not supported; give its streamable HTTP URL.".into()
            );
        }
        (Some(command), None) => {
            let dir = base_dir.join(server.cwd.as_deref().unwrap_or("."));
            if !dir.is_dir() {
                return Err(format!("its `cwd`, {}, is not a directory.", dir.display()));
            }
            let (started, stdout, stdin) = Process::start(command, server, &dir)
                .map_err(|error| format!("cannot start `{command}`: {error}."))?;
            *process = Some(started);
            client.serve((stdout, stdin)).await
        }
        (None, Some(url)) => client.serve(over_http(url, server)?).await,
        _ => return Err("it needs either a `command` or a `url`.".into()),
    };
    service.map_err(|error| match error.is_authorization_required() {
        true => "it wants a login. Put a token in its `headers`; OAuth is not supported.".into(),
        false => format!("{}.", with_causes(&error)),
    })
}

fn over_http(
    url: &str,
    server: &Server,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let parsed = url::Url::parse(url).map_err(|error| format!("its `url` is wrong: {error}."))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    for (name, value) in &server.headers {
        let (Ok(key), Ok(value)) = (name.parse(), value.trim().parse()) else {
            return Err(format!("its header `{name}` has a character that HTTP does not allow."));
        };
        config.custom_headers.insert(key, value);
    }
    crate::crypto::install();
    // A redirect would carry the headers to another host.
    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if matches!(parsed.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        client = client.no_proxy();
    }
    if parsed.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let client = client.build().map_err(|error| with_causes(&error))?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// `why` with the server's last words, and without secrets or URLs, whose path may be a key.
async fn explain(mut why: String, process: Option<&Process>, secrets: &Secrets) -> String {
    while let Some(start) = why.find(" for url (") {
        let end = why[start..].find(')').map_or(why.len(), |end| start + end + 1);
        why.replace_range(start..end, "");
    }
    secrets.mask(&mut why);
    let why = text::ends(&text::printable(&why), 800);
    match process {
        Some(process) => why + &process.last_words(secrets).await,
        None => why,
    }
}
