//! The paths that no tool or command may change.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{GlobError, PathGlob};

/// Programs fill these as they go, so a wildcard that reached into them would break ordinary work.
const GENERATED: [&str; 4] = [".git", "__pycache__", "node_modules", ".venv"];

/// What is kept as it is, by the file tools and by commands alike.
#[derive(Clone, Debug, Default)]
pub struct Protected(Vec<PathGlob>);

impl Protected {
    /// Also protects what `pattern` covers, read from `workspace` as a [`PathGlob`] is.
    pub fn and(mut self, workspace: impl AsRef<Path>, pattern: &str) -> Result<Self, GlobError> {
        PathGlob::new(&workspace, pattern)?;
        // All that is in a directory is the directory, which one mount can guard.
        let pattern = match pattern.strip_suffix("/**").or(pattern.strip_suffix("/**/*")) {
            Some(dir) if dir.starts_with(['/', '~']) => dir.into(),
            Some(dir) => format!("./{dir}"),
            None => pattern.into(),
        };
        self.0.push(PathGlob::new(workspace, &pattern)?);
        Ok(self)
    }

    /// Whether nothing is protected.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this absolute path is protected. Links in it are not followed.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|glob| glob.covers(path))
    }

    /// The outermost paths that match now, and where those that are links lead. This may block.
    pub fn existing(&self) -> Vec<PathBuf> {
        let mut found: Vec<_> = self.0.iter().flat_map(|glob| glob.find(is_searched)).collect();
        let targets: Vec<_> = found.iter().filter_map(|path| path.canonicalize().ok()).collect();
        found.extend(targets);
        found.sort();
        found.dedup_by(|inner, outer| inner.starts_with(outer));
        found
    }

    /// All but the directories at and below those.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut paths) = (vec![], self.existing());
        while let Some(path) = paths.pop() {
            if !path.symlink_metadata().is_ok_and(|is| is.is_dir()) {
                files.push(path);
                continue;
            }
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            paths.extend(entries.map(|entry| entry.path()).filter(|path| is_searched(path)));
        }
        files
    }
}

fn is_searched(dir: &Path) -> bool {
    !GENERATED.iter().any(|name| dir.ends_with(name))
}
