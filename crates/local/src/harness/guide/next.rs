//! The verdict that each part of the course gives.

use windlass_core::Block;

/// What one part of the course says about the next step.
pub(super) enum Next {
    /// These calls, or this report, are the reply.
    Step(Vec<Block>),
    /// The notes hold all that there is to learn.
    Answer,
    /// The course does not fit, so the model chooses.
    Menu,
}
