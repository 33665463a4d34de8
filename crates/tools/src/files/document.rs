//! A text file taken apart for a change, and put together again in the form that it had.

use encoding_rs::{Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE};

use crate::encoding::{detect, ends_lines_with_cr};

/// The text of a file, and what it takes to turn a text back into such a file.
pub(super) struct Document {
    /// UTF-8 without a BOM. CRLF stays, and so does any damage in a UTF-8 file.
    pub(super) text: Vec<u8>,
    /// Whether encoding `text` gives the file back, byte for byte.
    pub(super) exact: bool,
    pub(super) encoding: &'static Encoding,
    bom: Vec<u8>,
    lone_cr: bool,
}

impl Document {
    /// Gives `None` for binary data.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let encoding = detect(bytes)?;
        let (bom, body) = bytes.split_at(Encoding::for_bom(bytes).map_or(0, |(_, length)| length));
        let mut text = match encoding == UTF_8 {
            true => body.to_vec(),
            false => encoding.decode_without_bom_handling(body).0.into_owned().into_bytes(),
        };
        let lone_cr = ends_lines_with_cr(&text);
        if lone_cr {
            swap(&mut text, b'\r', b'\n');
        }
        let mut document = Self { text, exact: false, encoding, bom: bom.to_vec(), lone_cr };
        document.exact = document.gives(bytes);
        // The two share a decoder, but only one of them writes four-byte characters.
        if !document.exact && encoding == GBK {
            document.encoding = GB18030;
            document.exact = document.gives(bytes);
        }
        Some(document)
    }

    fn gives(&self, bytes: &[u8]) -> bool {
        self.encode(&self.text).is_ok_and(|again| again == bytes)
    }

    /// Whether most lines end in CRLF.
    pub(super) fn prefers_crlf(&self) -> bool {
        let crlf = memchr::memmem::find_iter(&self.text, b"\r\n").count();
        2 * crlf > memchr::memchr_iter(b'\n', &self.text).count()
    }

    /// `text` in this file's form, or a character that its encoding can't hold.
    pub(super) fn encode(&self, text: &[u8]) -> Result<Vec<u8>, char> {
        let mut text = text.to_vec();
        if self.lone_cr {
            swap(&mut text, b'\n', b'\r');
        }
        let mut bytes = self.bom.clone();
        if self.encoding == UTF_8 {
            bytes.extend(text);
            return Ok(bytes);
        }
        let text = String::from_utf8_lossy(&text);
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            let (encoded, _, lossy) = self.encoding.encode(&text);
            let unfit = |c: &char| !c.is_ascii() && self.encoding.encode(&c.to_string()).2;
            if lossy {
                return Err(text.chars().find(unfit).unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            bytes.extend(&*encoded);
        }
        Ok(bytes)
    }
}

fn swap(text: &mut [u8], from: u8, to: u8) {
    text.iter_mut().filter(|byte| **byte == from).for_each(|byte| *byte = to);
}
