//! Which runner may write a run's journal: the one that opened it last.
//!
//! A lock that lasted would strand the run with a machine that hangs or is cut off. So the lock is
//! held only during a write, and a name in the file says whose turn it is.

use std::fs::{File, TryLockError};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Error, Store};

const LOCK_TRIES: u32 = 200;

pub(super) struct Lease {
    path: PathBuf,
    name: String,
}

impl Lease {
    /// Takes the run in `dir` from whoever had it. Nobody writes until the file is dropped.
    pub(super) fn take(dir: &Path) -> Result<(Self, File), Error> {
        let lease = Self { path: dir.join("lease"), name: Store::new_id().to_string() };
        let file = lease.lock()?;
        file.write_all_at(lease.name.as_bytes(), 0).map_err(Error::writing(&lease.path))?;
        Ok((lease, file))
    }

    pub(super) fn is_held(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|name| name == self.name.as_bytes())
    }

    /// Keeps the lease from changing hands until the file is dropped.
    pub(super) fn lock(&self) -> Result<File, Error> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(&self.path);
        let file = file.map_err(Error::writing(&self.path))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::Error(cause)) => return Err(Error::writing(&self.path)(cause)),
            }
        }
        Err(Error::Locked(self.path.clone()))
    }
}
