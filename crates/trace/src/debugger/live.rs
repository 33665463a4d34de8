//! The debugger as a [`Stepper`], which holds a working run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use windlass_core::{Context, Record, State};
use windlass_runtime::{Stepper, Stepping};

use super::state::Debugger;
use super::{Breakpoint, terminal};
use crate::{Error, lock};

const LONGEST_HAND_BACK: Duration = Duration::from_secs(1);

/// Pauses a run at each hand-over, where the user can go on, skip the call or stop.
///
/// It draws on the terminal itself, never on stdout, and only while the run is paused.
#[derive(Clone)]
pub struct LiveDebugger(Arc<Mutex<Debugger<'static>>>);

impl LiveDebugger {
    /// With `breakpoints`, the run works until it meets one. This fails without a terminal.
    pub fn new(breakpoints: &[Breakpoint]) -> Result<Self, Error> {
        terminal::check().map_err(Error::Terminal)?;
        Ok(Self(Arc::new(Mutex::new(Debugger::live(breakpoints)))))
    }
}

/// Ends the pause when the run is interrupted from elsewhere, which drops the future.
struct Pause {
    is_over: Arc<AtomicBool>,
    /// It is disconnected once the terminal is back.
    ended: mpsc::Receiver<()>,
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        // This takes one poll, and lets whoever writes next find the terminal as it was.
        if self.ended.recv_timeout(LONGEST_HAND_BACK) == Err(mpsc::RecvTimeoutError::Timeout) {
            terminal::restore();
        }
    }
}

#[async_trait]
impl Stepper for LiveDebugger {
    async fn pause(&self, record: &Record, state: &State, context: &Context) -> Stepping {
        if !lock(&self.0).see(record, state, context) {
            return Stepping::Continue;
        }
        let ((ending, ended), (choose, chosen)) =
            (mpsc::channel(), tokio::sync::oneshot::channel());
        let pause = Pause { is_over: Arc::default(), ended };
        let (debugger, is_over) = (self.0.clone(), pause.is_over.clone());
        // Not `spawn_blocking`: a runtime that shuts down would wait for a terminal that is stuck.
        let _ = std::thread::Builder::new().spawn(move || {
            let choice =
                terminal::interact(&mut lock(&debugger), || is_over.load(Ordering::Relaxed));
            drop(ending);
            choose.send(choice)
        });
        // Whoever asked to see each call must not have one run unseen because the terminal is gone.
        chosen.await.ok().and_then(Result::ok).unwrap_or(Stepping::Stop)
    }
}
