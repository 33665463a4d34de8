//! The signals that ask a run to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit;

/// SIGINT, SIGTERM and SIGHUP, which no longer kill the process once this is made.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// Under `nohup` it stays ignored.
    hangup: Option<Signal>,
}

impl Signals {
    /// Begins to catch them.
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: (!ignores_hangup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// The exit code for the next one.
    pub async fn next(&mut self) -> u8 {
        let Self { interrupt, terminate, hangup } = self;
        tokio::select! {
            _ = interrupt.recv() => exit::INTERRUPTED,
            _ = terminate.recv() => exit::TERMINATED,
            Some(()) = async { hangup.as_mut()?.recv().await } => exit::TERMINATED,
        }
    }
}

#[expect(unsafe_code, reason = "no safe call reads what a signal does")]
fn ignores_hangup() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
