//! The mounts that make one path read-only, empty or immovable. Landlock can only allow.

use std::ffi::{CStr, CString};
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::mounts::{attach, copy_tree};
use super::namespaces::{CLOSED_DIRECTORY, EMPTY_DIRECTORY, EMPTY_FILE};
use super::policy::Policy;
use crate::sys::c_string;
use crate::sys::linux::forbid_devices;

/// A mount needs something to sit on, so an empty directory stands in for a protected path that
/// does not exist. Git ignores it, and this odd mode tells later runs and the janitor what it is.
const PLACEHOLDER_MODE: u32 = 0o1750;
/// Each mount slows a command's start. A change to any further match is taken back instead.
const MOST_MATCHES: usize = 2000;
/// Not even root can open a device on a mount that forbids them.
const CLOSED_FILE: &CStr = c"/dev/null";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Guard {
    /// It comes first, so that sorting puts a directory before what is in it.
    path: CString,
    kind: Kind,
    /// Which file is there. An inode's number alone is soon used again.
    identity: (u64, Option<SystemTime>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// A mount point can't be renamed, so what is below it can't be swapped for a copy.
    Pin,
    ReadOnly,
    Cover(&'static CStr),
}

impl Guard {
    fn new(path: &Path, kind: Kind, file: &Metadata) -> io::Result<Self> {
        Ok(Self { path: c_string(path)?, kind, identity: (file.ino(), file.created().ok()) })
    }

    /// This runs in a forked child.
    pub(super) fn mount(&self) -> io::Result<()> {
        let source = if let Kind::Cover(empty) = self.kind { empty } else { &self.path };
        let tree = copy_tree(source, self.kind != Kind::Pin);
        let put = |tree: std::os::fd::OwnedFd| {
            if source == CLOSED_FILE {
                forbid_devices(tree.as_fd())?;
            }
            attach(&tree, &self.path)
        };
        match tree.and_then(put) {
            // It is in the host's /tmp, or under another guard.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

/// The guards that the files call for as they are now, in order. It makes their placeholders.
pub(super) fn needed(policy: &Policy, also_protected: &[PathBuf]) -> io::Result<Vec<Guard>> {
    let mut guards = vec![];
    let is_seen = |path: &&PathBuf| !policy.is_replaced(path);
    for path in policy.protected.iter().chain(also_protected).filter(is_seen) {
        protect(policy, path, &mut guards).map_err(|error| {
            io::Error::other(format!("{} can't be protected: {error}", path.display()))
        })?;
    }
    // Their parents are not pinned, since no file could then be renamed out of one.
    let matches = policy.protected_globs.existing();
    for path in matches.iter().filter(|path| policy.is_exposed(path)).take(MOST_MATCHES) {
        let Ok(file) = path.symlink_metadata() else { continue };
        guards.push(Guard::new(path, Kind::ReadOnly, &file)?);
    }
    for path in policy.find_hidden().iter().chain(&policy.sockets).filter(is_seen) {
        let Ok(file) = path.symlink_metadata() else { continue };
        // Tools go on without a login if its file is empty. But in a project, an empty file would
        // be taken for the truth, and committed.
        let empty = match (file.is_dir(), policy.is_in_project(path)) {
            (true, false) => EMPTY_DIRECTORY,
            (false, false) => EMPTY_FILE,
            (true, true) => CLOSED_DIRECTORY,
            (false, true) => CLOSED_FILE,
        };
        guards.push(Guard::new(path, Kind::Cover(empty), &file)?);
        for parent in exposed_steps(policy, path).into_iter().filter(|step| step != path) {
            guards.push(Guard::new(parent, Kind::Pin, &parent.symlink_metadata()?)?);
        }
    }
    guards.sort();
    guards.dedup();
    Ok(guards)
}

fn protect(policy: &Policy, path: &Path, guards: &mut Vec<Guard>) -> io::Result<()> {
    for step in exposed_steps(policy, path) {
        let file = match step.symlink_metadata() {
            // `git init` is ordinary work.
            Err(error) if error.kind() == ErrorKind::NotFound && step.ends_with(".git") => break,
            Err(error) if error.kind() == ErrorKind::NotFound => match make_placeholder(step) {
                Err(error) if error.kind() == ErrorKind::ReadOnlyFilesystem => break,
                // Commands can't make it either, unless they can `chmod` its directory.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => break,
                made => made?,
            },
            found => found?,
        };
        let is_last = step == path || !file.is_dir() || file.mode() & 0o7777 == PLACEHOLDER_MODE;
        guards.push(Guard::new(step, if is_last { Kind::ReadOnly } else { Kind::Pin }, &file)?);
        if is_last {
            break;
        }
    }
    Ok(())
}

fn make_placeholder(path: &Path) -> io::Result<Metadata> {
    match fs::create_dir(path) {
        Ok(()) => fs::set_permissions(path, Permissions::from_mode(PLACEHOLDER_MODE))?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    path.symlink_metadata()
}

pub(super) fn possible_placeholders(policy: &Policy) -> impl Iterator<Item = &Path> {
    policy.protected.iter().flat_map(|path| exposed_steps(policy, path))
}

/// The steps on the way to `path` that a command could tamper with, outermost first.
fn exposed_steps<'a>(policy: &Policy, path: &'a Path) -> Vec<&'a Path> {
    let mut steps: Vec<_> = path.ancestors().take_while(|step| policy.is_exposed(step)).collect();
    steps.reverse();
    steps
}
