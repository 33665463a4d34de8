//! Starting the bash process that is confined once and is the ancestor of commands.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit};
use windlass_process::watchdog;

use crate::environment::Environment;
use crate::layout::Layout;
use crate::options::{Options, Place};
use crate::processes::Processes;
use crate::sandbox::Sandbox;
use crate::sys;

/// Bash sizes a table of exit statuses by the limit on processes that it starts with. At the usual
/// limit that is 512 KiB, which each command's subshell would fill anew. The script lifts this.
const PROCESSES_AT_START: u64 = 64;

pub(crate) struct Launched {
    pub(crate) layout: Layout,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) processes: Processes,
    pub(crate) pid: u32,
}

/// Runs `script` at `place`. `stdio` gives its three streams, and is handed the pipe at whose
/// closing the janitor tidies up.
pub(crate) fn launch(
    options: &Options,
    place: Place,
    mut environment: Environment,
    script: &str,
    stdio: impl FnOnce(PipeWriter) -> io::Result<[OwnedFd; 3]>,
) -> io::Result<Launched> {
    let workspace = &options.workspace;
    if !workspace.is_dir() {
        return Err(io::Error::other(format!("{} is not a directory", workspace.display())));
    }
    if options.read_only && place == Place::Host {
        return Err(io::Error::other("read-only mode needs a sandbox, and there is none here"));
    }
    let bash = find_bash(&environment)?;
    let private = fs::Permissions::from_mode(0o700);
    let root = tempfile::Builder::new().prefix("windlass-").permissions(private).tempdir()?;
    let mut layout = Layout::create(root.path().canonicalize()?)?;
    let sandbox = match place {
        Place::Sandbox | Place::ReadOnly => {
            Some(Sandbox::prepare(options, &mut layout, &mut environment)?)
        }
        Place::Host => None,
    };
    let (watched, held) = io::pipe()?;
    let janitor = watchdog(include_str!("janitor.sh"))
        .arg(&layout.root)
        .args(sandbox.iter().flat_map(Sandbox::cleanup_paths))
        .stdin(watched)
        .spawn()?;
    let _the_janitor_removes_it = root.keep();
    let mut processes = Processes { keeper: None, janitor: Some(janitor) };

    // In its arguments, the script would be hit by a command's `pkill -f` for almost any word.
    environment.insert("WINDLASS_SCRIPT".into(), [include_str!("tree.sh"), script].concat().into());
    environment.insert("WINDLASS_PIPES".into(), layout.pipes.inside.clone().into());
    let limit = getrlimit(Resource::Nproc);
    let usual = limit.current.map_or("unlimited".into(), |most| most.to_string());
    environment.insert("WINDLASS_PROCESSES".into(), usual.into());
    let lowered = limit.current.unwrap_or(u64::MAX).min(PROCESSES_AT_START);
    let stdio = stdio(held)?;
    let program = sys::Program {
        path: &bash,
        args: &["--norc", "-p", "-c", "eval \"$WINDLASS_SCRIPT\""],
        environment: &environment,
        directory: workspace,
        processes: Rlimit { current: Some(lowered), ..limit },
        stdio: stdio.each_ref().map(AsFd::as_fd),
    };
    let pid = match &sandbox {
        Some(sandbox) => sandbox.spawn(&program)?,
        None => program.spawn(0, &mut || Ok(()))?,
    };
    processes.keeper = Some(pid);
    Ok(Launched { layout, sandbox, processes, pid: pid.as_raw_pid().cast_unsigned() })
}

fn find_bash(environment: &Environment) -> io::Result<PathBuf> {
    let path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/bin".into()]);
    let mut candidates = directories.filter(|dir| dir.is_absolute()).map(|dir| dir.join("bash"));
    let found = candidates.find(|path| Path::is_file(path));
    found.ok_or_else(|| io::Error::other("there is no `bash` on the PATH; install it"))
}
