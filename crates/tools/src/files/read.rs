//! `read_file`: one page of a text of any size, a picture, or a word on binary data.

use std::io::{self, BufRead, Read as _};

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Observation, ToolKind, text};
use windlass_runtime::ToolError;
use windlass_text::{Encoding, UTF_8, decode_text};

use super::action::Action;
use super::failures::invalid;
use super::file_call::FileCall;
use super::notebook::{self, Notebook};
use super::text_file::TextFile;
use super::{page, seen};
use crate::{counted, disk, image};

/// A bigger file is not read to its end just to count its lines.
const COUNTED_BYTES: u64 = 64 << 20;
/// How much of one enormous line can be paged through.
const MAX_LINE_BYTES: usize = 8 << 20;
const NOTEBOOK_BYTES: usize = 64 << 20;
const ROW_BYTES: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
    /// If misread
    encoding: Option<String>,
}

impl Action for Read {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read a text file, an image or a saved output.";
    const KIND: ToolKind = ToolKind::Read;

    fn path(&self) -> &str {
        &self.path
    }

    fn run(&self, call: &FileCall) -> Result<Observation, ToolError> {
        // Taken first: a change during the read must count as one that the model has not seen.
        let stamp = seen::stamp(&call.place.real);
        let label = self.encoding.as_deref().filter(|label| !label.trim().is_empty());
        let named = label.map(windlass_text::encoding).transpose();
        let named = named.map_err(|unknown| invalid(format!("{unknown}.")))?;
        let mut observation =
            self.open(call, named).map_err(|error| call.place.failure(error))??;
        observation.facts.skill = call.place.real.ends_with("SKILL.md").then(|| self.path.clone());
        seen::keep_encoding(call, named);
        seen::keep(call, stamp);
        Ok(observation)
    }
}

impl Read {
    fn open(
        &self,
        call: &FileCall,
        named: Option<&'static Encoding>,
    ) -> io::Result<Result<Observation, ToolError>> {
        let (path, name) = (&call.place.real, &call.place.name);
        let file = disk::open(path)?;
        let size = file.metadata()?.len();
        if let Some(media_type) = image::media_type(&disk::head(path, 12)?) {
            let mut observation = Observation::new(format!("{name}: {media_type}, {size} bytes"));
            return Ok(image::load(path).map_err(Into::into).map(|(image, scaled)| {
                observation.text.extend(scaled);
                observation.images.push(image);
                observation
            }));
        }
        let cancelled = || call.context.is_cancelled();
        let cells = named.is_none().then(|| cells(call)).flatten();
        let is_notebook = cells.is_some();
        let reader = match cells {
            Some(cells) => TextFile::new(io::Cursor::new(cells), Some(UTF_8), &cancelled)?,
            None => TextFile::new(file, named, &cancelled)?,
        };
        let Some(mut reader) = reader else {
            let start = disk::head(path, 16)?;
            let start = start.escape_ascii();
            let text = format!("{name} is binary data, not text: {size} bytes, starting {start}");
            let described = call.bounds.describer.as_ref().and_then(|describer| describer.0(path));
            let is_silent = described.is_none();
            let mut seen = Observation::from(described.unwrap_or(text));
            seen.facts.silent = is_silent;
            return Ok(Ok(seen));
        };
        let first = self.offset.unwrap_or(1).max(1);
        let skipped = skip_lines(&mut reader, first - 1)?;
        if reader.fill_buf()?.is_empty() {
            let past = format!(
                "{name} has {}, so offset {first} is past its end.",
                counted(skipped, "line")
            );
            return Ok(if skipped == 0 {
                Ok(page::nothing(format!("{name} is empty."), &[], false))
            } else {
                Err(invalid(past))
            });
        }
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let Page { mut observation, mut notes, shown, taken } =
            Page::fill(&mut reader, limit, call)?;
        let more = taken > shown || !reader.fill_buf()?.is_empty();
        observation.facts.cut |= more || first > 1;
        if more || first > 1 {
            let last = skipped + shown;
            let mut note = format!("Lines {first}-{last}");
            if !more || size <= COUNTED_BYTES {
                note += &format!(" of {}", skipped + taken + skip_lines(&mut reader, usize::MAX)?);
            }
            notes.push(if more {
                format!("{note}. Continue at offset {}.", last + 1)
            } else {
                note + "."
            });
        }
        if is_notebook {
            notes.push("A notebook, shown as cells. edit_file takes the text of one cell.".into());
        }
        notes.extend(reader.decoder().note());
        let encoding = reader.decoder().encoding();
        observation.facts.encoding = (encoding != UTF_8).then(|| encoding.name().into());
        observation.text = page::noted(observation.text, &notes);
        Ok(Ok(observation))
    }
}

/// The text of the call's file, if it is a notebook with cells.
fn cells(call: &FileCall) -> Option<String> {
    let path = Some(&call.place.real).filter(|path| notebook::is_named(path))?;
    let json = decode_text(&disk::read(path, NOTEBOOK_BYTES).ok()?)?;
    let cells = Notebook::parse(&json)?.text(|text| call.context.secrets().mask(text));
    Some(cells).filter(|cells| !cells.is_empty())
}

#[derive(Default)]
struct Page {
    observation: Observation,
    notes: Vec<String>,
    /// The lines on the page.
    shown: usize,
    /// The lines read, which is one more if the last did not fit.
    taken: usize,
}

impl Page {
    fn fill(reader: &mut impl BufRead, limit: usize, call: &FileCall) -> io::Result<Self> {
        let (room, mut page) = (page::room(&call.context), Self::default());
        while page.shown < limit {
            let mut bytes = Vec::new();
            let most = if page.shown == 0 { MAX_LINE_BYTES } else { room + 2 };
            if reader.by_ref().take(most as u64).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            page.taken += 1;
            let unread = if bytes.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
            let mut line = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            call.context.secrets().mask(&mut line);
            if unread > 0 || page.observation.text.len() + line.len() > room {
                if page.shown == 0 {
                    page.cut(&line, unread, call);
                }
                break;
            }
            page.observation.text += &line;
            page.shown += 1;
        }
        Ok(page)
    }

    /// Shows the start of a line that is longer than a page. Offsets count lines, so the way to
    /// the rest is a saved copy in short rows.
    fn cut(&mut self, line: &str, unread: usize, call: &FileCall) {
        let room = page::room(&call.context);
        let (mut rows, mut rest) = (vec![], line);
        while !rest.is_empty() {
            let row = text::head(rest, ROW_BYTES.min(room / 2).max(4));
            rest = &rest[row.len()..];
            rows.push(row.to_owned());
        }
        let fitting = page::fitting(&rows, room);
        (self.shown, self.observation.facts.cut) = (1, true);
        self.observation.text = rows[..fitting].concat();
        self.observation.full_bytes = page::save(&call.context, rows.join("\n"));
        let mut note = format!("This line of {} bytes is cut.", line.len() + unread);
        if self.observation.full_bytes.is_some() {
            let (handle, next) = (call.context.id().handle(), fitting + 1);
            let part = if unread > 0 { "its first 8 MiB" } else { "the rest" };
            note += &format!(" For {part} in rows, read_file \"{handle}\" at offset {next}.");
        }
        self.notes.push(note);
    }
}

/// Passes over up to `count` lines without holding any, and says how many there were.
fn skip_lines(reader: &mut impl BufRead, count: usize) -> io::Result<usize> {
    let (mut skipped, mut mid_line) = (0, false);
    while skipped < count {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(skipped + usize::from(mid_line));
        }
        let ends = memchr::memchr_iter(b'\n', chunk);
        let here = ends.clone().count().min(count - skipped);
        skipped += here;
        let last = (skipped == count).then(|| ends.clone().nth(here - 1)).flatten();
        let used = last.map_or(chunk.len(), |at| at + 1);
        mid_line = !chunk.ends_with(b"\n");
        reader.consume(used);
    }
    Ok(skipped)
}
