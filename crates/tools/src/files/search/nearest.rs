//! The lines nearest to a search that found nothing. Models often search for a phrase of their own.

use std::collections::BTreeMap;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::hits::Hits;
use crate::files::page;
use crate::files::words::Word;
use crate::memory::terms;

const MOST_LINES: usize = 6;
const MOST_OF_A_FILE: usize = 2;

/// The words of a pattern.
pub(super) struct Loose {
    words: Vec<Word>,
    /// Matches any of them, in any case.
    pub(super) matcher: RegexMatcher,
}

impl Loose {
    /// `None` for a real regex: whoever writes one means it.
    pub(super) fn of(pattern: &str) -> Option<Self> {
        let words = Word::all_in(pattern);
        if words.is_empty() || pattern.contains(['\\', '[', '^', '$', '|', '(']) {
            return None;
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(true).fixed_strings(true).line_terminator(Some(b'\n'));
        let matcher =
            builder.build_many(&Vec::from_iter(words.iter().map(|word| &word.key))).ok()?;
        Some(Self { words, matcher })
    }

    /// The best of the lines that the matcher found, in up to `room` bytes. A rare word counts more.
    pub(super) fn nearest(&self, files: &BTreeMap<String, Hits>, room: usize) -> String {
        let all: Vec<_> =
            files.values().flat_map(|hits| &hits.lines).map(|it| terms::folded(it)).collect();
        let weigh = |word: &Word| {
            terms::rarity(all.iter().filter(|line| word.is_in(line)).count(), all.len())
        };
        let weights: Vec<f64> = self.words.iter().map(weigh).collect();
        let score = |line: &str| -> f64 {
            let (line, words) = (terms::folded(line), self.words.iter().zip(&weights));
            words.filter(|(word, _)| word.is_in(&line)).map(|(_, weight)| weight).sum()
        };
        let best = |mut lines: Vec<(f64, String)>, most| {
            lines.sort_by(|a, b| b.0.total_cmp(&a.0));
            lines.into_iter().take(most).filter(|(score, _)| *score > 0.0)
        };
        let scored = files.values().flat_map(|hits| {
            best(
                hits.lines.iter().map(|line| (score(line), line.clone())).collect(),
                MOST_OF_A_FILE,
            )
        });
        let lines: Vec<String> = best(scored.collect(), MOST_LINES).map(|(_, line)| line).collect();
        match &lines[..page::fitting(&lines, room)] {
            [] => String::new(),
            lines => {
                format!("\nSome lines with one of its words, in any case:\n{}", lines.join("\n"))
            }
        }
    }
}
