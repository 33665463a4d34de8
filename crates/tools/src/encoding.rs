//! Telling text from binary data, finding its encoding, and streaming it as UTF-8.

use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const CHUNK: usize = 1 << 16;
/// How much is looked at to tell text from binary data, and one legacy encoding from another.
const SAMPLE: usize = 1 << 13;
/// With fewer bytes outside ASCII than this, statistics can't be trusted.
const SCANT: usize = 48;

/// Decodes text in UTF-8, UTF-16, GBK, Latin-1 or another legacy encoding, or gives `None` for
/// binary data. A BOM is dropped, and bytes that fit no character become U+FFFD.
///
/// ```
/// assert_eq!(windlass_tools::decode_text(b"\xc4\xe3\xba\xc3").as_deref(), Some("你好"));
/// ```
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    Some(detect(bytes)?.decode_with_bom_removal(bytes).0.into_owned())
}

/// The encoding of `bytes`, or `None` for binary data.
pub(crate) fn detect(bytes: &[u8]) -> Option<&'static Encoding> {
    match sniff(bytes) {
        Start::Binary => None,
        Start::Known(encoding) => Some(encoding),
        Start::Open => Some(guess(bytes, true)),
    }
}

/// What the start of a file says about the rest.
enum Start {
    Binary,
    Known(&'static Encoding),
    /// Text in some extension of ASCII.
    Open,
}

fn sniff(bytes: &[u8]) -> Start {
    let sample = &bytes[..bytes.len().min(SAMPLE)];
    let reads_as_text = |encoding: &'static Encoding| {
        let text = encoding.decode_with_bom_removal(sample).0;
        // The sample may end inside a character.
        !text.trim_end_matches('\u{fffd}').contains(is_odd)
    };
    match Encoding::for_bom(sample) {
        // The BOM of UTF-32 starts like that of UTF-16.
        Some(_) if sample.starts_with(b"\xff\xfe\0\0") => return Start::Binary,
        Some((encoding, _)) => return Start::Known(encoding),
        None if sample.starts_with(b"%PDF-") => return Start::Binary,
        None if memchr::memchr(0, sample).is_none() => return Start::Open,
        None => {}
    }
    // In UTF-16 without a BOM, each ASCII character has a zero on the same side.
    let zeros = |side| sample.iter().skip(side).step_by(2).filter(|byte| **byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let encoding = if odd > even { UTF_16LE } else { UTF_16BE };
    let likely = even.max(odd) >= (sample.len() / 16).max(2) && even.max(odd) > 4 * even.min(odd);
    if likely && reads_as_text(encoding) {
        return Start::Known(encoding);
    }
    // Crashes and fixed-width exports leave a few zeros in text; binary data has other codes too.
    let stray = |byte: &u8| *byte == 0 || !byte.is_ascii() || !is_odd(char::from(*byte));
    if 16 * (even + odd) < sample.len() && sample.iter().all(stray) {
        Start::Open
    } else {
        Start::Binary
    }
}

/// Whether `c` has no place in text.
fn is_odd(c: char) -> bool {
    c == '\u{fffd}' || (c.is_control() && !"\t\n\r\x0c\x1b".contains(c))
}

/// Which extension of ASCII `bytes` are in. Unless they are `whole`, they may end mid-character.
fn guess(bytes: &[u8], whole: bool) -> &'static Encoding {
    let valid = Encoding::utf8_valid_up_to(bytes);
    if valid == bytes.len() || (!whole && bytes.len() - valid < 4) {
        return UTF_8;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let sample = &bytes[start..bytes.len().min(start + SAMPLE)];
    let runs = || sample.split(u8::is_ascii).filter(|run| !run.is_empty());
    let scant = runs().map(<[u8]>::len).sum::<usize>() < SCANT;
    let common_hanzi = |pair: &[u8]| matches!(pair, [0xa1..=0xa3 | 0xb0..=0xd7, 0xa1..=0xfe]);
    // Two accented letters can look like one hanzi, but they are part of a word.
    let in_word = |pair: &[u8]| !pair.is_ascii() && pair.iter().any(u8::is_ascii_alphabetic);
    let apart = runs().any(|run| run.len() > 2) || !sample.windows(2).any(in_word);
    if scant && apart && runs().all(|run| run.chunks(2).all(common_hanzi)) {
        return GBK;
    }
    let (mut sound, mut damaged) = (0, 0);
    for chunk in sample.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        damaged += usize::from(!chunk.invalid().is_empty());
    }
    if sound > 2 * damaged {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, whole && start + SAMPLE >= bytes.len());
    match detector.guess(None, Utf8Detection::Deny) {
        // A few lone accents fit a dozen code pages equally well, so take the commonest.
        guess if scant && guess.is_single_byte() && runs().all(|run| run.len() < 4) => WINDOWS_1252,
        guess => guess,
    }
}

/// Whether lines end in a lone CR, as on old Macs and in some spreadsheet exports.
pub(crate) fn ends_lines_with_cr(text: &[u8]) -> bool {
    memchr::memchr(b'\n', text).is_none()
        && memchr::memchr(b'\r', text).is_some_and(|at| at + 1 < CHUNK)
}

/// A stream of any text as UTF-8, in constant memory. Damaged UTF-8 passes through as it is.
///
/// The encoding is settled at the first byte outside ASCII, however far in that is.
pub(crate) struct TextReader<'a, R> {
    source: R,
    /// Asked before each chunk, so that even one huge file can be left.
    cancelled: &'a dyn Fn() -> bool,
    ended: bool,
    encoding: Option<&'static Encoding>,
    decoder: Option<Decoder>,
    lone_cr: bool,
    chunk: Vec<u8>,
    used: usize,
}

impl<'a, R: Read> TextReader<'a, R> {
    /// Gives `None` for binary data.
    pub(crate) fn new(source: R, cancelled: &'a dyn Fn() -> bool) -> io::Result<Option<Self>> {
        let (ended, encoding, decoder, lone_cr, used) = Default::default();
        let chunk = Vec::with_capacity(CHUNK);
        let mut reader = Self { source, cancelled, ended, encoding, decoder, lone_cr, chunk, used };
        reader.read_more()?;
        match sniff(&reader.chunk) {
            Start::Binary => return Ok(None),
            Start::Known(encoding) => reader.settle(encoding),
            Start::Open => {}
        }
        reader.decode()?;
        if reader.chunk.starts_with("\u{feff}".as_bytes()) {
            reader.used = 3;
        }
        reader.lone_cr = ends_lines_with_cr(&reader.chunk);
        reader.mend_line_ends();
        Ok(Some(reader))
    }

    /// The encoding, as far as what was read so far shows.
    pub(crate) fn encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    fn read_more(&mut self) -> io::Result<()> {
        if (self.cancelled)() {
            return Err(io::Error::other("the call was cut short"));
        }
        self.ended = self.ended
            || (&mut self.source).take(CHUNK as u64).read_to_end(&mut self.chunk)? < CHUNK;
        Ok(())
    }

    fn settle(&mut self, encoding: &'static Encoding) {
        self.encoding = Some(encoding);
        self.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
    }

    fn decode(&mut self) -> io::Result<()> {
        if self.encoding.is_none() && Encoding::ascii_valid_up_to(&self.chunk) < self.chunk.len() {
            // The evidence may begin at the very end of this chunk.
            self.read_more()?;
            self.settle(guess(&self.chunk, self.ended));
        }
        if let Some(decoder) = &mut self.decoder {
            let room = decoder.max_utf8_buffer_length(self.chunk.len()).unwrap_or(8 * CHUNK);
            let mut text = String::with_capacity(room);
            let _ = decoder.decode_to_string(&self.chunk, &mut text, self.ended);
            self.chunk = text.into_bytes();
        }
        Ok(())
    }

    fn mend_line_ends(&mut self) {
        if self.lone_cr {
            self.chunk.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
    }
}

impl<R: Read> BufRead for TextReader<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.used == self.chunk.len() && !self.ended {
            self.chunk.clear();
            self.used = 0;
            self.read_more()?;
            self.decode()?;
            self.mend_line_ends();
        }
        Ok(&self.chunk[self.used..])
    }

    fn consume(&mut self, amount: usize) {
        self.used += amount;
    }
}

impl<R: Read> Read for TextReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
