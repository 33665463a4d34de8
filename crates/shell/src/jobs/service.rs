//! The processes behind a kept job: `service.sh`, which runs it, and `relay.sh`, which logs it.
//!
//! Both hold the named pipe `control` open. So the job runs for as long as that has a reader, and
//! no pid is trusted to find or to stop it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use windlass_process::detached_shell;
use windlass_runtime::Secrets;

use super::log::SEGMENT_BYTES;
use super::record::{Ending, JobDir};
use crate::environment::{self, Environment};
use crate::launch::launch;
use crate::options::{Options, Place};
use crate::{processes, sys};

const CONTROL: &str = "control";
/// `service.sh` sends KILL after 5 s.
pub(super) const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// Starts `script` with the host's network, and gives the pid of its ancestor.
pub(super) async fn start(
    dir: &JobDir,
    options: &Options,
    place: Place,
    script: String,
    secrets: &Secrets,
) -> io::Result<u32> {
    let (dir, options) =
        (dir.clone(), Options { network: true, detached: true, ..options.clone() });
    let mut environment = environment::for_commands(&options, secrets);
    environment.insert("WINDLASS_COMMAND".into(), script.into());
    tokio::task::spawn_blocking(move || spawn(&dir, &options, place, environment)).await?
}

fn spawn(dir: &JobDir, options: &Options, place: Place, variables: Environment) -> io::Result<u32> {
    let path = dir.path.join(CONTROL);
    sys::make_fifo(&path)?;
    // A reader that could also write never sees the pipe's end.
    let control = File::options().read(true).write(true).open(path)?;
    let (status, (logged, output), mut relay) = (dir.create_status()?, io::pipe()?, None);
    let launched = launch(options, place, variables, include_str!("service.sh"), |janitor| {
        let mut shell = detached_shell(include_str!("relay.sh"));
        shell.arg(&dir.path).arg(SEGMENT_BYTES.to_string());
        relay = Some(shell.stdin(logged).stdout(control.try_clone()?).stderr(janitor).spawn()?);
        Ok([control.into(), output.into(), status.into()])
    });
    let (pid, launched) = match launched {
        Ok(launched) => (Ok(launched.pid), Some(launched.processes)),
        Err(error) => (Err(error), None),
    };
    if let Some(relay) = relay {
        processes::let_go(relay, launched);
    }
    pid
}

fn control(dir: &JobDir) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open(dir.path.join(CONTROL))
}

/// How it ended, if it has and all its output is in the log.
pub(super) fn ending(dir: &JobDir) -> Option<Ending> {
    let is_gone =
        |error: io::Error| matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT));
    control(dir).is_err_and(is_gone).then(|| dir.ending().unwrap_or(Ending::Unknown))
}

pub(super) fn ask_to_stop(dir: &JobDir) {
    let _ = control(dir).and_then(|mut control| control.write_all(b"\n"));
}
