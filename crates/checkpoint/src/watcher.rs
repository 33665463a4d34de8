//! Which directories may have changed since the last snapshot, so that the next visits only those.
//!
//! This only saves work: where the kernel can't tell, a snapshot walks the whole workspace.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::tree::Name;

/// A workspace of up to this many entries is quicker to walk than to watch.
const SMALL_WORKSPACE: usize = 256;

#[derive(Default)]
pub(crate) struct Watcher {
    inotify: Option<inotify::Inotify>,
    names: HashMap<i32, Name>,
    /// The directories of this walk from before the workspace proved large.
    unwatched: Vec<(PathBuf, Name)>,
    /// The directories to visit, with all above them.
    dirty: HashSet<Name>,
    /// Whether the kernel has refused, or watching has not been asked for.
    is_off: bool,
    /// Whether events may have been lost.
    is_behind: bool,
}

impl Watcher {
    pub(crate) fn off() -> Self {
        Self { is_off: true, ..Self::default() }
    }

    /// Watches a directory that is about to be listed, after `entries` others.
    pub(crate) fn add(&mut self, path: &Path, name: &Name, entries: usize) {
        if self.is_off {
            return;
        }
        self.unwatched.push((path.to_owned(), name.clone()));
        self.add_unwatched(entries);
    }

    /// Notes that a walk has met `entries` entries.
    pub(crate) fn end_walk(&mut self, entries: usize) {
        self.add_unwatched(entries);
        self.unwatched.clear();
    }

    fn add_unwatched(&mut self, entries: usize) {
        let is_new = self.inotify.is_none();
        if self.is_off || (is_new && entries <= SMALL_WORKSPACE) {
            return;
        }
        self.inotify = self.inotify.take().or_else(inotify::Inotify::new);
        for (path, name) in std::mem::take(&mut self.unwatched) {
            let Some(added) = self.inotify.as_ref().and_then(|inotify| inotify.add(&path)) else {
                *self = Self::off();
                return;
            };
            // It may have changed since it was listed.
            if is_new {
                self.mark(&name);
            }
            self.names.extend(added.map(|watch| (watch, name)));
        }
    }

    /// Has the next snapshot visit this directory.
    pub(crate) fn mark(&mut self, dir: &Name) {
        if !self.dirty.contains(dir) {
            self.dirty.extend(dir.ancestors().chain([dir.clone(), Name::default()]));
        }
    }

    /// Has the next snapshot walk the whole workspace.
    pub(crate) fn mark_all(&mut self) {
        self.is_behind = true;
    }

    /// The directories to visit, or `None` for all.
    pub(crate) fn take_dirty(&mut self) -> Option<HashSet<Name>> {
        let watches = self.inotify.as_ref().and_then(inotify::Inotify::drain);
        for watch in watches.iter().flatten() {
            if let Some(name) = self.names.get(watch).cloned() {
                self.mark(&name);
            }
        }
        let (dirty, is_behind) =
            (std::mem::take(&mut self.dirty), std::mem::take(&mut self.is_behind));
        watches.filter(|_| !is_behind).map(|_| dirty)
    }
}

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::HashSet;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
    use rustix::io::Errno;
    use tokio::sync::{Semaphore, SemaphorePermit};

    /// A user has 128 instances by default, which editors need too.
    static INSTANCES: Semaphore = Semaphore::const_new(16);

    pub(super) struct Inotify {
        fd: OwnedFd,
        _permit: SemaphorePermit<'static>,
    }

    impl Inotify {
        pub(super) fn new() -> Option<Self> {
            let _permit = INSTANCES.try_acquire().ok()?;
            let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { fd, _permit })
        }

        /// The watch, which a directory that is gone or shut has no need of. `None` is a refusal.
        pub(super) fn add(&self, dir: &Path) -> Option<Option<i32>> {
            let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
            let flags = (WatchFlags::ALL_EVENTS - reads) | WatchFlags::DONT_FOLLOW;
            match inotify::add_watch(&self.fd, dir, flags) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Some(None),
                added => added.ok().map(Some),
            }
        }

        /// The watches that have had an event, or `None` if some were lost.
        pub(super) fn drain(&self) -> Option<HashSet<i32>> {
            let mut buffer = [MaybeUninit::uninit(); 8192];
            let (mut reader, mut watches) = (Reader::new(&self.fd, &mut buffer), HashSet::new());
            let mut is_whole = true;
            // A busy program may never let the queue run dry.
            for _ in 0..100_000 {
                match reader.next() {
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                        is_whole = false
                    }
                    Ok(event) => drop(watches.insert(event.wd())),
                    Err(error) => return (is_whole && error == Errno::AGAIN).then_some(watches),
                }
            }
            None
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod inotify {
    pub(super) enum Inotify {}

    impl Inotify {
        pub(super) fn new() -> Option<Self> {
            None
        }

        pub(super) fn add(&self, _: &std::path::Path) -> Option<Option<i32>> {
            None
        }

        pub(super) fn drain(&self) -> Option<std::collections::HashSet<i32>> {
            None
        }
    }
}
