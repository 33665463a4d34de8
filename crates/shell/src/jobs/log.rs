//! A job's output on disk: the files `log.0`, `log.1` and so on, of which the last two are kept.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use windlass_core::text;
use windlass_runtime::Secrets;

use crate::decode::OutputDecoder;

pub(super) const SEGMENT_BYTES: u64 = 8 << 20;
const CHUNK_BYTES: u64 = 1 << 16;
/// How much earlier text a pattern may begin in.
const OVERLAP_BYTES: usize = 1 << 14;

/// A place in a log.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LogPosition {
    segment: u64,
    offset: u64,
}

fn segment_path(dir: &Path, segment: u64) -> PathBuf {
    dir.join(format!("log.{segment}"))
}

/// Gives `sink` what the log in `dir` holds after `position`, and moves that on.
pub(super) fn read(dir: &Path, position: &mut LogPosition, sink: &mut dyn FnMut(&[u8])) {
    let names = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let number = |name: std::ffi::OsString| name.to_str()?.strip_prefix("log.")?.parse().ok();
    let mut segments: Vec<u64> = names.filter_map(number).collect();
    segments.sort_unstable();
    let mut next = position.segment;
    for segment in segments {
        let Ok(mut file) = File::open(segment_path(dir, segment)) else { continue };
        if segment < next {
            continue;
        } else if segment > next {
            sink(b"\n[The log was full, and older output is lost.]\n");
        }
        if segment > position.segment {
            *position = LogPosition { segment, offset: 0 };
        }
        next = segment + 1;
        let mut chunk = vec![];
        let _ = file.seek(SeekFrom::Start(position.offset));
        while let Ok(count @ 1..) = (&mut file).take(CHUNK_BYTES).read_to_end(&mut chunk) {
            position.offset += count as u64;
            sink(&chunk);
            chunk.clear();
        }
    }
}

/// Writes a log as clean text. A kept job's is written raw, by `relay.sh`.
pub(super) struct LogWriter {
    dir: PathBuf,
    end: LogPosition,
    file: File,
    decoder: OutputDecoder,
    /// What the log has already said of its encoding.
    note: Option<String>,
}

impl LogWriter {
    pub(super) fn create(dir: &Path, secrets: Secrets) -> std::io::Result<Self> {
        let (file, decoder) = (File::create(segment_path(dir, 0))?, OutputDecoder::new(secrets));
        Ok(Self { dir: dir.into(), end: LogPosition::default(), file, decoder, note: None })
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        let mut text = self.decoder.push(chunk);
        if str::from_utf8(chunk).is_ok() {
            // The log may be read at any moment, and must not then end in half a line.
            text += &self.decoder.push(&[]);
        }
        self.write(text);
    }

    pub(super) fn finish(&mut self) {
        let text = self.decoder.finish();
        self.write(text);
    }

    fn write(&mut self, mut text: String) {
        if let Some(note) = self.decoder.note().filter(|note| self.note.as_ref() != Some(note)) {
            text += &format!("{}{note}\n", if text.ends_with('\n') { "" } else { "\n" });
            self.note = Some(note);
        }
        if self.end.offset > SEGMENT_BYTES
            && let Ok(file) = File::create(segment_path(&self.dir, self.end.segment + 1))
        {
            let _ = fs::remove_file(segment_path(&self.dir, self.end.segment.wrapping_sub(1)));
            (self.file, self.end) =
                (file, LogPosition { segment: self.end.segment + 1, offset: 0 });
        }
        self.end.offset += text.len() as u64;
        let _ = self.file.write_all(text.as_bytes());
    }
}

/// Follows a log's text without using any of it up.
pub(crate) struct LogTail {
    dir: PathBuf,
    position: LogPosition,
    decoder: OutputDecoder,
    recent: String,
}

impl LogTail {
    pub(super) fn new(dir: &Path, position: LogPosition) -> Self {
        let decoder = OutputDecoder::new(Secrets::default());
        Self { dir: dir.into(), position, decoder, recent: String::new() }
    }

    /// The text that has come since the last call, after some of what came before. It gives `None`
    /// if nothing has.
    pub(crate) fn poll(&mut self) -> Option<&str> {
        let before = self.position;
        self.recent = text::tail(&self.recent, OVERLAP_BYTES).into();
        read(&self.dir, &mut self.position, &mut |chunk| self.recent += &self.decoder.push(chunk));
        self.recent += &self.decoder.finish();
        (self.position != before).then_some(&self.recent)
    }
}
