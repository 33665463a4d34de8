//! The loop: reason, act, observe, stop.
//!
//! The core looks at the state and names one effect. We carry it out, write down what happened,
//! and ask again. Nothing is decided here, and nothing is remembered but the journal: that is why
//! a run can be killed at any line of this file and resumed.

use windlass_core::{Effect, Stop};

use crate::Error;
use crate::driver::Driver;

impl Driver {
    pub(crate) async fn the_loop(&mut self) -> Result<Stop, Error> {
        loop {
            self.hear_user().await?;

            // A wait gives no event when the deadline or an interrupt cuts it.
            let event = match self.journal.state().next(self.clock.now()) {
                // Reason: the model answers, or asks for tools.
                Effect::Ask(ask) => Some(self.ask_model(ask).await?),

                // Act: a call passes the middleware, is journaled, and only then starts.
                Effect::Start(call, grant) => self.start_call(call, grant).await?,
                Effect::Approve(question) => self.ask_person(&question).await,

                // Observe: each call gets exactly one observation, however it ends.
                Effect::Observe => self.next_result().await,
                Effect::Abort => self.abort_calls().await,
                Effect::Recover(call) => Some(self.recover(&call)),

                // Keep the run honest, inside its window, and patient with its provider.
                Effect::Verify(verifier, answer) => self.verify(verifier, &answer).await,
                Effect::Compact(plan) => Some(self.journal.context().compact(&plan)),
                Effect::Wait(until) => self.wait(until).await,
                Effect::Record(event) => Some(event),

                // Stop, and say why.
                Effect::Stop(stop) => return Ok(stop),
            };

            if let Some(event) = event {
                self.record(event).await?;
            }
        }
    }
}
