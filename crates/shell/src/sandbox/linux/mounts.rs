//! Copying a tree of mounts, and putting the copy somewhere. Both are safe in a forked child.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::CWD;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

use crate::sys::linux::make_read_only;

pub(super) fn copy_tree(path: &CStr, read_only: bool) -> io::Result<OwnedFd> {
    let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let whole = OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let tree = open_tree(CWD, path, copy | whole)?;
    if read_only {
        make_read_only(tree.as_fd(), c"")?;
    }
    Ok(tree)
}

pub(super) fn attach(tree: &OwnedFd, path: &CStr) -> io::Result<()> {
    Ok(move_mount(tree, c"", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
