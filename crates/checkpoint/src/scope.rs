//! What snapshots look at, and how much of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::tree::Name;

/// How much a snapshot takes on. What lies deepest in the workspace is left out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bounds {
    /// The largest file that is saved, unless a file tool changes it: 256 MiB.
    pub file_bytes: u64,
    /// The most that one snapshot reads: 1 GiB.
    pub bytes: u64,
    /// The number of files and directories at which no new directory is entered: 250,000.
    pub entries: usize,
    /// The time after which a snapshot takes on nothing new: 10 seconds.
    pub time: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        let time = Duration::from_secs(10);
        Self { file_bytes: 256 << 20, bytes: 1 << 30, entries: 250_000, time }
    }
}

/// What snapshots look at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub(crate) bounds: Bounds,
    /// Real paths that are never entered.
    pub(crate) excluded: Vec<Name>,
}
