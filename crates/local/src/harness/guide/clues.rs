//! The few lines that bear most on the task, each with its place: a small model can't pick them out.

use std::collections::BTreeSet;

use windlass_core::text;

use super::{Notes, words};

const MOST_LINES: usize = 3;
/// A line that scores less than this share of the best is more likely to mislead.
const NEARLY_BEST: f64 = 0.8;
const LINE_BYTES: usize = 200;

/// The best matches for the task or, once a program has run, for what its error quotes.
pub(super) fn find(notes: &Notes) -> Vec<String> {
    let wanted = match notes.calls_of("bash").last() {
        None if notes.calls_of("search_files").is_empty() => notes.words.clone(),
        Some((_, seen)) if seen.error.is_some() => quoted(&seen.text),
        _ => BTreeSet::new(),
    };
    let mut lines = Vec::new();
    for (path, text) in notes.ranked_files() {
        let mut place = path.to_owned();
        for line in text.lines().map(str::trim) {
            if line.starts_with('#') && path.ends_with(".md") {
                place = format!("{path}, under \"{}\"", line.trim_start_matches(['#', ' ']));
            } else {
                lines.push((line, format!("In {place}: {}", text::one_line(line, LINE_BYTES))));
            }
        }
    }
    let scores = words::scores(
        &wanted,
        &lines.iter().map(|(_, placed)| placed.as_str()).collect::<Vec<_>>(),
    );
    let matching =
        || lines.iter().zip(&scores).filter(|((line, _), _)| words::hits(&wanted, line) > 0);
    let top = matching().map(|(_, score)| *score).fold(0.0, f64::max);
    let best = matching().filter(|(_, score)| **score >= top * NEARLY_BEST);
    let mut best: Vec<_> = best.map(|(line, _)| line).take(MOST_LINES).collect();

    // An id leads from one record to the others about the same thing.
    if let [only] = best[..] {
        let shares_id = |line: &str| ids(line).any(|id| ids(only.0).any(|other| other == id));
        let linked: Vec<_> =
            lines.iter().filter(|line| *line != only && shares_id(line.0)).collect();
        if linked.len() < MOST_LINES {
            best.extend(linked);
        }
    }
    best.into_iter().map(|(_, placed)| placed.clone()).collect()
}

fn quoted(output: &str) -> BTreeSet<String> {
    let last = output.trim_end().lines().last().unwrap_or_default();
    let quotes = last.split(['\'', '"', '`']).skip(1).step_by(2);
    quotes.filter(|quote| quote.len() > 1).map(str::to_lowercase).collect()
}

/// The words that mix letters and digits.
fn ids(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| {
        word.len() >= 3 && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
    })
}
