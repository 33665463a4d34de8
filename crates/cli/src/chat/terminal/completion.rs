//! What `@` and `/` could become.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::chat::mentions;

const MOST_FILES: usize = 100_000;
const LONGEST_WALK: Duration = Duration::from_secs(5);
const MOST_OFFERS: usize = 12;

#[derive(Clone, PartialEq)]
pub(super) struct Offer {
    /// What replaces the word.
    pub(super) text: String,
    pub(super) about: String,
}

/// The workspace's files that are not ignored, the shortest paths first.
pub(super) fn files(workspace: &Path) -> Vec<String> {
    let began = Instant::now();
    let mut walk = ignore::WalkBuilder::new(workspace);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.build().take_while(|_| began.elapsed() < LONGEST_WALK).flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let names = files
        .filter_map(|file| Some(file.path().strip_prefix(workspace).ok()?.to_str()?.to_owned()));
    let mut names: Vec<String> =
        names.filter(|name| !name.contains(char::is_control)).take(MOST_FILES).collect();
    names.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names
}

/// Where the path of a mention that reaches the end of `typed` starts.
pub(super) fn mention(typed: &str) -> Option<usize> {
    let word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
    mentions::starts(word).next().map(|start| typed.len() - word.len() + start)
}

/// Where the word at the end of `typed` starts, and what could replace it.
pub(super) fn offers(typed: &str, files: &[String], commands: &[Offer]) -> (usize, Vec<Offer>) {
    let Some(start) = mention(typed) else {
        let fits = |offer: &&Offer| typed.starts_with('/') && offer.text.starts_with(typed);
        return (0, commands.iter().filter(fits).cloned().collect());
    };
    let wanted = typed[start..].to_lowercase();
    let mut found: Vec<_> = files
        .iter()
        .filter_map(|path| Some((rank(&path.to_lowercase(), &wanted)?, path)))
        .collect();
    found.sort_by_key(|(rank, _)| *rank);
    let offer = |(_, path): (u8, &String)| Offer {
        text: if path.contains(' ') { format!("\"{path}\"") } else { path.clone() },
        about: String::new(),
    };
    (start, found.into_iter().take(MOST_OFFERS).map(offer).collect())
}

/// The start of the name or the path is best, then any part, then the letters in order.
fn rank(path: &str, wanted: &str) -> Option<u8> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut letters = path.chars();
    match () {
        () if name.starts_with(wanted) || path.starts_with(wanted) => Some(0),
        () if path.contains(wanted) => Some(1),
        () => wanted.chars().all(|letter| letters.any(|next| next == letter)).then_some(2),
    }
}
