//! The client side of the Model Context Protocol: other programs' tools as Windlass tools.

mod config;
mod connection;
mod content;
mod handshake;
mod http;
mod incoming;
mod legacy_sse;
mod listing;
mod login;
mod name;
mod process;
mod search;
mod stdio;
mod throttle;
mod tokens;
mod tool;
mod top_level;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use windlass_core::text;
use windlass_runtime::{Secrets, Tool};

pub use self::config::{McpConfig, McpConfigError};
use self::connection::Connection;
pub use self::login::{McpLogin, McpLoginError};
use self::search::Listed;
use self::tool::McpTool;

/// Running MCP servers and their tools, which any number of runs may share.
///
/// [`shutdown`](Self::shutdown) lets the servers finish. Without it they are killed once this
/// and all of its tools are dropped.
pub struct McpServers {
    connections: Vec<Arc<Connection>>,
    tools: Vec<Arc<dyn Tool>>,
    warnings: Vec<String>,
    secrets: Vec<String>,
}

impl McpConfig {
    /// Starts all enabled servers side by side, in `base_dir` unless they name another.
    /// One that fails, or is not ready in time, costs only a [warning](McpServers::warnings).
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let config = windlass_connectors::McpConfig::from_json(&std::fs::read_to_string("mcp.json")?)?;
    /// let servers = config.connect(".").await;
    /// let (tools, instructions) = (servers.tools(), servers.instructions());
    /// // Build an agent with both, and run it.
    /// servers.shutdown().await;
    /// # Ok(()) }
    /// ```
    pub async fn connect(&self, base_dir: impl AsRef<Path>) -> McpServers {
        let mut secrets = Vec::new();
        let enabled = self.servers.iter().filter(|(_, server)| server.is_enabled());
        let expanded: Vec<_> =
            enabled.map(|(name, server)| (name, server.expand(&mut secrets))).collect();
        let (masks, base_dir) = (&Secrets::new(&secrets), base_dir.as_ref());
        let logins = self.logins.as_deref();
        let starting = expanded.into_iter().map(|(name, server)| async move {
            let started = async { Connection::open(name, server?, base_dir, logins, masks).await };
            started.await.map_err(|why| format!("MCP server `{name}` is left out: {why}"))
        });

        let (mut connections, mut tools, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let mut taken = HashSet::new();
        for started in join_all(starting).await {
            let Ok((connection, listing)) = started.map_err(|why| warnings.push(why)) else {
                continue;
            };
            let connection = Arc::new(connection);
            let server = &connection.name;
            for (own_name, spec) in listing {
                let named = spec.and_then(|mut spec| {
                    let name = name::unique(server, &own_name, &mut taken);
                    spec.name = name.ok_or("its name is taken")?;
                    Ok(spec)
                });
                match named {
                    Ok(spec) => {
                        tools.push(McpTool { spec, own_name, connection: connection.clone() })
                    }
                    Err(why) => {
                        let tool = text::printable(&text::one_line(&own_name, 100));
                        warnings.push(format!(
                            "The tool `{tool}` of MCP server `{server}` is left out: {why}."
                        ));
                    }
                }
            }
            secrets.extend(connection.tokens.iter().flat_map(|file| file.secrets()));
            connections.push(connection);
        }
        warnings.iter_mut().for_each(|warning| masks.mask(warning));
        McpServers { connections, tools: offer(tools), warnings, secrets }
    }
}

/// The tools themselves, and with too many of them a search that the model sees in their place.
fn offer(tools: Vec<McpTool>) -> Vec<Arc<dyn Tool>> {
    let list = |it: &McpTool| Listed { server: it.connection.name.clone(), spec: it.spec() };
    let listed: Vec<Listed> = tools.iter().map(list).collect();
    let search = search::is_needed(&listed).then(|| search::tools(listed));
    let deferred = search.is_some();
    let own = tools.into_iter().map(|mut tool| {
        tool.spec.deferred = deferred;
        Arc::new(tool) as Arc<dyn Tool>
    });
    search.into_iter().flatten().chain(own).collect()
}

impl McpServers {
    /// The tools, named `mcp__SERVER__TOOL`, in an order that is the same at every start.
    ///
    /// When they are many, `mcp_search` and `mcp_call` come first, and the model is sent only those.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
    }

    /// What the servers say about using their tools, for the system prompt. It may be empty.
    pub fn instructions(&self) -> String {
        let each = self.connections.iter().filter_map(|server| {
            let words = server.instructions.as_deref().filter(|words| !words.is_empty())?;
            Some(format!("The MCP server `{}` says of its own tools:\n{words}", server.name))
        });
        each.collect::<Vec<_>>().join("\n\n")
    }

    /// One message for each server or tool that is left out. None holds a secret.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The keys, tokens and passwords that the servers were given, for masking.
    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    /// Ends every server, within about three seconds. Calls to their tools fail from then on.
    pub async fn shutdown(&self) {
        join_all(self.connections.iter().map(|connection| connection.close())).await;
    }
}
