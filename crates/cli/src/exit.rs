//! Exit codes, and the last words before one.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use windlass::{Reason, checkpoint, host};

use crate::display::warn;
use crate::output::{Output, STDERR, STDOUT};

pub(crate) const INTERRUPTED: u8 = 130;
pub(crate) const TERMINATED: u8 = 143;

/// A wrong command line or config, found before anything started.
#[derive(Debug)]
struct Misuse(String);

impl Display for Misuse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// An error that exits with 2.
pub fn misuse(what: impl Display) -> anyhow::Error {
    Misuse(format!("{what:#}")).into()
}

/// The exit code of a run that stopped for `reason`.
pub fn code(reason: Reason) -> u8 {
    use Reason::*;
    match reason {
        Answered => 0,
        MaxSteps | MaxToolCalls | MaxTokens | MaxCost | Timeout => 3,
        Stalled => 4,
        Unverified => 5,
        AwaitingApproval => 6,
        Denied => 7,
        Interrupted => INTERRUPTED,
        _ => 1,
    }
}

/// Runs `work`, and turns its error into a message and a code.
pub fn with(work: impl FnOnce() -> anyhow::Result<u8>) -> ExitCode {
    let code = work().unwrap_or_else(|error| report(&error));
    let _ = [&*STDOUT, *STDERR].map(Output::flush);
    code.into()
}

/// Says what went wrong, unless the reader has only left, and gives the exit code.
pub(crate) fn report(error: &anyhow::Error) -> u8 {
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return 0;
    }
    warn(format_args!("error: {error:#}"));
    if is_misuse(error) { 2 } else { 1 }
}

/// Whether the user asked for something wrong, and nothing failed.
fn is_misuse(error: &anyhow::Error) -> bool {
    use checkpoint::Error::{NoChange, NoSuchPath, NotApplied, NothingToRedo, NothingToUndo};
    use windlass::Error::{AmbiguousRun, DuplicateTool, NoSuchRun, NoSuchStep, NotAsking};
    let (run, checkpoint) = match error.downcast_ref() {
        Some(host::Error::Run(error)) => (Some(error), None),
        Some(host::Error::Checkpoint(error)) => (None, Some(error)),
        Some(_) => return true,
        None => (error.downcast_ref(), error.downcast_ref()),
    };
    error.is::<Misuse>()
        || matches!(
            run,
            Some(
                NoSuchRun(_)
                    | AmbiguousRun(..)
                    | NoSuchStep { .. }
                    | NotAsking(_)
                    | DuplicateTool(_)
            )
        )
        || matches!(
            checkpoint,
            Some(
                checkpoint::Error::NoSuchStep(..)
                    | checkpoint::Error::NoSuchAttempt(..)
                    | NothingToUndo
                    | NothingToRedo
                    | NotApplied
                    | NoChange
                    | NoSuchPath(_)
            )
        )
}

/// Prints a command's result on stdout. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(text: impl Display) -> std::io::Result<()> {
    std::io::stdout().write_all(terminated(text.to_string()).as_bytes())
}

/// `text`, with a newline after its last line.
pub(crate) fn terminated(text: String) -> String {
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}
