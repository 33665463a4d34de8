//! The loop's driver inside a workflow: each effect that needs the world becomes an operation.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, MaybeDone};
use temporalio_sdk::{
    ChildWorkflowOptions, ParentClosePolicy, TimerResult, WorkflowCancellationToken as Token,
    WorkflowContext, WorkflowResult, WorkflowTermination,
};
use windlass_core::{
    Access, Answer, Ask, Call, Compaction, Event, Grant, NoticeKind, Question, Record, State, Stop,
};
use windlass_runtime::driving::{Effects, Operation, Outcome, Performed};

use super::dispatcher::{Delivery, Dispatcher, MOST_TRIES, failure};
use super::mailbox::LoopWorkflow;
use crate::wire::{Opening, Start};

/// A history this long is continued as new. Temporal allows 51,200 events, but a worker that takes
/// a run over must replay them all.
const HISTORY_EVENTS: u32 = 2000;

/// A call in flight. It ends in the records to fold in for it.
type Running = MaybeDone<LocalBoxFuture<'static, WorkflowResult<Vec<Record>>>>;

pub(super) struct WorkflowDriver<W> {
    dispatcher: Rc<Dispatcher<W>>,
    state: State,
    /// The place of the first record that this driver made, and the working time at which it began.
    first: u64,
    began: u64,
    /// The working time of the last record.
    latest: u64,
    running: Vec<Running>,
    /// Whether the running calls only read, and what cancels them.
    reading: bool,
    calls: Token,
    interrupt_noted: bool,
    lost_requests: u64,
}

impl<W: LoopWorkflow> WorkflowDriver<W> {
    /// The inner error is a worker's refusal.
    pub(super) async fn open(
        ctx: &WorkflowContext<W>,
        start: Start,
    ) -> WorkflowResult<Result<Self, String>> {
        let dispatcher = Rc::new(Dispatcher::new(ctx, start.home));
        let opened = match dispatcher.open(start.opening.clone()).await? {
            Ok(opened) => opened,
            Err(why) => return Ok(Err(why)),
        };
        let (now, began) = match start.opening {
            Opening::Relay { now, began } => (now, began),
            _ => (opened.now, opened.now),
        };
        dispatcher.advance(now);
        let mut driver = Self {
            dispatcher,
            state: opened.state,
            first: opened.from,
            began,
            latest: opened.now,
            running: vec![],
            reading: false,
            calls: Token::new(),
            interrupt_noted: false,
            lost_requests: 0,
        };
        driver.fold(opened.records);
        Ok(Ok(driver))
    }

    pub(super) fn first(&self) -> u64 {
        self.first
    }

    /// Journals the last records, ends the run's processes, and gives the time that it has worked.
    pub(super) async fn close(&mut self) -> WorkflowResult<u64> {
        let worked = self.now().saturating_sub(self.began);
        self.perform(Operation::Close, Token::new()).await.map(|_| worked)
    }

    fn ctx(&self) -> &WorkflowContext<W> {
        &self.dispatcher.ctx
    }

    fn fold(&mut self, records: impl IntoIterator<Item = Record>) {
        for mut record in records {
            // Calls that ran side by side each kept their own time.
            self.latest = self.latest.max(record.work_ms);
            record.work_ms = self.latest;
            self.state.apply(&record);
            self.dispatcher.post(record);
        }
        let stopped = self.state.stop().map(|stop| (stop.reason, self.dispatcher.count()));
        self.ctx().state_mut(|workflow| workflow.mailbox_mut().stopped = stopped);
    }

    /// Lets the running calls go on, in a fixed order.
    fn drive(&mut self, task: &mut std::task::Context<'_>) {
        for call in &mut self.running {
            let _ = call.poll_unpin(task);
        }
    }

    /// Awaits `work` while the running calls go on.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|task| {
            self.drive(task);
            work.as_mut().poll(task)
        })
        .await
    }

    /// Does an operation that is safe to repeat, and folds in its records.
    async fn perform(&mut self, operation: Operation, cut: Token) -> WorkflowResult<Performed> {
        let dispatcher = self.dispatcher.clone();
        match self.meanwhile(dispatcher.send(operation, cut)).await? {
            Delivery::Done(done) => {
                self.fold(done.records.iter().cloned());
                Ok(done)
            }
            Delivery::Withdrawn => Ok(Performed::default()),
            Delivery::Lost(why) => Err(failure(why)),
        }
    }

    /// Lets watchers see the latest records before a wait that may be long.
    async fn publish(&mut self) -> WorkflowResult<()> {
        self.meanwhile(std::future::ready(())).await;
        if self.dispatcher.has_unsent() {
            self.perform(Operation::Save, Token::new()).await?;
        }
        Ok(())
    }

    /// Records what the core takes for a crash: whatever was in flight is lost.
    fn crashed(&mut self) -> Option<Event> {
        self.interrupt_noted = false;
        Some(Event::Resumed)
    }

    fn is_long(&self) -> bool {
        self.ctx().history_length() >= HISTORY_EVENTS || self.ctx().continue_as_new_suggested()
    }

    /// Hands over to a workflow with an empty history, which folds the state from the journal.
    async fn continue_as_new(&mut self) -> WorkflowResult<()> {
        if self.dispatcher.has_unsaved() {
            self.perform(Operation::Save, Token::new()).await?;
        }
        let has_mail = self.ctx().state(|workflow| !workflow.mailbox().steering.is_empty());
        if has_mail
            || self.ctx().cancellation_token().is_cancelled()
            || !self.ctx().all_handlers_finished()
        {
            return Ok(());
        }
        let opening = Opening::Relay { now: self.now(), began: self.began };
        let start = Start { opening, home: self.dispatcher.home() };
        W::continue_as_new(self.ctx(), start)
    }
}

impl<W: LoopWorkflow> Effects for WorkflowDriver<W> {
    type Error = WorkflowTermination;

    fn state(&self) -> &State {
        &self.state
    }

    fn now(&self) -> u64 {
        self.dispatcher.now()
    }

    async fn record(&mut self, mut event: Event) -> WorkflowResult<()> {
        if let Event::Stopped(stop) = &mut event {
            stop.ended = self.dispatcher.running();
        }
        let time = self.ctx().workflow_time().unwrap_or(SystemTime::UNIX_EPOCH);
        let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.fold([Record::new(event, since.as_millis() as u64, self.now())]);
        Ok(())
    }

    async fn hear_user(&mut self) -> WorkflowResult<()> {
        if self.interrupt_noted || self.state.stop().is_some() {
            return Ok(());
        }
        if self.is_long() && self.running.is_empty() {
            self.continue_as_new().await?;
        }
        for text in
            self.ctx().state_mut(|workflow| std::mem::take(&mut workflow.mailbox_mut().steering))
        {
            self.record(NoticeKind::Steer.event(&text)).await?;
        }
        if self.ctx().cancellation_token().is_cancelled() {
            self.interrupt_noted = true;
            self.record(Event::Interrupted).await?;
        }
        Ok(())
    }

    async fn ask_model(&mut self, ask: Ask) -> Outcome<Self> {
        match self.dispatcher.send(Operation::Ask(ask), self.ctx().cancellation_token()).await? {
            Delivery::Done(done) => {
                self.lost_requests = 0;
                self.fold(done.records);
            }
            Delivery::Withdrawn => {}
            Delivery::Lost(why) if self.lost_requests + 1 >= MOST_TRIES => {
                return Err(failure(why));
            }
            // The core charges the lost request to the budgets, and asks again if they allow it.
            Delivery::Lost(_) => {
                self.lost_requests += 1;
                self.perform(Operation::Unheard(ask), Token::new()).await?;
                return Ok(self.crashed());
            }
        }
        Ok(None)
    }

    async fn start_call(&mut self, mut call: Call, grant: Grant) -> Outcome<Self> {
        // A reply of very many reads would never leave a gap in which to continue as new.
        if self.is_long() && self.reading && !self.running.is_empty() {
            return self.next_result().await;
        }
        let admit = Operation::Admit(call.clone(), grant.clone());
        let Performed { mut records, delegates, .. } =
            self.perform(admit, self.ctx().cancellation_token()).await?;
        let Some(Event::CallStarted { args, .. }) = records.pop().map(|record| record.event) else {
            return Ok(None);
        };
        call.args = args;
        if self.running.is_empty() {
            (self.calls, self.reading) = (Token::new(), call.access == Access::Read);
        }
        if delegates {
            // The sub-agent's worker reads its task from this journal.
            self.perform(Operation::Save, Token::new()).await?;
        }
        let running =
            observe_call(self.dispatcher.clone(), call, grant, delegates, self.calls.clone());
        self.running.push(MaybeDone::Future(running.boxed_local()));
        Ok(None)
    }

    async fn ask_person(&mut self, question: Question) -> Outcome<Self> {
        Ok(Some(match self.state.is_allowed(&question) {
            true => Event::Answered { answer: Answer::Always },
            false => Event::Unattended,
        }))
    }

    async fn next_result(&mut self) -> Outcome<Self> {
        if self.running.is_empty() {
            return Ok(self.crashed());
        }
        let is_done = |call: &Running| matches!(call, MaybeDone::Done(_));
        if !self.running.iter().any(is_done) {
            self.publish().await?;
        }
        let (interrupt, is_noted) = (self.ctx().cancellation_token(), self.interrupt_noted);
        let mut interrupted = pin!(interrupt.cancelled());
        let done = poll_fn(|task| {
            self.drive(task);
            match self.running.iter().position(is_done) {
                None if is_noted || interrupted.as_mut().poll(task).is_pending() => Poll::Pending,
                done => Poll::Ready(done),
            }
        });
        if let Some(done) = done.await {
            let records = Pin::new(&mut self.running.remove(done)).take_output();
            self.fold(records.transpose()?.unwrap_or_default());
        }
        Ok(None)
    }

    async fn abort_calls(&mut self) -> Outcome<Self> {
        self.calls.cancel();
        self.next_result().await
    }

    async fn recover(&mut self, call: Call) -> Outcome<Self> {
        self.perform(Operation::Recover(call), Token::new()).await.map(|_| None)
    }

    async fn baseline(&mut self, time_ms: u64, max_bytes: usize) -> Outcome<Self> {
        let baseline = Operation::Baseline(time_ms, max_bytes);
        self.perform(baseline, self.ctx().cancellation_token()).await.map(|_| None)
    }

    async fn restore(&mut self, first_step: u32) -> Outcome<Self> {
        self.perform(Operation::Restore(first_step), Token::new()).await.map(|_| None)
    }

    async fn conclude(&mut self, stop: Stop) -> Outcome<Self> {
        let concluded =
            match self.dispatcher.send(Operation::Conclude(stop.into()), Token::new()).await? {
                Delivery::Done(mut done) => done.records.pop(),
                Delivery::Withdrawn => None,
                Delivery::Lost(why) => return Err(failure(why)),
            };
        // Steering that was accepted meanwhile must be heard before the run may stop.
        let has_mail = self.ctx().state(|workflow| !workflow.mailbox().steering.is_empty());
        Ok(concluded.filter(|_| !has_mail || self.interrupt_noted).map(|record| record.event))
    }

    async fn verify(&mut self, verifier: usize, answer: String) -> Outcome<Self> {
        self.perform(Operation::Verify(verifier, answer), self.ctx().cancellation_token())
            .await
            .map(|_| None)
    }

    async fn compact(&mut self, plan: Compaction) -> Outcome<Self> {
        self.perform(Operation::Compact(plan), Token::new()).await.map(|_| None)
    }

    async fn wait(&mut self, until: u64) -> Outcome<Self> {
        self.publish().await?;
        let until = until.min(self.state.deadline_ms());
        let pause = Duration::from_millis(until.saturating_sub(self.now()).max(1));
        if matches!(self.ctx().timer(pause).await, TimerResult::Fired) {
            self.dispatcher.advance(until);
        }
        Ok(None)
    }
}

/// Takes a call that has been admitted to its one observation, whatever is lost on the way.
async fn observe_call<W: LoopWorkflow>(
    dispatcher: Rc<Dispatcher<W>>,
    call: Call,
    grant: Grant,
    delegates: bool,
    cut: Token,
) -> WorkflowResult<Vec<Record>> {
    let delivery = if delegates {
        delegate(&dispatcher, &call, &grant, cut).await;
        dispatcher.send(Operation::Report(call.clone(), grant), Token::new()).await?
    } else {
        dispatcher.send(Operation::Call(call.clone(), grant), cut).await?
    };
    let delivery = match delivery {
        Delivery::Done(done) => return Ok(done.records),
        _ => dispatcher.send(Operation::Recover(call), Token::new()).await?,
    };
    match delivery {
        Delivery::Done(done) => Ok(done.records),
        _ => Err(failure("the observation of a lost call was lost too".into())),
    }
}

/// Runs a sub-agent as a child workflow. However that ends, its journal says how far it came.
async fn delegate<W: LoopWorkflow>(
    dispatcher: &Dispatcher<W>,
    call: &Call,
    grant: &Grant,
    cut: Token,
) {
    let start =
        Start { opening: Opening::Delegated(grant.answer.clone()), home: dispatcher.home() };
    let options = ChildWorkflowOptions::builder()
        .workflow_id(dispatcher.run.child(call.id).to_string())
        .parent_close_policy(ParentClosePolicy::Terminate)
        .cancellation_token(cut);
    let began = dispatcher.now();
    if let Some(ended) = W::run_child(&dispatcher.ctx, start, options.build()).await {
        dispatcher.advance(began + ended.worked_ms);
    }
}
