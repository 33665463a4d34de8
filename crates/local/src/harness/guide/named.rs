//! The files that a task names, rightly or wrongly.

use std::collections::BTreeSet;

use crate::harness::paths::mentions;

/// The files in a task, those with Chinese names too if spaces or punctuation set them off.
pub(super) fn in_task(task: &str) -> Vec<String> {
    let words = task.split(|c: char| !c.is_alphanumeric() && !"._-/".contains(c));
    let is_chinese = |word: &&str| {
        let (stem, end) = word.rsplit_once('.').unwrap_or_default();
        stem.ends_with(|c: char| !c.is_ascii()) && !end.is_empty() && end.is_ascii()
    };
    let has_stem =
        |path: &String| path.rsplit('/').next().is_some_and(|name| name.starts_with(|c| c != '.'));
    let paths = mentions(task).filter(has_stem).chain(words.filter(is_chinese).map(String::from));
    Vec::from_iter(BTreeSet::from_iter(paths))
}

/// The file that `path` means: itself, or the only one of that name, or else of that stem.
pub(super) fn meant<'a>(path: &str, listed: &[&'a str]) -> Option<&'a str> {
    let keys: [fn(&str) -> &str; 3] = [
        |path| path.trim_start_matches("./"),
        |path| path.rsplit('/').next().unwrap_or(path),
        |path| path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(path),
    ];
    keys.iter().find_map(|key| {
        let mut alike =
            listed.iter().filter(|file| !key(path).is_empty() && key(file) == key(path));
        alike.next().filter(|_| alike.next().is_none()).copied()
    })
}

/// `task` with `real` wherever it has `path`, and not merely a longer name that holds it.
pub(super) fn replaced(task: &str, path: &str, real: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let (mut corrected, mut done) = (String::new(), 0);
    for (at, _) in task.match_indices(path) {
        let (before, after) = (task[..at].trim_end_matches("./"), &task[at + path.len()..]);
        if !before.ends_with(|c| is_in_name(c) || "./".contains(c))
            && !after.trim_start_matches(['.', '/']).starts_with(is_in_name)
        {
            corrected.extend([&task[done..at], real]);
            done = at + path.len();
        }
    }
    corrected + &task[done..]
}
