//! Runs a hook's command, with a bound on its time and its output, and leaves nothing behind.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use windlass_process::{Child, Pipes, inherited};

const MOST_OUTPUT: u64 = 16 << 20;

/// Runs `command` with `sh` in `dir`, with `input` as one line. It gives the status, stdout and
/// stderr.
pub(crate) async fn run(
    command: &str,
    dir: &Path,
    input: &Value,
    time: Duration,
) -> io::Result<(ExitStatus, String, String)> {
    let mut sh = Command::new("/bin/sh");
    sh.args(["-c", command]).current_dir(dir).env_clear().envs(inherited(&[]));
    let (hook, Pipes { mut stdin, stdout, stderr }) = Child::spawn(sh)?;
    let feed = async move {
        // A hook need not read its input.
        let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
        Ok(())
    };
    let exit = async {
        let status = hook.exited().await;
        // What the hook left running would hold its output open.
        hook.kill();
        status.ok_or_else(|| io::Error::other("its exit status was lost"))
    };
    let all = async { tokio::try_join!(exit, read(stdout), read(stderr), feed) };
    let overdue = |_| io::Error::other(format!("it took longer than {time:?}"));
    let (status, stdout, stderr, ()) = tokio::time::timeout(time, all).await.map_err(overdue)??;
    Ok((status, stdout, stderr))
}

async fn read(pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = vec![];
    if pipe.take(MOST_OUTPUT).read_to_end(&mut bytes).await? as u64 == MOST_OUTPUT {
        return Err(io::Error::other(format!("it printed {} MiB or more", MOST_OUTPUT >> 20)));
    }
    Ok(windlass_text::decode(&bytes, None).text)
}
