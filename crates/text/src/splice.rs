//! Putting edits into bytes, in the bytes' own encoding.

use std::ops::Range;

use encoding_rs::{Encoding, GB18030, GBK, UTF_16BE, UTF_16LE};

use crate::decoder::decode;

/// Why edits can't be put into bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpliceError {
    /// The encoding lacks a character of the new text.
    #[error("it is in {}, which has no `{}`", .0.name(), .1)]
    Unfit(&'static Encoding, char),
    /// The new text would join with the bytes beside it, and read as something else.
    #[error("it is not sound {} at that place", .0.name())]
    Garbled(&'static Encoding),
}

/// `bytes` with each range of their text replaced. All other bytes are copied, damaged ones too.
///
/// The ranges are in the text that [`decode`] gives for `encoding`, in order and apart.
///
/// ```
/// let latin1 = windlass_text::encoding("latin1")?;
/// let bytes = windlass_text::splice(b"caf\xe9 noir", latin1, &[(6..10, "crème")])?;
/// assert_eq!(bytes, b"caf\xe9 cr\xe8me");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn splice(
    bytes: &[u8],
    encoding: &'static Encoding,
    edits: &[(Range<usize>, impl AsRef<str>)],
) -> Result<Vec<u8>, SpliceError> {
    let (encoding, bom) = Encoding::for_bom(bytes).unwrap_or((encoding, 0));
    let text = decode(bytes, Some(encoding)).text;
    let decoder = encoding.new_decoder_without_bom_handling();
    let mut cursor = Cursor { bytes, decoder, read: bom, written: 0, scratch: String::new() };
    let (mut result, mut expected) = (vec![], String::new());
    let (mut bytes_kept, mut text_kept) = (0, 0);
    for (range, new) in edits {
        result.extend(&bytes[bytes_kept..cursor.seek(range.start)]);
        result.extend(encode(new.as_ref(), encoding)?);
        expected.extend([&text[text_kept..range.start], new.as_ref()]);
        (bytes_kept, text_kept) = (cursor.seek(range.end), range.end);
    }
    result.extend(&bytes[bytes_kept..]);
    expected += &text[text_kept..];
    match encoding.decode_without_bom_handling(&result[bom..]).0 == expected {
        true => Ok(result),
        false => Err(SpliceError::Garbled(encoding)),
    }
}

/// Finds where in the bytes a place in their text is, going forwards only.
struct Cursor<'a> {
    bytes: &'a [u8],
    decoder: encoding_rs::Decoder,
    read: usize,
    written: usize,
    scratch: String,
}

impl Cursor<'_> {
    fn seek(&mut self, place: usize) -> usize {
        while self.written < place && self.read < self.bytes.len() {
            // A byte gives three of text at most, and a few may be pending, so this can't overshoot.
            let step = ((place - self.written) / 16).clamp(1, self.bytes.len() - self.read);
            self.scratch.clear();
            self.scratch.reserve(3 * step + 16);
            let piece = &self.bytes[self.read..][..step];
            self.read += self.decoder.decode_to_string(piece, &mut self.scratch, false).1;
            self.written += self.scratch.len();
        }
        // An unfinished character comes out only with the byte after it, which starts the next.
        self.read - usize::from(self.written > place)
    }
}

fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>, SpliceError> {
    // The library decodes UTF-16, but does not encode it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(order).collect());
    }
    // The two share a decoder, and only this one writes every character.
    let encoder = if encoding == GBK { GB18030 } else { encoding };
    let (bytes, _, lossy) = encoder.encode(text);
    let is_unfit = |c: &char| encoder.encode(c.encode_utf8(&mut [0; 4])).2;
    match lossy.then(|| text.chars().find(is_unfit)).flatten() {
        Some(unfit) => Err(SpliceError::Unfit(encoding, unfit)),
        None => Ok(bytes.into_owned()),
    }
}
