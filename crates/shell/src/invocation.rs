//! The shell text that runs a command in another directory, or on a terminal.

use std::path::Path;

/// A command, and how it is to be started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Invocation<'a> {
    pub(crate) command: &'a str,
    /// An absolute path, as commands know it.
    pub(crate) workdir: Option<&'a Path>,
    /// The device that is to be its terminal, as commands know it.
    pub(crate) terminal: Option<&'a str>,
}

impl<'a> Invocation<'a> {
    pub(crate) fn of(command: &'a str) -> Self {
        Self { command, ..Self::default() }
    }

    /// The text for `bash -c`. The command gets a shell of its own, whose errors quote only it.
    pub(crate) fn script(&self) -> String {
        let in_bash = |script: &str| format!("\"$BASH\" -c {} bash", quote(script));
        let mut script = self.command.to_owned();
        if let Some(dir) = self.workdir {
            script = format!("cd {} && exec {}", quote(&dir.to_string_lossy()), in_bash(&script));
        }
        if let Some(device) = self.terminal {
            // The first terminal that a session's leader opens becomes its own. `setsid` would fork
            // if it led the group, so this shell stays, and outlasts TERM to give the status.
            let attached = format!(
                "exec <>{device} >&0 2>&0 || exit; unset GIT_TERMINAL_PROMPT; TERM=xterm exec {}",
                in_bash(&script)
            );
            script = format!(
                "trap : INT TERM; exec 2>/dev/null; setsid {} 2>&1; exit",
                in_bash(&attached)
            );
        }
        script
    }
}

pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
