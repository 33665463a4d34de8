//! A copy of a directory that takes the original's place.

use std::path::{Path, PathBuf};

/// For a run in a copy, each path of the original means the same path of the copy. The user's
/// request, a build's files and an editable install may all name the original.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StandIn {
    /// The real path of the user's directory.
    pub original: PathBuf,
    /// That of its copy.
    pub copy: PathBuf,
}

impl StandIn {
    /// Has `copy` stand in for `original`.
    pub fn new(original: impl Into<PathBuf>, copy: impl Into<PathBuf>) -> Self {
        Self { original: original.into(), copy: copy.into() }
    }

    /// What the absolute `path` means.
    pub fn path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.original) {
            Ok(rest) if !path.starts_with(&self.copy) => {
                self.copy.join(rest).components().collect()
            }
            _ => path.into(),
        }
    }

    /// `text`, with the copy's path wherever it has the original's.
    pub fn text(&self, text: &str) -> String {
        let Some((original, copy)) = self.original.to_str().zip(self.copy.to_str()) else {
            return text.into();
        };
        let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        let (mut result, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices(original) {
            let end = at + original.len();
            let is_whole =
                !text[..at].ends_with(is_in_name) && !text[end..].starts_with(is_in_name);
            if is_whole && !text[at..].starts_with(copy) {
                result.extend([&text[done..at], copy]);
                done = end;
            }
        }
        result + &text[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let stand_in = StandIn::new("/a/app", "/c/app");
        let text = stand_in.text("/a/app/bin:/a/app2:/x/a/app:'/a/app'");
        assert_eq!(text, "/c/app/bin:/a/app2:/x/a/app:'/c/app'");
    }
}
