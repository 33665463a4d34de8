//! One walk over the workspace, which finds and saves what differs from the last snapshot.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Mode, OFlags};

use crate::Error;
use crate::ignores::Ignores;
use crate::packs::Packs;
use crate::scope::Scope;
use crate::tree::{Entry, Gap, Name, Node, Tree};

/// The half of a file's stamp that `chmod` leaves as it is.
const LOOK: u64 = u64::MAX << 32;

/// The span in which something last changed. File systems round the time down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub(crate) earliest: SystemTime,
    pub(crate) latest: SystemTime,
}

impl Moment {
    const NEVER: Self = Self { earliest: SystemTime::UNIX_EPOCH, latest: SystemTime::UNIX_EPOCH };

    fn of(meta: &Metadata) -> Self {
        let since = Duration::new(meta.ctime().max(0) as u64, meta.ctime_nsec() as u32);
        let tick = Duration::from_millis(if meta.ctime_nsec() == 0 { 2100 } else { 50 });
        let earliest = SystemTime::UNIX_EPOCH + since;
        Self { earliest, latest: earliest + tick }
    }
}

/// A path that is not as it was.
pub(crate) struct Difference {
    pub(crate) name: Name,
    pub(crate) entry: Entry,
    pub(crate) when: Moment,
}

pub(crate) struct Scan<'a> {
    pub(crate) workspace: &'a Path,
    pub(crate) scope: &'a Scope,
    pub(crate) last: &'a Tree,
    /// Files that an earlier run saved.
    pub(crate) adopted: &'a Tree,
    pub(crate) packs: &'a mut Packs,
    pub(crate) cancel: &'a AtomicBool,
    pub(crate) started: Instant,
    pub(crate) bytes: u64,
}

/// A path that is yet to be looked at.
struct Visit {
    path: PathBuf,
    name: Name,
    meta: Metadata,
    ignores: Ignores,
    /// When a directory above it was moved into place, which leaves its own times as they were.
    moved: Moment,
}

impl Visit {
    fn is_top(&self) -> bool {
        self.name.bytes().is_empty()
    }
}

impl Scan<'_> {
    /// Walks breadth first, so that a bound costs the deepest files.
    pub(crate) fn run(mut self) -> Result<Vec<Difference>, Error> {
        let (root, bounds) = (self.workspace, self.scope.bounds);
        let meta = root.metadata().map_err(Error::at(root))?;
        let (path, ignores) = (root.to_owned(), Ignores::above(root));
        let top = Visit { path, name: Name::default(), meta, ignores, moved: Moment::NEVER };
        let too_many = || io::Error::other("it holds too many files for snapshots");
        let listing = list(root, bounds.entries).and_then(|list| list.ok_or_else(too_many));
        let mut listing = Some(listing.map_err(Error::at(root))?);
        let mut dirs = VecDeque::from([top]);
        let mut seen: HashMap<Name, Moment> = HashMap::with_capacity(self.last.0.len());
        let mut differences = vec![];
        let last = self.last;
        let mut found = |visit: &Visit, entry: Entry| {
            let when = Moment::of(&visit.meta).max(visit.moved);
            if last.0.get(&visit.name) != Some(&entry) && !visit.is_top() {
                differences.push(Difference { name: visit.name.clone(), entry, when });
            }
            seen.insert(visit.name.clone(), when);
        };
        let mut count = 0;
        while let Some(mut dir) = dirs.pop_front() {
            let (node, children) = match listing.take() {
                Some(children) => (Node::Dir(0), children),
                None => self.enter(&dir, count),
            };
            count += children.len();
            let inode = if node.is_dir() { dir.meta.ino() } else { 0 };
            found(&dir, Entry(node, inode));
            if !dir.is_top() && last.0.get(&dir.name).is_none_or(|entry| entry.1 != inode) {
                dir.moved = dir.moved.max(Moment::of(&dir.meta));
            }
            let ignores = dir.ignores.within(&dir.path);
            for child in children {
                if self.cancel.load(Ordering::Relaxed) {
                    return Err(Error::Cancelled);
                }
                let now = SystemTime::now();
                let Ok(meta) = child.metadata() else { continue };
                let (last_part, ignores) = (child.file_name(), ignores.clone());
                let (name, path) = (dir.name.join(&last_part), dir.path.join(last_part));
                let visit = Visit { path, name, meta, ignores, moved: dir.moved };
                if visit.meta.is_dir() {
                    dirs.push_back(visit);
                } else {
                    found(&visit, self.leaf(&visit, now)?);
                }
            }
        }
        for name in last.0.keys().filter(|name| !seen.contains_key(name)) {
            let mut above = name.ancestors().chain([Name::default()]);
            let when = above.find_map(|dir| seen.get(&dir).copied()).unwrap_or(Moment::NEVER);
            differences.push(Difference {
                name: name.clone(),
                entry: Entry(Node::Absent, 0),
                when,
            });
        }
        Ok(differences)
    }

    /// What was once saved stays so, or a new line in `.gitignore` would put it out of reach.
    fn is_ignored(&self, visit: &Visit) -> bool {
        let Visit { path, name, meta, ignores, .. } = visit;
        let saved = self
            .last
            .0
            .get(name)
            .is_some_and(|entry| entry.0.gap().is_none() && entry.0.is_dir() == meta.is_dir());
        name.bytes().rsplit(|byte| *byte == b'/').next() == Some(b".git")
            || self.scope.excluded.iter().any(|out| out.path().as_os_str() == path.as_os_str())
            || (!saved && ignores.hide(path, meta.is_dir()))
    }

    fn is_overdue(&self) -> bool {
        self.started.elapsed() >= self.scope.bounds.time
    }

    /// Lists a directory whole or not at all. The edge of what is covered stays where it first
    /// fell, so that one snapshot can be compared with the next.
    fn enter(&self, dir: &Visit, count: usize) -> (Node, Vec<DirEntry>) {
        let (most, mode) = (self.scope.bounds.entries, dir.meta.mode() & 0o7777);
        let left_out = |gap| (Node::Uncovered(gap, 0), vec![]);
        let room = match self.last.0.get(&dir.name).map(|entry| &entry.0) {
            _ if self.is_ignored(dir) => return left_out(Gap::Ignored),
            Some(node) if node.is_dir() => most,
            Some(Node::Uncovered(Gap::Bound, 0)) => return left_out(Gap::Bound),
            _ if self.is_overdue() || count >= most => return left_out(Gap::Bound),
            _ => most - count,
        };
        match list(&dir.path, room) {
            Ok(Some(children)) => (Node::Dir(mode), children),
            Ok(None) => left_out(Gap::Bound),
            Err(_) => (Node::ClosedDir(mode), vec![]),
        }
    }

    /// Anything but a directory. `now` is a time before its `stat`.
    fn leaf(&mut self, visit: &Visit, now: SystemTime) -> Result<Entry, Error> {
        let Visit { path, name, meta, .. } = visit;
        let (bounds, mode) = (self.scope.bounds, meta.mode() & 0o7777);
        let look = mix([meta.ino(), meta.len(), meta.mtime() as u64, meta.mtime_nsec() as u64]);
        let status = mix([look, mode.into(), meta.ctime() as u64, meta.ctime_nsec() as u64]);
        let stamp = (look & LOOK) | (status & !LOOK) | 1;
        let left_out = |gap| Ok(Entry(Node::Uncovered(gap, look), 0));
        let last = self.last.0.get(name);
        if self.is_ignored(visit) {
            return left_out(Gap::Ignored);
        }
        if let Some(same) = last.or_else(|| self.adopted.0.get(name)).filter(|e| e.1 == stamp) {
            return Ok(same.clone());
        }
        // A second write within the same tick of the clock would leave the `stat` as it is.
        let stamp = if Moment::of(meta).latest < now { stamp } else { stamp & LOOK };
        if meta.is_symlink() {
            let link = |target: PathBuf| Ok(Entry(Node::Link(Name::of(&target)), stamp));
            return fs::read_link(path).map_or_else(|_| left_out(Gap::Unreadable), link);
        } else if !meta.is_file() {
            return Ok(Entry(Node::Uncovered(Gap::Special, 0), 0));
        } else if meta.len() > bounds.file_bytes {
            return left_out(Gap::TooBig);
        }
        let was = last.map(|entry| &entry.0);
        if was == Some(&Node::Uncovered(Gap::Bound, look))
            || self.bytes + meta.len() > bounds.bytes
            || (was.is_none() && self.is_overdue())
        {
            return left_out(Gap::Bound);
        }
        match read(path, meta.len(), bounds.file_bytes) {
            Ok(bytes) if bytes.len() as u64 > bounds.file_bytes => left_out(Gap::TooBig),
            Ok(bytes) => {
                self.bytes += bytes.len() as u64;
                let blob = self.packs.put(&bytes).map_err(Error::at(self.packs.dir()))?;
                Ok(Entry(Node::File(mode, blob), stamp))
            }
            Err(_) => match last {
                // Only its mode shuts us out, and what it holds is already saved.
                Some(Entry(Node::File(_, blob), old)) if old & LOOK == look & LOOK => {
                    Ok(Entry(Node::File(mode, *blob), stamp))
                }
                _ => left_out(Gap::Unreadable),
            },
        }
    }
}

/// All entries of `dir`, or `None` if there are more than `most`.
fn list(dir: &Path, most: usize) -> io::Result<Option<Vec<DirEntry>>> {
    // Without the right to search it, its files would all seem to be gone.
    dir.join(".").metadata()?;
    let children = fs::read_dir(dir)?.take(most.saturating_add(1));
    Ok(Some(children.collect::<io::Result<Vec<_>>>()?).filter(|all| all.len() <= most))
}

fn read(path: &Path, expected: u64, most: u64) -> io::Result<Vec<u8>> {
    // It may have become a link or a pipe since its `stat`.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    file.take(most.saturating_add(1)).read_to_end(&mut bytes).map(|_| bytes)
}

/// A digest that is never 0 and, unlike the standard hasher's, the same in every release.
fn mix(words: [u64; 4]) -> u64 {
    let stir = |sum: u64, word: u64| {
        let product = (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    words.into_iter().fold(1, stir).max(1)
}
