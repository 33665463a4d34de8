//! Watching a run without steering it.

use std::path::PathBuf;

use async_trait::async_trait;
use windlass_core::{Record, RunId};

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
}

impl RunInfo {
    /// A run that is nobody's sub-agent.
    pub fn new(id: RunId, dir: impl Into<PathBuf>) -> Self {
        Self { root: id.clone(), id, dir: dir.into(), depth: 0 }
    }
}

/// Hears all that happens in a run and its sub-agents: a display, a tracer, a checkpointer.
#[async_trait]
pub trait Observer: Send + Sync + 'static {
    /// A record was journaled. This must not block.
    fn record(&self, run: &RunInfo, record: &Record);

    /// A piece of a step's reply arrived. This must not block.
    fn delta(&self, _run: &RunInfo, _delta: &Delta) {}

    /// Something is about to run that may change the world, and waits for this.
    async fn before_change(&self, _run: &RunInfo) {}

    /// The run has stopped and its tools are closed.
    async fn close(&self, _run: &RunInfo) {}
}
