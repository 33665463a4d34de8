//! `@path` in a message. The model opens text files itself; pictures are attached.

use std::path::{Path, PathBuf};

pub(super) const PICTURES: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

/// Where each mention's path starts. Chinese puts no space before the `@`; an address has a letter.
pub(super) fn starts(text: &str) -> impl Iterator<Item = usize> {
    let is_mention = |at: &usize| !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric());
    text.match_indices('@').map(|(at, _)| at).filter(is_mention).map(|at| at + 1)
}

/// The picture files that `text` mentions.
pub(super) fn pictures(text: &str, workspace: &Path) -> Vec<PathBuf> {
    let picture = |start: usize| {
        let rest = windlass_core::text::head(&text[start..], 4096);
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        }?;
        // Words or a full stop may follow with no space, so the name ends at its extension.
        let lower = word.to_ascii_lowercase();
        let ends = PICTURES.iter().filter_map(|kind| Some(lower.rfind(kind)? + kind.len()));
        ends.map(|end| workspace.join(&word[..end])).find(|path| path.is_file())
    };
    let mut found: Vec<_> = starts(text).filter_map(picture).collect();
    found.dedup();
    found
}
