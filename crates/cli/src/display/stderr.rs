//! The plain surface: everything goes to stderr as it comes, and nothing is drawn twice.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::AutoStream;
use windlass_core::text::printable;
use windlass_runtime::lock;

use super::{DIM, Line, NOTE, PLAIN, Surface, Voice};
use crate::output::STDERR;

/// Where warnings go while something else owns the terminal.
static DIVERTED: Mutex<Option<Box<dyn Surface>>> = Mutex::new(None);

static IS_ASKING: AtomicBool = AtomicBool::new(false);

/// While there is one, a prompt has the terminal's last line, and no output is drawn over it.
pub(crate) struct Asking(());

impl Asking {
    pub(crate) fn begin() -> Self {
        IS_ASKING.store(true, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        IS_ASKING.store(false, Ordering::Relaxed);
    }
}

/// Says something of the harness's own on stderr.
pub(crate) fn warn(text: impl Display) {
    let mut lines = Line::each(PLAIN, &text.to_string());
    if let Some(first) = lines.first_mut() {
        *first = Line::new(NOTE, "windlass:").with(PLAIN, " ").then(first.clone());
    }
    match lock(&DIVERTED).as_mut() {
        Some(surface) => surface.lines(lines),
        None => say(&lines),
    }
}

/// Sends warnings to `surface`, or without one to stderr again.
pub(crate) fn divert_warnings(surface: Option<Box<dyn Surface>>) {
    *lock(&DIVERTED) = surface;
}

/// Whether the terminal can't move its cursor.
pub(crate) fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Writes `lines` to stderr at one go.
pub(crate) fn say(lines: &[Line]) {
    let text: String = lines.iter().map(|line| line.render(true) + "\n").collect();
    write(&text);
}

/// Writes `text`, without its styles where they are not wanted.
fn write(text: &str) {
    let mut styled = AutoStream::new(vec![], AutoStream::choice(&std::io::stderr()));
    let _ = styled.write_all(text.as_bytes());
    STDERR.write(styled.into_inner());
}

#[derive(Default)]
pub(super) struct Stderr {
    /// Whether a stream or a meter left its line open.
    open: bool,
    /// Whether the last line is a running command's, to be erased.
    is_live: bool,
    /// The last tenth of a meter that was written where lines can't be redrawn.
    tenth: Option<u64>,
}

impl Surface for Stderr {
    fn lines(&mut self, lines: Vec<Line>) {
        say(&lines);
    }

    fn stream(&mut self, voice: Voice, piece: &str) {
        let style = if voice == Voice::Thought { DIM } else { PLAIN };
        self.open = true;
        let text = format!("{style}{}{style:#}", printable(piece));
        write(&text);
    }

    fn meter(&mut self, label: &str, percent: u64) {
        if std::io::stderr().is_terminal() && !is_dumb() {
            self.open = true;
            let _ = write!(std::io::stderr(), "\r{} {percent}%\x1b[K", printable(label));
        } else if self.tenth.replace(percent / 10) != Some(percent / 10) {
            warn(format_args!("{label} {percent}%"));
        }
    }

    fn live(&mut self, lines: Vec<Line>) {
        let may_draw = std::io::stderr().is_terminal() && !is_dumb();
        if may_draw && !IS_ASKING.load(Ordering::Relaxed) && (self.is_live || !lines.is_empty()) {
            self.is_live = !lines.is_empty();
            let line = lines.last().map(|line| line.render(false)).unwrap_or_default();
            // Without wrapping, it stays one row however long it is.
            let _ = write!(std::io::stderr(), "\r\x1b[K\x1b[?7l{line}\x1b[?7h");
        }
    }

    fn close(&mut self) {
        self.live(vec![]);
        if std::mem::take(&mut self.open) {
            write("\n");
        }
    }
}
