//! The words of a text that are worth looking for in files.

use crate::memory::terms;

const MOST_WORDS: usize = 200;
/// English words that say nothing of a subject. Those under four letters are dropped anyway.
const EMPTY: &str = "about after also been before could does each file files find from have here into just \
    last make many more much must only please should show some something tell than that their them then there \
    these they this those want were what when where which while will with would your";

#[derive(Clone)]
pub(super) struct Word {
    /// As it was written.
    pub(super) text: String,
    /// In lower case. Of an English word, only its stem.
    pub(super) key: String,
    /// It is an id, a path or the like, and so matches only as a whole.
    pub(super) is_name: bool,
}

impl Word {
    /// Each once, in the order of `text`.
    pub(super) fn all_in(text: &str) -> Vec<Self> {
        let mut words: Vec<Self> = Vec::new();
        let is_inside = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let tokens = text.split(|c| !is_inside(c)).flat_map(split_scripts);
        for token in tokens.map(|token| token.trim_matches(['.', '-', '_'])) {
            let is_name = token.contains(|c: char| c.is_ascii_digit() || "._-".contains(c));
            let lower = terms::folded(token);
            let found = if token.contains(terms::is_unspaced) {
                terms::of(token).into_iter().map(|pair| (pair.clone(), pair)).collect()
            } else if is_name {
                // As in "the 404s".
                let number = token.strip_suffix('s').filter(|rest| rest.parse::<u64>().is_ok());
                let name = number.map_or((token.into(), lower), |it| (it.into(), it.into()));
                Vec::from_iter(Some(name).filter(|_| token.len() >= 3))
            } else if token.len() >= 4 && !EMPTY.split(' ').any(|empty| empty == lower) {
                terms::of(token).into_iter().map(|stem| (token.into(), stem)).collect()
            } else {
                Vec::new()
            };
            for (text, key) in found {
                if words.len() < MOST_WORDS && !words.iter().any(|word| word.key == key) {
                    words.push(Self { text, key, is_name });
                }
            }
        }
        words
    }

    /// As it was written if `folded` has that, and else its stem.
    pub(super) fn as_in(&self, folded: &str) -> &str {
        if folded.contains(&terms::folded(&self.text)) { &self.text } else { &self.key }
    }

    /// Whether it is in `folded`, a text that [`terms::folded`] made.
    pub(super) fn is_in(&self, folded: &str) -> bool {
        let joins = |c: char| c.is_ascii_alphanumeric();
        folded.match_indices(&self.key).any(|(at, key)| {
            let runs_on = self.is_name && folded[at + key.len()..].starts_with(joins);
            !key.is_ascii() || !(runs_on || folded[..at].ends_with(joins))
        })
    }
}

/// Parts `订单5123` into a word and a number.
fn split_scripts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = terms::is_unspaced(rest.chars().next()?);
        let end = rest.find(|c| terms::is_unspaced(c) != first).unwrap_or(rest.len());
        let part;
        (part, rest) = rest.split_at(end);
        Some(part)
    })
}
