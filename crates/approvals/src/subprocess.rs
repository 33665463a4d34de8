//! Runs a hook's command, with a bound on its time and its output, and leaves nothing behind.

use std::io;
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const MOST_OUTPUT: u64 = 16 << 20;
/// The only variables that a hook inherits, so that no key can be among them.
const INHERITED: [&str; 9] =
    ["PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SHELL"];
/// Leads the hook's process group, and ends it when its input does: also if Windlass is killed.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// Runs `command` with `sh` in `dir`, with `input` as one line.
pub(crate) async fn run(
    command: &str,
    dir: &Path,
    input: &Value,
    time: Duration,
) -> io::Result<Output> {
    let sh = |script: &str, group: i32| {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", script])
            .env_clear()
            .envs(inherited)
            .process_group(group)
            .stdin(Stdio::piped());
        sh
    };
    let mut guard = sh(GUARD, 0).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let mut hook = sh(command, guard.id().unwrap_or_default() as i32);
    hook.current_dir(dir).kill_on_drop(true);
    let mut hook = hook.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, stdout, stderr) = (hook.stdin.take(), hook.stdout.take(), hook.stderr.take());
    let feed = async {
        // A hook need not read its input.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
        }
        Ok(())
    };
    // What the hook left running would hold its output open.
    let exit = async {
        let status = hook.wait().await;
        drop(guard.stdin.take());
        status
    };
    let all = async { tokio::try_join!(exit, read(stdout), read(stderr), feed) };
    let outcome = tokio::time::timeout(time, all).await;
    drop(guard.stdin.take());
    let _ = tokio::time::timeout(Duration::from_secs(1), guard.wait()).await;
    let overdue = |_| io::Error::other(format!("it took longer than {time:?}"));
    outcome.map_err(overdue)?.map(|(status, stdout, stderr, ())| Output { status, stdout, stderr })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    if let Some(pipe) = pipe
        && pipe.take(MOST_OUTPUT).read_to_end(&mut bytes).await? as u64 == MOST_OUTPUT
    {
        return Err(io::Error::other(format!("it printed {} MiB or more", MOST_OUTPUT >> 20)));
    }
    Ok(bytes)
}
