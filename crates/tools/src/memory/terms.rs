//! The terms by which texts are matched, in languages with spaces and without.

use rust_stemmers::{Algorithm, Stemmer};

/// Whether `c` is from a script that puts no spaces between words, or none before their endings.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// `text` in lower case, with every character still at its offset.
pub(crate) fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let fold = |c: char| c.to_lowercase().next().filter(|low| low.len_utf8() == c.len_utf8());
    text.chars().map(|c| fold(c).unwrap_or(c)).collect()
}

/// The stems of the words in `text`, and each pair of neighbours in a script without spaces.
pub(crate) fn of(text: &str) -> Vec<String> {
    let chars: Vec<char> = folded(text).chars().collect();
    let kind = |c: &char| (is_unspaced(*c), c.is_alphanumeric());
    let mut terms = vec![];
    for run in chars.chunk_by(|a, b| kind(a) == kind(b)) {
        match kind(&run[0]) {
            (true, _) => terms.extend(run.windows(run.len().min(2)).map(String::from_iter)),
            (false, true) => terms.push(stem(&String::from_iter(run))),
            (false, false) => {}
        }
    }
    terms
}

/// What the forms of an English word start with: "quer" for "query" and for "queries".
fn stem(word: &str) -> String {
    let stem = Stemmer::create(Algorithm::English).stem(word);
    // Terms are sought as the starts of words, and the stemmer puts these endings on by itself.
    stem.strip_suffix(['e', 'i']).filter(|start| start.len() > 2).unwrap_or(&stem).to_owned()
}

/// What a term is worth that occurs in `count` of `total` places.
pub(crate) fn rarity(count: usize, total: usize) -> f64 {
    (1.0 + total.max(count) as f64 / count.max(1) as f64).ln()
}
