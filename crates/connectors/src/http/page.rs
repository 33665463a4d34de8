//! A response's body as text that a model can read.

use std::io::Read;

use windlass_core::Observation;
use windlass_text::{Encoding, UTF_8};

use super::html;

pub(super) struct Page {
    pub(super) content_type: String,
    /// Some servers compress unasked.
    pub(super) is_gzip: bool,
    pub(super) body: Vec<u8>,
    pub(super) max_bytes: usize,
}

impl Page {
    pub(super) fn read(self) -> Result<Observation, String> {
        let Self { content_type, is_gzip, mut body, max_bytes } = self;
        let mut is_cut = body.len() > max_bytes;
        if is_gzip && !body.is_empty() {
            let packed = std::mem::take(&mut body);
            let mut reader = flate2::read::GzDecoder::new(&packed[..])
                .take((max_bytes as u64).saturating_add(1));
            if let Some(error) = reader.read_to_end(&mut body).err().filter(|_| !is_cut) {
                return Err(format!("The body's compression is damaged: {error}."));
            }
            is_cut |= body.len() > max_bytes;
        }
        body.truncate(max_bytes);

        let start = String::from_utf8_lossy(&body[..body.len().min(4096)]).to_lowercase();
        let opening = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let is_html = content_type.contains("html")
            || (content_type.is_empty()
                && ["<!doctype html", "<html"].iter().any(|tag| opening.starts_with(tag)));
        let in_page = match opening.strip_prefix("<?xml") {
            Some(rest) => declared(rest, "encoding="),
            None => declared(&start, "charset=").filter(|_| is_html),
        };
        let named = declared(&content_type, "charset=").or(in_page.map(Encoding::output_encoding));
        let decoded = windlass_text::decode(&body, named);
        let is_media = ["image/", "audio/", "video/", "application/pdf"]
            .iter()
            .any(|kind| content_type.starts_with(kind));
        if (is_media && !content_type.contains("xml")) || decoded.text.contains('\0') {
            return Err(format!("The body is not text ({content_type}), so it cannot be shown."));
        }

        let cut = is_cut.then(|| format!("Cut: only the first {max_bytes} bytes were read."));
        let notes = decoded.note().into_iter().chain(cut).map(|note| format!("[{note}]\n"));
        let mut seen = Observation::new(notes.collect::<String>());
        let text = if is_html { html::to_text(&decoded.text) } else { decoded.text };
        seen.text += match text.trim_end() {
            "" if is_html && !body.is_empty() => "(The page has no text. It may need JavaScript.)",
            "" => "(The body is empty.)",
            text => text,
        };
        seen.facts.cut = is_cut;
        seen.facts.silent = text.trim_end().is_empty();
        seen.facts.encoding = (decoded.encoding != UTF_8).then(|| decoded.encoding.name().into());
        Ok(seen)
    }
}

/// The encoding whose name follows `key`.
fn declared(text: &str, key: &str) -> Option<&'static Encoding> {
    let (_, rest) = text.split_once(key)?;
    let name =
        rest.trim_start_matches(['"', '\'']).split(['"', '\'', ';', ' ', '>', '/']).next()?;
    windlass_text::encoding(name).ok()
}
