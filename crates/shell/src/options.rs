//! What a shell was asked to allow and to forbid.

use std::path::PathBuf;

use windlass_net::HostRule;
use windlass_runtime::{Hidden, Protected, Secrets, StandIn};

/// Where a command runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Sandbox,
    /// A second sandbox, for a command that must change nothing. It has no network and no jobs.
    ReadOnly,
    Host,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) workspace: PathBuf,
    pub(crate) sandbox: bool,
    pub(crate) network: bool,
    pub(crate) domains: Vec<HostRule>,
    pub(crate) read_only: bool,
    /// The sandbox is to outlive this process.
    pub(crate) detached: bool,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    /// Protected, except from git.
    pub(crate) versioned: Vec<PathBuf>,
    pub(crate) protected_globs: Protected,
    pub(crate) hidden: Hidden,
    pub(crate) stand_in: Option<StandIn>,
    pub(crate) max_memory: Option<u64>,
    pub(crate) max_processes: Option<u64>,
    pub(crate) min_free_disk: Option<u64>,
    pub(crate) removed_env: Vec<String>,
    pub(crate) secrets: Secrets,
}
