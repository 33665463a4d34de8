//! The passages that best fit a query, from any amount of text in one pass and bounded memory.
//!
//! What a term is worth is known only at the end. But passages with the same set of terms score
//! the same, so it is enough to keep a few for each set.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem::Finder;
use windlass_core::text;

use super::terms;

const MAX_TERMS: usize = 48;
/// Terms this close together make one passage.
const SPAN_BYTES: usize = 200;
/// How much is shown before a passage's first term, and after its last.
const MARGIN_BYTES: usize = 160;
/// Of equal passages, this many of the first are kept, and as many of the last.
const KEPT: usize = 4;
const MAX_SETS: usize = 4096;
/// A passage with a smaller share of the best score is noise.
const WEAKEST: f64 = 0.4;

/// Where a text is from, the most trusted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Memory,
    ThisRun,
    EarlierRun,
}

/// A text to search, or one block of it.
pub(super) struct Text<'a> {
    pub(super) source: Source,
    pub(super) label: &'a str,
    /// The number of its first line, if it can be opened by lines.
    pub(super) line: Option<usize>,
    pub(super) text: &'a str,
}

struct Passage {
    /// The number of its text, and its offset there.
    place: (usize, usize),
    label: String,
    snippet: String,
}

pub(super) struct Ranking {
    /// The whole query as a phrase, and then its terms. Bit N of a set stands for the Nth.
    terms: Vec<Finder<'static>>,
    /// Whether the query has a letter with case outside ASCII. Folding those is slow.
    has_case: bool,
    counts: Vec<usize>,
    bytes: usize,
    texts: usize,
    sets: BTreeMap<(Source, u64), Vec<Passage>>,
}

impl Ranking {
    /// Gives `None` if `query` has no word in it.
    pub(super) fn new(query: &str) -> Option<Self> {
        let phrase = terms::folded(query.trim().trim_matches(['"', '?', '？']));
        let has_case = phrase.chars().any(|c| !c.is_ascii() && c.is_lowercase());
        let mut seen = BTreeSet::new();
        let all =
            [phrase].into_iter().chain(terms::of(query)).filter(|term| seen.insert(term.clone()));
        let terms: Vec<_> =
            all.take(MAX_TERMS).map(|term| Finder::new(&term).into_owned()).collect();
        let (counts, sets) = (vec![0; terms.len()], BTreeMap::new());
        let ranking = Self { terms, has_case, counts, bytes: 0, texts: 0, sets };
        query.contains(char::is_alphanumeric).then_some(ranking)
    }

    pub(super) fn add(&mut self, text: &Text) {
        self.texts += 1;
        self.bytes += text.text.len().max(SPAN_BYTES);
        let hits = self.hits(text.text);
        // For each set: how many passages this text has given, and where the last one ended.
        let mut taken: BTreeMap<u64, (usize, usize)> = BTreeMap::new();
        let (mut inside, mut set, mut next) = ([0_usize; MAX_TERMS], 0_u64, 0);
        for (index, &(start, first)) in hits.iter().enumerate() {
            let before = next;
            while next < hits.len() && hits[next].0 - start < SPAN_BYTES {
                inside[hits[next].1] += 1;
                set |= 1 << hits[next].1;
                next += 1;
            }
            // A span that gained no hit is only a part of the one before.
            if next > before {
                let (count, until) = taken.entry(set).or_default();
                if *count < KEPT && start >= *until {
                    (*count, *until) = (*count + 1, hits[next - 1].0 + MARGIN_BYTES);
                    self.keep(text, set, &hits[index..next]);
                }
            }
            inside[first] -= 1;
            if inside[first] == 0 {
                set &= !(1 << first);
            }
        }
    }

    /// The offset and the number of each term in `text`, in order.
    fn hits(&mut self, text: &str) -> Vec<(usize, usize)> {
        let folded = if self.has_case { terms::folded(text) } else { text.to_ascii_lowercase() };
        let mut hits = vec![];
        for (index, term) in self.terms.iter().enumerate() {
            let before = hits.len();
            let found = term.find_iter(folded.as_bytes());
            let found = found.filter(|at| is_word(text.as_bytes(), *at, term.needle().len()));
            hits.extend(found.map(|at| (at, index)));
            self.counts[index] += hits.len() - before;
        }
        hits.sort_unstable();
        hits
    }

    fn keep(
        &mut self,
        Text { source, label, line, text }: &Text,
        set: u64,
        hits: &[(usize, usize)],
    ) {
        let (start, end) = (hits[0].0, hits[hits.len() - 1].0);
        let rarest =
            hits.iter().min_by_key(|(_, term)| self.counts[*term]).map_or(start, |hit| hit.0);
        let snippet = match source {
            Source::Memory => text::one_line(text, 4 * MARGIN_BYTES),
            _ => snippet(text, start, end),
        };
        let passages = self.sets.entry((*source, set)).or_default();
        if passages.iter().any(|kept| kept.snippet == snippet) {
            return;
        }
        if passages.len() == 2 * KEPT {
            passages.remove(KEPT);
        }
        let above = || memchr::memchr_iter(b'\n', &text.as_bytes()[..rarest]).count();
        let label =
            line.map_or((*label).into(), |first| format!("{label}, line {}", first + above()));
        passages.push(Passage { place: (self.texts, rarest), label, snippet });
        if self.sets.len() > 2 * MAX_SETS {
            let best: BTreeSet<_> =
                self.best_sets().into_iter().take(MAX_SETS).map(|(_, key)| key).collect();
            self.sets.retain(|key, _| best.contains(key));
        }
    }

    fn best_sets(&self) -> Vec<(f64, (Source, u64))> {
        let worth = |count: &usize| terms::rarity(*count, self.bytes / SPAN_BYTES);
        let worth: Vec<f64> = self.counts.iter().map(worth).collect();
        let score = |(source, set): (Source, u64)| {
            let sum: f64 =
                (0..worth.len()).filter(|bit| set >> bit & 1 == 1).map(|bit| worth[bit]).sum();
            sum * match source {
                Source::Memory => 1.3,
                Source::ThisRun => 1.0,
                Source::EarlierRun => 0.8,
            }
        };
        let mut sets: Vec<_> = self.sets.keys().map(|key| (score(*key), *key)).collect();
        sets.sort_by(|a, b| b.0.total_cmp(&a.0));
        sets
    }

    /// At most `limit` passages, the best first, each as a line that says where it is from.
    pub(super) fn best(&self, limit: usize) -> Vec<String> {
        let sets = self.best_sets();
        let least = sets.first().map_or(0.0, |(best, _)| best * WEAKEST);
        let good = sets.iter().take_while(|(score, _)| *score >= least);
        let mut chosen: Vec<&Passage> = vec![];
        for passage in good.flat_map(|(_, key)| &self.sets[key]) {
            let repeats = |other: &&Passage| {
                let ((text, at), (other_text, other_at)) = (passage.place, other.place);
                other.snippet == passage.snippet
                    || text == other_text && at.abs_diff(other_at) < MARGIN_BYTES
            };
            if chosen.len() < limit && !chosen.iter().any(repeats) {
                chosen.push(passage);
            }
        }
        chosen.iter().map(|passage| format!("[{}] {}", passage.label, passage.snippet)).collect()
    }
}

/// Whether a hit starts a word, so that "port" finds `dbPort` and `DB_PORT` but not "report".
/// A number or a very short word must end there too.
fn is_word(text: &[u8], at: usize, length: usize) -> bool {
    let joined = |at: usize| match (at.checked_sub(1).map(|before| text[before]), text.get(at)) {
        (Some(a), Some(b)) if a.is_ascii_digit() => b.is_ascii_digit(),
        (Some(a), Some(b)) if a.is_ascii_lowercase() => b.is_ascii_lowercase(),
        (Some(a), Some(b)) => a.is_ascii_uppercase() && b.is_ascii_uppercase(),
        _ => false,
    };
    let may_go_on = length > 2 && !text[at + length - 1].is_ascii_digit();
    !joined(at) && (may_go_on || !joined(at + length))
}

/// The text around `start..end` on one line, from and to a line's end where one is near.
fn snippet(text: &str, start: usize, end: usize) -> String {
    let (before, after) =
        (text::tail(&text[..start], MARGIN_BYTES), text::head(&text[end..], MARGIN_BYTES));
    let whole = (before.len() == start, end + after.len() == text.len());
    let (open, before) = match before.split_once('\n') {
        _ if whole.0 => ("", before),
        Some((_, lines)) => ("", lines),
        None => ("…", before),
    };
    let (close, after) = match after.rsplit_once('\n') {
        _ if whole.1 => ("", after),
        Some((lines, _)) => ("", lines),
        None => ("…", after),
    };
    let text = format!("{open}{before}{}{after}{close}", &text[start..end]);
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ⏎ ")
}
