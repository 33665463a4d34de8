//! What is kept of a command's output, in bounded memory and bounded disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Seek, Write};

use windlass_core::{Observation, text};
use windlass_runtime::{CallContext, Secrets};

use crate::decode::Decoder;

/// How much is decoded and stored as it comes. After that, only the end is.
const STORED_BYTES: u64 = 16 << 20;
/// How much of each end is held in memory.
const END_BYTES: usize = 1 << 18;

/// The output of a command that is being waited for.
pub(crate) struct Capture<'a> {
    context: Option<&'a CallContext>,
    /// Made at the first output. A full disk costs only the stored copy.
    file: Option<std::io::Result<File>>,
    decoder: Decoder,
    received: u64,
    head: String,
    tail: String,
    /// The length of the whole text, with what lies between `head` and `tail`.
    length: u64,
    /// The latest bytes past `STORED_BYTES`, left raw so that a flood costs next to nothing.
    overflow: VecDeque<u8>,
    skipped: u64,
}

impl<'a> Capture<'a> {
    pub(crate) fn new(secrets: Secrets, context: Option<&'a CallContext>) -> Self {
        Self {
            context,
            file: None,
            decoder: Decoder::new(secrets),
            received: 0,
            head: String::new(),
            tail: String::new(),
            length: 0,
            overflow: VecDeque::new(),
            skipped: 0,
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        if self.received < STORED_BYTES {
            let text = self.decoder.push(chunk);
            self.keep(&text);
        } else {
            self.overflow.extend(chunk);
            let excess = self.overflow.len().saturating_sub(END_BYTES);
            self.overflow.drain(..excess);
            self.skipped += excess as u64;
        }
        self.received += chunk.len() as u64;
    }

    fn keep(&mut self, text: &str) {
        if let Some(context) = self.context.filter(|_| !text.is_empty())
            && let Ok(file) = self.file.get_or_insert_with(|| context.create_output())
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Some(Err(error));
        }
        self.length += text.len() as u64;
        if self.head.len() < END_BYTES {
            self.head += text;
        } else {
            self.tail += text;
            if self.tail.len() > 2 * END_BYTES {
                self.tail = text::tail(&self.tail, END_BYTES).into();
            }
        }
    }

    /// Ends the stream, and gives its two ends joined.
    pub(crate) fn finish(&mut self) -> &str {
        let mut overflow = Vec::from(std::mem::take(&mut self.overflow));
        if self.skipped > 0 {
            self.decoder.skip();
            // Half a character after the gap is no sign of another encoding.
            overflow.drain(..overflow.iter().take(3).take_while(|byte| *byte >> 6 == 2).count());
            self.keep(&format!("\n[About {} bytes were not stored.]\n", self.skipped));
        }
        let text = self.decoder.push(&overflow) + &self.decoder.finish();
        // After a gap, the text may begin inside a secret.
        let unsure = if self.skipped > 0 { self.decoder.longest_secret() } else { 0 };
        self.keep(text::tail(&text, text.len().saturating_sub(unsure)));
        self.head += &std::mem::take(&mut self.tail);
        &self.head
    }

    /// Adds the finished output and `note` to an observation, within the call's limit.
    pub(crate) fn report(&self, mut observation: Observation, note: &str) -> Observation {
        let Some(context) = self.context else { return observation };
        let room = context.max_bytes().saturating_sub(observation.text.len() + note.len() + 2);
        let dropped = self.length - self.head.len() as u64 + self.skipped;
        let output = match &self.file {
            _ if self.head.trim().is_empty() => "(no output)".into(),
            _ if dropped == 0 && self.head.len() <= room => self.head.clone(),
            Some(Err(error)) => {
                let ends = text::ends(&self.head, room * 3 / 4);
                format!("{ends}\n[The rest could not be stored: {error}]")
            }
            _ => {
                observation.full_bytes = Some(self.length + self.skipped);
                text::excerpt(&self.head, room, dropped, &context.id().handle())
            }
        };
        for part in [&output, note].into_iter().filter(|part| !part.is_empty()) {
            if !observation.text.is_empty() && !observation.text.ends_with('\n') {
                observation.text.push('\n');
            }
            observation.text += part;
        }
        observation
    }
}

/// The output of a background command, in a file that other commands read.
pub(crate) struct Log {
    file: File,
    decoder: Decoder,
}

impl Log {
    pub(crate) fn new(file: File, secrets: Secrets) -> Self {
        Self { file, decoder: Decoder::new(secrets) }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        if self.file.stream_position().is_ok_and(|at| at > STORED_BYTES) {
            let _ = self.file.set_len(0).and_then(|()| self.file.rewind());
            let _ = writeln!(self.file, "[The log was full, and starts afresh here.]");
        }
        let _ = self.file.write_all(self.decoder.push(chunk).as_bytes());
    }

    pub(crate) fn finish(mut self, last_line: &str) {
        let _ = writeln!(self.file, "{}\n{last_line}", self.decoder.finish());
    }
}
