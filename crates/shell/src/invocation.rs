//! The shell text that runs a command in another directory, on a terminal, or with its pipes watched.

use std::path::Path;

/// A command, and how it is to be started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Invocation<'a> {
    pub(crate) command: &'a str,
    /// An absolute path, as commands know it.
    pub(crate) workdir: Option<&'a Path>,
    /// The device that is to be its terminal, as commands know it.
    pub(crate) terminal: Option<&'a str>,
    /// The file to make if its last pipeline hides a failure, as commands know it.
    pub(crate) pipe_mark: Option<&'a Path>,
}

impl<'a> Invocation<'a> {
    pub(crate) fn of(command: &'a str) -> Self {
        Self { command, ..Self::default() }
    }

    /// The text for `bash -c`. The command gets a shell of its own, whose errors quote only it.
    pub(crate) fn script(&self) -> String {
        let in_bash = |script: &str| format!("\"$BASH\" -c {} bash", quote(script));
        let mut script = self.command.to_owned();
        let enter = self.workdir.map(|dir| format!("cd {} && ", quote(&dir.to_string_lossy())));
        if let Some(mark) = self.pipe_mark.filter(|_| script.contains('|')) {
            let (enter, hook) = (enter.unwrap_or_default(), quote(&pipe_hook(mark)));
            script = format!("{enter}BASH_ENV=/dev/fd/9 exec {} 9<<<{hook}", in_bash(&script));
        } else if let Some(enter) = enter {
            script = format!("{enter}exec {}", in_bash(&script));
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

/// What bash reads before the command. 141 is the status of a writer that `head` has cut off.
fn pipe_hook(mark: &Path) -> String {
    let check = format!(
        "{{ for _status in ${{PIPESTATUS[@]:0:${{#PIPESTATUS[@]}}-1}}; do \
         ((_status == 0 || _status == 141)) || true >{} || :; done; }} 2>/dev/null",
        quote(&mark.to_string_lossy())
    );
    format!("exec 9<&-; unset BASH_ENV; trap {} EXIT", quote(&check))
}

pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
