//! A keeper's directories, as this process and as commands know them.

use std::path::PathBuf;
use std::{fs, io};

/// A directory under its two names.
#[derive(Clone)]
pub(crate) struct Shared {
    /// For this process.
    pub(crate) outside: PathBuf,
    /// For commands.
    pub(crate) inside: PathBuf,
}

/// A keeper's own directories.
#[derive(Clone)]
pub(crate) struct Layout {
    /// Holds the others, and goes with the keeper.
    pub(crate) root: PathBuf,
    /// The private temporary directory.
    pub(crate) tmp: Shared,
    /// Holds a named pipe for each command's output. Commands can't add or replace a file here.
    pub(crate) pipes: Shared,
}

impl Layout {
    pub(crate) fn create(root: PathBuf) -> io::Result<Self> {
        let create = |name| {
            let path = root.join(name);
            fs::create_dir_all(&path).map(|()| Shared { outside: path.clone(), inside: path })
        };
        Ok(Self { tmp: create("tmp")?, pipes: create("dev/windlass")?, root })
    }
}
