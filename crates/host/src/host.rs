//! What outlasts a run: the loaded models and the store.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use windlass_core::RunId;
use windlass_runtime::{AgentBuilder, Listing, Model, Store, SubAgent};

use crate::agents::NamedAgent;
use crate::connectors::Connectors;
use crate::models::{ModelCache, Models};
use crate::settings::project_dirs;
use crate::spending::Metered;
use crate::{Environment, Error, Home, Settings, Surroundings, Toolbox, Warnings};

/// How many named agents the model can choose from. Each is described in every request.
const MOST_AGENTS: usize = 30;

/// Starts and reopens [`Session`](crate::Session)s, which share its models. Clones are cheap.
#[derive(Clone)]
pub struct Host {
    pub(crate) environment: Environment,
    models: Arc<ModelCache>,
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    /// A host of the runs of this process's user.
    pub fn new() -> Self {
        Self::in_environment(Environment::current())
    }

    /// A host of the runs in the [`Home`] that `environment` names.
    pub fn in_environment(environment: Environment) -> Self {
        Self { environment, models: Arc::default() }
    }

    /// Where its runs are kept.
    pub fn store(&self) -> Result<Store, Error> {
        Ok(Home::find(&self.environment)?.store())
    }

    /// The runs of the project that `dir` is in, the latest first.
    pub fn runs_in(&self, dir: &Path) -> Result<Vec<Listing>, Error> {
        let dir = Settings::new(dir, &self.environment)?.workspace;
        let places: Vec<&Path> = project_dirs(&dir).collect();
        let mut runs = self.store()?.list()?;
        runs.retain(|run| run.workspace.as_deref().is_some_and(|own| places.contains(&own)));
        Ok(runs)
    }

    /// The run that `name` means: an id, the start of one, or `last`, the latest in the project
    /// that `dir` is in.
    pub fn find(&self, name: &str, dir: &Path) -> Result<RunId, Error> {
        let store = self.store()?;
        let run = store.find(name)?;
        if name != "last" {
            return Ok(run);
        }
        if let Some(own) = self.runs_in(dir)?.into_iter().next() {
            return Ok(own.id);
        }
        let here = Settings::new(dir, &self.environment)?.workspace;
        // A run that recorded no workspace, or can't be read, is in no other project.
        match store.list()?.into_iter().next().and_then(|latest| latest.workspace) {
            Some(there) => Err(Error::LastIsElsewhere { here, run, there }),
            None => Ok(run),
        }
    }

    /// The model `name`, with the address, price and window that `settings` and its server give
    /// it. What it spends is recorded, and kept under the daily cap.
    pub async fn model(
        &self,
        name: &str,
        settings: &Settings,
        warnings: &Warnings,
    ) -> Result<Arc<dyn Model>, Error> {
        self.model_since(Instant::now(), name, settings, warnings).await
    }

    /// Its server may take what is left of the budget of time that `began`.
    async fn model_since(
        &self,
        began: Instant,
        name: &str,
        settings: &Settings,
        warnings: &Warnings,
    ) -> Result<Arc<dyn Model>, Error> {
        Ok(Metered::around(self.models.get(name, settings, warnings, began).await?, settings))
    }

    /// Fails as [`model`](Self::model) would, but sends no request.
    pub fn check_model(&self, name: &str, settings: &Settings) -> Result<(), Error> {
        crate::models::check(name, settings)
    }

    /// The agent of a session, for a driver that owns its loop, and the toolbox to close after it.
    /// `task` picks what is remembered.
    #[doc(hidden)]
    pub async fn assemble(
        &self,
        settings: &Settings,
        task: &str,
        warnings: &Warnings,
    ) -> Result<(AgentBuilder, Toolbox, Surroundings), Error> {
        if settings.options.is_isolated() {
            return Err(Error::Refused("a worker can't do --isolate or --parallel".into()));
        }
        let models = self.models(settings, None, warnings).await?;
        let toolbox =
            Toolbox::new(settings, Connectors::open(settings, warnings).await?, warnings)?;
        let (agent, surroundings) = toolbox.agent(settings, models, task, warnings).await?;
        Ok((agent, toolbox, surroundings))
    }

    /// The agents that the model may delegate to. One whose model can't be had is left out.
    async fn sub_agents(&self, settings: &Settings, warnings: &Warnings) -> Vec<SubAgent> {
        let (all, mut offered) =
            (NamedAgent::all(&settings.home, &settings.workspace, warnings), vec![]);
        if all.len() > MOST_AGENTS {
            warnings.add(format_args!("only {MOST_AGENTS} agents are offered for delegation"));
        }
        for named in all.iter().take(MOST_AGENTS) {
            let agent = named.sub_agent(warnings);
            let Some(model) = &named.model else {
                offered.push(agent);
                continue;
            };
            let built = async {
                settings.offer.iter().try_for_each(|offer| offer.check(model))?;
                self.model(model, settings, warnings).await
            };
            match built.await {
                Ok(model) => offered.push(agent.model(model)),
                Err(why) => {
                    warnings.add(format_args!("the agent {} is left out: {why}", named.name))
                }
            }
        }
        offered
    }

    /// The models that `settings` name, or else a program's `own` alone.
    pub(crate) async fn models(
        &self,
        settings: &Settings,
        own: Option<Arc<dyn Model>>,
        warnings: &Warnings,
    ) -> Result<Models, Error> {
        // A wrong name must not first cost the download of a model.
        if let Some(name) = &settings.options.agent {
            NamedAgent::find(name, &settings.home, &settings.workspace, warnings)?;
        }
        let sub_agents = self.sub_agents(settings, warnings).await;
        if let Some(main) = own {
            // A scripted model has no price, and is no part of what the user spends.
            let main =
                if main.info().price.is_some() { Metered::around(main, settings) } else { main };
            return Ok(Models {
                main,
                fallback: None,
                summary: None,
                escalation: vec![],
                sub_agents,
            });
        }
        let (options, began) = (&settings.options, Instant::now());
        let main = self.model_since(began, options.model_name(), settings, warnings).await?;
        if options.is_embedded() {
            warnings.add(format_args!(
                "{} is a small model that runs on this machine; for real work name a stronger one, such as -m deepseek/deepseek-flash",
                main.info().name
            ));
        }
        let mut models =
            Models { main, fallback: None, summary: None, escalation: vec![], sub_agents };
        for name in &options.escalate {
            models.escalation.push(self.model_since(began, name, settings, warnings).await?);
        }
        if let Some(unused) =
            options.escalate.get((options.policy().attempts as usize).saturating_sub(1))
        {
            warnings.add(format_args!("--attempts is too low for {unused} ever to be used"));
        }
        let others = [
            (&mut models.fallback, &options.fallback_model),
            (&mut models.summary, &options.summary_model),
        ];
        for (model, name) in others {
            if let Some(name) = name {
                *model = Some(self.model_since(began, name, settings, warnings).await?);
            }
        }
        Ok(models)
    }
}
