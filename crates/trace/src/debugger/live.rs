//! The debugger as a [`Stepper`], which holds a working run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use windlass_core::{Context, Record, State};
use windlass_runtime::{Stepper, Stepping};

use super::session::Session;
use super::{Breakpoint, terminal};
use crate::{Error, lock};

/// Pauses a run at each hand-over, where the user can go on, skip the call or stop.
///
/// It draws on the terminal itself, never on stdout, and only while the run is paused.
#[derive(Clone)]
pub struct LiveDebugger(Arc<Mutex<Session<'static>>>);

impl LiveDebugger {
    /// With `breakpoints`, the run works until it meets one. This fails without a terminal.
    pub fn new(breakpoints: &[Breakpoint]) -> Result<Self, Error> {
        terminal::check().map_err(Error::Terminal)?;
        Ok(Self(Arc::new(Mutex::new(Session::live(breakpoints)))))
    }
}

/// Ends the pause when the run is interrupted from elsewhere, which drops the future.
struct Pause<'a> {
    debugger: &'a LiveDebugger,
    is_over: Arc<AtomicBool>,
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        // This waits one poll at most, so the terminal is back before anyone else writes to it.
        drop(lock(&self.debugger.0));
    }
}

#[async_trait]
impl Stepper for LiveDebugger {
    async fn pause(&self, record: &Record, state: &State, context: &Context) -> Stepping {
        if !lock(&self.0).see(record, state, context) {
            return Stepping::Continue;
        }
        let pause = Pause { debugger: self, is_over: Arc::default() };
        let (session, is_over) = (self.0.clone(), pause.is_over.clone());
        let chosen = tokio::task::spawn_blocking(move || {
            terminal::interact(&mut lock(&session), || is_over.load(Ordering::Relaxed))
        });
        // Whoever asked to see each call must not have one run unseen because the terminal is gone.
        chosen.await.ok().and_then(Result::ok).unwrap_or(Stepping::Stop)
    }
}
