//! `edit_file`: an exact replacement that touches no other byte.

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Access, ErrorCode, Observation};
use windlass_runtime::ToolError;

use super::action::Action;
use super::bounds::Place;
use super::document::Document;
use super::failures::invalid;
use super::job::Job;
use super::near;
use super::write::{Change, MAX_BYTES};
use crate::disk;

const LISTED_LINES: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: String,
    /// Exact text that occurs once
    old: String,
    new: String,
    /// Replace every occurrence
    #[serde(default)]
    all: bool,
}

impl Action for Edit {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str = "Replace old with new in a file.";
    const ACCESS: Access = Access::Write;

    fn path(&self) -> &str {
        &self.path
    }

    fn diff(&self, place: &Place) -> Option<String> {
        self.change(place).ok()?.0.diff(&place.name)
    }

    fn run(&self, job: &Job) -> Result<Observation, ToolError> {
        let (change, lines) = self.change(&job.place)?;
        change.make(job, format!("Edited {} at {lines}.", job.place.name))
    }
}

impl Edit {
    /// The change, and the lines at which it is.
    fn change(&self, place: &Place) -> Result<(Change, String), ToolError> {
        let name = &place.name;
        let bytes = disk::read(&place.real, MAX_BYTES).map_err(|error| place.failure(error))?;
        let document = Document::decode(&bytes)
            .ok_or_else(|| invalid(format!("{name} is binary data, not text.")))?;
        if !document.exact {
            let message = format!(
                "{name} is not sound {}, so an edit would damage other parts of it. It is \
                 unchanged. Use a command that works on bytes.",
                document.encoding.name()
            );
            return Err(ToolError::new(ErrorCode::ToolFailed, message));
        }
        let (old, new) = (self.old.replace("\r\n", "\n"), self.new.replace("\r\n", "\n"));
        if old.is_empty() {
            return Err(invalid("old is empty. Quote the text to replace, or use write_file."));
        }
        if old == new {
            return Err(invalid("old and new are the same, so there is nothing to change."));
        }
        let text = Unified::new(&document.text);
        let hits = self.hits(&text, &old, name)?;
        let growth = new.len().saturating_sub(old.len()).saturating_mul(hits.len());
        if growth > MAX_BYTES - bytes.len() {
            let most = MAX_BYTES >> 20;
            return Err(invalid(format!(
                "this would make {name} over {most} MiB, so it is unchanged. Use a command."
            )));
        }
        let after = text.replace(&hits, old.as_bytes(), new.as_bytes());
        let lines = text.lines(&hits);
        Ok((Change::of(document, after, name)?, lines))
    }

    fn hits(&self, text: &Unified, old: &str, name: &str) -> Result<Vec<usize>, ToolError> {
        let mut hits: Vec<usize> = memmem::find_iter(&text.bytes, old).collect();
        if let ([only], false) = (&hits[..], self.all) {
            // A second occurrence that overlaps the first is just as ambiguous.
            let next = only + 1;
            hits.extend(memmem::find(&text.bytes[next..], old.as_bytes()).map(|at| next + at));
        }
        let message = match hits.len() {
            0 => {
                let nearest = near::lines(&String::from_utf8_lossy(&text.bytes), old);
                let hint = nearest.unwrap_or_else(|| "Read the file, and copy from it.".into());
                format!("{name} does not contain old exactly. {hint}")
            }
            count @ 2.. if !self.all => format!(
                "old occurs {count} times in {name}, at {}. Quote more of the lines around it, or \
                 set all.",
                text.lines(&hits)
            ),
            _ => return Ok(hits),
        };
        Err(ToolError::new(ErrorCode::NoMatch, message))
    }
}

/// A text with LF for each CRLF, as the model saw it, and the way back to the original.
struct Unified<'a> {
    original: &'a [u8],
    bytes: Vec<u8>,
    /// The places in `bytes` of the LFs that lost a CR.
    crlfs: Vec<usize>,
}

impl<'a> Unified<'a> {
    fn new(original: &'a [u8]) -> Self {
        let (mut bytes, mut crlfs, mut copied) = (vec![], vec![], 0);
        for at in memmem::find_iter(original, b"\r\n") {
            bytes.extend(&original[copied..at]);
            crlfs.push(bytes.len());
            copied = at + 1;
        }
        bytes.extend(&original[copied..]);
        Self { original, bytes, crlfs }
    }

    /// The original, with `new` for the `old` at each of `hits`.
    fn replace(&self, hits: &[usize], old: &[u8], new: &[u8]) -> Vec<u8> {
        // Lines quoted only as context keep their own endings.
        let lead = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let backwards = old[lead..].iter().rev().zip(new[lead..].iter().rev());
        let trail = backwards.take_while(|(a, b)| a == b).count();
        let new_lines: Vec<&[u8]> = new[lead..new.len() - trail].split(|b| *b == b'\n').collect();
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', &self.bytes).collect();
        let in_original = |at: usize| at + self.crlfs.partition_point(|lf| *lf < at);
        let (mut result, mut copied) = (Vec::with_capacity(self.original.len()), 0);
        for hit in hits {
            let (start, end) = (hit + lead, hit + old.len() - trail);
            result.extend(&self.original[copied..in_original(start)]);
            copied = in_original(end);
            // Each new line ends as the line that it replaces did, and any extra as the last.
            let first = ends.partition_point(|lf| *lf < start);
            let last = ends.partition_point(|lf| *lf < end).saturating_sub(1).max(first);
            for (index, line) in new_lines.iter().enumerate() {
                if index > 0 {
                    let like = ends.get(last.min(first + index - 1)).or(ends.last());
                    if like.is_some_and(|lf| self.crlfs.binary_search(lf).is_ok()) {
                        result.push(b'\r');
                    }
                    result.push(b'\n');
                }
                result.extend(*line);
            }
            if new.ends_with(b"\r") && self.original[copied..].starts_with(b"\r\n") {
                result.pop_if(|last| *last == b'\r');
            }
        }
        result.extend(&self.original[copied..]);
        result
    }

    /// Such as "lines 3, 8".
    fn lines(&self, hits: &[usize]) -> String {
        let line = |hit: &usize| memchr::memchr_iter(b'\n', &self.bytes[..*hit]).count() + 1;
        let mut lines: Vec<_> =
            hits.iter().take(LISTED_LINES).map(|hit| line(hit).to_string()).collect();
        lines.dedup();
        let mut text =
            format!("line{} {}", if lines.len() > 1 { "s" } else { "" }, lines.join(", "));
        if hits.len() > LISTED_LINES {
            text += &format!(" and {} more places", hits.len() - LISTED_LINES);
        }
        text
    }
}
