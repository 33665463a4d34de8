//! The paths that no tool or command may read, and the globs that name them.

use std::fs;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

/// A glob over paths, read as in `.gitignore`. A match covers everything under it.
///
/// Without a slash it is a name at any depth of the workspace. With one it starts at the
/// workspace, unless it starts with `/` or `~/`.
#[derive(Clone, Debug)]
pub struct PathGlob {
    /// The real path of the part before any wildcard.
    base: PathBuf,
    /// The other part, and how many directories deep it can reach.
    rest: Option<(GlobMatcher, usize)>,
    /// Where the glob leads if it is read as a plain path, which may be through a link.
    literal: PathBuf,
}

/// A pattern that is no glob.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{pattern}` is not a glob such as `*.pem` or `config/secrets/**`: {why}")]
pub struct GlobError {
    pattern: String,
    why: String,
}

impl PathGlob {
    /// Reads `pattern` from `workspace`.
    pub fn new(workspace: impl AsRef<Path>, pattern: &str) -> Result<Self, GlobError> {
        let error = |why: String| GlobError { pattern: pattern.into(), why };
        if pattern.trim().is_empty() || pattern.starts_with('!') {
            return Err(error("it is empty or negated".into()));
        }
        let at_home = Path::new(pattern).strip_prefix("~").ok().zip(std::env::home_dir());
        let is_name = at_home.is_none()
            && !pattern.trim_end_matches('/').contains('/')
            && Path::new(pattern).file_name().is_some();
        let (path, start) = at_home.unwrap_or((Path::new(pattern), workspace.as_ref().into()));
        let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        let plain =
            parts.iter().take_while(|part| !is_name && !part.contains(['*', '?', '[', '{']));
        let base: PathBuf = plain.map(|part| &**part).collect();
        let rest = parts[base.iter().count()..].join("/");
        let rest = if is_name { format!("**/{rest}") } else { rest };
        let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() + 1 };
        let glob = GlobBuilder::new(&rest).literal_separator(true).build();
        let glob = glob.map_err(|wrong| error(wrong.kind().to_string()))?;
        Ok(Self {
            base: real(&start.join(base)),
            rest: (!rest.is_empty()).then(|| (glob.compile_matcher(), depth)),
            literal: real(&start.join(path)),
        })
    }

    /// Whether the glob matches `path`, or a directory that it is in.
    pub fn covers(&self, path: &Path) -> bool {
        let matches = |(glob, _): &(GlobMatcher, usize)| {
            let below = path.strip_prefix(&self.base).into_iter().flat_map(Path::ancestors);
            below.filter(|part| part.file_name().is_some()).any(|part| glob.is_match(part))
        };
        path.starts_with(&self.literal) || self.rest.as_ref().is_some_and(matches)
    }

    /// The real paths of the outermost files and directories that it matches now. This may block.
    pub fn existing(&self) -> Vec<PathBuf> {
        let found = self.find(|_| true).into_iter().filter_map(|path| path.canonicalize().ok());
        let mut found: Vec<_> = found.collect();
        found.sort();
        found.dedup();
        found
    }

    /// The outermost matches, in the directories that are `searched`. Links are not followed.
    pub(crate) fn find(&self, searched: fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut found = Vec::from_iter(self.literal.canonicalize());
        let mut dirs = Vec::from_iter(self.rest.as_ref().map(|rest| (self.base.clone(), rest.1)));
        while let Some((dir, depth)) = dirs.pop() {
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                let (path, is_dir) = (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
                if self.covers(&path) {
                    found.push(path);
                } else if depth > 1 && is_dir && searched(&path) {
                    dirs.push((path, depth - 1));
                }
            }
        }
        found
    }

    fn may_reach_into(&self, dir: &Path) -> bool {
        self.literal.starts_with(dir)
            || (self.rest.is_some() && (self.base.starts_with(dir) || dir.starts_with(&self.base)))
    }
}

/// What is kept from the file tools and from commands alike.
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    always: Vec<PathBuf>,
    defaults: Vec<PathBuf>,
    globs: Vec<PathGlob>,
    revealed: Vec<PathGlob>,
    exceptions: Vec<PathBuf>,
}

impl Hidden {
    /// Hides this absolute path, whatever is revealed.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.always.push(real(path.as_ref()));
        self
    }

    /// Hides this absolute path, except for what is revealed.
    pub fn by_default(mut self, path: impl AsRef<Path>) -> Self {
        if !self.defaults.iter().any(|known| known == path.as_ref()) {
            self.defaults.push(real(path.as_ref()));
        }
        self
    }

    /// Leaves this absolute path out of what is hidden by default. Its secrets are still masked.
    pub fn except(mut self, path: impl AsRef<Path>) -> Self {
        self.exceptions.push(real(path.as_ref()));
        self
    }

    /// Hides what `glob` covers, whatever is revealed.
    pub fn hide(mut self, glob: PathGlob) -> Self {
        self.globs.push(glob);
        self
    }

    /// Lifts the default hiding of what `glob` covers.
    pub fn reveal(mut self, glob: PathGlob) -> Self {
        self.revealed.push(glob);
        self
    }

    /// Whether this absolute path is hidden. Links in it are not followed.
    pub fn is_hidden(&self, path: &Path) -> bool {
        // A walk asks this of every file, and bytes compare far faster than components.
        let bytes = path.as_os_str().as_encoded_bytes();
        let holds = |dir: &PathBuf| {
            bytes.starts_with(dir.as_os_str().as_encoded_bytes()) && path.starts_with(dir)
        };
        self.always.iter().any(holds)
            || self.globs.iter().any(|glob| glob.covers(path))
            || (self.defaults.iter().any(holds)
                && !self.is_revealed(path)
                && !self.exceptions.iter().any(holds))
    }

    /// Whether the user has lifted the default hiding of this absolute path.
    pub fn is_revealed(&self, path: &Path) -> bool {
        self.revealed.iter().any(|glob| glob.covers(path))
    }

    /// The paths to cover now, of which only a glob's matches are sure to exist. This may block.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = self.always.clone();
        paths.extend(self.globs.iter().flat_map(PathGlob::existing));
        let mut defaults = self.defaults.clone();
        while let Some(path) = defaults.pop() {
            let is_mixed = !path.is_symlink()
                && (self.revealed.iter().any(|revealed| revealed.may_reach_into(&path))
                    || self.exceptions.iter().any(|exception| exception.starts_with(&path)));
            match is_mixed.then(|| fs::read_dir(&path)) {
                _ if self.is_revealed(&path) || self.exceptions.contains(&path) => {}
                Some(Ok(entries)) => defaults.extend(entries.flatten().map(|entry| entry.path())),
                _ => paths.push(path),
            }
        }
        paths.sort();
        paths.dedup();
        paths
    }
}

/// `path` with the links followed in as much of it as exists.
fn real(path: &Path) -> PathBuf {
    let found = path.symlink_metadata().and_then(|_| path.canonicalize());
    found.unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => real(parent).join(name),
        None => path.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree() -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("w[1]");
        for file in ["a.pem", "x/b.pem", "x/keys/c", "keys/d", "keys/e"] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        (dir, root)
    }

    #[test]
    fn a_glob_covers_the_same_paths_that_it_lists() {
        let (_dir, root) = tree();
        let cases: [(&str, &[&str]); 6] = [
            ("*.pem", &["a.pem", "x/b.pem"]),
            ("./*.pem", &["a.pem"]),
            ("keys/", &["keys", "x/keys"]),
            ("x/keys", &["x/keys"]),
            ("keys/**", &["keys/d", "keys/e"]),
            ("*/{b.pem,d}", &["keys/d", "x/b.pem"]),
        ];
        for (pattern, expected) in cases {
            let glob = PathGlob::new(&root, pattern).unwrap();
            let expected: Vec<_> = expected.iter().map(|path| root.join(path)).collect();
            assert_eq!(glob.existing(), expected, "{pattern}");
            assert!(expected.iter().all(|path| glob.covers(&path.join("below"))));
            assert!(!glob.covers(&root.join("x")));
        }
        assert!(PathGlob::new(&root, "a[").is_err() && PathGlob::new(&root, "").is_err());
    }

    #[test]
    fn revealing_lifts_only_a_default() {
        let (_dir, root) = tree();
        let glob = |pattern| PathGlob::new(&root, pattern).unwrap();
        let hidden = Hidden::default().by_default(root.join("keys")).hide(glob("a.pem"));
        let hidden = hidden.reveal(glob("keys/d")).reveal(glob("a.pem"));
        assert_eq!(hidden.paths(), [root.join("a.pem"), root.join("keys/e")]);
        let is_hidden = |path| hidden.is_hidden(&root.join(path));
        assert_eq!(["a.pem", "keys/d", "keys/e"].map(is_hidden), [true, false, true]);
    }
}
