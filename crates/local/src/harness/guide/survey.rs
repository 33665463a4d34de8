//! The reading that the harness does for the model: the likeliest files, and a search of the rest.

use std::collections::BTreeSet;

use serde_json::json;
use windlass_core::Block;

use super::words::has_more;
use super::{Notes, words};

/// A workspace with no more files than this is read whole.
const SMALL_WORKSPACE: usize = 8;
const LIKELIEST_FILES: usize = 3;
const LINES: usize = 40;
const MOST_SEARCHES: usize = 2;
/// A word on more of a file's first lines than this would match all through it.
const RARE: usize = 2;
const NOT_TEXT: [&str; 12] =
    ["db", "sqlite", "sqlite3", "png", "jpg", "jpeg", "gif", "webp", "pdf", "zip", "gz", "pyc"];

/// The calls that are still to be made, if any.
pub(super) fn next(notes: &Notes) -> Option<Vec<Block>> {
    let rounds = [("read_file", reads as fn(&Notes) -> _), ("search_files", searches)];
    rounds.into_iter().find_map(|(tool, arguments)| {
        let is_due = notes.has_untried(tool);
        let calls: Vec<_> =
            arguments(notes).into_iter().map(|args| Block::call(tool, args)).collect();
        (is_due && !calls.is_empty()).then_some(calls)
    })
}

/// Whether the survey has covered the whole workspace, or else every file that the task names.
pub(super) fn is_complete(notes: &Notes) -> bool {
    let files = notes.files();
    let has_named = notes.named.iter().all(|path| files.contains_key(path.as_str()));
    !files.is_empty() && (is_small(notes) || (has_named && !notes.named.is_empty()))
}

fn is_small(notes: &Notes) -> bool {
    notes.is_all_listed && texts(notes).len() <= SMALL_WORKSPACE
}

/// Dot files are left out, as they often hold keys.
fn texts<'a>(notes: &Notes<'a>) -> Vec<&'a str> {
    let is_text = |path: &&str| {
        !path.split('/').any(|part| part.starts_with('.'))
            && !path.rsplit_once('.').is_some_and(|(_, end)| NOT_TEXT.contains(&end))
    };
    notes.listed.iter().copied().filter(is_text).collect()
}

fn reads(notes: &Notes) -> Vec<serde_json::Value> {
    let mut paths = texts(notes);
    // A listing leaves out ignored files, so one that is named may be there all the same.
    let unlisted = notes.named.iter().map(String::as_str).filter(|path| !paths.contains(path));
    paths.extend(unlisted.take(LIKELIEST_FILES).collect::<Vec<_>>());
    if !is_small(notes) {
        paths.retain(|path| notes.relevance(path, "") > 0);
        paths.sort_by_key(|path| std::cmp::Reverse(notes.relevance(path, "")));
        paths.truncate(LIKELIEST_FILES);
    }
    paths.into_iter().map(|path| json!({"path": path, "limit": LINES})).collect()
}

/// A search of each file that was cut short, for the task's words that are rare in it.
fn searches(notes: &Notes) -> Vec<serde_json::Value> {
    let cut = notes.ranked_files().into_iter().filter(|(_, text)| has_more(text));
    let in_files = cut.filter_map(|(path, text)| {
        let is_log = path.contains("log");
        let words = if is_log { words::with_trouble(&notes.words) } else { notes.words.clone() };
        let text = text.to_lowercase();
        let is_rare =
            |word: &&String| text.lines().filter(|line| line.contains(*word)).count() <= RARE;
        Some(json!({"pattern": any_of(words.iter().filter(is_rare))?, "path": path}))
    });
    // Over a whole project, only an identifier or a number is rare enough.
    let is_name = |word: &&String| word.contains(|c: char| c == '_' || c.is_ascii_digit());
    let everywhere = any_of(notes.words.iter().filter(is_name)).filter(|_| !is_complete(notes));
    in_files
        .take(MOST_SEARCHES)
        .chain(everywhere.map(|pattern| json!({"pattern": pattern})))
        .collect()
}

fn any_of<'a>(words: impl Iterator<Item = &'a String>) -> Option<String> {
    let words: BTreeSet<_> = words.map(String::as_str).collect();
    (!words.is_empty()).then(|| format!("(?i){}", Vec::from_iter(words).join("|")))
}
