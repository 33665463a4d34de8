//! What a `stat` tells: whether a file has changed, and when.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

/// The half of a file's stamp that `chmod` leaves as it is.
pub(crate) const LOOK: u64 = u64::MAX << 32;

/// The span in which something happened. File systems round the time down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) earliest: SystemTime,
    pub(crate) latest: SystemTime,
}

impl Moment {
    pub(crate) const NEVER: Self =
        Self { earliest: SystemTime::UNIX_EPOCH, latest: SystemTime::UNIX_EPOCH };

    fn from_epoch(since: Duration) -> Self {
        let tick = Duration::from_millis(if since.subsec_nanos() == 0 { 2100 } else { 50 });
        let earliest = SystemTime::UNIX_EPOCH + since;
        Self { earliest, latest: earliest + tick }
    }

    /// When it last changed.
    pub(crate) fn changed(meta: &Metadata) -> Self {
        Self::from_epoch(Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32))
    }

    /// When it was made, where the file system knows.
    pub(crate) fn created(meta: &Metadata) -> Option<Self> {
        let since = meta.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        (!since.is_zero()).then(|| Self::from_epoch(since))
    }
}

pub(crate) fn mode(meta: &Metadata) -> u32 {
    meta.mode() & 0o7777
}

/// A number that changes with the contents, and stays through a move.
pub(crate) fn look(meta: &Metadata) -> u64 {
    mix([meta.ino(), meta.len(), meta.mtime() as u64, meta.mtime_nsec() as u64])
}

/// A number that changes with anything about the file.
pub(crate) fn stamp(meta: &Metadata) -> u64 {
    let status =
        mix([look(meta), mode(meta).into(), meta.ctime() as u64, meta.ctime_nsec() as u64]);
    (look(meta) & LOOK) | (status & !LOOK) | 1
}

/// Opens a file that may have become a link or a pipe since its `stat`.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(File::from(rustix::fs::open(path, flags, Mode::empty())?))
}

/// A digest that is never 0 and, unlike the standard hasher's, the same in every release.
fn mix(words: [u64; 4]) -> u64 {
    let stir = |sum: u64, word: u64| {
        let product = (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    words.into_iter().fold(1, stir).max(1)
}
