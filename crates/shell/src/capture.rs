//! What is kept of a command's output, in bounded memory and bounded disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;

use windlass_core::{Observation, text};
use windlass_runtime::{CallContext, Secrets};

use crate::decode::OutputDecoder;

/// How much is decoded and stored as it comes. After that, only the end is.
const STORED_BYTES: usize = 16 << 20;
const END_BYTES: usize = 1 << 18;
/// How much of the end is shown while the command runs.
const SHOWN_BYTES: usize = 4096;

/// The output of a command that is being waited for.
pub(crate) struct Capture<'a> {
    context: Option<&'a CallContext>,
    /// Made at the first output. A full disk costs only the stored copy.
    file: Option<std::io::Result<File>>,
    secrets: Secrets,
    decoder: OutputDecoder,
    received: usize,
    text: String,
    /// The length of `text` when its end was last shown.
    shown: usize,
    /// The latest bytes past `STORED_BYTES`, left raw so that a flood costs next to nothing.
    overflow: VecDeque<u8>,
    skipped: u64,
}

impl<'a> Capture<'a> {
    pub(crate) fn new(secrets: Secrets, context: Option<&'a CallContext>) -> Self {
        let (file, received, text, shown, overflow, skipped) = Default::default();
        let decoder = OutputDecoder::new(secrets.clone());
        Self { context, file, secrets, decoder, received, text, shown, overflow, skipped }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        if self.received.max(self.text.len()) < STORED_BYTES {
            self.received += chunk.len();
            let text = self.decoder.push(chunk);
            self.keep(&text);
        } else {
            self.overflow.extend(chunk);
            let excess = self.overflow.len().saturating_sub(END_BYTES);
            self.overflow.drain(..excess);
            self.skipped += excess as u64;
        }
        if let Some(context) = self.context.filter(|_| chunk.is_empty()) {
            self.unshown().into_iter().for_each(|tail| context.show(tail));
        }
    }

    /// The end of the output, if it has grown since this was last asked.
    pub(crate) fn unshown(&mut self) -> Option<&str> {
        let has_grown = std::mem::replace(&mut self.shown, self.text.len()) < self.text.len();
        has_grown.then(|| text::tail(&self.text, SHOWN_BYTES))
    }

    fn keep(&mut self, text: &str) {
        if let Some(context) = self.context.filter(|_| !text.is_empty())
            && let Ok(file) = self.file.get_or_insert_with(|| context.create_output())
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Some(Err(error));
        }
        self.text += text;
    }

    /// Ends the stream, and gives its text.
    pub(crate) fn finish(&mut self) -> &str {
        let mut overflow = Vec::from(std::mem::take(&mut self.overflow));
        let mut unsure = 0;
        if self.skipped > 0 {
            self.decoder = OutputDecoder::new(self.secrets.clone());
            // After the gap, the text may begin inside a character or a secret.
            overflow.drain(..overflow.iter().take(3).take_while(|byte| *byte >> 6 == 2).count());
            unsure = self.decoder.longest_secret();
            self.keep(&format!("\n[About {} bytes were not stored.]\n", self.skipped));
        }
        let rest = if overflow.is_empty() { String::new() } else { self.decoder.push(&overflow) };
        let rest = rest + &self.decoder.finish();
        self.keep(text::tail(&rest, rest.len().saturating_sub(unsure)));
        &self.text
    }

    /// What must be said of the encoding.
    pub(crate) fn note(&self) -> Option<String> {
        self.decoder.note()
    }

    /// Adds the finished output and `notes` to an observation, within the call's limit.
    pub(crate) fn report(&self, mut observation: Observation, notes: &[String]) -> Observation {
        let Some(context) = self.context else { return observation };
        let notes = Vec::from_iter(self.note().into_iter().chain(notes.iter().cloned())).join("\n");
        let room = context.max_bytes().saturating_sub(observation.text.len() + notes.len() + 2);
        observation.facts.encoding = self.decoder.encoding();
        observation.facts.silent = self.text.trim().is_empty();
        observation.facts.cut = self.skipped > 0 || self.text.len() > room;
        let output = match &self.file {
            _ if observation.facts.silent => "(no output)".into(),
            _ if !observation.facts.cut => self.text.clone(),
            Some(Err(error)) => {
                let ends = text::ends(&self.text, room * 3 / 4);
                format!("{ends}\n[The rest could not be stored: {error}]")
            }
            _ => {
                observation.full_bytes = Some(self.text.len() as u64 + self.skipped);
                text::excerpt(&self.text, room, self.skipped, &context.id().handle())
            }
        };
        for part in [&output, &notes].into_iter().filter(|part| !part.is_empty()) {
            if !observation.text.is_empty() && !observation.text.ends_with('\n') {
                observation.text.push('\n');
            }
            observation.text += part;
        }
        observation
    }
}
