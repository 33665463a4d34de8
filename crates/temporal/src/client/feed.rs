//! One run's records, as they come.
//!
//! Each record goes to a worker in the input of an operation, so the workflow's history has them in order,
//! and following it costs the workers nothing. Those that it lacks, because they are older than
//! this execution or too big for it, are read from the journal through a worker.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures::StreamExt;
use temporalio_client::WorkflowHistory;
use temporalio_client::errors::WorkflowInteractionError as Interaction;
use temporalio_client::tonic::Code;
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use windlass_cli::hosting::warn;
use windlass_core::{Record, RunId};

use super::requests::{RunClient, failed};
use crate::wire::{PERFORM, REFUSED, Ticket};

const RETRY_AFTER: Duration = Duration::from_millis(500);

pub(super) struct Feed {
    remote: RunClient,
    run: RunId,
    /// The place of the record after those in `ready`. Without one, the first that comes will do.
    wanted: Option<u64>,
    ready: VecDeque<Record>,
    /// The execution whose history is being read, unless that is the latest.
    execution: Option<String>,
    history: Option<WorkflowHistory>,
    /// How many bytes and records of the journal have been downloaded.
    downloaded: (u64, u64),
    is_away: bool,
}

pub(super) enum Item {
    /// A record, and how many the run has up to it.
    Record(Box<Record>, u64),
    /// An operation has ended, so the records that it carried are in the journal.
    Settled,
    /// The workflow has ended.
    End,
    /// It has ended because a worker refused what it asked, for this reason.
    Refused(String),
    /// Temporal has no such workflow, or no longer.
    Unknown,
}

impl Feed {
    pub(super) fn new(remote: RunClient, run: RunId, from: Option<u64>) -> Self {
        let (ready, execution, history, downloaded, is_away) = Default::default();
        Self { remote, run, wanted: from, ready, execution, history, downloaded, is_away }
    }

    /// After the workflow's end, this looks for the run's latest workflow again.
    pub(super) async fn next(&mut self) -> Result<Item> {
        loop {
            if let Some(record) = self.ready.pop_front() {
                let count = self.wanted.unwrap_or(0) - self.ready.len() as u64;
                return Ok(Item::Record(Box::new(record), count));
            }
            let open = || self.remote.history(&self.run, self.execution.clone());
            let attributes = match self.history.get_or_insert_with(open).next().await {
                Some(Ok(event)) => event.attributes,
                Some(Err(Interaction::NotFound(_))) => return Ok(self.rewind(None, Item::Unknown)),
                Some(Err(Interaction::Rpc(status))) if may_pass(status.code()) => {
                    if !std::mem::replace(&mut self.is_away, true) {
                        warn(format_args!(
                            "Temporal does not answer ({}); still trying",
                            status.message()
                        ));
                    }
                    self.history = None;
                    tokio::time::sleep(RETRY_AFTER).await;
                    continue;
                }
                Some(Err(error)) => return Err(failed(error)),
                None => return Ok(self.rewind(None, Item::End)),
            };
            self.is_away = false;
            match attributes {
                Some(Attributes::ActivityTaskScheduledEventAttributes(operation))
                    if operation
                        .activity_type
                        .as_ref()
                        .is_some_and(|kind| kind.name == PERFORM) =>
                {
                    self.take(operation.input.unwrap_or_default()).await?
                }
                Some(Attributes::ActivityTaskCompletedEventAttributes(_)) => {
                    return Ok(Item::Settled);
                }
                Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next)) => {
                    self.rewind(Some(next.new_execution_run_id), ())
                }
                Some(Attributes::WorkflowExecutionFailedEventAttributes(ended)) => {
                    let failure = ended.failure.unwrap_or_default();
                    let outcome = match failure.failure_info {
                        Some(FailureInfo::ApplicationFailureInfo(info))
                            if info.r#type == REFUSED =>
                        {
                            Ok(Item::Refused(failure.message))
                        }
                        _ => Err(self.broken(&failure.message)),
                    };
                    return self.rewind(None, outcome);
                }
                Some(Attributes::WorkflowExecutionTerminatedEventAttributes(_)) => {
                    let error = self.broken("its workflow was terminated");
                    return self.rewind(None, Err(error));
                }
                _ => {}
            }
        }
    }

    /// Takes in the rest of the journal, and says whether there is one.
    pub(super) async fn catch_up(&mut self) -> Result<bool> {
        let mut bytes = vec![];
        let exists = self.remote.download(&self.run, None, self.downloaded.0, &mut bytes).await?;
        for line in
            bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
        {
            let (offset, place) = self.downloaded;
            self.downloaded = (offset + line.len() as u64, place + 1);
            if self.wanted == Some(place) {
                self.ready.push_back(serde_json::from_slice(line)?);
                self.wanted = Some(place + 1);
            }
        }
        Ok(exists)
    }

    /// The records that have been taken in and not yet given out.
    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    async fn take(&mut self, input: Payloads) -> Result<()> {
        let [ticket, records, ..] = &input.payloads[..] else { return Ok(()) };
        let Ticket { from, to, .. } = serde_json::from_slice(&ticket.data)?;
        let records = serde_json::from_slice::<Vec<Record>>(&records.data).ok();
        let mut may_come = true;
        loop {
            let wanted = *self.wanted.get_or_insert(from);
            match &records {
                _ if wanted >= to => return Ok(()),
                Some(records) if wanted >= from => {
                    self.ready.extend(records.iter().skip((wanted - from) as usize).cloned());
                    self.wanted = Some(to);
                }
                // The operation may not have journaled them yet, and the workers may be away.
                _ => match self.catch_up().await {
                    Ok(exists) => {
                        ensure!(exists, "the workers have no journal of run {}", self.run)
                    }
                    Err(error) => warn(format_args!("{error}; still trying")),
                },
            }
            if self.wanted == Some(wanted) {
                if !may_come {
                    return Ok(());
                }
                may_come = self.remote.is_open(&self.run).await.unwrap_or(true);
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    fn rewind<T>(&mut self, execution: Option<String>, outcome: T) -> T {
        (self.execution, self.history) = (execution, None);
        outcome
    }

    fn broken(&self, why: &str) -> anyhow::Error {
        anyhow!(
            "{why}; what was recorded is kept, and `windlass-temporal resume {}` goes on",
            self.run.root()
        )
    }
}

fn may_pass(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        Unavailable
            | DeadlineExceeded
            | Cancelled
            | Unknown
            | Internal
            | ResourceExhausted
            | Aborted
    )
}
