//! The terminal as a device: raw mode, bracketed paste, and reading its keys.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::termios::{self, OptionalActions, OutputModes, Termios};

/// Held while the modes change, so that the reader can't put back ones that were just released.
static CHANGING: Mutex<()> = Mutex::new(());

pub(super) fn take() -> io::Result<()> {
    let _turn = CHANGING.lock();
    enable_raw_mode()?;
    // Only the input is raw: a newline from anywhere, a panic included, still starts a line.
    change(|modes| modes.output_modes |= OutputModes::OPOST | OutputModes::ONLCR)?;
    send("\x1b[?2004h");
    Ok(())
}

pub(super) fn release() {
    let _turn = CHANGING.lock();
    send("\x1b[?2004l");
    let _ = disable_raw_mode();
}

fn change(edit: impl FnOnce(&mut Termios)) -> io::Result<()> {
    let mut modes = termios::tcgetattr(io::stdin())?;
    edit(&mut modes);
    Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes)?)
}

/// Hands each event to `hear` until that declines one or the terminal fails. This blocks.
pub(super) fn read_events(mut hear: impl FnMut(Event) -> bool) -> io::Result<()> {
    while hear(event::read()?) {
        // crossterm reads 1 KiB of a burst and then waits for new input. Setting the modes
        // again makes the kernel announce the rest.
        if !event::poll(Duration::ZERO)? && rustix::io::ioctl_fionread(io::stdin())? > 0 {
            let _turn = CHANGING.lock();
            change(|_| {})?;
        }
    }
    Ok(())
}

/// A terminal that has gone is noticed by its hang-up.
pub(super) fn send(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}
