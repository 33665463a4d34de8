//! What each file held when a run last saw it, so that it never overwrites content unseen.
//!
//! The stamps lie in the run's directory: they outlast a resume, and no two runs share any.

use std::fs;
use std::path::{Path, PathBuf};

use windlass_text::Encoding;

use super::file_call::FileCall;
use crate::disk;

/// A bigger file is known by its size and time, so that paging through it stays cheap.
const HASHED_BYTES: usize = 4 << 20;

/// What a run knows of a file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seen {
    Never,
    Outdated,
    Current,
}

/// Something that changes when the file does.
pub(super) fn stamp(path: &Path) -> Option<String> {
    match fs::metadata(path).ok()? {
        big if big.len() > HASHED_BYTES as u64 => {
            Some(format!("{} {:?}", big.len(), big.modified().ok()?))
        }
        _ => stamp_of(path, &disk::head(path, HASHED_BYTES).ok()?),
    }
}

/// The stamp of a file that was just given these `bytes`.
pub(super) fn stamp_of(path: &Path, bytes: &[u8]) -> Option<String> {
    if bytes.len() > HASHED_BYTES { stamp(path) } else { Some(blake3::hash(bytes).to_string()) }
}

/// Notes that the run knows the call's file as `stamp`.
pub(super) fn keep(call: &FileCall, stamp: Option<String>) {
    if let Some(stamp) = stamp {
        // A run that can't write here is about to fail on its journal, with a better message.
        let _ = disk::note(&record(call), &stamp);
    }
}

pub(super) fn state(call: &FileCall) -> Seen {
    match fs::read_to_string(record(call)) {
        Err(_) => Seen::Never,
        Ok(then) if stamp(&call.place.real).is_some_and(|now| now == then) => Seen::Current,
        Ok(_) => Seen::Outdated,
    }
}

/// Notes the encoding that the model named when it last read the call's file.
pub(super) fn keep_encoding(call: &FileCall, named: Option<&'static Encoding>) {
    let record = record(call).with_extension("encoding");
    let _ =
        named.map_or_else(|| fs::remove_file(&record), |named| disk::note(&record, named.name()));
}

/// That encoding, in which a change must be made too.
pub(super) fn encoding(call: &FileCall) -> Option<&'static Encoding> {
    windlass_text::encoding(&fs::read_to_string(record(call).with_extension("encoding")).ok()?).ok()
}

fn record(call: &FileCall) -> PathBuf {
    let name = blake3::hash(call.place.real.as_os_str().as_encoded_bytes()).to_hex();
    call.context.run().dir.join("seen").join(&name[..24])
}
