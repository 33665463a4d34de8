//! What the loop needs from whoever drives it.

use windlass_core::{Ask, Call, Compaction, Event, Grant, Question, State, Stop};

/// The event that an effect ended in, unless it was cut or has recorded its own.
pub type Outcome<D> = Result<Option<Event>, <D as Effects>::Error>;

/// A way to carry out each [`Effect`](windlass_core::Effect), which describes the methods.
#[expect(async_fn_in_trait, reason = "a workflow's futures are not `Send`, and ours are")]
#[expect(missing_docs, reason = "the effects describe them")]
pub trait Effects {
    /// What keeps a run from being recorded.
    type Error;

    /// The run as far as it has come.
    fn state(&self) -> &State;
    /// The run's working time, in milliseconds.
    fn now(&self) -> u64;
    /// Journals an event and folds it in.
    async fn record(&mut self, event: Event) -> Result<(), Self::Error>;
    /// Records any interrupt or steering that has come.
    async fn hear_user(&mut self) -> Result<(), Self::Error>;

    async fn ask_model(&mut self, ask: Ask) -> Outcome<Self>;
    async fn start_call(&mut self, call: Call, grant: Grant) -> Outcome<Self>;
    async fn ask_person(&mut self, question: Question) -> Outcome<Self>;
    async fn next_result(&mut self) -> Outcome<Self>;
    async fn abort_calls(&mut self) -> Outcome<Self>;
    async fn recover(&mut self, call: Call) -> Outcome<Self>;
    async fn baseline(&mut self, time_ms: u64, max_bytes: usize) -> Outcome<Self>;
    async fn verify(&mut self, verifier: usize, answer: String) -> Outcome<Self>;
    async fn restore(&mut self, first_step: u32) -> Outcome<Self>;
    async fn conclude(&mut self, stop: Stop) -> Outcome<Self>;
    async fn compact(&mut self, plan: Compaction) -> Outcome<Self>;
    async fn wait(&mut self, until: u64) -> Outcome<Self>;
}
