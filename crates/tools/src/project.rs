//! Which project a workspace is part of.

use std::path::{Path, PathBuf};

/// The root of the repository that holds `workspace`, or else the workspace itself.
pub(crate) fn root(workspace: &Path) -> PathBuf {
    let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
    // A home directory under version control does not make one project of all that is in it.
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut dirs = workspace.ancestors().take_while(|dir| Some(*dir) != home.as_deref());
    let is_root = |dir: &&Path| [".git", ".hg", ".jj"].iter().any(|name| dir.join(name).exists());
    dirs.find(is_root).unwrap_or(&workspace).to_owned()
}
