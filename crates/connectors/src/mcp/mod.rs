//! The client side of the Model Context Protocol: other programs' tools as Windlass tools.

mod config;
mod connection;
mod name;
mod process;
mod schema;
mod tool;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use windlass_runtime::{Secrets, Tool};

pub use self::config::{McpConfig, McpConfigError};
use self::connection::Connection;
use self::tool::McpTool;

/// Some providers refuse a request with more than 128 tools, the built-in ones included.
const MANY_TOOLS: usize = 110;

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
    /// let tools = servers.tools();
    /// // Build an agent with the tools, and run it.
    /// servers.shutdown().await;
    /// # Ok(()) }
    /// ```
    pub async fn connect(&self, base_dir: impl AsRef<Path>) -> McpServers {
        let mut secrets = Vec::new();
        let enabled = self.0.iter().filter(|(_, server)| server.is_enabled());
        let expanded: Vec<_> =
            enabled.map(|(name, server)| (name, server.expand(&mut secrets))).collect();
        let (masks, base_dir) = (&Secrets::new(&secrets), base_dir.as_ref());
        let starting = expanded.into_iter().map(|(name, server)| async move {
            let started = async { Connection::open(name, server?, base_dir, masks).await };
            started.await.map_err(|why| format!("MCP server `{name}` is left out: {why}"))
        });

        let (mut connections, mut tools, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let mut taken = HashSet::new();
        for started in join_all(starting).await {
            let Ok((connection, offered)) = started.map_err(|why| warnings.push(why)) else {
                continue;
            };
            let connection = Arc::new(connection);
            for offer in offered {
                match McpTool::new(&connection, offer, &mut taken) {
                    Ok(tool) => tools.push(Arc::new(tool) as Arc<dyn Tool>),
                    Err(why) => warnings.push(why),
                }
            }
            connections.push(connection);
        }
        if tools.len() > MANY_TOOLS {
            warnings.push(format!(
                "MCP servers offer {} tools, and some providers take only 128 in all. \
                 Choose among them with `enabledTools`.",
                tools.len()
            ));
        }
        warnings.iter_mut().for_each(|warning| masks.mask(warning));
        McpServers { connections, tools, warnings, secrets }
    }
}

impl McpServers {
    /// The tools, named `mcp__SERVER__TOOL`, in an order that is the same at every start.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.clone()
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
