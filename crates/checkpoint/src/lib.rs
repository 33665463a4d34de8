//! Snapshots of a run's workspace: see what the run changed, and take it back.
//!
//! [`Checkpoints`] is the observer that takes them. [`History`] turns them into diffs, and
//! [`Rewind`] restores the files of an earlier step. They are kept in the run's own directory, so
//! removing a run frees them. `docs/checkpoints.md` says what is covered.

mod blob;
mod diff;
mod error;
mod history;
mod ignores;
mod log;
mod observer;
mod packs;
mod plan;
mod recorder;
mod restore;
mod rewind;
mod scan;
mod scope;
mod tree;
mod worker;

pub use error::Error;
pub use history::History;
pub use observer::Checkpoints;
pub use plan::Action;
pub use rewind::Rewind;
pub use scope::Bounds;
