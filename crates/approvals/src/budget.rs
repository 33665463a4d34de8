//! The work that judging one command may take, with all the scripts inside it.

use std::cell::Cell;

/// More than any output cap lets a model write.
pub(crate) const MOST_BYTES: usize = 1 << 20;
pub(crate) const MOST_COMMANDS: usize = 10_000;
/// In bytes looked at. The parser goes back over some texts again and again.
const MOST_WORK: usize = 32 * MOST_BYTES;

/// What has been used. It is counted and not timed, so a busy machine decides as an idle one does.
#[derive(Default)]
pub(crate) struct ParseBudget {
    work: Cell<usize>,
    commands: Cell<usize>,
}

impl ParseBudget {
    /// Counts `bytes` of work, and returns whether to go on.
    pub(crate) fn work(&self, bytes: usize) -> bool {
        self.work.update(|work| work.saturating_add(bytes));
        !self.is_spent()
    }

    /// Counts a simple command, and returns whether to go on.
    pub(crate) fn command(&self) -> bool {
        self.commands.update(|commands| commands + 1);
        !self.is_spent()
    }

    /// If so, what was read is only a part, and nothing may be concluded from it.
    pub(crate) fn is_spent(&self) -> bool {
        self.work.get() > MOST_WORK || self.commands.get() > MOST_COMMANDS
    }
}
