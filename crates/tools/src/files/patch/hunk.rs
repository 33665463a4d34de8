//! Where a file's hunks belong, which a patch says by quoting lines and not by numbering them.

use windlass_core::{ErrorCode, text};
use windlass_runtime::{Secrets, ToolError};

use crate::files::document::Replacement;
use crate::files::near;

/// How lines are compared, the strictest first.
const GISTS: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

#[derive(Default)]
pub(super) struct Hunk<'a> {
    /// Lines above it, such as those of its class and its function.
    pub(super) headings: Vec<&'a str>,
    pub(super) lines: Vec<Line<'a>>,
    pub(super) ends_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Line<'a> {
    Kept(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

/// What the `hunks` replace in `text`. Each is put at the first place after the one before that fits.
pub(super) fn replacements(
    hunks: &[Hunk<'_>],
    text: &str,
    secrets: &Secrets,
) -> Result<Vec<Replacement>, ToolError> {
    let file = File::new(text);
    let (mut from, mut places) = (0, vec![]);
    for (index, hunk) in hunks.iter().enumerate() {
        let failed = |why: String| {
            let which = format!("hunk {} of {}", index + 1, hunks.len());
            ToolError::new(ErrorCode::NoMatch, format!("{which} does not fit: {why}"))
        };
        let mut below = None;
        for heading in &hunk.headings {
            let absent = || format!("no line `{}` follows.", text::one_line(heading, 100));
            from = file.heading(heading, below.unwrap_or(from)).ok_or_else(|| failed(absent()))?;
            below = Some(from + 1);
        }
        // An empty line at its end may only be what parts it from the next.
        let shorter = hunk.lines.strip_suffix(&[Line::Kept("")]);
        let found = [Some(&hunk.lines[..]), shorter].into_iter().flatten().find_map(|lines| {
            let at = match &quoted(lines)[..] {
                [] => below.filter(|_| !hunk.ends_file).unwrap_or(file.lines.len()),
                quoted => file.find(quoted, from, hunk.ends_file)?,
            };
            Some((lines, at))
        });
        let (lines, mut at) = found.ok_or_else(|| failed(file.hint(hunk, secrets)))?;
        let is_kept = |line: &Line<'_>| matches!(line, Line::Kept(_));
        for run in lines.chunk_by(|a, b| is_kept(a) == is_kept(b)) {
            let end = at + quoted(run).len();
            places.extend((!is_kept(&run[0])).then(|| file.replacement(at, end, run)));
            at = end;
        }
        if below.is_some() || !quoted(lines).is_empty() {
            from = at;
        }
    }
    places.sort_by_key(|(range, _)| range.start);
    Ok(places)
}

/// The lines that the file must have.
fn quoted<'a>(lines: &[Line<'a>]) -> Vec<&'a str> {
    let text = |line: &Line<'a>| match *line {
        Line::Kept(text) | Line::Removed(text) => Some(text),
        Line::Added(_) => None,
    };
    lines.iter().filter_map(text).collect()
}

struct File<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    /// Where each line starts, and then where the text ends.
    starts: Vec<usize>,
}

impl<'a> File<'a> {
    fn new(text: &'a str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let starts = lines.iter().map(|line| line.as_ptr().addr() - text.as_ptr().addr());
        Self { text, starts: starts.chain([text.len()]).collect(), lines }
    }

    fn find(&self, quoted: &[&str], from: usize, ends_file: bool) -> Option<usize> {
        let last = self.lines.len().checked_sub(quoted.len())?;
        let first = if ends_file { last.max(from) } else { from };
        GISTS.iter().find_map(|gist| {
            let fits =
                |at: &usize| self.lines[*at..].iter().zip(quoted).all(|(a, b)| gist(a) == gist(b));
            (first..=last).find(fits)
        })
    }

    /// Models often give only the start of a heading's line.
    fn heading(&self, heading: &str, from: usize) -> Option<usize> {
        let starts = |at: &usize| self.lines[*at].trim_start().starts_with(heading);
        let whole = (from..self.lines.len()).find(|at| self.lines[*at].trim() == heading);
        whole.or_else(|| (from..self.lines.len()).find(starts))
    }

    /// The added lines of `run` in place of those from `start` to `end`, ending as they did.
    fn replacement(&self, start: usize, end: usize, run: &[Line<'_>]) -> Replacement {
        let range = self.starts[start]..self.starts[end];
        let like = self.text[range.start..].find('\n').map(|at| range.start + at);
        let like = like.or_else(|| self.text.rfind('\n'));
        let ending =
            if like.is_some_and(|at| self.text[..at].ends_with('\r')) { "\r\n" } else { "\n" };
        let added = run.iter().filter_map(|line| match line {
            Line::Added(text) => Some(format!("{text}{ending}")),
            _ => None,
        });
        let mut new: String = added.collect();
        let is_unended = !self.text.is_empty() && !self.text.ends_with('\n');
        if is_unended && range.end == self.text.len() && !new.is_empty() {
            new.truncate(new.len() - ending.len());
            new.insert_str(0, if range.is_empty() { ending } else { "" });
        }
        (range, new)
    }

    fn hint(&self, hunk: &Hunk<'_>, secrets: &Secrets) -> String {
        let quoted = quoted(&hunk.lines);
        match self.find(&quoted, 0, false) {
            Some(at) => format!(
                "its lines are at line {}, which is not where its headings, its end mark or the \
                 hunks before it put it. Give hunks in the file's order.",
                at + 1
            ),
            None => near::hint(&self.lines.join("\n"), &quoted.join("\n"), secrets),
        }
    }
}
