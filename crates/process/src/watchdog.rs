//! Small shell scripts that go on when this process has died.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// `script` in a `sh` that leads a new process group, prints nothing and ignores all signals but
/// KILL. Arguments that are added become `$1` and so on.
pub fn detached_shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    // Among the arguments, the script would be hit by `pkill -f` for almost any word.
    shell
        .args(["-c", "trap '' HUP INT TERM; eval \"$SCRIPT\"", "sh"])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("SCRIPT", script)
        .current_dir("/")
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    shell
}

/// A [`detached_shell`] that runs `script` once its input has ended.
pub fn watchdog(script: &str) -> Command {
    let mut shell = detached_shell(&format!("while read -r _; do :; done\n{script}"));
    shell.stdin(Stdio::piped());
    shell
}
