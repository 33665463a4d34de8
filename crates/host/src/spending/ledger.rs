//! The files by which processes share what they spend.
//!
//! Each day has a file with a line for each finished model call. A call in flight has a file in
//! `reserved/` with the most that it can cost, and its process holds a lock on that file. So a file
//! that can be locked is one whose process has died.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use windlass_core::{Money, Usage};
use windlass_runtime::Store;

use crate::Home;

const LOCK_POLL: Duration = Duration::from_millis(2);
/// The lock is held for a few reads and a write, so only a suspended process keeps it this long.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

/// One model call.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Charge {
    pub(super) model: String,
    pub(super) project: String,
    /// With its cost filled in, where that is known.
    #[serde(flatten)]
    pub(super) usage: Usage,
}

#[derive(Serialize, Deserialize)]
struct Reserved {
    most: Money,
    day: String,
    /// What to charge if the call is never heard of again.
    if_lost: Charge,
}

#[derive(Clone)]
pub(super) struct Ledger {
    dir: PathBuf,
}

/// The right to look at the day's spending and reserve more, which one call has at a time.
pub(super) struct Locked<'a> {
    ledger: &'a Ledger,
    _lock: File,
}

/// Money that is set aside for a call in flight.
pub(super) struct Reservation {
    path: PathBuf,
    _lock: File,
}

impl Ledger {
    pub(super) fn of(home: &Home) -> Self {
        Self { dir: home.data.join("spending") }
    }

    pub(super) fn explain(&self, error: &io::Error) -> String {
        format!("can't use the record of spending in {}: {error}", self.dir.display())
    }

    fn file(&self, day: impl std::fmt::Display) -> PathBuf {
        self.dir.join(format!("{day}.jsonl"))
    }

    fn create(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.dir.join("reserved"))
    }

    pub(super) fn days(&self) -> io::Result<Vec<Date>> {
        let entries = unless_absent(fs::read_dir(&self.dir))?.into_iter().flatten().flatten();
        let day =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok();
        Ok(entries.filter_map(day).collect())
    }

    /// The calls of `day`, without a line that a full disk has torn.
    pub(super) fn charges(&self, day: Date) -> io::Result<Vec<Charge>> {
        let bytes = unless_absent(fs::read(self.file(day)))?.unwrap_or_default();
        let lines = bytes.split(|byte| *byte == b'\n');
        Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Records a finished call, and only then frees its reservation, so that no reader misses it.
    pub(super) fn settle(
        &self,
        charge: Option<&Charge>,
        reservation: Option<Reservation>,
    ) -> io::Result<()> {
        charge.map_or(Ok(()), |charge| self.append(today(), charge))?;
        reservation.map_or(Ok(()), |reservation| fs::remove_file(&reservation.path))
    }

    fn append(&self, day: impl std::fmt::Display, charge: &Charge) -> io::Result<()> {
        self.create()?;
        let mut file = File::options().read(true).append(true).create(true).open(self.file(day))?;
        let mut last = *b"\n";
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        let after_torn_line = if last == *b"\n" { "" } else { "\n" };
        file.write_all(format!("{after_torn_line}{}\n", serde_json::to_string(charge)?).as_bytes())
    }

    pub(super) async fn lock(&self) -> io::Result<Locked<'_>> {
        self.create()?;
        let file = File::create(self.dir.join("lock"))?;
        let locking = async {
            while !try_lock(&file)? {
                tokio::time::sleep(LOCK_POLL).await;
            }
            io::Result::Ok(())
        };
        let held = |_| io::Error::other("another process has kept it locked");
        tokio::time::timeout(LOCK_PATIENCE, locking).await.map_err(held)??;
        Ok(Locked { ledger: self, _lock: file })
    }
}

impl Locked<'_> {
    /// What the calls in flight can still cost. Those whose process has died are charged.
    pub(super) fn reserved(&self) -> io::Result<Money> {
        let mut amounts = Vec::new();
        for entry in fs::read_dir(self.ledger.dir.join("reserved"))? {
            let path = entry?.path();
            let Some(file) = unless_absent(File::open(&path))? else { continue };
            let reserved = serde_json::from_str::<Reserved>(&io::read_to_string(&file)?).ok();
            if !try_lock(&file)? {
                amounts.extend(reserved.map(|reserved| reserved.most));
            } else if path.exists() {
                reserved.map_or(Ok(()), |lost| self.ledger.append(lost.day, &lost.if_lost))?;
                fs::remove_file(path)?;
            }
        }
        Ok(amounts.into_iter().sum())
    }

    /// Ask this after [`reserved`](Self::reserved): a call that ends between the two then counts
    /// twice for a moment, and not never.
    pub(super) fn spent_today(&self) -> io::Result<Money> {
        let charges = self.ledger.charges(today())?.into_iter();
        Ok(charges.filter_map(|charge| charge.usage.cost_usd).sum())
    }

    pub(super) fn reserve(self, most: Money, if_lost: Charge) -> io::Result<Reservation> {
        let path = self.ledger.dir.join("reserved").join(Store::new_id().as_str());
        let mut file = File::create_new(&path)?;
        file.lock()?;
        file.write_all(&serde_json::to_vec(&Reserved {
            most,
            day: today().to_string(),
            if_lost,
        })?)?;
        Ok(Reservation { path, _lock: file })
    }
}

/// The date on this machine. Asking for the system's zone by name would list the whole database.
pub(crate) fn today() -> Date {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let file =
            std::fs::read("/etc/localtime").ok().filter(|_| std::env::var_os("TZ").is_none());
        file.and_then(|bytes| TimeZone::tzif("Local", &bytes).ok()).unwrap_or_else(TimeZone::system)
    });
    jiff::Timestamp::now().to_zoned_datetime(ZONE.clone()).date()
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
