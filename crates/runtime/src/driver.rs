//! What the loop works with, and its small effects. `model_call.rs` and `calls.rs` hold the big ones.

use std::sync::Arc;

use windlass_core::{Answer, Decision, Event, NoticeKind, Question, Record, Stop};

use crate::calls::Running;
use crate::clock::{Clock, wall_ms};
use crate::{
    Agent, CallContext, Error, Journal, Observer, Remote, RunInfo, Secrets, Stepping, outputs,
};

pub(crate) struct Driver {
    pub(crate) agent: Agent,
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
}

impl Driver {
    pub(crate) fn new(
        agent: Agent,
        journal: Journal,
        started: Option<Record>,
        opening: Vec<Event>,
    ) -> Self {
        Self {
            run: Arc::new(RunInfo::new(journal.state().run().clone(), journal.dir())),
            clock: Clock::new(),
            observers: agent.0.observers.clone(),
            running: Running::new(),
            remote: Remote::default(),
            interrupt_noted: false,
            agent,
            journal,
            started,
            opening,
        }
    }

    pub(crate) fn adopt(&mut self, parent: &CallContext) {
        let run = Arc::make_mut(&mut self.run);
        (run.root, run.depth) = (parent.run.root.clone(), parent.run.depth + 1);
        self.clock = parent.clock.clone();
        self.remote.interrupt = parent.cancel.child_token();
    }

    /// Runs the loop, and leaves nothing running however it ends.
    pub(crate) async fn drive(mut self: Box<Self>) -> Result<Stop, Error> {
        let outcome = async {
            self.open().await?;
            let stop = self.the_loop().await?;
            self.journal.sync().map(|()| stop)
        };
        let outcome = outcome.await;
        self.running.drain().await;
        for entry in self.agent.0.tools.entries() {
            entry.tool.close(&self.run).await;
        }
        for observer in &self.observers {
            observer.close(&self.run).await;
        }
        outcome
    }

    async fn open(&mut self) -> Result<(), Error> {
        self.clock = self.clock.reading(self.journal.work_ms());
        if let Some(started) = self.started.take() {
            self.announce(&started).await;
        }
        for event in std::mem::take(&mut self.opening) {
            self.record(event).await?;
        }
        Ok(())
    }

    /// Journals an event, folds it in and tells whoever is watching.
    pub(crate) async fn record(&mut self, mut event: Event) -> Result<Stepping, Error> {
        mask(&mut event, &self.agent.0.secrets);
        let record = Record::new(event, wall_ms(), self.clock.now());
        self.journal.append(&record)?;
        if let Event::Observed { call, observation, .. } = &record.event
            && observation.full_bytes.is_none()
        {
            outputs::discard(&self.run.dir, *call);
        }
        Ok(self.announce(&record).await)
    }

    async fn announce(&self, record: &Record) -> Stepping {
        self.observers.iter().for_each(|observer| observer.record(&self.run, record));
        let Some(stepper) = &self.agent.0.stepper else {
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

    /// Records what came through the [`Remote`].
    pub(crate) async fn hear_user(&mut self) -> Result<(), Error> {
        if self.interrupt_noted || self.journal.state().stop().is_some() {
            return Ok(());
        }
        if self.remote.interrupt.is_cancelled() {
            self.interrupt_noted = true;
            return self.record(Event::Interrupted).await.map(drop);
        }
        for text in self.remote.take_steering() {
            self.record(NoticeKind::Steer.event(&text)).await?;
        }
        Ok(())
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

    pub(crate) async fn wait(&self, until: u64) -> Option<Event> {
        self.unless_cut(self.clock.until(until)).await;
        None
    }

    pub(crate) async fn before_change(&self) {
        for observer in &self.observers {
            observer.before_change(&self.run).await;
        }
    }

    pub(crate) async fn verify(&self, place: usize, answer: &str) -> Option<Event> {
        let verifier = &self.agent.0.verifiers[place];
        let check = async {
            self.before_change().await;
            Event::verified(verifier.name(), verifier.check(answer, &self.run).await)
        };
        self.unless_cut(check).await
    }

    pub(crate) async fn ask_person(&self, question: &Question) -> Option<Event> {
        let answer = self.unless_cut(self.consent(question)).await?;
        Some(answer.map_or(Event::Unattended, |answer| Event::Answered { answer }))
    }

    /// A person's answer, given now or earlier as "always".
    pub(crate) async fn consent(&self, question: &Question) -> Option<Answer> {
        if self.journal.state().is_allowed(question) {
            return Some(Answer::Always);
        }
        self.clock.paused(self.agent.0.person.as_ref()?.answer(question)).await
    }
}

/// Masks the texts that come from outside by another way than a tool's result.
fn mask(event: &mut Event, secrets: &Secrets) {
    match event {
        Event::User { text, .. }
        | Event::Notice { text, .. }
        | Event::Verified { rejection: Some(text), .. }
        | Event::Decided { decision: Decision::Deny(text) | Decision::Stop(text), .. } => {
            secrets.mask(text)
        }
        Event::Decided { decision: Decision::Ask(question), .. }
        | Event::Asked { question, .. }
        | Event::Consulted { question, .. } => secrets.mask(&mut question.detail),
        Event::ModelFailed { error, .. } => secrets.mask(&mut error.message),
        Event::Observed { observation, .. } => secrets.mask(&mut observation.text),
        _ => {}
    }
}
