//! Snapshots of a run's workspace: see what the run changed, and take it back.
//!
//! [`Checkpoints`] is the observer that takes them. [`History`] turns them into diffs, and
//! [`Rewind`] restores the files of an earlier step. They are kept in the run's own directory, so
//! removing a run frees them. `docs/checkpoints.md` says what is covered.

mod blob;
mod change;
mod concurrent;
mod coverage;
mod diff;
mod error;
mod history;
mod ignores;
mod log;
mod losses;
mod observer;
mod packs;
mod patch;
mod plan;
mod preview;
mod recorder;
mod reflog;
mod restore;
mod rewind;
mod scan;
mod scope;
mod stat;
mod tree;
mod watcher;
mod worker;

pub use diff::DiffOptions;
pub use error::Error;
pub use history::History;
pub use observer::Checkpoints;
pub use plan::Action;
pub use rewind::Rewind;
pub use scope::Bounds;
