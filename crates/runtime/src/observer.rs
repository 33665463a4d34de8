//! Watching a run without steering it.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use windlass_core::{Call, ChangedFile, Observation, Record, RunId};

use crate::Delta;

/// Which run something belongs to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunInfo {
    /// Its name.
    pub id: RunId,
    /// Its private directory, which holds the journal.
    pub dir: PathBuf,
    /// The run that the user started: this one, unless it is a sub-agent's.
    pub root: RunId,
    /// 0, or how many sub-agents deep it is.
    pub depth: u32,
    pub(crate) values: Vec<Arc<dyn Any + Send + Sync>>,
}

impl RunInfo {
    /// A run that is nobody's sub-agent.
    pub fn new(id: RunId, dir: impl Into<PathBuf>) -> Self {
        Self { root: id.clone(), id, dir: dir.into(), depth: 0, values: vec![] }
    }

    /// The program's own value of this type, given by [`Run::with_value`](crate::Run::with_value).
    pub fn value<T: Any>(&self) -> Option<&T> {
        self.values.iter().rev().find_map(|value| value.downcast_ref())
    }
}

/// Hears all that happens in a run and its sub-agents: a display, a tracer, a checkpointer.
#[async_trait]
pub trait Observer: Send + Sync + 'static {
    /// A record was journaled. This must not block.
    fn record(&self, run: &RunInfo, record: &Record);

    /// A piece of a step's reply, or of a call's output, arrived. This must not block.
    fn delta(&self, _run: &RunInfo, _delta: &Delta) {}

    /// Something is about to run that may change the world, and waits for this.
    async fn before_change(&self, _run: &RunInfo) {}

    /// As [`before_change`](Self::before_change), for an observer that needs the call, or can fail.
    /// A check of the answer has no call. After an error nothing runs, and the run stops as `failed`.
    async fn prepare_change(&self, run: &RunInfo, _call: Option<&Call>) -> Result<(), String> {
        self.before_change(run).await;
        Ok(())
    }

    /// A call that may have changed the world has ended. What is added here reaches the model.
    async fn after_change(&self, _run: &RunInfo, _call: &Call, _observation: &mut Observation) {}

    /// What it has saved of the files, if that is its job.
    fn snapshots(&self) -> Option<&dyn Snapshots> {
        None
    }

    /// The run has stopped.
    async fn close(&self, _run: &RunInfo) {}
}

/// The saved files of a run, from which a receipt is made and a failed attempt is taken back.
#[async_trait]
pub trait Snapshots: Send + Sync {
    /// Whether [`restore`](Self::restore) sees all that `call` can change.
    fn covers(&self, call: &Call) -> bool;

    /// The files that differ from before the run, and a sentence for each doubt about that.
    async fn changed(&self, run: &RunInfo) -> Result<(Vec<ChangedFile>, Vec<String>), String>;

    /// Words for what the run seems to have changed where nothing is saved, if anything.
    async fn unseen_changes(&self, run: &RunInfo) -> Option<String>;

    /// Takes back what the steps from `first_step` on did to the files. Gives the paths, and a line
    /// for each change that stays. After a crash it is asked again.
    async fn restore(
        &self,
        run: &RunInfo,
        first_step: u32,
    ) -> Result<(Vec<String>, Vec<String>), String>;
}
