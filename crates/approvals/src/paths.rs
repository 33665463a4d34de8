//! Where a path in a call or a command leads.

use std::path::{Component, Path, PathBuf};

use crate::word::Word;

/// Linux opens no longer path.
pub(crate) const MOST_BYTES: usize = 4096;

/// The path that `word` names for a command that runs in `dir`, if that can be told.
pub(crate) fn from(dir: Option<&Path>, word: &Word) -> Option<PathBuf> {
    let (head, rest) = word.text.split_once('/').unwrap_or((&word.text, ""));
    let base = match head {
        "~" | "$HOME" | "${HOME}" => std::env::home_dir()?,
        "$PWD" | "${PWD}" | "$(pwd)" | "`pwd`" => dir?.to_owned(),
        _ if word.open_at.is_some() => return None,
        "" if !word.text.is_empty() => PathBuf::from("/"),
        _ => dir?.join(head),
    };
    let path = tidy(&base.join(rest.trim_start_matches('/')));
    (!rest.contains(['$', '`']) && path.as_os_str().len() <= MOST_BYTES).then_some(path)
}

/// `path` without `.` and `..`, going by its text alone.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            Component::CurDir => {}
            part => tidy.push(part),
        }
    }
    tidy
}

/// `path` with its links followed, also where they lead to something that does not exist yet.
pub(crate) fn real(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    // As many links as Linux itself follows.
    for _ in 0..40 {
        let Some(last) = path.ancestors().find(|above| above.symlink_metadata().is_ok()) else {
            break;
        };
        let rest = path.strip_prefix(last).unwrap_or(Path::new(""));
        path = match (last.canonicalize(), last.read_link(), last.parent()) {
            (Ok(real), ..) if rest.components().all(|c| c != Component::ParentDir) => {
                return tidy(&real.join(rest));
            }
            (Ok(real), ..) => tidy(&real.join(rest)),
            (_, Ok(target), Some(dir)) => {
                dir.join(target).components().chain(rest.components()).collect()
            }
            _ => break,
        };
    }
    tidy(&path)
}

/// `path` with a leading `~` replaced by the home directory.
pub(crate) fn at_home(path: &str) -> PathBuf {
    let inside = Path::new(path).strip_prefix("~").ok().zip(std::env::home_dir());
    inside.map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
