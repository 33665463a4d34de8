//! A source of any size, read as UTF-8 in constant memory.

use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;

use crate::binary::is_binary;
use crate::decoder::Decoder;

const CHUNK_BYTES: usize = 64 << 10;

/// Reads the text of a source, as [`decode`](crate::decode) would give it.
pub struct Reader<R> {
    source: R,
    decoder: Decoder,
    ended: bool,
    text: String,
    used: usize,
}

impl<R: Read> Reader<R> {
    /// Gives `None` for binary data, unless the caller has `named` an encoding.
    pub fn new(source: R, named: Option<&'static Encoding>) -> io::Result<Option<Self>> {
        let decoder = Decoder::new(named);
        let mut reader = Self { source, decoder, ended: false, text: String::new(), used: 0 };
        let start = reader.read_chunk()?;
        if named.is_none() && is_binary(&start) {
            return Ok(None);
        }
        reader.decode(&start);
        Ok(Some(reader))
    }

    /// What is known of the encoding, from what was read so far.
    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = (&mut self.source).take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
        self.ended = count < CHUNK_BYTES;
        Ok(chunk)
    }

    fn decode(&mut self, chunk: &[u8]) {
        (self.text, self.used) = (self.decoder.push(chunk), 0);
        if self.ended {
            self.text += &self.decoder.finish();
        }
    }
}

impl<R: Read> BufRead for Reader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.used == self.text.len() && !self.ended {
            let chunk = self.read_chunk()?;
            self.decode(&chunk);
        }
        Ok(&self.text.as_bytes()[self.used..])
    }

    fn consume(&mut self, amount: usize) {
        self.used += amount;
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
