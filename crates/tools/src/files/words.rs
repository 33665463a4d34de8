//! The words of a text that are worth looking for in files.

use crate::memory::terms;

const MOST_WORDS: usize = 200;
/// English words that say nothing of a subject. Those under three letters are dropped anyway.
const EMPTY: &str = "about after all also and any are been before but can could did does each file files \
    find for from had has have her here him his how into its just last make many more much must not now one \
    only our out please say see she should show some something tell than that the their them then there these \
    they this those too try use using want was were what when where which while who why will with would yet \
    you your";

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
            let mut found = Vec::new();
            if token.contains(terms::is_unspaced) {
                found.extend(terms::of(token).into_iter().map(|pair| (pair.clone(), pair, false)));
            } else if token.len() >= 3
                && token.contains(|c: char| c.is_ascii_digit() || "._-".contains(c))
            {
                // As in "the 404s".
                let number = token.strip_suffix('s').filter(|rest| rest.parse::<u64>().is_ok());
                let name = number.unwrap_or(token);
                found.push((name.into(), terms::folded(name), true));
            }
            for part in
                token.split(['.', '_', '-']).filter(|part| !part.contains(terms::is_unspaced))
            {
                let is_empty = EMPTY.split(' ').any(|empty| empty.eq_ignore_ascii_case(part));
                if part.len() >= 3 && part.chars().all(char::is_alphabetic) && !is_empty {
                    found
                        .extend(terms::of(part).into_iter().map(|stem| (part.into(), stem, false)));
                }
            }
            for (text, key, is_name) in found {
                if words.len() < MOST_WORDS && !words.iter().any(|word| word.key == key) {
                    words.push(Self { text, key, is_name });
                }
            }
        }
        words
    }

    /// What is looked for, as it is told to the model.
    pub(super) fn sought(&self) -> &str {
        if self.is_name { &self.text } else { &self.key }
    }

    /// How unlikely it is to be in a file by chance: from 1 for a word or a small number to 2 for an id.
    pub(super) fn distinctness(&self) -> f64 {
        match self.key.chars().filter(char::is_ascii_digit).count() {
            _ if !self.is_name => 1.0,
            0 => 1.5,
            3 if self.key.len() == 3 => 1.0,
            _ => 2.0,
        }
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
