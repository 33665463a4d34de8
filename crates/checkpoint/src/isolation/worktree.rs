//! Making a copy a worktree of the user's repository, and unmaking it.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use windlass_runtime::lock;

use super::duplicate::Survey;
use crate::Error;

/// In a copy's directory: the git directories in which it may be listed, each ended by a zero.
const LISTED_IN: &str = "repositories";
/// The user's branches, stash and staged changes. A worktree has its own `HEAD` and index.
const SHARED: [&str; 6] = ["HEAD", "index", "refs", "packed-refs", "reftable", "logs"];

/// What git prints, if it succeeds. This is outside the sandbox, so it runs no hook or filter, and
/// is not a `git` that a command could have put in the project.
fn git<A: AsRef<OsStr>>(dir: &Path, args: impl IntoIterator<Item = A>) -> Option<Vec<u8>> {
    let project = dir.ancestors().filter(|it| it.join(".git").exists()).last()?;
    let path = std::env::var_os("PATH")?;
    let program = std::env::split_paths(&path)
        .filter(|it| it.is_absolute())
        .filter_map(|it| it.join("git").canonicalize().ok())
        .find(|git| git.is_file() && !git.starts_with(project))?;
    let mut git = Command::new(program);
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]).args(args);
    git.env_clear().envs([("GIT_ALLOW_PROTOCOL", "none"), ("GIT_NO_LAZY_FETCH", "1")]);
    git.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
    let output = git.current_dir(dir).stdin(Stdio::null()).output().ok()?;
    output.status.success().then_some(output.stdout)
}

fn git_path(dir: &Path, which: &str) -> Option<PathBuf> {
    let line = git(dir, ["rev-parse", which])?;
    dir.join(OsStr::from_bytes(line.strip_suffix(b"\n")?)).canonicalize().ok()
}

fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}

/// The files that git tracks at and below `dir`.
pub(super) fn tracked(dir: &Path) -> Vec<PathBuf> {
    let list = git(dir, ["ls-files", "-z", "--recurse-submodules"]).unwrap_or_default();
    paths(&list).map(|name| dir.join(name)).collect()
}

/// The repository that tracks `workspace`, or else the workspace itself. A repository of dotfiles
/// in the home directory is no part of each project below it.
pub(super) fn top_of(workspace: &Path) -> PathBuf {
    let top = workspace.ancestors().find(|dir| dir.join(".git").exists());
    top.filter(|top| *top == workspace || !tracked(workspace).is_empty())
        .unwrap_or(workspace)
        .into()
}

/// Gives `to`, which is still empty, the history and the index of the repository at `from`. The top
/// one and its submodules get a worktree. Any other, or one with no commit yet, is copied.
pub(super) fn add(copy: &Path, from: &Path, to: &Path, is_top: bool) -> Result<(), Error> {
    let own = from.join(".git");
    if (is_top || own.is_file()) && link(copy, from, to).is_some() || !own.is_dir() {
        return Ok(());
    }
    Survey::whole(&own)?.copy(&own, &to.join(".git"), from)
}

fn link(copy: &Path, from: &Path, to: &Path) -> Option<()> {
    // Git fails on a worktree that another git has half made.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let (own, common) = (git_path(from, "--git-dir")?, git_path(from, "--git-common-dir")?);
    let mut list = OpenOptions::new().append(true).create(true).open(copy.join(LISTED_IN)).ok()?;
    list.write_all(&[common.as_os_str().as_bytes(), b"\0"].concat()).ok()?;
    let add = ["worktree", "add", "--detach", "--no-checkout"].map(OsStr::new);
    git(from, add.into_iter().chain([to.components().as_path().as_os_str(), "HEAD".as_ref()]))?;
    let new = git_path(to, "--git-dir")?;
    for name in fs::read_dir(&own).ok()?.flatten().map(|entry| entry.file_name()) {
        if name == "index" || name.as_bytes().starts_with(b"sharedindex.") {
            fs::copy(own.join(&name), new.join(&name)).ok()?;
        }
    }
    Some(())
}

fn listed_in(copy: &Path) -> Vec<PathBuf> {
    paths(&fs::read(copy.join(LISTED_IN)).unwrap_or_default()).map(Into::into).collect()
}

pub(super) fn shared(copy: &Path) -> Vec<PathBuf> {
    let commons = listed_in(copy).into_iter();
    let shared = commons.flat_map(|common| SHARED.map(|name| common.join(name)));
    shared.filter(|path| path.exists()).collect()
}

/// Takes the worktrees in `copy` off their repositories' lists.
pub(super) fn forget(copy: &Path) {
    for common in listed_in(copy) {
        for entry in fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten() {
            let place = fs::read(entry.path().join("gitdir")).unwrap_or_default();
            let place = entry.path().join(OsStr::from_bytes(place.trim_ascii_end()));
            if place.canonicalize().unwrap_or(place).starts_with(copy) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let _ = fs::remove_dir(common.join("worktrees"));
    }
}
