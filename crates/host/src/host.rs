//! What outlasts a run: the loaded models and the store.

use std::path::Path;
use std::sync::Arc;

use windlass_core::RunId;
use windlass_runtime::{AgentBuilder, Listing, Model, Store};

use crate::connectors::Connectors;
use crate::models::{ModelCache, Models};
use crate::settings::project_dirs;
use crate::{Environment, Error, Home, Settings, Toolbox, Warnings};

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

    /// The model `name`, with the address, price and window that `settings` give it.
    pub fn model(&self, name: &str, settings: &Settings) -> Result<Arc<dyn Model>, Error> {
        self.models.get(name, settings)
    }

    /// The agent of a session, for a driver that owns its loop, and the toolbox to close after it.
    /// `task` picks what is remembered.
    #[doc(hidden)]
    pub async fn assemble(
        &self,
        settings: &Settings,
        task: &str,
        warnings: &Warnings,
    ) -> Result<(AgentBuilder, Toolbox), Error> {
        let models = self.models(settings, None, warnings)?;
        let toolbox =
            Toolbox::new(settings, Connectors::open(settings, warnings).await?, warnings)?;
        Ok((toolbox.agent(settings, models, task, warnings).await?.0, toolbox))
    }

    /// The models that `settings` name, or else a program's `own` alone.
    pub(crate) fn models(
        &self,
        settings: &Settings,
        own: Option<Arc<dyn Model>>,
        warnings: &Warnings,
    ) -> Result<Models, Error> {
        if let Some(main) = own {
            return Ok(Models { main, fallback: None, summary: None });
        }
        let options = &settings.options;
        let main = self.model(options.model_name(), settings)?;
        if options.is_embedded() {
            warnings.add(format_args!(
                "{} is a small model that runs on this machine; for real work name a stronger one, such as -m deepseek/deepseek-flash",
                main.info().name
            ));
        }
        let other = |name: &Option<String>| name.as_ref().map(|name| self.model(name, settings));
        Ok(Models {
            main,
            fallback: other(&options.fallback_model).transpose()?,
            summary: other(&options.summary_model).transpose()?,
        })
    }
}
