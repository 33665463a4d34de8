//! A machine that assembles agents for other people's requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::json;
use windlass::tools::{Approvals, Confinement, McpServers, Mode};
use windlass::{AgentBuilder, Call, Decision, Middleware, RunInfo, Store, async_trait};
use windlass_runtime::lock;

use super::ceiling::{confine, is_below};
use super::request::Request;
use crate::assemble::{self, Models};
use crate::config::{self, Settings};
use crate::options::{Options, on};

/// How many sets of models are kept for later runs.
const MOST_MODELS: usize = 32;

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
pub struct Host {
    own: Settings,
    workspaces: Vec<PathBuf>,
    allowed_models: Vec<String>,
    /// Runs share them, so that connections are reused and an embedded model is loaded once.
    models: Mutex<HashMap<String, Models>>,
}

impl Host {
    /// Checks the operator's options. Runs can't read the `hidden` files, or see the `secrets`.
    pub fn new(flags: &HostFlags, hidden: Vec<PathBuf>, secrets: Vec<String>) -> Result<Self> {
        let mut own = Settings::of_user(&flags.options)?;
        (own.hidden, own.secrets) = (hidden, secrets);
        let found = flags.workspace.iter().map(|dir| {
            dir.canonicalize()
                .ok()
                .filter(|dir| dir.is_dir())
                .ok_or_else(|| anyhow::anyhow!("--workspace {} is not a directory", dir.display()))
        });
        let workspaces: Vec<PathBuf> = found.collect::<Result<_>>()?;
        own.workspace.clone_from(&workspaces[0]);
        drop(assemble::with_rules(Approvals::new(Mode::Auto), &own.options)?);
        if let (Confinement::None(why), false) =
            (assemble::shell(&own).build().confinement(), on(own.options.no_sandbox))
        {
            bail!(
                "there is no sandbox here ({why}); --no-sandbox gives runs all the worker's rights"
            );
        }
        let (allowed_models, models) = (flags.allow_model.clone(), Mutex::default());
        let host = Self { own, workspaces, allowed_models, models };
        if host.own.options.model.is_some() {
            host.models_for(&host.own)?;
        }
        Ok(host)
    }

    /// Where the runs are kept.
    pub fn store(&self) -> Store {
        self.own.home.store()
    }

    /// The directory that holds the runs and whatever else workers share.
    pub fn data_dir(&self) -> PathBuf {
        self.own.home.data.clone()
    }

    /// The agent for `request`, and the servers to shut down after it. `task` picks what is
    /// remembered. It fails if the workspace is not here, or if the request asks for too much.
    pub async fn agent(&self, request: &Request, task: &str) -> Result<(AgentBuilder, McpServers)> {
        let asked = request.workspace.clone().unwrap_or_default();
        let roots = self.workspaces.iter().map(|root| root.display().to_string());
        ensure!(
            asked.is_absolute() && is_below(&asked, &self.workspaces) && asked.is_dir(),
            "the worker has no workspace {}; name a directory in {} with -C",
            asked.display(),
            roots.collect::<Vec<_>>().join(" or ")
        );
        let settings = Settings::load(Some(&asked), &self.own.options)?;
        let options = serde_json::from_value(request.options.clone().into())?;
        let added = confine(options, &self.own.options, &self.allowed_models, &settings.workspace)?;
        let mut settings = settings.with_flags(&added)?;
        (settings.hidden, settings.secrets) = (self.own.hidden.clone(), self.own.secrets.clone());

        let models = self.models_for(&settings)?;
        let (mut agent, servers) = assemble::agent_around(models, &settings, Some(task)).await?;
        if !on(self.own.options.no_sandbox) {
            agent = agent.middleware(StayInside);
        }
        let mut record = settings.record();
        record["request"] =
            json!(Request { workspace: Some(asked), options: config::layer(&added) });
        Ok((agent.host_data(record), servers))
    }

    fn models_for(&self, settings: &Settings) -> Result<Models> {
        const SHAPING: [&str; 8] = [
            "model",
            "base_url",
            "context_window",
            "protocol",
            "reasoning",
            "price",
            "fallback_model",
            "summary_model",
        ];
        let Settings { options, sources, .. } = settings;
        let set = config::layer(options);
        let tables = (sources.get("providers"), sources.get("models"));
        let key = json!([SHAPING.map(|key| set.get(key)), options.max_cost.is_some(), tables]);
        let mut known = lock(&self.models);
        if let Some(models) = known.get(&key.to_string()) {
            return Ok(models.clone());
        }
        if known.len() >= MOST_MODELS {
            known.clear();
        }
        Ok(known.entry(key.to_string()).or_insert(Models::named(options)?).clone())
    }
}

/// Whoever submits a run can also approve its calls, so no approval may lift the sandbox.
struct StayInside;

#[async_trait]
impl Middleware for StayInside {
    fn name(&self) -> &str {
        "worker"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        match call.name == "bash" && call.args["outside_sandbox"] == true {
            true => Decision::Deny("no command leaves the sandbox on this worker".into()),
            false => Decision::Allow,
        }
    }
}
