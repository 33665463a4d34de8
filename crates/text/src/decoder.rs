//! Finding the encoding of bytes, and decoding them as they come.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// How much the detector is shown, from the first byte outside ASCII on.
const SAMPLE_BYTES: usize = 64 << 10;
/// How much of the ASCII before that byte the detector uses.
const CONTEXT_BYTES: usize = 2;
/// The longest BOM, and the longest unfinished character.
const PARTIAL_BYTES: usize = 3;

/// A text, and how it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded {
    /// Without a BOM, and with its line endings as they were.
    pub text: String,
    /// What the bytes were read as.
    pub encoding: &'static Encoding,
    /// Whether some bytes fitted no character, and became U+FFFD.
    pub damaged: bool,
}

impl Decoded {
    /// What a reader must be told, unless the bytes were sound UTF-8.
    pub fn note(&self) -> Option<String> {
        note(self.encoding, self.damaged)
    }
}

/// Decodes `bytes` by their BOM, or else as `named`, or else as the detector says.
pub fn decode(bytes: &[u8], named: Option<&'static Encoding>) -> Decoded {
    let mut decoder = Decoder::new(named);
    let text = decoder.push(bytes) + &decoder.finish();
    Decoded { text, encoding: decoder.encoding, damaged: decoder.damaged }
}

/// [`decode`] for bytes that come in pieces. Where the pieces part makes no difference.
///
/// ASCII passes at once. From the first other byte on, up to 64 KiB are held for the detector.
pub struct Decoder {
    named: Option<&'static Encoding>,
    held: Vec<u8>,
    /// The last bytes that were passed on, so none at the start.
    context: Vec<u8>,
    settled: Option<encoding_rs::Decoder>,
    /// Whether the detector chose the encoding.
    detected: bool,
    encoding: &'static Encoding,
    damaged: bool,
}

impl Decoder {
    /// A decoder for one stream, which is in the `named` encoding if the caller knows.
    pub fn new(named: Option<&'static Encoding>) -> Self {
        let (held, context, settled, detected, damaged) = Default::default();
        Self { named, held, context, settled, detected, encoding: UTF_8, damaged }
    }

    /// The text that is certain, now that `bytes` have come.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.held.extend_from_slice(bytes);
        self.advance(SAMPLE_BYTES, false)
    }

    /// The text that was held for the detector, for a live stream that has paused.
    ///
    /// If the pause is at the end of a line, what follows is detected afresh.
    pub fn flush(&mut self) -> String {
        let text = self.advance(PARTIAL_BYTES, false);
        if self.detected && self.context.ends_with(b"\n") {
            (self.settled, self.context) = (None, b"\n".into());
        }
        text
    }

    /// The rest of the text, once the stream has ended.
    pub fn finish(&mut self) -> String {
        let text = self.advance(0, true);
        self.settled = None;
        text
    }

    /// What the bytes were read as so far: the last encoding that was not UTF-8, if any.
    pub fn encoding(&self) -> &'static Encoding {
        self.encoding
    }

    /// As [`Decoded::note`], for the text so far.
    pub fn note(&self) -> Option<String> {
        note(self.encoding, self.damaged)
    }

    /// Decodes all that it can. The detector is asked once `enough` bytes are held for it.
    fn advance(&mut self, enough: usize, ended: bool) -> String {
        let mut text = String::new();
        if self.settled.is_none() {
            if self.named.is_none() {
                let count = Encoding::ascii_valid_up_to(&self.held);
                let ascii = self.take(count);
                text = String::from_utf8(ascii).unwrap_or_default();
            }
            if self.held.is_empty() || (self.named.is_none() && self.held.len() < enough) {
                return text;
            }
            let marked = self.context.is_empty() && Encoding::for_bom(&self.held).is_some();
            self.detected = !marked && self.named.is_none();
            self.settled = Some(match self.detected {
                true => detect(&self.context, &self.held, ended).new_decoder_without_bom_handling(),
                false => self.named.unwrap_or(UTF_8).new_decoder(),
            });
        }
        let bytes = self.take(self.held.len());
        if let Some(decoder) = &mut self.settled {
            text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(usize::MAX));
            self.damaged |= decoder.decode_to_string(&bytes, &mut text, ended).2;
            if !self.detected || decoder.encoding() != UTF_8 {
                self.encoding = decoder.encoding();
            }
        }
        text
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        if count == 0 {
            return vec![];
        }
        let rest = self.held.split_off(count);
        self.context.extend(&self.held[count.saturating_sub(CONTEXT_BYTES)..]);
        self.context.drain(..self.context.len().saturating_sub(CONTEXT_BYTES));
        std::mem::replace(&mut self.held, rest)
    }
}

/// The encoding of `bytes`, which start outside ASCII and follow `context`.
fn detect(context: &[u8], bytes: &[u8], ended: bool) -> &'static Encoding {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    // `head -c` cuts characters, so the end counts as one only if there is nothing else to go by.
    let last = ended && sample.len() <= PARTIAL_BYTES;
    // The detector says the same of UTF-8, far more slowly.
    if str::from_utf8(sample).err().is_none_or(|error| error.error_len().is_none() && !last) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(context, false);
    detector.feed(sample, last);
    detector.guess(None, Utf8Detection::Allow)
}

fn note(encoding: &'static Encoding, damaged: bool) -> Option<String> {
    let name = encoding.name();
    let decoded = (encoding != UTF_8).then(|| format!("Decoded from {name}."));
    let damage = damaged.then(|| format!("Bytes that are not valid {name} are shown as \u{fffd}."));
    decoded.into_iter().chain(damage).reduce(|first, second| format!("{first} {second}"))
}
