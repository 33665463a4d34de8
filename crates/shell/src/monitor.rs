//! Watches a keeper's commands for what their own output would not tell the model.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use windlass_core::text;
use windlass_process::Process;
use windlass_runtime::CallContext;

use crate::background::Task;
use crate::incidents::{Inbox, Incident, Incidents, Weight};
use crate::limits::{Limiter, Limits};
use crate::lock;
use crate::options::Options;
use crate::sandbox::{Blocked, Sandbox};
use crate::usage::Usage;

/// How much of a command's output is searched for signs of the sandbox.
const DIAGNOSED_BYTES: usize = 1 << 19;

pub(crate) struct Monitor {
    incidents: Arc<Incidents>,
    sandbox: Option<Arc<Sandbox>>,
    limiter: Option<(Arc<Limiter>, Task)>,
    keeper: Option<Process>,
    /// What a job may have run into, and was told with something else than its output.
    for_jobs: Inbox,
    /// The news that the model has had. A job that retries would repeat it at every step.
    told: Mutex<Vec<Incident>>,
}

impl Monitor {
    pub(crate) fn start(
        options: &Options,
        keeper: Option<Process>,
        tmp: &Path,
        sandbox: Option<Arc<Sandbox>>,
    ) -> io::Result<Self> {
        let incidents = sandbox.as_ref().map(|sandbox| sandbox.incidents()).unwrap_or_default();
        let start = |(limits, keeper)| {
            let trees = [options.workspace.clone(), tmp.into()];
            let trees = trees.into_iter().chain(options.writable.iter().cloned());
            let limiter = Arc::new(Limiter::new(limits, keeper, trees, incidents.clone()));
            Task::spawn(limiter.clone().run()).map(|task| (limiter, task))
        };
        let limiter = Limits::of(options).zip(keeper.clone()).map(start).transpose()?;
        Ok(Self {
            incidents,
            sandbox,
            limiter,
            keeper,
            for_jobs: Inbox::default(),
            told: Mutex::default(),
        })
    }

    /// Call it before a command starts, or before waiting for a job.
    pub(crate) fn begin(self: &Arc<Self>) -> Monitoring {
        if let Some(sandbox) = self.sandbox.as_ref().filter(|_| !self.incidents.is_watched()) {
            sandbox.command_starts();
        }
        let has_company = self.keeper.as_ref().is_some_and(|it| !Usage::of_commands(it).is_empty());
        let inbox = self.incidents.subscribe();
        let monitoring = Monitoring { monitor: self.clone(), inbox, has_company };
        self.limiter.iter().for_each(|(limiter, _)| limiter.command_starts());
        monitoring
    }

    /// What background jobs have run into while no command was waited for.
    pub(crate) fn news(&self) -> Vec<String> {
        let mut told = lock(&self.told);
        let mut news = self.incidents.unclaimed.take();
        news.iter().for_each(|incident| self.for_jobs.add(incident.clone()));
        news.retain(|incident| incident.weight == Weight::Overruled || !told.contains(incident));
        told.extend(news.iter().cloned());
        news.iter().map(|incident| format!("In the background: {}", incident.text)).collect()
    }
}

/// The time during which one command is waited for.
pub(crate) struct Monitoring {
    monitor: Arc<Monitor>,
    inbox: Arc<Inbox>,
    /// Whether other processes ran beside it, any of which may have caused an incident.
    has_company: bool,
}

/// What to add to a command's own output.
pub(crate) struct Report {
    pub(crate) notes: Vec<String>,
    /// That of the gravest incident.
    pub(crate) weight: Option<Weight>,
    pub(crate) blocked: Option<Blocked>,
}

impl Monitoring {
    /// Does `work`, and meanwhile asks a person about each host that the sandbox would block.
    pub(crate) async fn asking<T>(
        &self,
        context: &CallContext,
        work: impl Future<Output = T>,
    ) -> T {
        match &self.monitor.sandbox {
            Some(sandbox) => sandbox.asking(context, work).await,
            None => work.await,
        }
    }

    /// For a job, whose output since the last look is about to be shown.
    pub(crate) fn with_unclaimed(mut self) -> Self {
        let earlier = [self.monitor.for_jobs.take(), self.monitor.incidents.unclaimed.take()];
        earlier.into_iter().flatten().for_each(|incident| self.inbox.add(incident));
        self.has_company = false;
        self
    }

    pub(crate) fn report(self, command: &str, output: &str, failed: bool) -> Report {
        let output = &text::ends(output, DIAGNOSED_BYTES);
        let Monitor { sandbox, limiter, .. } = &*self.monitor;
        limiter.iter().for_each(|(limiter, _)| limiter.command_ends());
        sandbox.iter().for_each(|sandbox| sandbox.command_ends(command, output));
        let incidents = self.inbox.take();
        let blocked =
            sandbox.as_ref().and_then(|sandbox| sandbox.diagnose(command, output, failed));
        let whose = if self.has_company { "This command or one in the background: " } else { "" };
        let mut notes: Vec<_> =
            incidents.iter().map(|it| format!("[{whose}{}]", it.text)).collect();
        // A job's output can mislead without this one. Any other would seem to be the job's own.
        for incident in incidents
            .iter()
            .filter(|it| self.has_company && matches!(it.weight, Weight::Doubtful | Weight::Missed))
        {
            self.monitor.for_jobs.add(incident.clone());
        }
        notes.extend(blocked.as_ref().map(Blocked::note));
        Report { notes, weight: incidents.iter().map(|it| it.weight).max(), blocked }
    }
}

impl Drop for Monitoring {
    /// An incident that was not reported becomes news.
    fn drop(&mut self) {
        let unclaimed = &self.monitor.incidents.unclaimed;
        self.inbox.take().into_iter().for_each(|incident| unclaimed.add(incident));
    }
}
