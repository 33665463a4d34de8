//! The one way in which bytes become text: for files, command output, input, hooks and diffs.
//!
//! A byte order mark decides, or else the encoding that the caller names, or else `chardetng`.
//!
//! - [`decode`] takes bytes that are all there, a [`Decoder`] those that come in pieces, and a
//!   [`Reader`] those of a file of any size. The three give the same text.
//! - [`is_binary`] says whether to try at all.
//! - [`splice`] puts edits back, in the encoding of the bytes around them.

mod binary;
mod decoder;
mod reader;
mod splice;
#[cfg(test)]
mod tests;

pub use binary::is_binary;
pub use decoder::{Decoded, Decoder, decode};
pub use encoding_rs::{Encoding, UTF_8};
pub use reader::Reader;
pub use splice::{SpliceError, splice};

/// Decodes text in UTF-8, UTF-16 with a BOM or a legacy encoding, or gives `None` for binary data.
/// A BOM is dropped, and bytes that fit no character become U+FFFD.
///
/// ```
/// assert_eq!(windlass_text::decode_text(b"caf\xe9 au lait").as_deref(), Some("café au lait"));
/// ```
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    (!is_binary(bytes)).then(|| decode(bytes, None).text)
}

/// The encoding that a person or a model means by `label`, such as `gbk` or `latin1`.
pub fn encoding(label: &str) -> Result<&'static Encoding, UnknownEncoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| UnknownEncoding(label.into()))
}

/// A label that names no encoding.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a known encoding. Name one such as utf-8, utf-16le, gbk, shift_jis or latin1"
)]
pub struct UnknownEncoding(String);
