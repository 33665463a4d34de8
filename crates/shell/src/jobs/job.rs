//! One job: how it is, what it has printed, and what can be done to it.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use windlass_core::text;
use windlass_process::Process;
use windlass_runtime::RunInfo;

use super::live::LiveJob;
use super::log::{self, LogPosition, LogTail};
use super::record::{Ending, JobDir, JobRecord, quoted};
use super::service;
use crate::keeper::Keeper;
use crate::lock;
use crate::ports;

/// How much of a job's unread output comes with the news of its end.
const NEWS_BYTES: usize = 600;

pub(crate) struct Job {
    pub(super) dir: JobDir,
    record: Mutex<JobRecord>,
    /// A kept job has none, nor has one that an earlier process started.
    live: Option<LiveJob>,
}

impl Job {
    pub(super) fn new(dir: JobDir, record: JobRecord, live: Option<LiveJob>) -> Self {
        Self { dir, record: Mutex::new(record), live }
    }

    pub(super) fn record(&self) -> JobRecord {
        lock(&self.record).clone()
    }

    fn update(&self, change: impl FnOnce(&mut JobRecord)) {
        let mut record = lock(&self.record);
        change(&mut record);
        // At worst, a later process tells the model something twice.
        let _ = self.dir.save(&record);
    }

    pub(crate) fn number(&self) -> u32 {
        self.dir.number
    }

    pub(crate) fn command(&self) -> String {
        lock(&self.record).command.clone()
    }

    pub(crate) fn name(&self) -> String {
        format!("job {} ({})", self.number(), quoted(&self.command()))
    }

    pub(crate) fn is_kept(&self) -> bool {
        lock(&self.record).is_kept
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        lock(&self.record).is_sandboxed
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        match &self.live {
            Some(live) => live.ending(),
            None if self.is_kept() => service::ending(&self.dir),
            None => Some(self.dir.ending().unwrap_or(Ending::WithSession)),
        }
    }

    pub(super) fn ends_with_session(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.ending().is_none())
    }

    /// The rest of a sentence about it.
    pub(crate) fn state(&self) -> String {
        self.state_at(self.ending())
    }

    pub(crate) fn state_at(&self, ending: Option<Ending>) -> String {
        let ports = Vec::from_iter(self.ports().iter().map(u16::to_string)).join(", ");
        match ending {
            Some(ending) => ending.to_string(),
            None if ports.is_empty() => "is running".into(),
            None => format!("is running on port {ports}"),
        }
    }

    /// The host's ports on which a kept job listens.
    pub(crate) fn ports(&self) -> Vec<u16> {
        let pid = lock(&self.record).pid;
        pid.filter(|_| self.ending().is_none()).map_or(vec![], ports::of_tree)
    }

    pub(super) fn owns(&self, keeper: &Arc<Keeper>, orphan: &Process) -> bool {
        self.ends_with_session() && self.live.as_ref().is_some_and(|it| it.owns(keeper, orphan))
    }

    /// Whether a process that it started is still there, though it has ended.
    pub(crate) fn has_left_processes(&self) -> bool {
        self.live.as_ref().is_some_and(LiveJob::has_orphans)
    }

    /// What its terminal shows, if it has one.
    pub(crate) fn screen(&self) -> Option<String> {
        self.live.as_ref()?.terminal.as_ref().map(|terminal| terminal.screen())
    }

    /// Follows the output that is unread. What came with the job's start counts as unread once,
    /// since a server may be ready before anyone waits for it.
    pub(crate) fn watch(&self) -> LogTail {
        let record = lock(&self.record);
        let from = if record.is_fresh { LogPosition::default() } else { record.read };
        LogTail::new(&self.dir.path, from)
    }

    /// Follows the output that is yet to come.
    pub(crate) fn watch_from_now(&self) -> LogTail {
        let mut end = lock(&self.record).read;
        log::read(&self.dir.path, &mut end, &mut |_| {});
        LogTail::new(&self.dir.path, end)
    }

    /// Gives `sink` the unread output, or else the terminal's picture of it.
    pub(crate) fn read(&self, is_start: bool, sink: &mut dyn FnMut(&[u8])) {
        let terminal = self.live.as_ref().and_then(|live| live.terminal.as_ref());
        self.update(|record| {
            record.is_fresh = is_start;
            let Some(terminal) = terminal else {
                return log::read(&self.dir.path, &mut record.read, sink);
            };
            log::read(&self.dir.path, &mut record.read, &mut |_| {});
            terminal.take_view().as_bytes().chunks(1 << 16).for_each(sink);
        });
    }

    pub(crate) fn mark_told(&self, run: &RunInfo) {
        self.update(|record| _ = record.told.insert(run.id.clone()));
    }

    /// Its end, once for the run at the root and once for a sub-agent that started it.
    pub(super) fn news(&self, run: &RunInfo) -> Option<String> {
        let read = {
            let record = lock(&self.record);
            let is_concerned = run.depth == 0 || record.owner == run.id;
            (is_concerned && !record.told.contains(&run.id)).then_some(record.read)?
        };
        let news = format!("{} {}.", self.name(), self.ending()?);
        self.mark_told(run);
        // A kept job's log has its secrets, and a cut could leave half of one unmasked.
        let last = match LogTail::new(&self.dir.path, read).poll().map(str::trim_end) {
            None | Some("") => return Some(news),
            Some(unread) if unread.len() <= NEWS_BYTES => unread.to_owned(),
            Some(unread) => {
                text::tail(unread, NEWS_BYTES).split_once('\n').unzip().1.unwrap_or("").into()
            }
        };
        Some(format!("{news} `job` gives its unread output, which ends:\n{last}"))
    }

    pub(crate) async fn type_in(&self, input: &str) -> io::Result<()> {
        match (&self.live, self.ending()) {
            (_, Some(ending)) => Err(io::Error::other(format!("it {ending}"))),
            (Some(live), None) => live.type_in(input).await,
            (None, None) => Err(io::Error::other("a kept job takes no input")),
        }
    }

    /// Ends it, and waits for that.
    pub(crate) async fn stop(&self) {
        match &self.live {
            Some(live) => live.ask_to_stop(),
            None => service::ask_to_stop(&self.dir),
        }
        let ended = async {
            while self.ending().is_none() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = tokio::time::timeout(service::STOP_TIMEOUT, ended).await;
    }

    pub(super) fn close(&self) {
        self.live.iter().for_each(|live| live.end_as(Ending::WithSession));
    }
}
