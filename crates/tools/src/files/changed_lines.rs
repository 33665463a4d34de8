//! The lines that an edit changed, as they now stand, so that the model sees what it did.

use std::time::Duration;

use similar::{DiffTag, TextDiff};
use windlass_core::text;
use windlass_runtime::Secrets;

use super::document::shared_ends;
use crate::counted;

const MAX_LINES: usize = 12;
const LINE_BYTES: usize = 160;
const DIFF_TIME: Duration = Duration::from_secs(1);

/// Each changed line of `after` as `NUMBER:TEXT`, with one line on either side.
pub(super) fn changed_lines(before: &str, after: &str, secrets: &Secrets) -> String {
    let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
    if new.is_empty() {
        return "It is now empty.".into();
    }
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    // Each line to show, with the line that it replaced.
    let mut rows: Vec<(usize, Option<&str>)> = vec![];
    for op in diff.grouped_ops(1).iter().flatten() {
        let mut replaced = old[op.old_range()].iter().filter(|_| op.tag() == DiffTag::Replace);
        rows.extend(op.new_range().map(|at| (at, replaced.next().copied())));
    }
    if rows.is_empty() {
        return String::new();
    }
    let mut shown = String::from("It now has:");
    for (at, replaced) in rows.iter().take(MAX_LINES) {
        // Half a secret would no longer be recognised, so the cut comes second.
        let [mut line, mut was] = [new[*at], replaced.unwrap_or_default()].map(String::from);
        [&mut line, &mut was].into_iter().for_each(|text| secrets.mask(text));
        shown += &format!("\n{}:{}", at + 1, around(&line, shared_ends(&was, &line).0));
    }
    if rows.len() > MAX_LINES {
        shown += &format!("\n[{} left out.]", counted(rows.len() - MAX_LINES, "later line"));
    }
    shown
}

/// As much of `line` as is shown, with the byte `at` in it.
pub(super) fn around(line: &str, at: usize) -> String {
    let start = at.saturating_sub(LINE_BYTES / 3).min(line.len().saturating_sub(LINE_BYTES));
    let start = line.floor_char_boundary(start);
    let part = text::head(&line[start..], LINE_BYTES + 3);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{part}{}", dots(start > 0), dots(start + part.len() < line.len()))
}
