//! The loop: reason, act, observe, stop.
//!
//! The core looks at the state and names one effect. We carry it out, write down what happened,
//! and ask again. Nothing is decided here, and nothing is remembered but the journal: that is why
//! a run can be killed at any line of this file and resumed.

use windlass_core::{Effect, Stop};

use crate::effects::Effects;

/// Takes a run to its stop, in this process or as a Temporal workflow.
pub async fn the_loop<D: Effects>(driver: &mut D) -> Result<Stop, D::Error> {
    loop {
        driver.hear_user().await?;

        // A wait gives no event when the deadline or an interrupt cuts it.
        let event = match driver.state().next(driver.now()) {
            // Reason: the model answers, or asks for tools.
            Effect::Ask(ask) => driver.ask_model(ask).await?,

            // Act: a call passes the middleware, is journaled, and only then starts.
            Effect::Start(call, grant) => driver.start_call(call, grant).await?,
            Effect::Approve(question) => driver.ask_person(question).await?,

            // Observe: each call gets exactly one observation, however it ends.
            Effect::Observe => driver.next_result().await?,
            Effect::Abort => driver.abort_calls().await?,
            Effect::Recover(call) => driver.recover(call).await?,

            // Keep the run honest: check before and after, and take a failed attempt back.
            Effect::Baseline { time_ms, max_bytes } => driver.baseline(time_ms, max_bytes).await?,
            Effect::Verify(verifier, answer) => driver.verify(verifier, answer).await?,
            Effect::Restore(first_step) => driver.restore(first_step).await?,

            // Keep it inside its window, and patient with its provider.
            Effect::Compact(plan) => driver.compact(plan).await?,
            Effect::Wait(until) => driver.wait(until).await?,
            Effect::Record(event) => Some(event),

            // Stop, and say why.
            Effect::Conclude(stop) => driver.conclude(stop).await?,
            Effect::Stop(stop) => return Ok(stop),
        };

        if let Some(event) = event {
            driver.record(event).await?;
        }
    }
}
