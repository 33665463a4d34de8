//! The loop's driver in this process, and its small effects. `model_call.rs` and `calls.rs` hold
//! the big ones.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use windlass_core::{
    Answer, Ask, Call, Compaction, Decision, Event, Grant, NoticeKind, Question, Record, State,
    Stop,
};

use crate::clock::{self, Clock, wall_ms};
use crate::effects::{Effects, Outcome};
use crate::parts::Parts;
use crate::running::Running;
use crate::the_loop::the_loop;
use crate::{CallContext, Error, Journal, Observer, Remote, RunInfo, Secrets, Stepping, outputs};

const REJECTION_BYTES: usize = 6000;

pub(crate) struct Driver {
    pub(crate) parts: Arc<Parts>,
    pub(crate) journal: Journal,
    pub(crate) run: Arc<RunInfo>,
    pub(crate) clock: Clock,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) running: Running,
    pub(crate) remote: Remote,
    interrupt_noted: bool,
    /// The first record of a new run, which the observers have yet to hear.
    started: Option<Record>,
    /// What to record before the first turn of the loop.
    pub(crate) opening: Vec<Event>,
    /// The working time to add after those.
    pub(crate) spent_ms: u64,
    /// Where records go while the loop runs elsewhere, and decides which enter the journal.
    pub(crate) outbox: Option<Vec<Record>>,
}

impl Driver {
    pub(crate) fn new(
        parts: Arc<Parts>,
        journal: Journal,
        started: Option<Record>,
        opening: Vec<Event>,
    ) -> Self {
        Self {
            run: Arc::new(RunInfo::new(journal.state().run().clone(), journal.dir())),
            clock: Clock::new(),
            observers: parts.observers.clone(),
            running: Running::new(),
            remote: Remote::default(),
            interrupt_noted: false,
            spent_ms: 0,
            outbox: None,
            parts,
            journal,
            started,
            opening,
        }
    }

    pub(crate) fn adopt(&mut self, parent: &CallContext) {
        let run = Arc::make_mut(&mut self.run);
        (run.root, run.depth) = (parent.run.root.clone(), parent.run.depth + 1);
        run.values.clone_from(&parent.run.values);
        self.clock = parent.clock.clone();
        self.remote.interrupt = parent.cancel.child_token();
    }

    /// Runs the loop, and leaves nothing running however it ends.
    pub(crate) async fn drive(mut self: Box<Self>) -> Result<Stop, Error> {
        let outcome = async {
            self.open().await?;
            let (clock, run) = (self.clock.clone(), self.run.clone());
            let stop = clock.saved_during(the_loop(&mut *self), &run.dir, || true).await?;
            self.journal.sync().map(|()| stop)
        };
        let outcome = outcome.await;
        self.close().await;
        outcome
    }

    pub(crate) async fn close(&mut self) {
        self.running.drain().await;
        clock::forget_saved(&self.run.dir);
        if self.closes_tools() {
            self.parts.tools.close(&self.run).await;
        }
        for observer in &self.observers {
            observer.close(&self.run).await;
        }
    }

    /// What [`close`](Self::close) would end now.
    pub(crate) fn to_be_ended(&self) -> Vec<String> {
        if self.closes_tools() { self.parts.tools.running(&self.run) } else { vec![] }
    }

    fn closes_tools(&self) -> bool {
        self.run.depth > 0 || !self.parts.keeps_tools_open
    }

    /// The run's working time so far, with what a killed process worked after its last record.
    pub(crate) fn worked_ms(&self) -> u64 {
        self.journal.work_ms().max(clock::saved_ms(&self.run.dir))
    }

    pub(crate) async fn open(&mut self) -> Result<(), Error> {
        self.clock = self.clock.reading(self.worked_ms());
        if let Some(started) = self.started.take() {
            self.announce(&started).await;
        }
        for event in std::mem::take(&mut self.opening) {
            self.record(event).await?;
        }
        self.clock = self.clock.reading(self.clock.now() + self.spent_ms);
        Ok(())
    }

    /// Journals an event, folds it in and tells whoever is watching.
    pub(crate) async fn note(&mut self, event: Event) -> Result<Stepping, Error> {
        let record = self.stamp(event);
        if let Some(outbox) = &mut self.outbox {
            outbox.push(record);
            return Ok(Stepping::Continue);
        }
        self.write(&record)?;
        Ok(self.announce(&record).await)
    }

    pub(crate) fn stamp(&self, event: Event) -> Record {
        stamp(event, &self.parts.secrets, &self.clock)
    }

    pub(crate) fn write(&mut self, record: &Record) -> Result<(), Error> {
        self.journal.append(record)?;
        if let Event::Observed { call, observation, .. } = &record.event
            && observation.full_bytes.is_none()
        {
            outputs::discard(&self.run.dir, *call);
        }
        Ok(())
    }

    pub(crate) async fn announce(&self, record: &Record) -> Stepping {
        self.observers.iter().for_each(|observer| observer.record(&self.run, record));
        let Some(stepper) = &self.parts.stepper else {
            // With a model and tools that never wait, nothing else would get a turn.
            tokio::task::coop::consume_budget().await;
            return Stepping::Continue;
        };
        let pause = stepper.pause(record, self.journal.state(), self.journal.context());
        let stepping = self.remote.interrupt.run_until_cancelled(self.clock.paused(pause)).await;
        if stepping == Some(Stepping::Stop) {
            self.remote.interrupt.cancel();
        }
        stepping.unwrap_or(Stepping::Stop)
    }

    /// Ends at the deadline or on an interrupt. Every wait of the loop races this.
    pub(crate) fn cut(&self) -> impl Future<Output = ()> + use<> {
        let (interrupt, clock) = (self.remote.interrupt.clone(), self.clock.clone());
        let deadline = self.journal.state().deadline_ms();
        async move { interrupt.run_until_cancelled(clock.until(deadline)).await.unwrap_or(()) }
    }

    pub(crate) async fn unless_cut<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.cut() => None,
            done = work => Some(done),
        }
    }

    /// Lets the observers prepare for a change. If one can't, the error is the event that says so.
    pub(crate) async fn prepare_change(&self, call: Option<&Call>) -> Result<(), Event> {
        for observer in &self.observers {
            let prepared = observer.prepare_change(&self.run, call).await;
            prepared.map_err(|detail| Event::Halted { detail })?;
        }
        Ok(())
    }

    /// A person's answer, given now or earlier as "always".
    pub(crate) async fn consent(&self, question: &Question) -> Option<Answer> {
        if self.journal.state().is_allowed(question) {
            return Some(Answer::Always);
        }
        self.clock.paused(self.parts.person.as_ref()?.answer(question)).await
    }
}

impl Effects for Driver {
    type Error = Error;

    fn state(&self) -> &State {
        self.journal.state()
    }

    fn now(&self) -> u64 {
        self.clock.now()
    }

    async fn record(&mut self, mut event: Event) -> Result<(), Error> {
        if let Event::Stopped(stop) = &mut event {
            stop.ended = self.to_be_ended();
        }
        self.note(event).await.map(drop)
    }

    async fn hear_user(&mut self) -> Result<(), Error> {
        if self.interrupt_noted || self.state().stop().is_some() {
            return Ok(());
        }
        if self.remote.interrupt.is_cancelled() {
            self.interrupt_noted = true;
            return self.record(Event::Interrupted).await;
        }
        for text in self.remote.take_steering() {
            self.record(NoticeKind::Steer.event(&text)).await?;
        }
        if let Some(news) = self.parts.tools.news(&self.run) {
            self.record(news).await?;
        }
        Ok(())
    }

    async fn ask_model(&mut self, ask: Ask) -> Outcome<Self> {
        self.call_model(ask).await.map(Some)
    }

    async fn start_call(&mut self, mut call: Call, grant: Grant) -> Outcome<Self> {
        match self.admit(&mut call, &grant).await? {
            Continue(tool) => self.launch(tool, call, grant).await,
            Break(outcome) => Ok(outcome),
        }
    }

    async fn ask_person(&mut self, question: Question) -> Outcome<Self> {
        let answer = self.unless_cut(self.consent(&question)).await;
        Ok(answer.map(|said| said.map_or(Event::Unattended, |answer| Event::Answered { answer })))
    }

    async fn next_result(&mut self) -> Outcome<Self> {
        Ok(self.await_call().await)
    }

    async fn abort_calls(&mut self) -> Outcome<Self> {
        Ok(self.running.abort().await)
    }

    async fn recover(&mut self, call: Call) -> Outcome<Self> {
        Ok(Some(self.lost(&call)))
    }

    async fn baseline(&mut self, time_ms: u64, max_bytes: usize) -> Outcome<Self> {
        // No snapshot is asked for, so what this changes is not taken for the run's work.
        let check = self.parts.verifiers.iter().find_map(|check| Some((check, check.command()?)));
        let Some((check, command)) = check else {
            return Ok(Some(Event::Halted { detail: "this agent lacks the run's check".into() }));
        };
        let running = check.baseline(Duration::from_millis(time_ms), &self.run);
        Ok(self.unless_cut(running).await.map(|(result, mut output)| {
            self.parts.secrets.mask(&mut output);
            let output =
                outputs::bound_check(&self.run.dir, self.state().step(), output, max_bytes);
            Event::baseline(command, result, &output)
        }))
    }

    async fn verify(&mut self, place: usize, answer: String) -> Outcome<Self> {
        let verifier = &self.parts.verifiers[place];
        let check = async {
            if let Err(halted) = self.prepare_change(None).await {
                return halted;
            }
            let (outcome, result) = verifier.judge(&answer, &self.run).await;
            let outcome = outcome.map_err(|mut why| {
                self.parts.secrets.mask(&mut why);
                outputs::bound_check(&self.run.dir, self.state().step(), why, REJECTION_BYTES)
            });
            Event::checked(verifier.name(), outcome, result)
        };
        Ok(self.unless_cut(check).await)
    }

    async fn restore(&mut self, first_step: u32) -> Outcome<Self> {
        self.journal.sync()?;
        self.take_back(first_step).await.map(Some)
    }

    async fn conclude(&mut self, mut stop: Stop) -> Outcome<Self> {
        self.add_changed_files(&mut stop).await;
        Ok(Some(Event::Stopped(stop)))
    }

    async fn compact(&mut self, plan: Compaction) -> Outcome<Self> {
        Ok(Some(self.journal.context().compact(&plan)))
    }

    async fn wait(&mut self, until: u64) -> Outcome<Self> {
        self.unless_cut(self.clock.until(until)).await;
        Ok(None)
    }
}

/// An event as the journal will hold it: without secrets, and with its time.
pub(crate) fn stamp(mut event: Event, secrets: &Secrets, clock: &Clock) -> Record {
    mask(&mut event, secrets);
    Record::new(event, wall_ms(), clock.now())
}

/// Masks the texts that come from outside by another way than a tool's result.
pub(crate) fn mask(event: &mut Event, secrets: &Secrets) {
    match event {
        Event::User { text, .. }
        | Event::Notice { text, .. }
        | Event::Baseline { text, .. }
        | Event::AttemptFailed { text, .. }
        | Event::Verified { rejection: Some(text), .. }
        | Event::Decided { decision: Decision::Deny(text) | Decision::Stop(text), .. } => {
            secrets.mask(text)
        }
        Event::Decided { decision: Decision::Ask(question), .. }
        | Event::Asked { question, .. }
        | Event::Consulted { question, .. } => secrets.mask(&mut question.detail),
        Event::Restored { lasting, text, .. } => {
            lasting.iter_mut().chain([text]).for_each(|text| secrets.mask(text))
        }
        Event::Stopped(stop) => stop.ended.iter_mut().for_each(|line| secrets.mask(line)),
        Event::ModelFailed { error, .. } => secrets.mask(&mut error.message),
        Event::Observed { observation, .. } => secrets.mask(&mut observation.text),
        _ => {}
    }
}
