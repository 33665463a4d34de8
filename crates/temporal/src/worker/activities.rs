//! The activities: opening a run, doing one of its operations, and reading its files.

use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio_util::sync::CancellationToken;
use windlass_core::{Record, RunId};
use windlass_runtime::driving::{Opened, Operation, Performed, stored_file};

use super::claims::MOST_INLINE_BYTES;
use super::log::warn;
use super::open_runs::OpenRuns;
use crate::wire::{DECLINED, Opening, Page, REFUSED, Served, Span, Ticket, is_name};

pub(super) const HEARTBEAT: Duration = Duration::from_secs(1);
/// In base64 a page must stay inline, since the client that asks for it can't redeem a claim.
const PAGE_BYTES: usize = MOST_INLINE_BYTES / 4 * 3 - 1000;

pub(crate) struct WorkerActivities {
    runs: Arc<OpenRuns>,
    /// This worker's own queue.
    home: String,
}

#[activities]
impl WorkerActivities {
    #[activity(definition = crate::wire::Open)]
    pub(crate) async fn open(
        self: Arc<Self>,
        ctx: ActivityContext,
        run: RunId,
        opening: Opening,
    ) -> Result<Served<Opened>, ActivityError> {
        let opening = self.runs.open(&run, opening);
        self.serve(&ctx, &run, REFUSED, CancellationToken::new(), opening).await
    }

    #[activity(definition = crate::wire::Perform)]
    pub(crate) async fn perform(
        self: Arc<Self>,
        ctx: ActivityContext,
        ticket: Ticket,
        records: Vec<Record>,
        operation: Operation,
    ) -> Result<Served<Performed>, ActivityError> {
        let cut = CancellationToken::new();
        let work = self.runs.perform(&ticket, &records, operation, cut.clone());
        self.serve(&ctx, &ticket.run, DECLINED, cut, work).await
    }

    #[activity(definition = crate::wire::Read)]
    pub(crate) async fn read(
        self: Arc<Self>,
        _ctx: ActivityContext,
        span: Span,
    ) -> Result<Option<Page>, ActivityError> {
        let path = stored_file(&self.runs.store(), &span.run, span.output);
        let mut file = match is_name(&span.run).then(|| std::fs::File::open(path)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            Some(Ok(file)) => file,
            _ => return Ok(None),
        };
        let mut bytes = vec![];
        file.seek(SeekFrom::Start(span.offset))?;
        file.take(PAGE_BYTES as u64).read_to_end(&mut bytes)?;
        Ok(Some(Page { is_last: bytes.len() < PAGE_BYTES, base64: BASE64_STANDARD.encode(bytes) }))
    }
}

impl WorkerActivities {
    pub(super) fn new(runs: Arc<OpenRuns>, home: String) -> Self {
        Self { runs, home }
    }

    /// Sends heartbeats while `work` runs, and passes a cancellation on to `cut`. The work then
    /// still says what it had done. Its error, always from before it began, gets the type `kind`.
    async fn serve<T>(
        &self,
        ctx: &ActivityContext,
        run: &RunId,
        kind: &str,
        cut: CancellationToken,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<Served<T>, ActivityError> {
        // A task of its own, so that a tool that blocks its thread is not taken for a dead worker.
        let (ctx, ended) = (ctx.clone(), CancellationToken::new());
        let _beating = ended.clone().drop_guard();
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            loop {
                tokio::select! {
                    () = ctx.cancelled(), if !cut.is_cancelled() => cut.cancel(),
                    () = tokio::time::sleep(HEARTBEAT) => drop(ctx.record_heartbeat(()).await),
                }
            }
        }));
        let outcome = match is_name(run) {
            true => work.await,
            false => Err(anyhow::anyhow!("a run's workflow id has only letters and digits")),
        };
        outcome.map(|result| Served { home: self.home.clone(), result }).map_err(|error| {
            let why = format!("{error:#}");
            warn(format_args!("{kind} run {run}: {why}"));
            ActivityError::application(
                ApplicationFailure::builder(why).type_name(kind.into()).build(),
            )
        })
    }
}
