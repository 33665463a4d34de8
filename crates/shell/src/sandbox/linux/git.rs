//! What `git commit` must write, and which of git's files could run code outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

/// Submodules have submodules, under names with slashes in them.
const MAX_DEPTH: usize = 6;

#[derive(Default)]
pub(super) struct Repository {
    /// Holds the objects and references. For a linked worktree it is in another tree.
    pub(super) directory: Option<PathBuf>,
    pub(super) protected: Vec<PathBuf>,
    /// Git fails on a placeholder under these names.
    pub(super) forbidden: Vec<PathBuf>,
}

impl Repository {
    /// The repository that `workspace` is in.
    pub(super) fn around(workspace: &Path) -> Option<Self> {
        let mut entries = workspace.ancestors().map(|tree| tree.join(".git"));
        let entry = entries.find(|entry| entry.is_file() || is_git_directory(entry))?;
        let mut repository = Self::default();
        if entry.symlink_metadata().ok()?.is_dir() {
            repository.directory = Some(entry);
        } else {
            repository.directory = genuine_target(&entry);
            // One that is not to be trusted may still be in the workspace.
            let target = pointer(&entry).or_else(|| entry.canonicalize().ok());
            if let Some(target) = target.filter(|target| is_git_directory(target)) {
                repository.guard(&target, 0);
            }
            repository.protected.push(entry);
        }
        if let Some(directory) = repository.directory.clone() {
            repository.guard(&directory, 0);
        }
        Some(repository)
    }

    fn guard(&mut self, directory: &Path, depth: usize) {
        if depth > MAX_DEPTH || directory.join("gitdir").exists() && depth == 0 {
            return;
        }
        if depth > 0 && !is_git_directory(directory) {
            return subdirectories(directory).for_each(|inner| self.guard(&inner, depth + 1));
        }
        self.protected.extend(["hooks", "config"].map(|name| directory.join(name)));
        let config = fs::read_to_string(directory.join("config")).unwrap_or_default();
        let has_worktree_config = config.to_lowercase().contains("worktreeconfig");
        self.freeze(directory.join("commondir"));
        for tree in subdirectories(&directory.join("worktrees")).chain([directory.into()]) {
            if has_worktree_config {
                self.freeze(tree.join("config.worktree"));
            }
            if tree != directory {
                let links = ["commondir", "gitdir"].map(|name| tree.join(name));
                self.protected.extend(links.into_iter().filter(|link| link.exists()));
            }
        }
        subdirectories(&directory.join("modules")).for_each(|inner| self.guard(&inner, depth + 1));
    }

    fn freeze(&mut self, file: PathBuf) {
        if file.exists() { self.protected.push(file) } else { self.forbidden.push(file) }
    }
}

/// One that can't be looked into counts, so that `chmod` does not take its guards away.
fn is_git_directory(path: &Path) -> bool {
    path.is_dir() && path.join("HEAD").try_exists().unwrap_or(true)
}

/// A repository is untrusted, so its `.git` file opens a directory only if git could have put it
/// there: a worktree that points back, or a submodule of an enclosing repository.
fn genuine_target(entry: &Path) -> Option<PathBuf> {
    let target = pointer(entry)?;
    if pointer(&target.join("gitdir")).as_deref() == Some(entry) {
        let common = target.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        return is_git_directory(common).then(|| common.into());
    }
    let mut enclosing = entry.ancestors().skip(2);
    enclosing.any(|tree| target.starts_with(tree.join(".git/modules"))).then_some(target)
}

/// The path that a file such as `.git` holds.
fn pointer(file: &Path) -> Option<PathBuf> {
    file.metadata().ok().filter(|is| is.is_file() && is.len() < 8192)?;
    let text = fs::read_to_string(file).ok()?;
    file.parent()?.join(text.trim_start_matches("gitdir:").trim()).canonicalize().ok()
}

fn subdirectories(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|is| is.is_dir())).map(|entry| entry.path())
}

/// What could run a program in the git directory `directory`, or lead git to another that does.
pub(super) fn guarded_paths(directory: &Path) -> Vec<PathBuf> {
    let worktrees = subdirectories(&directory.join("worktrees"));
    let mut paths: Vec<_> = worktrees.map(|tree| tree.join("config.worktree")).collect();
    paths.extend(["config", "config.worktree", "hooks"].map(|name| directory.join(name)));
    if !directory.parent().is_some_and(|parent| parent.ends_with("worktrees")) {
        paths.push(directory.join("commondir"));
    }
    paths
}

/// The git directories of the repositories near the top of `workspace`. Deeper ones, and those
/// among installed packages, are learnt of when git saves a setting in them.
pub(super) fn nested_directories(workspace: &Path) -> Vec<PathBuf> {
    const MAX_SEARCHED: usize = 500;
    let (mut trees, mut next) = (vec![workspace.to_owned()], 0);
    while let Some(tree) = trees.get(next).filter(|_| trees.len() < MAX_SEARCHED) {
        let is_searched = |it: &PathBuf| !it.ends_with(".git") && !it.ends_with("node_modules");
        let inner = subdirectories(tree).filter(is_searched);
        trees.extend(inner.take(MAX_SEARCHED));
        next += 1;
    }
    trees.iter().map(|tree| tree.join(".git")).filter(|it| is_git_directory(it)).collect()
}
