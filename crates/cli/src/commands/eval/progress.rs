//! How far an evaluation is: a line for each trial and, on a terminal, a bar below them.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use windlass_eval::Trial;

use crate::display::warn;

const BAR_CELLS: usize = 24;

pub(super) struct Progress {
    earlier: usize,
    done: usize,
    total: usize,
    began: Instant,
}

impl Progress {
    pub(super) fn new(done: usize, total: usize) -> Self {
        let progress = Self { earlier: done, done, total, began: Instant::now() };
        progress.draw();
        progress
    }

    pub(super) fn ended(&mut self, trial: &Trial) {
        self.done += 1;
        show("");
        let (Self { done, total, .. }, Trial { outcome, case, usage, .. }) = (&self, trial);
        let seconds = trial.time_ms as f64 / 1000.0;
        warn(format_args!("{done}/{total} {outcome} {case} in {seconds:.1} s: {usage}"));
        self.draw();
    }

    fn draw(&self) {
        let Self { earlier, done, total, began } = *self;
        let bar = "#".repeat(BAR_CELLS * done / total.max(1));
        let left = (began.elapsed().as_secs() * (total - done) as u64)
            .checked_div((done - earlier) as u64);
        let left = left.map(|left| humantime::format_duration(Duration::from_secs(left)));
        let left = left.map(|left| format!(", about {left} left")).unwrap_or_default();
        show(&format!("[{bar:-<BAR_CELLS$}] {done}/{total}{left}"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        show("");
    }
}

/// Replaces the last line. The cursor stays at its start, so that a warning overwrites it.
pub(super) fn show(line: &str) {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[2K{line}\r");
    }
}
