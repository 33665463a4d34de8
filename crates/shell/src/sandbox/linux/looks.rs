//! Notices that a command has listed processes or sockets in `/proc`, whatever program did it.
//!
//! Each sandbox has a `/proc` of its own, so inotify tells when that is listed. The socket tables
//! are per process and can't be watched, so `/proc/net` leads to them through symlinks of ours,
//! whose time of access changes when one is followed.

use std::ffi::{CStr, CString};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, statat, utimensat};
use rustix::mount::{MountFlags, mount};

use super::mounts::{attach, copy_tree};
use crate::sys::c_string;

const LINKS: &CStr = c"/dev/windlass/net";
const SOCKET_TABLES: [&str; 4] = ["tcp", "tcp6", "udp", "udp6"];

/// The symlinks that stand in for the entries of `/proc/net`.
pub(super) struct NetLinks(Vec<(CString, CString)>);

impl NetLinks {
    /// `dev` will be the sandbox's `/dev`.
    pub(super) fn plan(dev: &Path) -> io::Result<Self> {
        fs::create_dir(dev.join("windlass/net"))?;
        std::os::unix::fs::symlink("/dev/windlass/net", dev.join("windlass/net-link"))?;
        let entries = fs::read_dir("/proc/self/net").into_iter().flatten().flatten();
        let link = |entry: fs::DirEntry| {
            Ok((
                c_string(entry.path())?,
                c_string(Path::new("/dev/windlass/net").join(entry.file_name()))?,
            ))
        };
        entries.map(link).collect::<io::Result<_>>().map(Self)
    }

    /// This runs in a forked child.
    pub(super) fn mount(&self) -> io::Result<()> {
        mount(c"tmpfs", LINKS, c"tmpfs", MountFlags::STRICTATIME, c"size=4k,mode=755")?;
        for (target, link) in &self.0 {
            rustix::fs::symlink(target.as_c_str(), link.as_c_str())?;
        }
        attach(&copy_tree(c"/dev/windlass/net-link", true)?, c"/proc/net")
    }
}

pub(super) struct Looks {
    listings: OwnedFd,
    /// `None` where commands have the host's network, and so see its sockets.
    links: Option<OwnedFd>,
}

impl Looks {
    pub(super) fn start(keeper: i32, has_own_network: bool) -> io::Result<Self> {
        let listings = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&listings, format!("/proc/{keeper}/root/proc"), WatchFlags::OPEN)?;
        let links = format!("/proc/{keeper}/root/dev/windlass/net");
        if has_own_network && fs::read_link(format!("/proc/{keeper}/root/proc/net"))?.is_relative()
        {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let open = || rustix::fs::open(links, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let looks = Self { listings, links: has_own_network.then(open).transpose()? };
        looks.take();
        Ok(looks)
    }

    /// Whether there was a look since the last call.
    pub(super) fn take(&self) -> bool {
        let mut has_looked = false;
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.listings, &mut buffer);
        while let Ok(event) = events.next() {
            // An event with a name is about a file in it, such as `cpuinfo`.
            has_looked |= event.file_name().is_none();
        }
        let Some(links) = &self.links else { return has_looked };
        let never = Timespec::default();
        let unread = Timestamps { last_access: never, last_modification: never };
        for table in SOCKET_TABLES {
            if statat(links, table, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|is| is.st_atime != 0) {
                has_looked = true;
                let _ = utimensat(links, table, &unread, AtFlags::SYMLINK_NOFOLLOW);
            }
        }
        has_looked
    }
}
