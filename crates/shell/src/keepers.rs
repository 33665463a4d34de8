//! The keepers of the runs that share a shell.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use windlass_core::RunId;
use windlass_runtime::{RunInfo, Secrets};

use crate::keeper::Keeper;
use crate::options::{Options, Place};
use crate::{lock, sandbox};

#[derive(Clone)]
pub(crate) struct Keepers {
    pub(crate) options: Arc<Options>,
    slots: Arc<Mutex<HashMap<(RunId, Place), Slot>>>,
}

/// Sub-agents may reach for their run's keeper at the same time, and must get the same one.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Keeper>>>>;

impl Keepers {
    pub(crate) fn new(options: Options) -> Self {
        Self { options: Arc::new(options), slots: Arc::default() }
    }

    /// Where commands run unless a person lets one out.
    pub(crate) fn usual_place(&self) -> Place {
        if self.options.sandbox && sandbox::is_available() { Place::Sandbox } else { Place::Host }
    }

    /// The run's keeper for `place`, started if it has none that is alive.
    pub(crate) async fn of(
        &self,
        run: &RunInfo,
        place: Place,
        secrets: &Secrets,
    ) -> io::Result<Arc<Keeper>> {
        let slot = lock(&self.slots).entry((run.root.clone(), place)).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(keeper) = slot.as_ref().filter(|keeper| keeper.is_alive()) {
            return Ok(keeper.clone());
        }
        let keeper = Keeper::start(self.options.clone(), place, secrets).await?;
        Ok(slot.insert(Arc::new(keeper)).clone())
    }

    /// The run's usual keeper, if an earlier command started it.
    pub(crate) async fn running(&self, run: &RunInfo) -> Option<Arc<Keeper>> {
        let slot = lock(&self.slots).get(&(run.root.clone(), self.usual_place())).cloned()?;
        slot.lock().await.clone().filter(|keeper| keeper.is_alive())
    }

    /// Ends all that the run started. A sub-agent's commands belong to the run at the root.
    pub(crate) async fn close(&self, run: &RunInfo) {
        for place in [Place::Host, Place::Sandbox] {
            let Some(slot) = lock(&self.slots).remove(&(run.id.clone(), place)) else { continue };
            if let Some(keeper) = slot.lock().await.take() {
                keeper.close().await;
            }
        }
    }
}
