//! The terminal debugger, for a recorded run and for a working one.

mod breakpoint;
mod live;
mod screen;
mod state;
mod terminal;
#[cfg(test)]
mod tests;

pub use breakpoint::Breakpoint;
pub use live::LiveDebugger;

use self::state::Debugger;
use crate::{Error, Trace};

/// Steps through a recorded run on the terminal, from its first breakpoint, until the user quits.
///
/// This blocks. From its first call on, a signal that asks the process to end restores the
/// terminal and ends it at once.
pub fn debug(trace: &Trace, breakpoints: &[Breakpoint]) -> Result<(), Error> {
    let debugging = || {
        terminal::check()?;
        terminal::restore_on_signals()?;
        terminal::interact(&mut Debugger::recorded(trace, breakpoints), || false)
    };
    debugging().map(drop).map_err(Error::Terminal)
}
