//! Tables of names, written as words with spaces between them.

/// Whether `word` is among the space-separated words of `list`.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}
