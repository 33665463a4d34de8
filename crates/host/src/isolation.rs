//! The agents of isolated sub-agents and of parallel attempts, each in a copy of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use windlass_checkpoint::{Merge, WorkingCopy};
use windlass_core::{Lane, RunId};
use windlass_runtime::{AgentBuilder, Apart, Isolation, async_trait, lock};

use crate::connectors::Connectors;
use crate::copies;
use crate::error::blocking;
use crate::models::Models;
use crate::{Error, Settings, Toolbox, Warnings};

/// What a session and its program add to each agent.
pub(crate) type Equip = Arc<dyn Fn(AgentBuilder) -> AgentBuilder + Send + Sync>;

/// Sub-agents that end together must not write the same file together.
static MERGING: Mutex<()> = Mutex::new(());

/// Makes agents like the one of `settings`.
pub(crate) struct Isolator {
    settings: Settings,
    models: Models,
    equip: Equip,
    warnings: Warnings,
    open: Mutex<HashMap<RunId, Toolbox>>,
}

impl Isolator {
    pub(crate) fn new(
        settings: Settings,
        models: Models,
        equip: Equip,
        warnings: Warnings,
    ) -> Arc<Self> {
        Arc::new(Self { settings, models, equip, warnings, open: Mutex::default() })
    }

    async fn settings_of(&self, run: &RunId) -> Result<Settings, Error> {
        let (mut settings, run) = (self.settings.clone(), run.clone());
        blocking(move || {
            let dir = settings.home.copies().join(run.as_str());
            let is_lane = Lane::number(&run).is_some();
            settings.copy = Some(match (WorkingCopy::open(&dir)?, &settings.copy) {
                (Some(copy), _) => copy,
                _ if settings.home.store().has(&run) => return Err(Error::NoCopy(run)),
                (None, Some(first)) if is_lane => first.clean(&dir, |_| true)?,
                (None, _) => copies::create(&settings, &dir)?,
            });
            (settings.options.isolate, settings.options.parallel) = (Some(true), None);
            if !is_lane {
                // Its caller's checkpoints see the merge.
                settings.options.no_checkpoints = Some(true);
            }
            Ok(settings)
        })
        .await
    }

    async fn agent(&self, run: &RunId, task: &str) -> Result<Apart, Error> {
        let Self { models, equip, warnings, .. } = self;
        let settings = self.settings_of(run).await?;
        let connectors = Connectors::open(&settings, warnings).await?;
        let toolbox = Toolbox::new(&settings, connectors, warnings)?;
        let agent = toolbox.agent(&settings, models.clone(), task, warnings).await;
        lock(&self.open).insert(run.clone(), toolbox);
        let inner = Self::new(settings, models.clone(), equip.clone(), warnings.clone());
        Ok(agent?.0.isolation(inner).apart(|agent| equip(agent))?)
    }
}

#[async_trait]
impl Isolation for Isolator {
    async fn enter(&self, run: &RunId, task: &str) -> Result<Apart, String> {
        self.agent(run, task).await.map_err(|error| error.to_string())
    }

    async fn leave(&self, run: &RunId) {
        let toolbox = lock(&self.open).remove(run);
        if let Some(toolbox) = toolbox {
            toolbox.close().await;
        }
    }

    async fn merge(&self, run: &RunId) -> Result<String, String> {
        let (home, run) = (self.settings.home.clone(), run.clone());
        let merged = blocking(move || {
            let _turn = lock(&MERGING);
            // A kill may have come between the merge and its observation.
            let Some(copy) = copies::open(&home, run.as_str())? else {
                return Ok(Ok("Its changes were merged into the workspace.".into()));
            };
            let merge = Merge::of(&copy)?;
            let list = windlass_core::text::ends(merge.to_string().trim_end(), 2000);
            if merge.conflicts().next().is_some() {
                return Ok(Err(format!(
                    "{list}\nWhat is in conflict has changed here since it began."
                )));
            }
            merge.apply()?;
            WorkingCopy::remove(copy.dir())?;
            Ok(Ok(match merge.changed() {
                0 => format!("It changed no file of the workspace.\n{list}").trim_end().into(),
                _ => format!("Its changes were merged into the workspace:\n{list}"),
            }))
        });
        merged.await.map_err(|error| error.to_string())?
    }
}
