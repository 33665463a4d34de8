//! The one way to get between a request and its execution.

use async_trait::async_trait;
use windlass_core::{Call, Decision, Observation};

use crate::RunInfo;

/// Sees each call before it runs and its observation afterwards. What it decides is journaled.
///
/// All of an agent's middleware sees a call, in the order in which it was added, before a person
/// is asked: a later denial beats an earlier question. It applies to sub-agents too.
#[async_trait]
pub trait Middleware: Send + Sync + 'static {
    /// Its name in the journal.
    fn name(&self) -> &str;

    /// Judges a call whose arguments fit the tool's schema.
    async fn before(&self, _call: &Call, _run: &RunInfo) -> Decision {
        Decision::Allow
    }

    /// May rewrite the observation of a call that ran, before it is cut to size or stored.
    async fn after(&self, _call: &Call, _observation: &mut Observation, _run: &RunInfo) {}
}
