//! The world as commands see it: read-only, with its own /tmp, /dev, processes and loopback.

use std::ffi::{CStr, CString, OsStr, c_int};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{
    DumpableBehavior, Pid, PidfdFlags, getegid, geteuid, pidfd_open, set_dumpable_behavior,
};
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};
use windlass_runtime::StandIn;

use super::handover::Handover;
use super::looks::NetLinks;
use super::mounts::{attach, copy_tree};
use super::policy::{Policy, is_within};
use crate::environment::Environment;
use crate::layout::Layout;
use crate::sys::linux::{bring_up_loopback, in_child, make_read_only};
use crate::sys::{ChildWork, c_string};

pub(super) const EMPTY_FILE: &CStr = c"/dev/windlass/empty-file";
pub(super) const EMPTY_DIRECTORY: &CStr = c"/dev/windlass/empty-directory";
pub(super) const CLOSED_DIRECTORY: &CStr = c"/dev/windlass/closed-directory";
pub(super) const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// Toolchains are found through these, and may be in the host's /tmp.
const SEARCH_PATHS: [&str; 4] = ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME"];

/// How this process can make namespaces.
pub(super) struct Namespaces {
    /// The lines that map our user and group to themselves. Root does without a user namespace if
    /// it can, since in one it could not touch files that belong to others.
    identity: Option<[String; 2]>,
}

impl Namespaces {
    /// Finds out by trying, once. Some systems allow a namespace and then no mount in it.
    pub(super) fn available() -> Result<&'static Self, &'static io::Error> {
        static FOUND: OnceLock<io::Result<Namespaces>> = OnceLock::new();
        let attempt = |identity| {
            let kind = Self { identity };
            in_child(kind.flags(false), &mut || {
                kind.enter()?;
                make_read_only(CWD, c"/")?;
                mount_proc()?;
                bring_up_loopback()
            })?;
            Ok(kind)
        };
        let as_user = || {
            let ids = [geteuid().as_raw(), getegid().as_raw()];
            attempt(Some(ids.map(|id| format!("{id} {id} 1"))))
        };
        let find =
            || if geteuid().is_root() { attempt(None).or_else(|_| as_user()) } else { as_user() };
        FOUND.get_or_init(find).as_ref()
    }

    fn flags(&self, network: bool) -> c_int {
        let user = if self.identity.is_some() { libc::CLONE_NEWUSER } else { 0 };
        let net = if network { 0 } else { libc::CLONE_NEWNET };
        libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | user | net
    }

    /// This runs in a forked child. After it, no mount can reach the host.
    fn enter(&self) -> io::Result<()> {
        if let Some([user, group]) = &self.identity {
            // Otherwise these files would belong to root.
            set_dumpable_behavior(DumpableBehavior::Dumpable)?;
            for (file, text) in [
                (c"/proc/self/setgroups", "deny"),
                (c"/proc/self/uid_map", user),
                (c"/proc/self/gid_map", group),
            ] {
                let file = rustix::fs::open(file, OFlags::WRONLY, Mode::empty())?;
                rustix::io::write(file, text.as_bytes())?;
            }
        }
        Ok(mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
    }
}

struct Bind {
    source: CString,
    target: CString,
    read_only: bool,
}

/// The mounts of one sandbox, apart from its guards.
pub(super) struct View {
    namespaces: &'static Namespaces,
    /// `None` where commands have the host's network.
    network: Option<NetLinks>,
    all_writable: bool,
    binds: Vec<Bind>,
}

impl View {
    /// Fills the keeper's directory with what the mounts will sit on.
    pub(super) fn plan(
        namespaces: &'static Namespaces,
        policy: &Policy,
        layout: &mut Layout,
        environment: &Environment,
    ) -> io::Result<Self> {
        let dev = layout.root.join("dev");
        for directory in ["pts", "shm", "windlass/empty-directory"] {
            fs::create_dir(dev.join(directory))?;
        }
        fs::write(dev.join("windlass/empty-file"), "")?;
        fs::DirBuilder::new().mode(0o0).create(dev.join("windlass/closed-directory"))?;
        for (name, target) in DEVICE_LINKS {
            std::os::unix::fs::symlink(target, dev.join(name))?;
        }
        layout.pipes.inside = "/dev/windlass".into();
        let mut own =
            vec![(dev.clone(), "/dev".into(), true), (dev.join("shm"), "/dev/shm".into(), false)];

        // The trees of the host that stay where they are, and whether each is read-only.
        let mut kept: Vec<(PathBuf, bool)> = DEVICES.map(|device| (device.into(), false)).into();
        if let Ok(tmp) = fs::canonicalize("/tmp")
            && !is_within(&tmp, &policy.writable)
            && tmp != policy.workspace
        {
            kept.extend(needed_in(&tmp, policy, environment).into_iter().map(|tree| (tree, true)));
            layout.tmp.inside = tmp;
        }
        own.push((layout.tmp.outside.clone(), layout.tmp.inside.clone(), false));
        if policy.read_only && policy.workspace.starts_with("/dev") {
            kept.push((policy.workspace.clone(), true));
        }
        for tree in &policy.writable {
            if tree == Path::new("/dev") {
                let devices = fs::read_dir(tree)?.flatten().map(|entry| entry.path());
                let devices = devices.filter(|at| !at.is_symlink() && !at.ends_with("ptmx"));
                kept.extend(devices.map(|at| (at, false)));
            } else if !policy.is_exposed(tree) || tree.starts_with("/dev") {
                kept.push((tree.clone(), false));
            }
        }
        if let Some(stand_in @ StandIn { original, copy, .. }) = &policy.stand_in {
            let links = layout.root.join("original");
            link_entries(stand_in, &links)?;
            if let Ok(below) = original.strip_prefix(&layout.tmp.inside) {
                make_mount_point(&layout.tmp.outside.join(below), true)?;
            }
            own.push((links, original.clone(), true));
            // A worktree needs its repository, and the copy itself may lie in the original.
            let needed = [original.join(".git"), copy.clone()].map(|tree| (tree, true));
            let writable = policy.writable.iter().map(|tree| (tree.clone(), false));
            let inside = needed.into_iter().chain(writable).filter(|(tree, _)| tree.is_dir());
            kept.retain(|(tree, _)| !tree.starts_with(original));
            kept.extend(inside.filter(|(tree, _)| tree.starts_with(original) && tree != original));
        }
        kept.retain(|(tree, _)| tree.exists() && tree.parent().is_some());
        for (tree, _) in &kept {
            for (source, target, _) in &own {
                if let Ok(below) = tree.strip_prefix(target) {
                    make_mount_point(&source.join(below), tree.is_dir())?;
                }
            }
        }
        own.extend(kept.into_iter().map(|(tree, read_only)| (tree.clone(), tree, read_only)));
        // Outer trees first. The sort is stable, so of two at one place the writable one is on top.
        own.sort_by(|a, b| a.1.cmp(&b.1));
        let binds = own.into_iter().map(|(source, target, read_only)| {
            Ok(Bind { source: c_string(source)?, target: c_string(target)?, read_only })
        });
        Ok(Self {
            namespaces,
            network: (!policy.network).then(|| NetLinks::plan(&dev)).transpose()?,
            all_writable: is_within(Path::new("/"), &policy.writable),
            binds: binds.collect::<io::Result<_>>()?,
        })
    }

    pub(super) fn flags(&self) -> c_int {
        self.namespaces.flags(self.network.is_none())
    }

    pub(super) fn room_for_trees(&self) -> Vec<OwnedFd> {
        Vec::with_capacity(self.binds.len())
    }

    /// This runs in a forked child, so `trees` must come from `room_for_trees`.
    pub(super) fn build(&self, trees: &mut Vec<OwnedFd>) -> io::Result<()> {
        self.namespaces.enter()?;
        // Copies are taken first, while their sources are still writable and in sight.
        for bind in &self.binds {
            trees.push(copy_tree(&bind.source, bind.read_only)?);
        }
        if !self.all_writable {
            make_read_only(CWD, c"/")?;
        }
        for (bind, tree) in self.binds.iter().zip(trees) {
            attach(tree, &bind.target)?;
        }
        // Commands can do without terminals of their own.
        let _ = mount(c"devpts", c"/dev/pts", c"devpts", MountFlags::NOSUID, c"ptmxmode=0666");
        mount_proc()?;
        let Some(links) = &self.network else { return Ok(()) };
        // Without them every command is taken to have looked at the sockets.
        let _ = links.mount();
        bring_up_loopback()
    }

    pub(super) fn has_own_users(&self) -> bool {
        self.namespaces.identity.is_some()
    }
}

/// The way into a keeper's namespaces, with the rights that the keeper gave up.
pub(super) struct Entrance {
    pub(super) keeper: i32,
    handle: OwnedFd,
    has_own_users: bool,
}

impl Entrance {
    pub(super) fn new(keeper: Pid, view: &View) -> io::Result<Self> {
        let handle = pidfd_open(keeper, PidfdFlags::empty())?;
        Ok(Self { keeper: keeper.as_raw_pid(), handle, has_own_users: view.has_own_users() })
    }

    /// Does `work` in a child that has joined `spaces`.
    pub(super) fn visit(
        &self,
        mut spaces: ThreadNameSpaceType,
        work: ChildWork<'_>,
    ) -> io::Result<()> {
        spaces.set(ThreadNameSpaceType::USER, self.has_own_users);
        in_child(0, &mut || {
            move_into_thread_name_spaces(self.handle.as_fd(), spaces)?;
            work()
        })
    }

    /// A TCP socket of the keeper's network, which does not block.
    pub(super) fn socket(&self, family: AddressFamily) -> io::Result<OwnedFd> {
        let handover = Handover::new()?;
        self.visit(ThreadNameSpaceType::NETWORK, &mut || {
            handover.send(&socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None)?)
        })?;
        handover.receive()
    }
}

/// The directories of the host's `tmp` that hold the workspace or something else that is needed.
fn needed_in(tmp: &Path, policy: &Policy, environment: &Environment) -> Vec<PathBuf> {
    let lists = SEARCH_PATHS.iter().filter_map(|name| environment.get(OsStr::new(name)));
    let searched = lists.flat_map(std::env::split_paths).filter_map(|at| at.canonicalize().ok());
    let paths = searched.chain(policy.writable.iter().chain([&policy.workspace]).cloned());
    let tops = paths.filter_map(|path| Some(tmp.join(path.strip_prefix(tmp).ok()?.iter().next()?)));
    let mut tops: Vec<_> = tops.collect();
    tops.sort();
    tops.dedup();
    tops
}

/// Makes `links`, which will cover the original. What is reached by a link has the copy's guards.
fn link_entries(StandIn { original, copy, .. }: &StandIn, links: &Path) -> io::Result<()> {
    fs::create_dir(links)?;
    for entry in fs::read_dir(copy)?.flatten() {
        let name = entry.file_name();
        if name != ".git" && !copy.starts_with(original.join(&name)) {
            std::os::unix::fs::symlink(entry.path(), links.join(name))?;
        }
    }
    Ok(())
}

fn make_mount_point(path: &Path, is_directory: bool) -> io::Result<()> {
    if is_directory {
        return fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, "")
}

/// It shows only the sandbox's own processes, so Windlass's environment is not in it.
fn mount_proc() -> io::Result<()> {
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    Ok(mount(c"proc", c"/proc", c"proc", flags, None)?)
}
