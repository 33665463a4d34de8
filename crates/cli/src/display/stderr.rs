//! The plain surface: everything goes to stderr as it comes, and nothing is drawn twice.

use std::io::{IsTerminal, Write};

use windlass_core::text::printable;

use super::{DIM, Line, PLAIN, Surface, Voice, is_dumb, warn};

#[derive(Default)]
pub(super) struct Stderr {
    /// Whether a stream or a meter left its line open.
    open: bool,
    /// The last tenth of a meter that was written where lines can't be redrawn.
    tenth: Option<u64>,
}

impl Surface for Stderr {
    fn lines(&mut self, lines: Vec<Line>) {
        let text: String = lines.iter().map(|line| line.render(true) + "\n").collect();
        let _ = anstream::stderr().write_all(text.as_bytes());
    }

    fn stream(&mut self, voice: Voice, piece: &str) {
        let style = if voice == Voice::Thought { DIM } else { PLAIN };
        self.open = true;
        let text = format!("{style}{}{style:#}", printable(piece));
        let _ = anstream::stderr().write_all(text.as_bytes());
    }

    fn meter(&mut self, label: &str, percent: u64) {
        if std::io::stderr().is_terminal() && !is_dumb() {
            self.open = true;
            let _ = write!(std::io::stderr(), "\r{} {percent}%\x1b[K", printable(label));
        } else if self.tenth.replace(percent / 10) != Some(percent / 10) {
            warn(format_args!("{label} {percent}%"));
        }
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.open) {
            let _ = writeln!(anstream::stderr());
        }
    }
}
