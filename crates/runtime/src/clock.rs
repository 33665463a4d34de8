//! Working time: a stopwatch that stands still while a person is being asked.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::lock;

/// Holds the working time while a run works, since a long call writes no record until its end.
const FILE_NAME: &str = "work_ms";
const SAVE_EVERY: Duration = Duration::from_millis(250);

/// A run's working time. A run and its sub-agents share the stopwatch, so they pause together.
#[derive(Clone)]
pub(crate) struct Clock {
    watch: Arc<Mutex<Stopwatch>>,
    offset_ms: i64,
}

struct Stopwatch {
    banked: Duration,
    since: Instant,
    pauses: u32,
}

impl Stopwatch {
    fn read(&self) -> Duration {
        if self.pauses > 0 { self.banked } else { self.banked + self.since.elapsed() }
    }

    fn set_pauses(&mut self, pauses: u32) {
        *self = Self { banked: self.read(), since: Instant::now(), pauses };
    }
}

impl Clock {
    pub(crate) fn new() -> Self {
        let watch = Stopwatch { banked: Duration::ZERO, since: Instant::now(), pauses: 0 };
        Self { watch: Arc::new(Mutex::new(watch)), offset_ms: 0 }
    }

    /// A clock on the same stopwatch that now reads `work_ms`.
    pub(crate) fn reading(&self, work_ms: u64) -> Self {
        let offset_ms = self.offset_ms + work_ms as i64 - self.now() as i64;
        Self { watch: self.watch.clone(), offset_ms }
    }

    pub(crate) fn now(&self) -> u64 {
        (lock(&self.watch).read().as_millis() as u64).saturating_add_signed(self.offset_ms)
    }

    pub(crate) async fn until(&self, work_ms: u64) {
        while let left @ 1.. = work_ms.saturating_sub(self.now()) {
            tokio::time::sleep(Duration::from_millis(left.min(3_600_000))).await;
        }
    }

    /// Awaits `work`, and keeps saving the time in `run_dir` for as long as the run `is_ours`.
    pub(crate) async fn saved_during<T>(
        &self,
        work: impl Future<Output = T>,
        run_dir: &Path,
        is_ours: impl Fn() -> bool,
    ) -> T {
        let (mut work, mut saved_ms) = (std::pin::pin!(work), self.now());
        loop {
            if let Ok(done) = tokio::time::timeout(SAVE_EVERY, &mut work).await {
                return done;
            }
            if std::mem::replace(&mut saved_ms, self.now()) < saved_ms && is_ours() {
                let mut options = File::options();
                let file =
                    options.write(true).create(true).mode(0o600).open(run_dir.join(FILE_NAME));
                // A disk that takes nothing will stop the run at its next record.
                let _ =
                    file.and_then(|file| file.write_all_at(format!("{saved_ms:20}").as_bytes(), 0));
            }
        }
    }

    /// Stands still until `waiting` ends or is dropped.
    pub(crate) async fn paused<T>(&self, waiting: impl Future<Output = T>) -> T {
        struct Resume<'a>(&'a Mutex<Stopwatch>);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                let mut watch = lock(self.0);
                let pauses = watch.pauses - 1;
                watch.set_pauses(pauses);
            }
        }
        let _resume = {
            let mut watch = lock(&self.watch);
            let pauses = watch.pauses + 1;
            watch.set_pauses(pauses);
            Resume(&self.watch)
        };
        waiting.await
    }
}

/// The time that a process saved in `run_dir` before it died, or 0.
pub(crate) fn saved_ms(run_dir: &Path) -> u64 {
    let saved = fs::read_to_string(run_dir.join(FILE_NAME)).unwrap_or_default();
    saved.trim().parse().unwrap_or(0)
}

/// When a process that died in the run of `run_dir` last showed that it was alive.
pub fn last_alive(run_dir: &Path) -> Option<SystemTime> {
    run_dir.join(FILE_NAME).metadata().and_then(|it| it.modified()).ok()
}

pub(crate) fn forget_saved(run_dir: &Path) {
    let _ = fs::remove_file(run_dir.join(FILE_NAME));
}

/// Milliseconds since 1970.
pub(crate) fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
