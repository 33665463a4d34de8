//! A run's background commands. Each has a directory, `jobs/N` in the run's, so that a later
//! process knows what became of it.

mod job;
mod kept;
mod live;
mod log;
mod pty;
mod record;
mod service;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use windlass_process::Process;
use windlass_runtime::{RunInfo, Secrets};

pub(crate) use self::job::Job;
pub use self::kept::{KeptJob, KeptJobError};
use self::live::LiveJob;
pub(crate) use self::log::LogTail;
pub(crate) use self::record::{Ending, quoted};
use self::record::{JobDir, JobRecord};
use crate::invocation::Invocation;
use crate::keeper::Keeper;
use crate::lock;
use crate::options::{Options, Place};

const LEFTOVERS: &str = "leftovers";

pub(crate) struct Jobs {
    dir: PathBuf,
    all: Mutex<BTreeMap<u32, Arc<Job>>>,
    /// What an earlier process left running outside any job, until the model is told.
    lost: Mutex<Vec<String>>,
}

/// Who starts a job, and where.
pub(crate) struct JobStart<'a> {
    pub(crate) invocation: Invocation<'a>,
    pub(crate) run: &'a RunInfo,
    pub(crate) place: Place,
    pub(crate) secrets: &'a Secrets,
}

impl Jobs {
    pub(crate) fn open(run_dir: &Path) -> Self {
        let dir = run_dir.join(record::DIR_NAME);
        let all = JobDir::all_in(run_dir).into_iter();
        let all = all.map(|(dir, record)| (dir.number, Arc::new(Job::new(dir, record, None))));
        let lost = fs::read_to_string(dir.join(LEFTOVERS)).unwrap_or_default();
        let lost = Mutex::new(lost.lines().map(Into::into).collect());
        Self { all: Mutex::new(all.collect()), dir, lost }
    }

    /// Starts a job that ends with the session.
    pub(crate) async fn start(
        &self,
        start: JobStart<'_>,
        keeper: &Arc<Keeper>,
        has_terminal: bool,
    ) -> io::Result<Arc<Job>> {
        self.add(&start, async |dir, _| {
            LiveJob::start(dir, keeper, start.invocation, has_terminal, start.secrets)
                .await
                .map(Some)
        })
        .await
    }

    /// Starts a job that outlives this process.
    pub(crate) async fn keep(
        &self,
        start: JobStart<'_>,
        options: &Options,
    ) -> io::Result<Arc<Job>> {
        self.add(&start, async |dir, record| {
            // On disk first, so that no crash leaves a service that `windlass jobs` does not know.
            record.is_kept = true;
            dir.save(record)?;
            let script = start.invocation.script();
            let pid = service::start(dir, options, start.place, script, start.secrets).await?;
            record.pid = Some(pid);
            Ok(None)
        })
        .await
    }

    async fn add(
        &self,
        start: &JobStart<'_>,
        launch: impl AsyncFnOnce(&JobDir, &mut JobRecord) -> io::Result<Option<LiveJob>>,
    ) -> io::Result<Arc<Job>> {
        let dir = JobDir::create(&self.dir)?;
        let mut record = JobRecord::new(start.invocation.command, start.run, start.place);
        start.secrets.mask(&mut record.command);
        let launched = match dir.save(&record) {
            Ok(()) => launch(&dir, &mut record).await,
            Err(error) => Err(error),
        };
        let live = launched.inspect_err(|_| dir.remove())?;
        let _ = dir.save(&record);
        let job = Arc::new(Job::new(dir, record, live));
        lock(&self.all).insert(job.number(), job.clone());
        Ok(job)
    }

    pub(crate) fn get(&self, number: u32) -> Option<Arc<Job>> {
        lock(&self.all).get(&number).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Job>> {
        lock(&self.all).values().cloned().collect()
    }

    /// The ends that `run` has not heard of.
    pub(crate) fn news(&self, run: &RunInfo) -> Vec<String> {
        let mut news: Vec<_> = self.all().iter().filter_map(|job| job.news(run)).collect();
        let lost = if run.depth == 0 { std::mem::take(&mut *lock(&self.lost)) } else { vec![] };
        if !lost.is_empty() {
            self.note_leftovers(&[]);
        }
        news.extend(lost.iter().map(|what| format!("{what} {}.", Ending::WithSession)));
        news
    }

    /// A line for each job that [`close`](Self::close) would end.
    pub(crate) fn running(&self) -> Vec<String> {
        self.all().iter().filter(|job| job.ends_with_session()).map(|job| job.name()).collect()
    }

    /// Whether `orphan`, which has fallen to `keeper`, is part of a job that is running.
    pub(crate) fn owns(&self, keeper: &Arc<Keeper>, orphan: &Process) -> bool {
        self.all().iter().any(|job| job.owns(keeper, orphan))
    }

    pub(crate) fn kept_ports(&self) -> Vec<u16> {
        self.all().iter().flat_map(|job| job.ports()).collect()
    }

    pub(crate) fn note_leftovers(&self, lines: &[String]) {
        let (path, lines) = (self.dir.join(LEFTOVERS), [&lock(&self.lost), lines].concat());
        let _ = match lines.is_empty() {
            true => fs::remove_file(path),
            false => fs::create_dir_all(&self.dir).and_then(|()| fs::write(path, lines.join("\n"))),
        };
    }

    /// Records that the session's end is what ends its jobs. Their keepers do the killing.
    pub(crate) fn close(&self) {
        self.all().iter().for_each(|job| job.close());
    }
}
