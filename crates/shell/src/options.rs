//! What a shell was asked to allow and to forbid.

use std::path::PathBuf;

use windlass_runtime::Secrets;

/// Where a command runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Sandbox,
    Host,
}

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) workspace: PathBuf,
    pub(crate) sandbox: bool,
    pub(crate) network: bool,
    pub(crate) read_only: bool,
    /// The sandbox is to outlive this process.
    #[allow(dead_code)]
    pub(crate) detached: bool,
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) protected: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) removed_env: Vec<String>,
    pub(crate) secrets: Secrets,
}
