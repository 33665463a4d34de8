//! What is shown of a long output: its two ends, and the passages between that stand out.

use std::collections::{BTreeMap, BTreeSet};

use crate::text::{head, tail};

/// The most that is shown of a line from the middle.
const LINE_BYTES: usize = 240;
/// How many lines of the middle are searched, from each of its ends.
const SEARCHED_LINES: usize = 100_000;
const SAMPLED_LINES: u64 = 500;
const LINES_BEFORE: usize = 5;
const LINES_AFTER: usize = 3;
/// The most lines of a trace or a diff that follow a failure.
const LINES_OF_DETAIL: usize = 20;
/// How much rarer a line must be to rank with one that names an error.
const ERROR_WEIGHT: usize = 10;
const ERROR_WORDS: [&str; 11] = [
    "error",
    "fail",
    "fatal",
    "panic",
    "exception",
    "traceback",
    "denied",
    "critical",
    "错误",
    "失败",
    "异常",
];
const OPEN: &str = "[What stands out in the cut part:]\n";
const CLOSE: &str = "[End of the cut part.]\n";

/// An excerpt of at most `limit` bytes: the head, the passages that stand out in the middle, and
/// the tail. It says how much is left out, and that `handle` opens the whole.
///
/// A caller that could not hold the whole passes its two ends joined, and the bytes `dropped`
/// between them.
pub fn excerpt(text: &str, limit: usize, dropped: u64, handle: &str) -> String {
    if text.len() <= limit && dropped == 0 {
        return text.to_owned();
    }
    let total = text.len() as u64 + dropped;
    let note = |cut: u64| {
        format!(
            "\n[{cut} of {total} bytes cut. Page through the whole with read_file, path \"{handle}\".]\n"
        )
    };
    let room = limit.saturating_sub(note(total).len()).min(text.len());
    let (start, middle, _) = split(text, room / 4, room / 3);
    let first_line = (dropped == 0).then(|| start.matches('\n').count() + 1);
    let found =
        passages(middle, first_line, (room * 2 / 5).saturating_sub(OPEN.len() + CLOSE.len()));
    let (found, (start, middle, end)) = match found.is_empty() {
        true => (found, split(text, room * 2 / 5, room * 2 / 5)),
        false => (format!("{OPEN}{found}{CLOSE}"), split(text, room / 4, room / 3)),
    };
    format!("{start}{}{found}{end}", note(middle.len() as u64 + dropped))
}

/// The start, the middle and the end, parted at line breaks where some are near.
fn split(text: &str, start_bytes: usize, end_bytes: usize) -> (&str, &str, &str) {
    let (start, end) = (head(text, start_bytes), tail(text, end_bytes));
    let start =
        start.rfind('\n').filter(|at| *at > start.len() / 2).map_or(start, |at| &start[..at]);
    let end = end.find('\n').filter(|at| *at < end.len() / 2).map_or(end, |at| &end[at + 1..]);
    (start, &text[start.len()..text.len() - end.len()], end)
}

/// The lines that stand out most and the lines around them, in their order and within `limit`.
fn passages(text: &str, first_line: Option<usize>, limit: usize) -> String {
    let mut all = text.split('\n');
    let mut lines: Vec<&str> = all.by_ref().take(SEARCHED_LINES).collect();
    let late: Vec<&str> = all.by_ref().rev().take(SEARCHED_LINES).collect();
    let first_line = first_line.filter(|_| all.next().is_none());
    lines.extend(late.into_iter().rev());

    let alike = count_alike(&lines);
    let label = |at: usize| match first_line {
        Some(first) => format!("[From line {}:]\n", first + at),
        None => "[…]\n".into(),
    };
    let (mut shown, mut texts, mut room) = (BTreeSet::new(), BTreeSet::new(), limit);
    for at in ranked(&lines, &alike).into_iter().take(1000) {
        let following = (at + 1..lines.len()).take(LINES_OF_DETAIL);
        let detail = following.take_while(|next| alike[*next] * 8 <= lines.len()).count();
        let around = |before, after| at.saturating_sub(before)..lines.len().min(at + 1 + after);
        if shown.contains(&at) || !texts.insert(lines[at]) {
            continue;
        }
        for range in
            [around(LINES_BEFORE, detail + LINES_AFTER), around(1, LINES_AFTER), around(0, 0)]
        {
            let new = range.clone().filter(|line| !shown.contains(line));
            let cost = label(at).len() + new.map(|at| clipped(lines[at]).len() + 1).sum::<usize>();
            if cost <= room {
                room -= cost;
                shown.extend(range);
                break;
            }
        }
    }
    let line = |at: &usize| {
        let follows = at.checked_sub(1).is_some_and(|before| shown.contains(&before));
        format!("{}{}\n", if follows { String::new() } else { label(*at) }, clipped(lines[*at]))
    };
    shown.iter().map(line).collect()
}

/// The lines worth showing, best first: those that are unlike the rest, and those that name an error.
fn ranked(lines: &[&str], alike: &[usize]) -> Vec<usize> {
    let errors: Vec<_> = lines.iter().map(|line| error_word(line).map(|(_, word)| word)).collect();
    let uses = tally(errors.iter().flatten());
    let rank = |at: usize| {
        let is_odd = alike[at] * 50 <= lines.len() && words(lines[at]).next().is_some();
        let weight = if errors[at].is_some() { 1 } else { is_odd.then_some(ERROR_WEIGHT)? };
        Some((alike[at] * weight, errors[at].as_ref().map(|word| uses[word]), at))
    };
    let mut ranks: Vec<_> = (0..lines.len()).filter_map(rank).collect();
    ranks.sort_unstable();
    // Far down the ranks come the tests that passed, and have the word in their names.
    let worst = ranks.first().map_or(0, |best| best.0.max(ERROR_WEIGHT) * ERROR_WEIGHT);
    ranks.into_iter().take_while(|rank| rank.0 <= worst).map(|rank| rank.2).collect()
}

/// For each line, how many are like it. Each smaller kind of line is sorted once more, by the words
/// that its own lines share, so that a failure is not lost among warnings.
fn count_alike(lines: &[&str]) -> Vec<usize> {
    let mut alike = vec![0; lines.len()];
    for kind in by_shape(lines, (0..lines.len()).collect()) {
        let is_minor = kind.len() * 4 <= lines.len() && kind.len() * 50 > lines.len();
        for kind in if is_minor { by_shape(lines, kind) } else { vec![kind] } {
            kind.iter().for_each(|at| alike[*at] = kind.len());
        }
    }
    alike
}

/// Groups the lines at these `places` by shape: the words that many share, and gaps for all others.
/// So `test a ... ok` is like `test b_c ... ok`, and `test d ... FAILED` is not, in any language.
fn by_shape(lines: &[&str], places: Vec<usize>) -> Vec<Vec<usize>> {
    // Picked by the golden ratio, since even steps could fall in with the rhythm of the lines.
    let is_picked = |at: &&usize| {
        let fraction = u64::from((**at as u32).wrapping_mul(0x9e37_79b9));
        (fraction * places.len() as u64) >> 32 < SAMPLED_LINES
    };
    let sample: Vec<_> = places.iter().filter(is_picked).collect();
    let mut shared = tally(sample.iter().flat_map(|at| BTreeSet::from_iter(words(lines[**at]))));
    shared.retain(|_, count| *count > 1 && *count * 8 > sample.len());
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for at in places {
        let shape = words(lines[at]).map(|word| shared.contains_key(word).then_some(word));
        let mut shape: Vec<_> = shape.collect();
        shape.dedup();
        groups.entry(shape).or_default().push(at);
    }
    groups.into_values().collect()
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// A mark such as `✗` is a word too.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let parts =
        head(line, 2 * LINE_BYTES).split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic());
    parts.filter(|word| !word.is_empty())
}

/// Where the line first names an error, and in what spelling.
fn error_word(line: &str) -> Option<(usize, &str)> {
    // ASCII lowering keeps every offset, so a hit in the copy is a place in the original.
    let lower = line.to_ascii_lowercase();
    let found = ERROR_WORDS.iter().filter(|word| lower.contains(*word));
    let at = found.filter_map(|word| lower.find(word)).min()?;
    Some((at, words(&line[at..]).next()?))
}

/// The part of a long line that names an error, or else its start.
fn clipped(line: &str) -> String {
    if line.len() <= LINE_BYTES {
        return line.into();
    }
    let at = error_word(line).map_or(0, |(at, _)| at);
    let before = tail(&line[..at], LINE_BYTES / 2);
    let after = head(&line[at..], LINE_BYTES - before.len());
    let gap = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{before}{after}{}", gap(before.len() < at), gap(at + after.len() < line.len()))
}
