//! Getting operations and records to a worker, and to another when that one is lost.
//!
//! A run stays with one worker, through that worker's own queue, because its background commands
//! and servers live there. Temporal would retry an activity on the same queue, so each activity has
//! one attempt, and the next goes to the shared queue.

use std::cell::RefCell;
use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::{MultiArgs2, MultiArgs3};
use temporalio_common::error::IncomingError;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure,
    TimeoutType, TimerOptions, WorkflowCancellationToken as Token, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};
use windlass_core::{Record, RunId};
use windlass_runtime::driving::{Opened, Operation, Performed};

use crate::wire::{Activities, DECLINED, Opening, REFUSED, Served, Ticket};

/// A worker that is silent for this long, about an operation or on its own queue, is taken for dead.
const SILENCE: Duration = Duration::from_secs(8);
/// Operations end themselves at the run's deadline, which may be far off.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(365 * 24 * 3600);
/// How often an operation may be lost or declined in a row.
pub(super) const MOST_TRIES: u64 = 10;

pub(super) struct Dispatcher<W> {
    pub(super) ctx: WorkflowContext<W>,
    pub(super) run: RunId,
    link: RefCell<Link>,
}

#[derive(Default)]
struct Link {
    home: Option<String>,
    /// The run's working time: that of its operations, without the time in which no worker had it.
    now: u64,
    /// How many records are known to be in the journal, and how many have set out for it.
    saved: u64,
    sent: u64,
    /// The records after the saved ones.
    unsaved: Vec<Record>,
    /// What the run's tools keep going, by the worker's latest word.
    running: Vec<String>,
}

/// How an operation ended.
pub(super) enum Delivery {
    Done(Performed),
    /// It was cancelled before it began.
    Withdrawn,
    /// It began, or may have, and will not be tried again.
    Lost(String),
}

enum Setback {
    Withdrawn,
    Refused(String),
    /// The worker never took it.
    Unanswered,
    Declined(String),
    Lost(String),
}

impl From<ActivityExecutionError> for Setback {
    fn from(error: ActivityExecutionError) -> Self {
        let why = error.cause().map_or(error.to_string(), |cause| cause.failure().message.clone());
        match error.cause() {
            _ if error.as_cancelled().is_some() => Self::Withdrawn,
            Some(IncomingError::Timeout(late))
                if late.timeout_type() == TimeoutType::ScheduleToStart =>
            {
                Self::Unanswered
            }
            Some(IncomingError::Application(failure)) => match failure.type_name() {
                Some(REFUSED) => Self::Refused(why),
                Some(DECLINED) => Self::Declined(why),
                _ => Self::Lost(why),
            },
            _ => Self::Lost(why),
        }
    }
}

impl<W> Dispatcher<W> {
    pub(super) fn new(ctx: &WorkflowContext<W>, home: Option<String>) -> Self {
        let link = RefCell::new(Link { home, ..Link::default() });
        Self { ctx: ctx.clone(), run: RunId::new(ctx.workflow_id()), link }
    }

    pub(super) fn home(&self) -> Option<String> {
        self.link.borrow().home.clone()
    }

    pub(super) fn now(&self) -> u64 {
        self.link.borrow().now
    }

    pub(super) fn running(&self) -> Vec<String> {
        self.link.borrow().running.clone()
    }

    /// Moves the clock on to `now`, unless it is already later.
    pub(super) fn advance(&self, now: u64) {
        let mut link = self.link.borrow_mut();
        link.now = link.now.max(now);
    }

    /// How many records the run has.
    pub(super) fn count(&self) -> u64 {
        let link = self.link.borrow();
        link.saved + link.unsaved.len() as u64
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.link.borrow().sent < self.count()
    }

    pub(super) fn has_unsaved(&self) -> bool {
        !self.link.borrow().unsaved.is_empty()
    }

    /// Takes a record, which goes with every operation until one has brought it to the journal.
    pub(super) fn post(&self, record: Record) {
        self.link.borrow_mut().unsaved.push(record);
    }

    /// Has a worker open the run. The inner error is its refusal.
    pub(super) async fn open(&self, opening: Opening) -> WorkflowResult<Result<Opened, String>> {
        let mut tries = 0;
        loop {
            let (home, input) = (self.home(), MultiArgs2(self.run.clone(), opening.clone()));
            let options = options(&home, &Token::new(), "open".into());
            match self
                .ctx
                .execute_activity(Activities::open, input, options)
                .await
                .map_err(Setback::from)
            {
                Ok(Served { home, result: opened }) => {
                    let (saved, sent) = (opened.from, opened.from);
                    self.link.replace(Link {
                        home: Some(home),
                        now: opened.now,
                        saved,
                        sent,
                        ..Link::default()
                    });
                    return Ok(Ok(opened));
                }
                Err(Setback::Refused(why)) if !matches!(opening, Opening::Relay { .. }) => {
                    return Ok(Err(why));
                }
                Err(setback) => {
                    self.prepare_retry(home, setback, &mut tries).await.map_err(failure)?
                }
            }
        }
    }

    /// Has `operation` done, on another worker if need be and if that is safe. `cut` cancels it.
    pub(super) async fn send(&self, operation: Operation, cut: Token) -> WorkflowResult<Delivery> {
        let mut tries = 0;
        loop {
            let (home, to) = (self.home(), self.count());
            let input = {
                let mut link = self.link.borrow_mut();
                link.sent = to;
                let ticket = Ticket { run: self.run.clone(), from: link.saved, to, now: link.now };
                MultiArgs3(ticket, link.unsaved.clone(), operation.clone())
            };
            let options = options(&home, &cut, summary(&operation));
            match self
                .ctx
                .execute_activity(Activities::perform, input, options)
                .await
                .map_err(Setback::from)
            {
                Ok(Served { home, result: done }) => {
                    self.advance(done.now);
                    let mut link = self.link.borrow_mut();
                    let newly_saved = to.saturating_sub(link.saved);
                    link.running.clone_from(&done.running);
                    link.unsaved.drain(..newly_saved as usize);
                    (link.saved, link.home) = (link.saved + newly_saved, Some(home));
                    return Ok(Delivery::Done(done));
                }
                Err(Setback::Withdrawn) => return Ok(Delivery::Withdrawn),
                Err(Setback::Lost(why)) if operation.is_once_only() || tries + 1 >= MOST_TRIES => {
                    self.leave(home);
                    return Ok(Delivery::Lost(why));
                }
                Err(setback) => {
                    self.prepare_retry(home, setback, &mut tries).await.map_err(failure)?
                }
            }
        }
    }

    /// Gives up on a worker, unless another operation has already found the run a new one.
    fn leave(&self, home: Option<String>) {
        self.link.borrow_mut().home.take_if(|now| Some(&*now) == home.as_ref());
    }

    /// Prepares another try, or says why there will be none.
    async fn prepare_retry(
        &self,
        home: Option<String>,
        setback: Setback,
        tries: &mut u64,
    ) -> Result<(), String> {
        self.leave(home);
        let (Setback::Refused(why) | Setback::Declined(why) | Setback::Lost(why)) = setback else {
            return Ok(());
        };
        *tries += 1;
        if *tries >= MOST_TRIES {
            return Err(why);
        }
        let pause = TimerOptions::builder(Duration::from_millis(*tries * 500));
        self.ctx.timer(pause.cancellation_token(Token::new()).build()).await;
        Ok(())
    }
}

fn options(home: &Option<String>, cut: &Token, summary: String) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .maybe_task_queue(home.clone())
        .maybe_schedule_to_start_timeout(home.as_ref().map(|_| SILENCE))
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(cut.clone())
        .summary(summary)
        .build()
}

/// The operation's line in Temporal's web view.
fn summary(operation: &Operation) -> String {
    match operation {
        Operation::Ask(ask) => format!("model, step {}", ask.step),
        Operation::Unheard(ask) => format!("lost model call, step {}", ask.step),
        Operation::Admit(call, _) => format!("admit {} {}", call.id, call.name),
        Operation::Call(call, _) | Operation::Report(call, _) => {
            format!("{} {}", call.id, call.name)
        }
        Operation::Recover(call) => format!("lost {} {}", call.id, call.name),
        Operation::Verify(..) => "verify".into(),
        Operation::Baseline(..) => "baseline".into(),
        Operation::Restore(step) => format!("restore from step {step}"),
        Operation::Conclude(_) => "receipt".into(),
        Operation::Compact(_) => "compact".into(),
        Operation::Save => "save".into(),
        Operation::Close => "close".into(),
    }
}

/// Ends the workflow because no worker can go on with the run. Its journal can be resumed.
pub(super) fn failure(why: String) -> WorkflowTermination {
    ApplicationFailure::non_retryable(format!("{MOST_TRIES} tries on the workers failed: {why}"))
        .into()
}

pub(super) fn refusal(why: String) -> WorkflowTermination {
    ApplicationFailure::builder(why).type_name(REFUSED.into()).non_retryable(true).build().into()
}
