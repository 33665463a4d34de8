//! The requests that a client makes of Temporal, with their errors in a user's words.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use temporalio_client::errors::{
    WorkflowInteractionError, WorkflowStartError, WorkflowUpdateError,
};
use temporalio_client::{
    Client, NamespacedClient, WorkflowExecutionDescription, WorkflowExecutionInfo,
    WorkflowFetchHistoryOptions, WorkflowHandle, WorkflowHistory, WorkflowStartOptions,
};
use windlass_cli::hosting::{misuse, warn};
use windlass_core::{CallId, RunId};
use windlass_runtime::Store;

use crate::args::Named;
use crate::server::{ServerFlags, plainly};
use crate::wire::{Opening, Resumption, Span, Start, Verdict};
use crate::workflow::{ReadWorkflow, RunWorkflow};

/// A client has no shared directory to put a bigger payload in, and Temporal takes 2 MB.
const MOST_SENT_BYTES: usize = 1_900_000;
/// After this long without a worker, the user is told.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct RunClient {
    client: Client,
    queue: String,
}

impl RunClient {
    pub(super) async fn connect(server: &ServerFlags) -> Result<Self> {
        Ok(Self { client: server.connect(Default::default()).await?, queue: server.queue().into() })
    }

    /// A connection for a run that exists, on that run's queue unless another is named.
    pub(super) async fn about(Named { run, server }: &Named) -> Result<Self> {
        let mut remote = Self::connect(server).await?;
        if server.task_queue.is_none()
            && let Some(workflow) = remote.describe(run).await?
        {
            remote.queue = workflow.task_queue().into();
        }
        Ok(remote)
    }

    pub(super) async fn is_open(&self, run: &RunId) -> Result<bool> {
        Ok(self.describe(run).await?.is_some_and(|workflow| workflow.close_time().is_none()))
    }

    async fn describe(&self, run: &RunId) -> Result<Option<WorkflowExecutionDescription>> {
        let handle = self.client.get_workflow_handle::<RunWorkflow>(run.as_str());
        match handle.describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            described => described.map(Some).map_err(failed),
        }
    }

    pub(super) async fn start(&self, run: &RunId, opening: Opening) -> Result<()> {
        let start = fitting(Start { opening, home: None })?;
        let options = WorkflowStartOptions::new(&self.queue, run.as_str()).build();
        match self.client.start_workflow(RunWorkflow::run, start, options).await {
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                Err(misuse(format!("run {run} is working")))
            }
            started => started.map(drop).map_err(failed),
        }
    }

    /// Answers a workflow that is waiting, and gives the place of the run's next record.
    pub(super) async fn resume(&self, run: &RunId, asked: Resumption) -> Result<u64> {
        let handle = self.client.get_workflow_handle::<RunWorkflow>(run.as_str());
        let update =
            handle.execute_update(RunWorkflow::resume, fitting(asked)?, Default::default());
        match self.patiently(update).await.map_err(|error| not_updated(run, error))? {
            Verdict::Resumed(from) => Ok(from),
            Verdict::Refused(why) => Err(misuse(why)),
        }
    }

    pub(super) async fn steer(&self, run: &RunId, text: String) -> Result<()> {
        let handle = self.client.get_workflow_handle::<RunWorkflow>(run.as_str());
        let update = handle.execute_update(RunWorkflow::steer, fitting(text)?, Default::default());
        self.patiently(update).await.map_err(|error| not_updated(run, error))
    }

    pub(super) async fn cancel(&self, run: &RunId) -> Result<()> {
        // Temporal accepts the cancelling of a workflow that has ended, and does nothing.
        if !self.is_open(run).await? {
            return Err(not_working(run));
        }
        let handle = self.client.get_workflow_handle::<RunWorkflow>(run.as_str());
        handle.cancel(Default::default()).await.map_err(failed)
    }

    /// The events of one execution of the run's workflow, or of the latest, as they come.
    pub(super) fn history(&self, run: &RunId, execution: Option<String>) -> WorkflowHistory {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(run.to_string())
            .maybe_run_id(execution);
        let handle = WorkflowHandle::<_, RunWorkflow>::new(self.client.clone(), info.build());
        handle.fetch_history(WorkflowFetchHistoryOptions::builder().wait_new_event(true).build())
    }

    /// A run's journal or one of its outputs from `offset` on, through a worker, page by page.
    /// It says whether there is such a file.
    pub(super) async fn download(
        &self,
        run: &RunId,
        output: Option<CallId>,
        mut offset: u64,
        into: &mut (impl std::io::Write + Send),
    ) -> Result<bool> {
        loop {
            let id = format!("read {run} {}", Store::new_id());
            let options =
                WorkflowStartOptions::new(&self.queue, id).execution_timeout(READ_TIMEOUT);
            let span = Span { run: run.clone(), output, offset };
            let reading = self
                .client
                .start_workflow(ReadWorkflow::run, span, options.build())
                .await
                .map_err(failed)?;
            let page = self.patiently(reading.get_result(Default::default())).await;
            let page = page.map_err(|error| {
                anyhow!("no worker of `{}` could read run {run} ({})", self.queue, plainly(error))
            })?;
            let Some(page) = page else { return Ok(false) };
            let bytes = BASE64_STANDARD.decode(page.base64)?;
            into.write_all(&bytes)?;
            offset += bytes.len() as u64;
            if page.is_last {
                return Ok(true);
            }
        }
    }

    /// Whether the workers of this queue have the run's journal.
    pub(super) async fn has(&self, run: &RunId) -> Result<bool> {
        self.download(run, None, u32::MAX.into(), &mut std::io::sink()).await
    }

    pub(super) fn say_no_worker(&self) {
        warn(format_args!(
            "no worker of the task queue `{}` has answered yet; `windlass-temporal worker` starts one",
            self.queue
        ));
    }

    async fn patiently<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = tokio::time::timeout(PATIENCE, &mut work).await {
            return done;
        }
        self.say_no_worker();
        work.await
    }
}

fn fitting<T: Serialize>(input: T) -> Result<T> {
    match serde_json::to_vec(&input)?.len() {
        ..=MOST_SENT_BYTES => Ok(input),
        _ => Err(misuse(
            "the message and its pictures are over the 1.9 MB that Temporal takes; save them in the workspace, and name the files",
        )),
    }
}

pub(super) fn failed(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!("Temporal says: {}", plainly(error))
}

pub(super) fn unknown(run: &RunId) -> anyhow::Error {
    misuse(format!("the workers have no run {run}; give its whole id"))
}

fn not_working(run: &RunId) -> anyhow::Error {
    misuse(format!("no run {run} is working; give its whole id, or resume it if it has stopped"))
}

fn not_updated(run: &RunId, error: WorkflowUpdateError) -> anyhow::Error {
    match error {
        WorkflowUpdateError::NotFound(_) => not_working(run),
        WorkflowUpdateError::Failed(failure) => misuse(format!("run {run}: {}", failure.message)),
        error => failed(error),
    }
}
