//! Databases, the web and MCP servers.

use anyhow::{Context, Result};
use windlass::AgentBuilder;
use windlass::tools::{HttpGet, McpConfig, McpServers, Sql};

use crate::config::{self, Settings};
use crate::display::warn;
use crate::options::{Options, on};

pub(crate) struct Connectors {
    sql: Option<Sql>,
    servers: McpServers,
}

impl Connectors {
    pub(crate) async fn open(settings: &Settings) -> Result<Self> {
        let Settings { workspace, options, .. } = settings;
        let sql = (!options.db.is_empty()).then(|| Sql::new(&options.db, workspace)).transpose()?;
        let servers = mcp_config(options)?.connect(workspace).await;
        servers.warnings().iter().for_each(warn);
        Ok(Self { sql, servers })
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.sql.iter().flat_map(Sql::secrets).chain(self.servers.secrets()).collect()
    }

    pub(super) async fn equip(
        self,
        mut agent: AgentBuilder,
        options: &Options,
    ) -> (AgentBuilder, McpServers) {
        if let Some(sql) = self.sql {
            agent = agent.instructions(&sql.schema().await).tool(sql);
        }
        if on(options.allow_network) {
            agent = agent.tool(options.allow_host.iter().fold(HttpGet::new(), HttpGet::allow_host));
        }
        (agent.tools(self.servers.tools()), self.servers)
    }
}

pub(crate) fn mcp_config(options: &Options) -> Result<McpConfig> {
    let mut servers = options.mcp_servers.clone();
    for file in &options.mcp_config {
        let name = || format!("--mcp-config {}", file.display());
        let text = config::read(file)?.context("there is no such file").with_context(name)?;
        servers.extend(McpConfig::from_json(&text).with_context(name)?);
    }
    Ok(servers)
}
