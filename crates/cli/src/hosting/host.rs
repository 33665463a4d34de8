//! A machine that assembles agents for other people's requests.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use windlass::host::{Ceiling, Environment, Options, Request, Source, Warnings};
use windlass::{AgentBuilder, Settings, Store};
use windlass_host::Toolbox;

use crate::display::warn;

/// The operator's options: the defaults of every run, and the widest that one may ask for.
#[derive(Args)]
pub struct HostFlags {
    /// Runs may work in this directory or below it; may repeat
    #[arg(long, value_name = "DIR", required = true)]
    workspace: Vec<PathBuf>,
    /// Runs may also name this provider or model; may repeat
    #[arg(long, value_name = "PROVIDER[/NAME]")]
    allow_model: Vec<String>,
    #[command(flatten)]
    options: Box<Options>,
}

/// Makes agents for requests, within its operator's options.
pub struct Host(windlass::Host, Ceiling, Warnings);

impl Host {
    /// Checks the operator's options. Runs can't read the `hidden` files, or see the `secrets`.
    pub fn new(flags: &HostFlags, hidden: Vec<PathBuf>, secrets: Vec<String>) -> Result<Self> {
        let own = Settings::of_user(&Environment::current())?;
        let mut own = own.with_layer((*flags.options).clone(), Source::CommandLine)?;
        (own.hidden, own.secrets) = (hidden, secrets);
        let (host, warnings) = (windlass::Host::new(), Warnings::to(|text| warn(text)));
        if let Some(model) = &own.options.model {
            host.check_model(model, &own)?;
        }
        let ceiling = Ceiling::new(own, &flags.workspace, flags.allow_model.clone(), &warnings)?;
        Ok(Self(host, ceiling, warnings))
    }

    /// Where the runs are kept.
    pub fn store(&self) -> Store {
        self.1.settings().home.store()
    }

    /// The directory that holds the runs and whatever else workers share.
    pub fn data_dir(&self) -> PathBuf {
        self.1.settings().home.data.clone()
    }

    /// The agent for `request`, and the servers to shut down after it.
    pub async fn agent(&self, request: &Request, task: &str) -> Result<(AgentBuilder, McpServers)> {
        let (agent, toolbox) = self.0.assemble(&self.1.admit(request)?, task, &self.2).await?;
        Ok((agent, McpServers(toolbox)))
    }
}

/// What a run keeps going.
pub struct McpServers(Toolbox);

impl McpServers {
    /// Ends it.
    pub async fn shutdown(&self) {
        self.0.close().await;
    }
}
