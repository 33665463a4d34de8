//! The signals that ask a run to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit;

/// SIGINT, SIGTERM and SIGHUP, which no longer kill the process once this is made.
pub struct Signals([Signal; 3]);

impl Signals {
    /// Begins to catch them.
    pub fn listen() -> std::io::Result<Self> {
        let [interrupt, terminate, hangup] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        Ok(Self([interrupt?, terminate?, hangup?]))
    }

    /// The exit code for the next one.
    pub async fn next(&mut self) -> u8 {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => exit::INTERRUPTED,
            _ = terminate.recv() => exit::TERMINATED,
            _ = hangup.recv() => exit::TERMINATED,
        }
    }
}
