//! Which real paths a run's commands may write, must leave alone, and may not read.

use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use windlass_net::HostRule;
use windlass_runtime::{Hidden, Protected, StandIn};

use super::git;
use crate::credentials::credential_stores;
use crate::layout::Layout;
use crate::limits::Limits;
use crate::lock;
use crate::options::Options;

/// A container is handed these from outside, so the kernel does not list them in it.
const HANDED_IN_SOCKETS: [&str; 3] =
    ["/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock"];

/// No path here has a symlink among its directories.
pub(super) struct Policy {
    pub(super) workspace: PathBuf,
    pub(super) read_only: bool,
    pub(super) network: bool,
    pub(super) limits: Option<Limits>,
    pub(super) domains: Vec<HostRule>,
    pub(super) writable: Vec<PathBuf>,
    /// The package caches that become writable if a person allows a host.
    pub(super) closed_caches: Vec<PathBuf>,
    pub(super) git_directory: Option<PathBuf>,
    /// Read-only, though they are in a writable tree.
    pub(super) protected: Vec<PathBuf>,
    /// Those of them that the program named, which git may not change either.
    pub(super) locked: Vec<PathBuf>,
    /// Absent, and to stay so.
    pub(super) forbidden: Vec<PathBuf>,
    pub(super) protected_globs: Protected,
    pub(super) stand_in: Option<StandIn>,
    hidden: Hidden,
    /// What stays in sight even in a hidden directory.
    needed: Vec<PathBuf>,
    /// The hidden paths as they were last found.
    covered: Mutex<Vec<PathBuf>>,
    /// Those of the host's daemons.
    pub(super) sockets: Vec<PathBuf>,
}

impl Policy {
    pub(super) fn new(options: &Options, layout: &Layout) -> io::Result<Self> {
        let workspace = options.workspace.canonicalize()?;
        let mut granted = vec![];
        for path in options.writable.iter().filter(|_| !options.read_only) {
            let made = if path.exists() { Ok(()) } else { fs::create_dir_all(path) };
            granted.push(made.and_then(|()| path.canonicalize()).map_err(|error| {
                io::Error::other(format!("can't allow writes to {}: {error}", path.display()))
            })?);
        }
        let repository = git::Repository::around(&workspace).unwrap_or_default();
        let mut writable = granted.clone();
        if !options.read_only {
            writable.extend([workspace.clone()].into_iter().chain(repository.directory.clone()));
        }
        let protected = options.protected.iter().chain(&repository.protected).flat_map(both_ends);
        let mut protected: Vec<_> = protected.chain([layout.root.join("dev")]).collect();
        protected.retain(|path| !granted.contains(path));
        protected.sort();
        protected.dedup();

        let needed: Vec<_> = writable.iter().chain([&workspace, &layout.root]).cloned().collect();
        let mut sockets = host_sockets();
        sockets.retain(|socket| !is_within(socket, &granted));
        Ok(Self {
            protected_globs: options.protected_globs.clone(),
            // The system's own directories can't be swapped.
            stand_in: options.stand_in.clone().filter(|it| !layout.root.starts_with(&it.original)),
            hidden: options.hidden.clone(),
            needed,
            covered: Mutex::default(),
            locked: options
                .protected
                .iter()
                .flat_map(both_ends)
                .filter(|it| !granted.contains(it))
                .collect(),
            closed_caches: vec![],
            git_directory: repository.directory,
            limits: Limits::of(options),
            domains: options.domains.clone(),
            forbidden: if options.read_only { vec![] } else { repository.forbidden },
            read_only: options.read_only,
            network: options.network,
            workspace,
            writable,
            protected,
            sockets,
        })
    }

    pub(super) fn protect(&mut self, path: &Path) {
        self.protected.extend(both_ends(path));
        self.locked.extend(both_ends(path));
    }

    /// The paths to cover now. A glob may match new files at any time.
    pub(super) fn find_hidden(&self) -> Vec<PathBuf> {
        let paths = self.hidden.paths().into_iter().filter(|path| path.exists());
        let paths: Vec<_> = paths.flat_map(|path| all_but(resolve(&path), &self.needed)).collect();
        lock(&self.covered).clone_from(&paths);
        paths
    }

    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        is_within(path, &lock(&self.covered))
    }

    pub(super) fn holds_hidden(&self, tree: &Path) -> bool {
        lock(&self.covered).iter().any(|path| path.starts_with(tree))
    }

    /// Whether commands that have namespaces find a part of the copy at `path`, and not the file.
    pub(super) fn is_replaced(&self, path: &Path) -> bool {
        self.stand_in.as_ref().is_some_and(|StandIn { original, copy, .. }| {
            let is_kept = |tree: &PathBuf| tree.starts_with(original) && path.starts_with(tree);
            path.starts_with(original)
                && !self.writable.iter().chain([copy, &original.join(".git")]).any(is_kept)
        })
    }

    /// The workspace may be the home directory, whose credential stores are no part of a project.
    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace) && !is_within(path, &credential_stores())
    }

    /// Whether a command could make, remove or rename `path`, if nothing guarded it.
    pub(super) fn is_exposed(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| is_within(parent, &self.writable))
    }
}

/// A symlink is guarded as well as its target, or it could be pointed elsewhere.
fn both_ends(path: impl AsRef<Path>) -> [PathBuf; 2] {
    [resolve_parent(path.as_ref()), resolve(path.as_ref())]
}

pub(super) fn is_within(path: &Path, trees: &[PathBuf]) -> bool {
    trees.iter().any(|tree| path.starts_with(tree))
}

/// The fewest trees that cover all of `tree` except `holes`.
pub(super) fn all_but(tree: PathBuf, holes: &[PathBuf]) -> Vec<PathBuf> {
    if holes.contains(&tree) {
        vec![]
    } else if holes.iter().any(|hole| hole.starts_with(&tree)) {
        let entries = fs::read_dir(tree).into_iter().flatten().flatten();
        let entries = entries.filter(|entry| entry.file_type().is_ok_and(|is| !is.is_symlink()));
        entries.flat_map(|entry| all_but(entry.path(), holes)).collect()
    } else {
        vec![tree]
    }
}

/// `path` with its symlinks followed, as far as it exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    // One call tells that a path is absent, where `canonicalize` makes one for each directory.
    if path.symlink_metadata().is_err() {
        return resolve_parent(path);
    }
    path.canonicalize().unwrap_or_else(|error| match path.read_link() {
        // A loop of links fails in another way, so this ends.
        Ok(target) if error.kind() == io::ErrorKind::NotFound => {
            resolve(&path.parent().unwrap_or(path).join(target))
        }
        _ => resolve_parent(path),
    })
}

pub(super) fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent().map(resolve), path.components().next_back()) {
        (Some(parent), Some(Component::ParentDir)) => parent.parent().unwrap_or(&parent).into(),
        (Some(parent), Some(name)) => parent.join(name),
        _ => path.into(),
    }
}

/// A read-only mount does not stop a connection, and Landlock does only since Linux 7.1.
fn host_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut bound: Vec<_> =
        table.lines().filter_map(|row| Some(&row[row.find(" /")? + 1..])).collect();
    bound.extend(HANDED_IN_SOCKETS);
    bound.sort_unstable();
    bound.dedup();
    let real = bound.into_iter().filter_map(|path| fs::canonicalize(path).ok());
    real.filter(|path| path.metadata().is_ok_and(|is| is.file_type().is_socket())).collect()
}
