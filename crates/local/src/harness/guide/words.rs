//! The words of a task, and how well a text matches them.

use std::collections::BTreeSet;

/// An inflected word still matches by this many letters.
const STEM: usize = 5;

/// The words worth looking for, in lower case. Chinese has no spaces, so it gives pairs of characters.
pub(super) fn of(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let is_common =
        |word: &str| include_str!("prompts/common_words.txt").split_whitespace().any(|w| w == word);
    let latin = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.len() >= 3 && !is_common(word))
        .map(|word| match word.chars().all(|c| c.is_ascii_alphabetic()) {
            true => word[..word.len().min(STEM)].to_owned(),
            false => word.to_owned(),
        });
    let characters: Vec<char> = text.chars().collect();
    let pairs = characters
        .windows(2)
        .filter(|pair| pair.iter().all(|c| !c.is_ascii() && c.is_alphabetic()))
        .map(String::from_iter);
    latin.chain(pairs).collect()
}

/// `words` and those by which a log marks trouble, whatever the task calls it.
pub(super) fn with_trouble(words: &BTreeSet<String>) -> BTreeSet<String> {
    let trouble = ["error", "fatal", "panic", "exception", "critical", "fail", "错误", "失败"];
    words.iter().cloned().chain(trouble.map(String::from)).collect()
}

/// Whether `text` has `word`, or a short form of it, as `conf` is of `config`.
fn has(text: &str, word: &str) -> bool {
    let text = text.to_lowercase();
    let mut parts = text.split(|c: char| !c.is_ascii_alphabetic());
    text.contains(word)
        || (word.len() <= STEM && parts.any(|part| part.len() >= 3 && word.starts_with(part)))
}

/// How many of `words` occur in `text`.
pub(super) fn hits(words: &BTreeSet<String>, text: &str) -> usize {
    words.iter().filter(|word| has(text, word)).count()
}

/// How well each line matches. A word that few lines have counts for more.
pub(super) fn scores(words: &BTreeSet<String>, lines: &[&str]) -> Vec<f64> {
    let mut scores = vec![0.0; lines.len()];
    for word in words {
        let found: Vec<_> = (0..lines.len()).filter(|&at| has(lines[at], word)).collect();
        found.iter().for_each(|&at| scores[at] += 1.0 / found.len() as f64);
    }
    scores
}

/// The `most` lines that match best, in their own order.
pub(super) fn best_lines<'a>(words: &BTreeSet<String>, text: &'a str, most: usize) -> Vec<&'a str> {
    let scores = scores(words, &text.lines().collect::<Vec<_>>());
    let mut lines: Vec<_> = text.lines().enumerate().collect();
    lines.sort_by(|a, b| scores[b.0].total_cmp(&scores[a.0]));
    lines.truncate(most);
    lines.sort_unstable();
    lines.into_iter().map(|(_, line)| line).collect()
}

/// Whether a result ends in a sentence in brackets, as one that is cut short does.
pub(super) fn has_more(text: &str) -> bool {
    text.lines().last().is_some_and(|line| line.starts_with('[') && line.ends_with(".]"))
}
