//! A run's journal, kept level with a loop that runs elsewhere.

use std::sync::Arc;

use tokio::sync::Mutex;
use windlass_core::{Event, Record};

use super::error::RunnerError;
use super::lease::Lease;
use crate::driver::{Driver, mask};
use crate::parts::Parts;
use crate::{Error, Journal, RunInfo};

pub(super) struct LeasedRun {
    pub(super) lease: Lease,
    pub(super) driver: Mutex<Driver>,
}

impl LeasedRun {
    pub(super) fn open(parts: Arc<Parts>, run: RunInfo) -> Result<Self, Error> {
        let (lease, _alone) = Lease::take(&run.dir)?;
        let journal = Journal::share(&run.dir)?;
        let started = match journal.records() {
            1 => parts.store.read(&run.id)?.pop(),
            _ => None,
        };
        let mut driver = Driver::new(parts, journal, None, vec![]);
        driver.run = Arc::new(run);
        // Observers begin their work on a run at one of these two events.
        let first = started.unwrap_or_else(|| driver.stamp(Event::Resumed));
        driver.observers.iter().for_each(|observer| observer.record(&driver.run, &first));
        Ok(Self { lease, driver: Mutex::new(driver) })
    }

    /// Puts on disk those of `records` that are not yet there. The first has the place `from`.
    pub(super) async fn save(
        &self,
        driver: &mut Driver,
        from: u64,
        records: &[Record],
    ) -> Result<(), RunnerError> {
        let run = driver.run.id.clone();
        let known = driver.journal.records().checked_sub(from);
        let known = known.ok_or_else(|| RunnerError::Behind(run.clone()))?;
        let mut new = records.get(known as usize..).unwrap_or_default().to_vec();
        // The loop knows no secrets, so what a user steers with has not been masked yet.
        new.iter_mut().for_each(|record| mask(&mut record.event, &driver.parts.secrets));
        if !records.is_empty() {
            let _alone = self.lease.lock()?;
            if !self.lease.is_held() {
                return Err(RunnerError::Superseded(run));
            }
            new.iter().try_for_each(|record| driver.write(record))?;
            driver.journal.sync()?;
        }
        for record in new.iter().filter(|record| record.event != Event::Resumed) {
            driver.announce(record).await;
        }
        Ok(())
    }
}
