//! A text file in memory, whose bytes follow each change of its text.

use std::ops::Range;

use windlass_text::{Encoding, SpliceError, UTF_8, decode, is_binary, splice};

use super::text_file::ends_lines_with_cr;

/// New text for a range of the old.
pub(super) type Replacement = (Range<usize>, String);

#[derive(Clone)]
pub(super) struct Document {
    pub(super) bytes: Vec<u8>,
    /// Without a BOM. CRLF stays, and where lines end in a lone CR, that is LF.
    pub(super) text: String,
    pub(super) encoding: &'static Encoding,
    lone_cr: bool,
}

impl Document {
    /// Gives `None` for binary data.
    pub(super) fn decode(bytes: &[u8], named: Option<&'static Encoding>) -> Option<Self> {
        if named.is_none() && is_binary(bytes) {
            return None;
        }
        let decoded = decode(bytes, named);
        let lone_cr = ends_lines_with_cr(decoded.text.as_bytes());
        let text = if lone_cr { decoded.text.replace('\r', "\n") } else { decoded.text };
        Some(Self { bytes: bytes.into(), text, encoding: decoded.encoding, lone_cr })
    }

    /// Whether most lines end in CRLF.
    fn prefers_crlf(&self) -> bool {
        2 * self.text.matches("\r\n").count() > self.text.matches('\n').count()
    }

    /// A new file's.
    pub(super) fn plain(text: &str) -> Self {
        Self { bytes: text.into(), text: text.into(), encoding: UTF_8, lone_cr: false }
    }

    /// Gives it other content. The model was shown neither the BOM nor the CRs, so leaving them
    /// out was no choice.
    pub(super) fn rewrite(&mut self, content: &str) -> Result<(), SpliceError> {
        let content = content.trim_start_matches('\u{feff}');
        let new = match self.prefers_crlf() && !content.contains('\r') {
            true => content.replace('\n', "\r\n"),
            false => content.to_owned(),
        };
        let (lead, trail) = shared_ends(&self.text, &new);
        self.replace(vec![(lead..self.text.len() - trail, new[lead..new.len() - trail].to_owned())])
    }

    /// Makes the replacements, which are in order, and changes no other byte.
    pub(super) fn replace(&mut self, mut places: Vec<Replacement>) -> Result<(), SpliceError> {
        let (mut text, mut copied) = (String::with_capacity(self.text.len()), 0);
        for (range, new) in &mut places {
            text.extend([&self.text[copied..range.start], new]);
            copied = range.end;
            if self.lone_cr {
                *new = new.replace('\n', "\r");
            }
        }
        self.bytes = splice(&self.bytes, self.encoding, &places)?;
        self.text = text + &self.text[copied..];
        Ok(())
    }
}

/// The lengths of the start, and then of the end, that two texts share.
pub(super) fn shared_ends(old: &str, new: &str) -> (usize, usize) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let lead = shared(old.chars().zip(new.chars()));
    (lead, shared(old[lead..].chars().rev().zip(new[lead..].chars().rev())))
}
