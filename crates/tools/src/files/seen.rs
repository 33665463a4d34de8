//! What each file held when a run last saw it, so that it never overwrites a change unseen.
//!
//! The stamps lie in the run's directory: they outlast a resume, and no two runs share any.

use std::fs;
use std::path::{Path, PathBuf};

use super::job::Job;
use crate::disk;

/// A bigger file is known by its size and time, so that paging through it stays cheap.
const HASHED_BYTES: usize = 4 << 20;

/// Something that changes when the file does.
pub(super) fn stamp(path: &Path) -> Option<String> {
    match fs::metadata(path).ok()? {
        big if big.len() > HASHED_BYTES as u64 => {
            Some(format!("{} {:?}", big.len(), big.modified().ok()?))
        }
        _ => Some(blake3::hash(&disk::head(path, HASHED_BYTES).ok()?).to_string()),
    }
}

/// Notes that the run knows the job's file as `stamp`.
pub(super) fn keep(job: &Job, stamp: Option<String>) {
    let record = record(job);
    if let (Some(stamp), Some(dir)) = (stamp, record.parent()) {
        // A run that can't write here is about to fail on its journal, with a better message.
        let _ = fs::create_dir_all(dir).and_then(|()| fs::write(&record, stamp));
    }
}

/// Whether the run has seen the job's file, and it has changed since.
pub(super) fn is_stale(job: &Job) -> bool {
    fs::read_to_string(record(job))
        .is_ok_and(|then| stamp(&job.place.real).is_some_and(|now| now != then))
}

fn record(job: &Job) -> PathBuf {
    let name = blake3::hash(job.place.real.as_os_str().as_encoded_bytes()).to_hex();
    job.context.run().dir.join("seen").join(&name[..24])
}
