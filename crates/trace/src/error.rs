//! What can keep a run from being shown or replayed.

use windlass_core::RunId;

/// A failure to show or replay a run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error(transparent)]
    Journal(#[from] windlass_runtime::Error),
    #[error("run {run} has no step {step}; it has {steps}, counted from 1")]
    NoSuchStep { run: RunId, step: u32, steps: u32 },
    #[error(
        "run {run} differs at step {step}: its {request} was sent with digest {recorded}, but the \
         journal rebuilds to {rebuilt}; what is recorded before that request has changed since"
    )]
    Mismatch { run: RunId, step: u32, request: String, recorded: String, rebuilt: String },
    #[error("the debugger needs a terminal ({0}); without one, use `windlass show RUN --step N`")]
    Terminal(std::io::Error),
}
