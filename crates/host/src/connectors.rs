//! Databases, the web and MCP servers, as far as this build has them.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use windlass_runtime::Tool;

use crate::settings::on;
use crate::{Error, Settings, Warnings};

#[derive(Default)]
pub(crate) struct Connectors {
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    /// What the model must know to use them.
    pub(crate) instructions: String,
    pub(crate) secrets: Vec<String>,
    #[cfg(feature = "mcp")]
    servers: Option<windlass_connectors::McpServers>,
}

impl Connectors {
    pub(crate) async fn open(settings: &Settings, warnings: &Warnings) -> Result<Self, Error> {
        let (mut all, options) = (Self::default(), &settings.options);
        // The sandbox can cover only what exists, and the first login may come while a job runs.
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(settings.home.mcp_logins());
        if !options.db.is_empty() {
            all.add_databases(settings, warnings).await?;
        }
        if on(options.allow_network) || !options.allow_domain.is_empty() {
            all.add_web(settings)?;
        }
        if options.keys().any(|key| matches!(key, "mcpServers" | "mcp_config")) {
            all.add_servers(settings, warnings).await?;
        }
        Ok(all)
    }

    pub(crate) async fn close(&self) {
        #[cfg(feature = "mcp")]
        if let Some(servers) = &self.servers {
            servers.shutdown().await;
        }
    }

    #[cfg(feature = "sql")]
    async fn add_databases(
        &mut self,
        settings: &Settings,
        warnings: &Warnings,
    ) -> Result<(), Error> {
        let own = crate::Workspace::new(settings);
        let sources = Vec::from_iter(settings.options.db.iter().map(|source| own.meaning(source)));
        let (workspace, hidden) = (settings.root(), own.hidden());
        let may_read = move |path: &std::path::Path| {
            !hidden.is_hidden(path)
                && !path.canonicalize().is_ok_and(|real| hidden.is_hidden(&real))
        };
        let opening = move || windlass_connectors::Sql::with_filter(&sources, workspace, may_read);
        let opened = tokio::task::spawn_blocking(opening).await;
        let sql = opened.map_err(|why| Error::setting("--db", why))??;
        self.instructions += &sql.schema().await;
        sql.unloaded().iter().for_each(|why| warnings.add(why));
        self.secrets.extend(sql.secrets());
        self.tools.push(Arc::new(sql));
        Ok(())
    }

    #[cfg(not(feature = "sql"))]
    async fn add_databases(&mut self, _: &Settings, _: &Warnings) -> Result<(), Error> {
        Err(Error::Feature { what: "`db`", feature: "sql" })
    }

    #[cfg_attr(not(feature = "http"), expect(unused_variables))]
    fn add_web(&mut self, settings: &Settings) -> Result<(), Error> {
        #[cfg(feature = "http")]
        {
            use windlass_connectors::{HostRule, HttpGet};
            let options = &settings.options;
            for host in &options.allow_host {
                host.parse::<HostRule>().map_err(|why| Error::setting("--allow-host", why))?;
            }
            let tool = options.allow_host.iter().fold(HttpGet::new(), HttpGet::allow_host);
            let is_open = on(options.allow_network);
            self.tools.push(Arc::new(if is_open {
                tool
            } else {
                tool.only_domains(options.domains())
            }));
        }
        Ok(())
    }

    #[cfg(feature = "mcp")]
    async fn add_servers(&mut self, settings: &Settings, warnings: &Warnings) -> Result<(), Error> {
        let servers = settings.mcp_servers()?.connect(&settings.root()).await;
        servers.warnings().iter().for_each(|warning| warnings.add(warning));
        self.secrets.extend(servers.secrets());
        self.instructions =
            format!("{}\n\n{}", self.instructions, servers.instructions()).trim().into();
        self.tools.extend(servers.tools());
        self.servers = Some(servers);
        Ok(())
    }

    #[cfg(not(feature = "mcp"))]
    async fn add_servers(&mut self, _: &Settings, warnings: &Warnings) -> Result<(), Error> {
        warnings
            .add(Error::Feature { what: "starting the configured MCP servers", feature: "mcp" });
        Ok(())
    }
}

#[cfg(feature = "mcp")]
impl Settings {
    /// The MCP servers of the config and of each `mcp_config` file.
    pub fn mcp_servers(&self) -> Result<crate::McpTable, Error> {
        let mut servers = self.options.mcp_servers.clone();
        for path in &self.options.mcp_config {
            let wrong =
                |why: String| Error::setting(format!("--mcp-config {}", path.display()), why);
            let file = crate::ConfigFile::read(path)?;
            let file = file.ok_or_else(|| wrong("there is no such file".into()))?;
            servers.extend(
                crate::McpTable::from_json(file.text()).map_err(|why| wrong(why.to_string()))?,
            );
        }
        Ok(servers.logins_in(self.home.mcp_logins()))
    }
}
