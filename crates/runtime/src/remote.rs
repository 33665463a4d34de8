//! Steering and stopping a run from outside.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::lock;

/// Reaches a working run from anywhere.
#[derive(Clone, Debug, Default)]
pub struct Remote {
    pub(crate) interrupt: CancellationToken,
    steering: Arc<Mutex<Vec<String>>>,
}

impl Remote {
    /// Stops the run as `interrupted`: its commands end, its open calls are answered, and it can
    /// be resumed.
    pub fn interrupt(&self) {
        self.interrupt.cancel();
    }

    /// Adds to the request. The model sees `text` at its next step. Of the calls that it has
    /// already asked for, only those that read still start.
    pub fn steer(&self, text: impl Into<String>) {
        lock(&self.steering).push(text.into());
    }

    pub(crate) fn has_steering(&self) -> bool {
        !lock(&self.steering).is_empty()
    }

    /// Takes back what the run has not read, which after its stop is what came too late.
    pub fn take_steering(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.steering))
    }
}
