//! A file of any size as lines of UTF-8, for reading and searching.

use std::io::{self, BufRead, Read};

use windlass_text::{Decoder, Encoding, Reader};

const CHUNK_BYTES: usize = 1 << 16;

/// Whether lines end in a lone CR, as on old Macs and in some spreadsheet exports.
pub(super) fn ends_lines_with_cr(text: &[u8]) -> bool {
    let start = &text[..text.len().min(CHUNK_BYTES)];
    memchr::memchr(b'\n', start).is_none()
        && memchr::memchr(b'\r', start).is_some_and(|at| at + 1 < CHUNK_BYTES)
}

/// The text of a file, in which each line ends in LF or CRLF.
pub(super) struct TextFile<'a> {
    reader: Reader<Box<dyn Read>>,
    /// Asked before each chunk, so that even one huge file can be left.
    cancelled: &'a dyn Fn() -> bool,
    lone_cr: Option<bool>,
    chunk: Vec<u8>,
    used: usize,
}

impl<'a> TextFile<'a> {
    /// Gives `None` for binary data.
    pub(super) fn new(
        source: impl Read + 'static,
        named: Option<&'static Encoding>,
        cancelled: &'a dyn Fn() -> bool,
    ) -> io::Result<Option<Self>> {
        let open = |reader| Self { reader, cancelled, lone_cr: None, chunk: vec![], used: 0 };
        Ok(Reader::new(Box::new(source) as Box<dyn Read>, named)?.map(open))
    }

    pub(super) fn decoder(&self) -> &Decoder {
        self.reader.decoder()
    }
}

impl BufRead for TextFile<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.used == self.chunk.len() {
            if (self.cancelled)() {
                return Err(io::Error::other("the call was cut short"));
            }
            self.chunk.clear();
            self.used = 0;
            (&mut self.reader).take(CHUNK_BYTES as u64).read_to_end(&mut self.chunk)?;
            if *self.lone_cr.get_or_insert_with(|| ends_lines_with_cr(&self.chunk)) {
                self.chunk.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
        }
        Ok(&self.chunk[self.used..])
    }

    fn consume(&mut self, amount: usize) {
        self.used += amount;
    }
}

impl Read for TextFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
