//! Taking a terminal's codes out of a stream of text.

use anstyle_parse::{Parser, Perform};
use windlass_core::text;

#[derive(Default)]
pub(crate) struct Stripper {
    /// Present from a line's first control character to its end, so that a sequence which is never
    /// closed hides no later line.
    parser: Option<Parser>,
    line: Line,
}

#[derive(Default)]
struct Line {
    text: String,
    has_begun: bool,
    /// A carriage return has come, after which a progress bar draws itself again.
    has_returned: bool,
}

impl Stripper {
    /// Adds `text` to `clean` without its escape sequences. Other controls are spelled out.
    pub(crate) fn push(&mut self, text: &str, clean: &mut String) {
        if self.parser.is_none() && !has_controls(text.as_bytes()) {
            self.line.has_begun = text.bytes().last().map_or(self.line.has_begun, |b| b != b'\n');
            return clean.push_str(text);
        }
        for piece in text.split_inclusive('\n') {
            let parser = self.parser.get_or_insert_default();
            let body = piece.strip_suffix('\n');
            body.unwrap_or(piece).bytes().for_each(|byte| parser.advance(&mut self.line, byte));
            *clean += &text::revealed(&std::mem::take(&mut self.line.text));
            if body.is_some() {
                clean.push('\n');
                *self = Self::default();
            }
        }
    }
}

impl Perform for Line {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.has_returned) && self.has_begun {
            self.text.push('\n');
        }
        self.text.push(c);
        self.has_begun = true;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.has_returned = true,
            _ => self.print(byte.into()),
        }
    }
}

/// Every byte passes through here, and a slice pattern is quick even in an unoptimised build.
fn has_controls(mut bytes: &[u8]) -> bool {
    while let [b' '..=b'~' | 0x80.. | b'\n' | b'\t', rest @ ..] = bytes {
        bytes = rest;
    }
    !bytes.is_empty()
}
