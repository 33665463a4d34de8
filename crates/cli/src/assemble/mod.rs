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

pub(crate) use self::connectors::mcp_config;
pub(crate) use self::models::{Models, model, providers};
pub(crate) use self::permissions::with_rules;
pub(crate) use self::workspace::shell;
use crate::config::Settings;
use crate::exit::misuse;

/// The agent that `settings` describe, still open to a front end's observers, and the MCP servers
/// to shut down after it. `task` picks what is remembered.
pub(crate) async fn agent(settings: &Settings, task: &str) -> Result<(AgentBuilder, McpServers)> {
    let models = Models::named(&settings.options).map_err(misuse)?;
    agent_around(models, settings, Some(task)).await
}

/// The same, around models that are already made. Without a `task` to know things for, the agent
/// is bare: it has the tools that act, and no system prompt.
pub(crate) async fn agent_around(
    models: Models,
    settings: &Settings,
    task: Option<&str>,
) -> Result<(AgentBuilder, McpServers)> {
    let assembling = async {
        let options = &settings.options;
        let (window, agent) = (models.main.info().context_window, models.agent());
        let key_variables = models::providers(options).key_variables();
        let connectors = connectors::Connectors::open(settings).await?;
        let keys = key_variables.iter().filter_map(|name| std::env::var(name).ok());
        let secrets = keys.chain(connectors.secrets()).chain(settings.secrets.clone());
        let secrets = Secrets::new(secrets);

        let knowledge = knowledge::Knowledge::load(settings, window);
        let agent =
            workspace::equip(agent, settings, &key_variables, &secrets, knowledge.readable())?;
        let (agent, servers) = connectors.equip(agent, options).await;
        let agent = match task {
            Some(task) => knowledge.equip(agent, settings, task),
            None => agent.system_prompt(""),
        };
        let agent = watchers::equip(agent, settings);
        let agent = agent.limits(options.limits()).policy(options.policy()).secrets(secrets);
        anyhow::Ok((agent.store(settings.home.store()).host_data(settings.record()), servers))
    };
    assembling.await.map_err(misuse)
}
