//! Drawing: the lines that scroll away, and the live rows under them.

use std::fmt::Write as _;
use std::io;

use rustix::termios;

use super::modes::{self, send};
use crate::display::Line;

/// The rows that are drawn again and again, and the cursor's row and column in them.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Frame {
    pub(super) rows: Vec<Line>,
    pub(super) cursor: (usize, usize),
}

/// Holds the terminal in raw mode until it is dropped.
pub(super) struct Canvas {
    pub(super) styled: bool,
    /// What goes above the live rows at the next draw, for good.
    settled: String,
    drawn: Frame,
    drawn_size: (usize, usize),
}

impl Canvas {
    pub(super) fn open() -> io::Result<Self> {
        let styled = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let (settled, drawn, drawn_size) = Default::default();
        let canvas = Self { styled, settled, drawn, drawn_size };
        modes::take()?;
        Ok(canvas)
    }

    /// The columns and rows. The last column stays free, since terminals differ on filling it.
    pub(super) fn size() -> (usize, usize) {
        let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0);
        let (columns, rows) = size.map_or((80, 24), |size| (size.ws_col, size.ws_row));
        (usize::from(columns.max(6)) - 1, usize::from(rows.max(2)))
    }

    pub(super) fn settle(&mut self, lines: impl IntoIterator<Item = Line>) {
        for line in lines {
            self.settled += &(line.render(self.styled) + "\n");
        }
    }

    pub(super) fn draw(&mut self, frame: Frame) {
        let size = Self::size();
        if self.settled.is_empty() && frame == self.drawn && size == self.drawn_size {
            return;
        }
        // Synchronised output (2026) hides the erasing; without wrapping (7) a row stays one row
        // even where the terminal takes a character for wider than we do.
        let mut out = format!("\x1b[?2026h\r{}", up(self.rows_above_cursor(size.0 + 1)));
        // Erasing down from the top left corner would make tmux keep the old rows as scrollback.
        out += "\x1b[K\x1b[C\x1b[J\r";
        let rows: Vec<_> = frame.rows.iter().map(|row| row.render(self.styled)).collect();
        let settled = std::mem::take(&mut self.settled);
        let _ = write!(out, "{settled}\x1b[?7l{}\x1b[?7h\r", rows.join("\n"));
        let (row, column) = frame.cursor;
        out += &up(rows.len().saturating_sub(row + 1));
        if column > 0 {
            let _ = write!(out, "\x1b[{column}C");
        }
        send(&(out + "\x1b[?2026l"));
        (self.drawn, self.drawn_size) = (frame, size);
    }

    /// A window that has narrowed has wrapped the rows that were drawn.
    fn rows_above_cursor(&self, columns: usize) -> usize {
        let (row, column) = self.drawn.cursor;
        let above = self.drawn.rows.iter().take(row);
        above.map(|row| row.width().div_ceil(columns).max(1)).sum::<usize>() + column / columns
    }

    pub(super) fn clear(&mut self) {
        send("\x1b[H\x1b[2J");
        self.drawn = Frame::default();
    }

    pub(super) fn ring(&self) {
        send("\x07");
    }

    /// Leaves the terminal to another program. Nothing may be drawn until its modes are taken again.
    pub(super) fn give_way(&mut self) {
        self.draw(Frame::default());
        modes::release();
    }

    /// Hands the terminal back to the shell until this is in the foreground again.
    pub(super) fn suspend(&mut self) {
        self.give_way();
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        let _ = modes::take();
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        // A panic's message is already among the live rows, and must stay.
        if !std::thread::panicking() {
            self.draw(Frame::default());
        }
        modes::release();
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}
