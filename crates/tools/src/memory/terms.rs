//! The terms by which texts are matched, in languages with spaces and without.

/// Endings that are dropped, so that "deploys" meets "deployed".
const ENDINGS: [&str; 5] = ["ing", "ed", "es", "s", "e"];
const STEM_BYTES: usize = 4;

/// Whether `c` is from a script that puts no spaces between words, or none before their endings.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

/// `text` in lower case, with every character still at its offset.
pub(super) fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let fold = |c: char| c.to_lowercase().next().filter(|low| low.len_utf8() == c.len_utf8());
    text.chars().map(|c| fold(c).unwrap_or(c)).collect()
}

/// The stems of the words in `text`, and each pair of neighbours in a script without spaces.
pub(super) fn of(text: &str) -> Vec<String> {
    let chars: Vec<char> = folded(text).chars().collect();
    let kind = |c: &char| (is_unspaced(*c), c.is_alphanumeric());
    let mut terms = vec![];
    for run in chars.chunk_by(|a, b| kind(a) == kind(b)) {
        match kind(&run[0]) {
            (true, _) => terms.extend(run.windows(run.len().min(2)).map(String::from_iter)),
            (false, true) => terms.push(stem(&String::from_iter(run)).to_owned()),
            (false, false) => {}
        }
    }
    terms
}

fn stem(word: &str) -> &str {
    let mut stems = ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= STEM_BYTES).unwrap_or(word)
}

/// What a term is worth that occurs in `count` of `total` places.
pub(super) fn rarity(count: usize, total: usize) -> f64 {
    (1.0 + total.max(count) as f64 / count.max(1) as f64).ln()
}
