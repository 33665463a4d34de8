//! Git's ignore rules, applied directory by directory.
//!
//! The `ignore` crate's own walker hides what it skips, and a rewind must know that: a file that
//! was skipped is not a file that was absent.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// The rules in force in one directory: its own, then those from above.
#[derive(Clone, Default)]
pub(crate) struct Ignores(Option<Rc<(Gitignore, Ignores)>>);

impl Ignores {
    /// The rules that reach `workspace` from the repository around it.
    pub(crate) fn above(workspace: &Path) -> Self {
        let Some(height) = workspace.ancestors().position(|dir| dir.join(".git").exists()) else {
            return Self::default();
        };
        let dirs: Vec<&Path> = workspace.ancestors().take(height + 1).collect();
        let top = dirs[height];
        let mut rules = Self::default()
            .and(GitignoreBuilder::new(top).build_global().0)
            .and_file(top, git_directory(top).join("info/exclude"));
        for pair in dirs.windows(2).rev() {
            rules = rules.within(pair[1]);
            // A workspace that is itself ignored is no part of that repository.
            if rules.hide(pair[0], true) {
                return Self::default();
            }
        }
        rules
    }

    pub(crate) fn within(self, dir: &Path) -> Self {
        self.and_file(dir, ".gitignore")
    }

    fn and_file(self, dir: &Path, name: impl AsRef<Path>) -> Self {
        let path = dir.join(name);
        // Opening a pipe of that name would never return.
        if !path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() < 1 << 20) {
            return self;
        }
        let mut builder = GitignoreBuilder::new(dir);
        builder.add(path);
        self.and(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    fn and(self, rules: Gitignore) -> Self {
        if rules.is_empty() { self } else { Self(Some(Rc::new((rules, self)))) }
    }

    pub(crate) fn hide(&self, path: &Path, is_dir: bool) -> bool {
        let levels = std::iter::successors(self.0.as_deref(), |(_, above)| above.0.as_deref());
        let mut verdicts = levels.map(|(rules, _)| rules.matched(path, is_dir));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// What the worktrees of the repository at `top` share. In a linked one, `.git` is a file.
fn git_directory(top: &Path) -> PathBuf {
    let named_in = |file: PathBuf| {
        file.metadata().ok().filter(|is| is.is_file() && is.len() < 8192)?;
        let text = std::fs::read_to_string(&file).ok()?;
        Some(file.with_file_name(text.trim_start_matches("gitdir:").trim()))
    };
    let own = named_in(top.join(".git")).unwrap_or_else(|| top.join(".git"));
    named_in(own.join("commondir")).unwrap_or(own)
}
