//! Agents that each work in a copy of the workspace: sub-agents, and attempts side by side.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_core::{Call, Observation, Record, RunId};

use crate::parts::Parts;
use crate::{Delta, Observer, RunInfo};

/// Makes the copies, and the agents whose tools work in them. An error is a sentence for a model.
#[async_trait]
pub trait Isolation: Send + Sync + 'static {
    /// The agent of `run`, in its copy, which is made if it is not there. `task` picks what is
    /// remembered.
    async fn enter(&self, run: &RunId, task: &str) -> Result<Apart, String>;

    /// Ends what was started for `run`. Its copy stays.
    async fn leave(&self, run: &RunId);

    /// Brings what `run` has changed into the workspace, and says what that was.
    async fn merge(&self, run: &RunId) -> Result<String, String>;
}

/// An agent with a sandbox, jobs and checkpoints of its own, to which its run is a whole run.
pub struct Apart(pub(crate) Arc<Parts>);

/// An observer of the user's, to which such a run is a part of the one that the user started.
pub(crate) struct Outer(pub(crate) Arc<dyn Observer>);

fn as_part(run: &RunInfo) -> RunInfo {
    RunInfo { root: run.id.root(), depth: run.id.depth(), ..run.clone() }
}

#[async_trait]
impl Observer for Outer {
    fn record(&self, run: &RunInfo, record: &Record) {
        self.0.record(&as_part(run), record);
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        self.0.delta(&as_part(run), delta);
    }

    async fn prepare_change(&self, run: &RunInfo, call: Option<&Call>) -> Result<(), String> {
        self.0.prepare_change(&as_part(run), call).await
    }

    async fn after_change(&self, run: &RunInfo, call: &Call, observation: &mut Observation) {
        self.0.after_change(&as_part(run), call, observation).await;
    }

    async fn close(&self, run: &RunInfo) {
        self.0.close(&as_part(run)).await;
    }
}
