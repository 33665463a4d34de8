//! Why a runner would not begin an operation.

use windlass_core::RunId;

use crate::Error;

/// Why an operation was not begun.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum RunnerError {
    #[error(transparent)]
    Journal(#[from] Error),
    #[error("run {0} has moved on")]
    Superseded(RunId),
    #[error("the journal of run {0} lacks records here; all workers must share one WINDLASS_HOME")]
    Behind(RunId),
    #[error("{0} is not offered here; give all workers the same tools and options")]
    Lacks(String),
}
