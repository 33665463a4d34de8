//! Snapshots of a run's workspace: see what the run changed, and take it back.
//!
//! [`Checkpoints`] is the observer that takes them. [`History`] turns them into diffs, and
//! [`Rewind`] restores the files of an earlier step. They are kept in the run's own directory, so
//! removing a run frees them. `docs/checkpoints.md` says what is covered.
//!
//! A [`WorkingCopy`] keeps a run away from the workspace until a [`Merge`], and [`Protection`] keeps
//! some paths as they are. `docs/isolation.md` describes those.

mod blob;
mod change;
mod concurrent;
mod coverage;
mod diff;
mod error;
mod history;
mod ignores;
mod isolation;
mod log;
mod losses;
mod observer;
mod packs;
mod patch;
mod plan;
mod preview;
mod protection;
mod recorder;
mod reflog;
mod restore;
mod rewind;
mod scan;
mod scope;
mod stat;
mod tree;
mod version;
mod watcher;
mod worker;

pub use diff::DiffOptions;
pub use error::Error;
pub use history::History;
pub use isolation::{Merge, WorkingCopy};
pub use observer::Checkpoints;
pub use plan::Action;
pub use protection::Protection;
pub use rewind::Rewind;
pub use scope::Bounds;
