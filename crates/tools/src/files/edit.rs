//! `edit_file`: exact replacements that touch no other byte, made all or none.

use memchr::memmem;
use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{ErrorCode, Observation, ToolKind};
use windlass_runtime::{Secrets, ToolError};
use windlass_text::Encoding;

use super::action::Action;
use super::bounds::Place;
use super::change::{self, Change, MAX_BYTES, Version, unwritable};
use super::document::{Document, Replacement, shared_ends};
use super::failures::invalid;
use super::file_call::FileCall;
use super::notebook::{self, Notebook};
use super::{near, seen};
use crate::disk;

const LISTED_LINES: usize = 10;
const MAX_EDITS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: String,
    /// Exact text that occurs once
    old: String,
    new: String,
    /// Replace every occurrence
    #[serde(default)]
    all: bool,
    /// Later edits; all or none
    more: Option<Vec<Further>>,
}

#[derive(Deserialize, JsonSchema)]
struct Further {
    old: String,
    new: String,
    #[serde(default)]
    all: bool,
}

impl Action for Edit {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str = "Replace old with new in a file.";
    const KIND: ToolKind = ToolKind::Edit;

    fn path(&self) -> &str {
        &self.path
    }

    fn diff(&self, place: &Place) -> Option<String> {
        self.change(place, None, &Secrets::default()).ok()?.diff(&place.name)
    }

    fn run(&self, call: &FileCall) -> Result<Observation, ToolError> {
        let FileCall { place, context, .. } = call;
        let _lock = change::lock(call)?;
        self.change(place, seen::encoding(call), context.secrets())?.make(call)
    }
}

impl Edit {
    fn change(
        &self,
        place: &Place,
        named: Option<&'static Encoding>,
        secrets: &Secrets,
    ) -> Result<Change, ToolError> {
        let name = &place.name;
        let further = self.more.iter().flatten().map(|edit| (&edit.old, &edit.new, edit.all));
        let edits: Vec<_> = [(&self.old, &self.new, self.all)].into_iter().chain(further).collect();
        let count = edits.len();
        if count > MAX_EDITS {
            return Err(invalid(format!("one call makes at most {MAX_EDITS} edits.")));
        }
        let bytes = disk::read(&place.real, MAX_BYTES).map_err(|error| place.failure(error))?;
        let mut document = Document::decode(&bytes, named)
            .ok_or_else(|| invalid(format!("{name} is binary data, not text.")))?;
        let before = Version { bytes, text: document.text.clone() };
        let mut lines = vec![];
        for (index, (old, new, all)) in edits.into_iter().enumerate() {
            let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
            let is_notebook = notebook::is_named(&place.real);
            let made = Step { old, new, all, name, secrets, is_notebook }.make(&mut document);
            lines.push(made.map_err(|mut error| {
                if count > 1 {
                    let which = format!("edit {} of {count} failed, so none was made: ", index + 1);
                    error.message.insert_str(0, &which);
                }
                error
            })?);
        }
        Ok(Change {
            before: Some(before),
            after: Version { bytes: document.bytes, text: document.text },
            encoding: document.encoding,
            report: format!("Edited {name} at {}.", lines.join(", then ")),
            shows_lines: true,
            removes: false,
        })
    }
}

/// One of a call's edits.
struct Step<'a> {
    old: String,
    new: String,
    all: bool,
    name: &'a str,
    secrets: &'a Secrets,
    is_notebook: bool,
}

impl Step<'_> {
    /// Changes `document`, and says at which lines.
    fn make(&self, document: &mut Document) -> Result<String, ToolError> {
        let Self { old, new, name, .. } = self;
        if old.is_empty() {
            return Err(invalid("old is empty. Quote the text to replace, or use write_file."));
        }
        if old == new {
            return Err(invalid("old and new are the same, so there is nothing to change."));
        }
        let notebook = self.is_notebook.then(|| Notebook::parse(&document.text)).flatten();
        let was_notebook = notebook.is_some();
        let in_cells = notebook.map(|notebook| self.in_cells(&notebook, document)).transpose()?;
        let (places, lines) = match in_cells.flatten() {
            Some(found) => found,
            None => {
                let text = Unified::new(&document.text);
                let hits = self.hits(&text)?;
                self.check_growth(hits.len(), document)?;
                (text.replacements(&hits, old, new), text.lines(&hits))
            }
        };
        document.replace(places).map_err(|error| unwritable(name, error))?;
        if was_notebook && Notebook::parse(&document.text).is_none() {
            return Err(notebook::broken(name));
        }
        Ok(lines)
    }

    /// The edit as one of the cells' own text, unless `old` is only in the JSON around them.
    fn in_cells(
        &self,
        notebook: &Notebook,
        document: &Document,
    ) -> Result<Option<(Vec<Replacement>, String)>, ToolError> {
        let Self { old, new, name, .. } = self;
        let sources: Vec<_> =
            notebook.sources().iter().map(|cell| cell.replace("\r\n", "\n")).collect();
        let hits =
            sources.iter().enumerate().flat_map(|(at, cell)| cell.matches(old).map(move |_| at));
        let mut cells: Vec<usize> = hits.collect();
        let count = cells.len();
        cells.dedup();
        let numbers: Vec<_> =
            cells.iter().take(LISTED_LINES).map(|at| (at + 1).to_string()).collect();
        let place = format!("cell {}", numbers.join(", "));
        let message = match count {
            0 if document.text.contains(old) => return Ok(None),
            0 => format!(
                "no cell of {name} contains old exactly. {}",
                self.hint(&notebook.text(|text| self.secrets.mask(text)))
            ),
            2.. if !self.all => {
                format!("old occurs {count} times in {name}, in {place}. Quote more, or set all.")
            }
            _ => {
                self.check_growth(count, document)?;
                let edit = |at: usize| notebook.replacement(at, &sources[at].replace(old, new));
                return Ok(Some((cells.into_iter().map(edit).collect(), place)));
            }
        };
        Err(ToolError::new(ErrorCode::NoMatch, message))
    }

    fn check_growth(&self, hits: usize, document: &Document) -> Result<(), ToolError> {
        let growth = self.new.len().saturating_sub(self.old.len()).saturating_mul(hits);
        if growth > MAX_BYTES.saturating_sub(document.bytes.len()) {
            let (name, most) = (self.name, MAX_BYTES >> 20);
            return Err(invalid(format!(
                "this would make {name} over {most} MiB, so it is unchanged. Use a command."
            )));
        }
        Ok(())
    }

    fn hits(&self, text: &Unified) -> Result<Vec<usize>, ToolError> {
        let Self { old, name, .. } = self;
        let bytes = text.text.as_bytes();
        let mut hits: Vec<usize> = memmem::find_iter(bytes, old).collect();
        if let ([only], false) = (&hits[..], self.all) {
            // A second occurrence that overlaps the first is just as ambiguous.
            let next = only + 1;
            hits.extend(memmem::find(&bytes[next..], old.as_bytes()).map(|at| next + at));
        }
        let message = match hits.len() {
            0 => format!("{name} does not contain old exactly. {}", self.hint(&text.text)),
            count @ 2.. if !self.all => format!(
                "old occurs {count} times in {name}, at {}. Quote more of the lines around it, or \
                 set all.",
                text.lines(&hits)
            ),
            _ => return Ok(hits),
        };
        Err(ToolError::new(ErrorCode::NoMatch, message))
    }

    fn hint(&self, text: &str) -> String {
        near::hint(text, &self.old, self.secrets)
    }
}

/// A text with LF for each CRLF, as the model saw it, and the way back to the original.
struct Unified<'a> {
    original: &'a str,
    text: String,
    /// The places in `text` of the LFs that lost a CR.
    crlfs: Vec<usize>,
}

impl<'a> Unified<'a> {
    fn new(original: &'a str) -> Self {
        let crs = memmem::find_iter(original.as_bytes(), b"\r\n");
        let crlfs = crs.enumerate().map(|(earlier, at)| at - earlier).collect();
        Self { original, text: original.replace("\r\n", "\n"), crlfs }
    }

    /// What puts `new` for the `old` at each of `hits` in the original.
    fn replacements(&self, hits: &[usize], old: &str, new: &str) -> Vec<Replacement> {
        // Lines quoted only as context keep their own endings.
        let (lead, trail) = shared_ends(old, new);
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', self.text.as_bytes()).collect();
        let in_original = |at: usize| at + self.crlfs.partition_point(|lf| *lf < at);
        let replacement = |hit: &usize| {
            let (start, end) = (hit + lead, hit + old.len() - trail);
            // Each new line ends as the line that it replaces did, and any extra as the last.
            let first = ends.partition_point(|lf| *lf < start);
            let last = ends.partition_point(|lf| *lf < end).saturating_sub(1).max(first);
            let mut result = String::new();
            for (index, line) in new[lead..new.len() - trail].split('\n').enumerate() {
                if index > 0 {
                    let like = ends.get(last.min(first + index - 1)).or(ends.last());
                    let is_crlf = like.is_some_and(|lf| self.crlfs.binary_search(lf).is_ok());
                    result += if is_crlf { "\r\n" } else { "\n" };
                }
                result += line;
            }
            if result.ends_with('\r') && self.original[in_original(end)..].starts_with("\r\n") {
                result.pop();
            }
            (in_original(start)..in_original(end), result)
        };
        hits.iter().map(replacement).collect()
    }

    /// Such as "lines 3, 8".
    fn lines(&self, hits: &[usize]) -> String {
        let line =
            |hit: &usize| memchr::memchr_iter(b'\n', &self.text.as_bytes()[..*hit]).count() + 1;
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
