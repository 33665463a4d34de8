//! From settings to an agent. Every front end builds its agent here.

mod connectors;
mod knowledge;
mod models;
mod permissions;
mod watchers;
mod workspace;

use anyhow::Result;
use windlass::tools::McpServers;
use windlass::{AgentBuilder, Secrets};

use crate::config::Settings;
use crate::exit::misuse;

/// The agent that `settings` describe, still open to a front end's observers, and the MCP servers
/// to shut down after it. `task` picks what is remembered.
pub(crate) async fn agent(settings: &Settings, task: &str) -> Result<(AgentBuilder, McpServers)> {
    let assembling = async {
        let options = &settings.options;
        let (agent, window) = models::agent(options)?;
        let key_variables = models::providers(options).key_variables();
        let connectors = connectors::Connectors::open(settings).await?;
        let keys = key_variables.iter().filter_map(|name| std::env::var(name).ok());
        let secrets = Secrets::new(keys.chain(connectors.secrets()));

        let knowledge = knowledge::Knowledge::load(settings, window);
        let agent =
            workspace::equip(agent, settings, &key_variables, &secrets, knowledge.readable())?;
        let (agent, servers) = connectors.equip(agent, options).await;
        let agent = watchers::equip(knowledge.equip(agent, settings, task), settings);
        let agent = agent.limits(options.limits()).policy(options.policy()).secrets(secrets);
        anyhow::Ok((agent.store(settings.home.store()).host_data(settings.record()), servers))
    };
    assembling.await.map_err(misuse)
}
