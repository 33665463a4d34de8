//! Taking the terminal over, and giving it back however the debugger ends.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use windlass_runtime::Stepping;

use super::screen;
use super::state::Debugger;

const POLL: Duration = Duration::from_millis(15);
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// A tool may panic on another thread while the run is paused, and the debugger goes on.
    static IS_DRAWING: Cell<bool> = const { Cell::new(false) };
}

fn tty() -> io::Result<File> {
    File::options().write(true).open("/dev/tty")
}

/// Whether somebody is looking at a terminal that can show the debugger.
pub(super) fn check() -> io::Result<()> {
    if !io::stderr().is_terminal() && !io::stdout().is_terminal() {
        return Err(io::Error::other("neither stdout nor stderr is one"));
    }
    if std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return Err(io::Error::other("TERM is dumb"));
    }
    tty().map(drop)
}

struct Taken;

impl Taken {
    fn new() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        // Unwinding would restore it too, but only after the message was lost on the other screen.
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                if IS_DRAWING.get() {
                    restore();
                }
                report(panic);
            }));
        });
        IS_TAKEN.store(true, Ordering::SeqCst);
        IS_DRAWING.set(true);
        let taken = Self;
        terminal::enable_raw_mode()?;
        execute!(tty()?, EnterAlternateScreen)?;
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        IS_DRAWING.set(false);
        restore();
    }
}

/// Gives the terminal back, if it is taken.
pub(super) fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = terminal::disable_raw_mode();
        let _ = tty().and_then(|mut tty| execute!(tty, LeaveAlternateScreen, cursor::Show));
    }
}

pub(super) fn restore_on_signals() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let watch = move || {
        for signal in &mut signals {
            restore();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// Shows `debugger` and feeds it keys, until one of them lets the run go or `is_over`.
pub(super) fn interact(
    debugger: &mut Debugger,
    is_over: impl Fn() -> bool,
) -> io::Result<Stepping> {
    if is_over() {
        return Ok(Stepping::Stop);
    }
    let _taken = Taken::new()?;
    let mut terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(tty()?)))?;
    let (line, mut is_stale) = (tty()?, true);
    while !is_over() {
        // Crossterm spins for ever if the terminal hangs up while it waits, so we wait instead.
        if !line.is_terminal() {
            return Err(io::Error::other("it hung up"));
        }
        // Keys that are held down are all taken before the next picture.
        if event::poll(Duration::ZERO)? {
            is_stale = true;
            if let Event::Key(key) = event::read()?
                && key.kind != KeyEventKind::Release
                && let Some(stepping) = debugger.press(key)
            {
                return Ok(stepping);
            }
        } else if std::mem::take(&mut is_stale) {
            terminal.draw(|frame| screen::draw(debugger, frame))?;
        } else {
            std::thread::sleep(POLL);
        }
    }
    Ok(Stepping::Stop)
}
