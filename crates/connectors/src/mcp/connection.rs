//! One server: starting it, calling it and ending it, each within a time limit.

use std::future::pending;
use std::path::Path;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, JsonObject};
use tokio::sync::RwLock;
use tokio::time::timeout;
use windlass_core::{ErrorCode, Observation, text};
use windlass_net::with_causes;
use windlass_runtime::{Secrets, ToolError};

use super::config::Server;
use super::handshake::{Handshake, Service, wants_login};
use super::listing::{self, Listing};
use super::process::ServerProcess;
use super::tokens::TokenFile;
use super::{content, incoming};

pub(super) struct Connection {
    pub(super) name: String,
    /// How the server says that its tools are to be used.
    pub(super) instructions: Option<String>,
    pub(super) tokens: Option<TokenFile>,
    service: RwLock<Service>,
    process: Option<ServerProcess>,
    call_time: Duration,
    secrets: Secrets,
}

impl Connection {
    pub(super) async fn open(
        name: &str,
        server: Server,
        base_dir: &Path,
        logins: Option<&Path>,
        secrets: &Secrets,
    ) -> Result<(Self, Listing), String> {
        let (start_time, call_time) = server.times()?;
        let has_own_token =
            server.headers.keys().any(|it| it.eq_ignore_ascii_case("authorization"));
        let tokens = logins.zip(server.parsed_url()?).map(|(dir, url)| TokenFile::new(dir, &url));
        let tokens = tokens.filter(|file| file.exists() && !has_own_token);
        let mut process = None;
        let starting = async {
            let handshake = Handshake { name, server: &server, base_dir, tokens: tokens.as_ref() };
            let service = handshake.run(&mut process).await?;
            let listing = listing::list(&service, server.enabled_tools.as_deref()).await?;
            Ok((service, listing))
        };
        let late =
            || format!("it was not ready within {start_time:?}; `startupTimeout` gives it longer.");
        let (service, listing) = match timeout(start_time, starting).await {
            Ok(Ok(started)) => started,
            failed => {
                let why = failed.ok().and_then(Result::err).unwrap_or_else(late);
                let secrets = with_tokens(secrets, tokens.as_ref());
                return Err(explain(why, process.as_ref(), &secrets).await);
            }
        };
        let instructions = service.peer_info().and_then(|info| info.instructions.clone());
        let instructions = instructions.map(|mut words| {
            with_tokens(secrets, tokens.as_ref()).mask(&mut words);
            listing::prose(&words)
        });
        let (name, service, secrets) = (name.to_owned(), service.into(), secrets.clone());
        Ok((Self { name, instructions, tokens, service, process, call_time, secrets }, listing))
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub(super) async fn call(
        &self,
        tool: &str,
        args: JsonObject,
    ) -> Result<Observation, ToolError> {
        let name = &self.name;
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(args);
        let service = self.service.read().await;
        // A child of the server may hold its stdout open after it has gone.
        let exited = async {
            let Some(process) = &self.process else { return pending().await };
            process.exited().await;
            // Its last answer may still be in the pipe.
            tokio::time::sleep(Duration::from_millis(500)).await;
        };
        let outcome = tokio::select! {
            biased;
            outcome = service.call_tool(request) => outcome,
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
        let secrets = with_tokens(&self.secrets, self.tokens.as_ref());
        let failed = |message| Observation::error(ErrorCode::ToolFailed, message);
        Ok(match outcome {
            Ok(result) => content::observe(result),
            Err(ServiceError::McpError(error)) if error.code == incoming::DROPPED => {
                let why = error.message;
                failed(format!("The MCP server `{name}` ran the call, but {why}."))
            }
            Err(ServiceError::McpError(error)) => {
                let details = error.data.map(|data| format!("\n{data}")).unwrap_or_default();
                failed(format!("The MCP server `{name}` says: {}{details}", error.message))
            }
            Err(error) if error.is_authorization_required() => {
                failed(format!("Tell the user: the MCP server `{name}` {}", wants_login(name)))
            }
            Err(error) => {
                let why = format!("The MCP server `{name}` failed: {}.", with_causes(&error));
                failed(explain(why, self.process.as_ref(), &secrets).await)
            }
        })
    }

    pub(super) async fn close(&self) {
        self.service.read().await.cancellation_token().cancel();
        let closing = async { self.service.write().await.close().await };
        let _ = timeout(Duration::from_secs(1), closing).await;
        if let Some(process) = &self.process {
            process.end().await;
        }
    }
}

fn with_tokens(secrets: &Secrets, tokens: Option<&TokenFile>) -> Secrets {
    secrets.and(&Secrets::new(tokens.into_iter().flat_map(TokenFile::secrets)))
}

/// `why` with the server's last words, and without secrets or URLs, whose path may be a key.
async fn explain(mut why: String, process: Option<&ServerProcess>, secrets: &Secrets) -> String {
    secrets.mask(&mut why);
    let mut why = text::ends(&text::printable(&why), 4000);
    while let Some(start) = why.find(" for url (") {
        let end = why[start..].find(')').map_or(why.len(), |end| start + end + 1);
        why.replace_range(start..end, "");
    }
    match process {
        Some(process) => why + &process.last_words(secrets).await,
        None => why,
    }
}
