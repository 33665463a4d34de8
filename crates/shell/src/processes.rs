//! Waiting for a keeper and its janitor to end, however they are let go of.

use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

/// How long the keeper and its janitor each have to finish.
const PATIENCE: Duration = Duration::from_secs(2);

/// Our two children, which must be waited for.
pub(crate) struct Processes {
    pub(crate) keeper: Option<Pid>,
    pub(crate) janitor: Option<Child>,
}

impl Processes {
    /// The blocking work of waiting for both.
    pub(crate) fn reaper(&mut self) -> impl FnOnce() + use<> {
        let (keeper, janitor) = (self.keeper.take(), self.janitor.take());
        move || {
            if let Some(pid) = keeper {
                if !within_patience(|| has_exited(pid)) {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                }
                let reap = || rustix::process::waitpid(Some(pid), WaitOptions::NOHANG);
                within_patience(|| !matches!(reap(), Ok(None)));
            }
            if let Some(mut janitor) = janitor {
                within_patience(|| !matches!(janitor.try_wait(), Ok(None)));
            }
        }
    }
}

/// Lets processes that may outlive this one go their way. None stays a zombie.
pub(crate) fn let_go(mut relay: Child, others: Option<Processes>) {
    let _ = std::thread::Builder::new().spawn(move || {
        let _ = relay.wait();
        drop(others);
    });
}

impl Drop for Processes {
    fn drop(&mut self) {
        if self.janitor.is_some() {
            let _ = std::thread::Builder::new().spawn(self.reaper());
        }
    }
}

/// It does not reap, so the pid stays ours to signal.
pub(crate) fn has_exited(pid: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(rustix::process::waitid(WaitId::Pid(pid), options), Ok(None))
}

fn within_patience(mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200) + start.elapsed() / 8);
    }
    true
}
