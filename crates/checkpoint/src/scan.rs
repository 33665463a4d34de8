//! One walk over the workspace, which finds and saves what differs from the last snapshot.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use crate::Error;
use crate::coverage::{Coverage, Priority};
use crate::packs::Packs;
use crate::scope::Scope;
use crate::stat::{self, LOOK, Moment};
use crate::tree::{Class, Entry, Gap, Name, Node, Tree};
use crate::watcher::Watcher;

/// Files over this size wait until the small ones of every part are saved.
const LARGE_FILE: u64 = 4 << 20;
/// The mode of the empty directory that the sandbox puts where a protected path does not exist.
const PLACEHOLDER_MODE: u32 = 0o1750;

/// A path that is not as it was.
pub(crate) struct Difference {
    pub(crate) name: Name,
    pub(crate) entry: Entry,
    pub(crate) when: Moment,
    pub(crate) created: Option<Moment>,
    /// Whether it is a file with other hard links.
    pub(crate) is_shared: bool,
}

pub(crate) struct Scan<'a> {
    pub(crate) workspace: &'a Path,
    pub(crate) scope: &'a Scope,
    pub(crate) last: &'a Tree,
    /// How many of its entries lie directly in each directory.
    pub(crate) sizes: &'a HashMap<Name, isize>,
    /// Files that an earlier run saved.
    pub(crate) adopted: &'a Tree,
    /// Paths that are saved wherever they lie and whatever their size, with those above them.
    pub(crate) pinned: &'a HashSet<Name>,
    /// The only directories that may have changed, if that is known.
    pub(crate) dirty: Option<HashSet<Name>>,
    pub(crate) packs: &'a mut Packs,
    pub(crate) watcher: &'a mut Watcher,
    pub(crate) cancel: &'a AtomicBool,
}

/// A path that is yet to be looked at.
struct Visit {
    path: PathBuf,
    name: Name,
    meta: Metadata,
    /// A time before its `stat`.
    now: SystemTime,
    coverage: Coverage,
    /// When a directory above it was moved into place, which leaves its own times as they were.
    moved: Moment,
}

/// A scan under way.
struct Walk<'a> {
    scan: Scan<'a>,
    started: Instant,
    bytes: u64,
    entries: usize,
    /// Large files last, then by priority, then in the order of their finding.
    queue: BTreeMap<(bool, Priority, usize), Visit>,
    queued: usize,
    /// When each path that was met last changed, or `None` for a directory that was passed over.
    seen: HashMap<Name, Option<Moment>>,
    differences: Vec<Difference>,
}

impl Scan<'_> {
    /// Walks breadth first, so that a bound costs the deepest files.
    pub(crate) fn run(self) -> Result<Vec<Difference>, Error> {
        if self.dirty.as_ref().is_some_and(HashSet::is_empty) {
            return Ok(vec![]);
        }
        let (root, last) = (self.workspace, self.last);
        let (entries, capacity) =
            if self.dirty.is_some() { (last.0.len(), 0) } else { (0, last.0.len()) };
        let mut walk = Walk {
            scan: self,
            started: Instant::now(),
            bytes: 0,
            entries,
            queue: BTreeMap::new(),
            queued: 0,
            seen: HashMap::with_capacity(capacity),
            differences: vec![],
        };
        walk.top(root)?;
        while let Some((_, visit)) = walk.queue.pop_first() {
            if visit.meta.is_dir() { walk.dir(visit) } else { walk.file(&visit) }?;
        }
        let Walk { scan, seen, mut differences, entries, .. } = walk;
        scan.watcher.end_walk(entries);
        // If the directories that were listed still hold all that they held, nothing is gone.
        let listed = seen.iter().filter(|(_, when)| when.is_some());
        let held: isize = listed.filter_map(|(name, _)| scan.sizes.get(name)).sum();
        let kept = || seen.keys().filter(|name| last.0.contains_key(*name)).count();
        if scan.dirty.is_some() && held == kept() as isize {
            return Ok(differences);
        }
        for name in last.0.keys() {
            let mut above = name.upwards().chain([&[][..]]).enumerate();
            let nearest = above.find_map(|(height, dir)| Some((height, *seen.get(dir)?)));
            if let Some((1.., Some(when))) = nearest {
                let (name, entry) = (name.clone(), Entry::unchecked(Node::Absent, Class::Source));
                differences.push(Difference { name, entry, when, created: None, is_shared: false });
            }
        }
        Ok(differences)
    }
}

impl Walk<'_> {
    fn top(&mut self, root: &Path) -> Result<(), Error> {
        let (path, name, now) = (root.to_owned(), Name::default(), SystemTime::now());
        self.scan.watcher.add(root, &name, self.entries);
        let meta = root.metadata().map_err(Error::at(root))?;
        let children = list(root, self.scan.scope.bounds.entries).map_err(Error::at(root))?;
        let children = children.ok_or_else(|| Error::TooManyFiles(path.clone()))?;
        self.seen.insert(name.clone(), Some(Moment::changed(&meta)));
        let coverage = Coverage::of_project(root);
        self.children(&Visit { path, name, meta, now, coverage, moved: Moment::NEVER }, children)
    }

    fn dir(&mut self, mut dir: Visit) -> Result<(), Error> {
        let last = self.scan.last.0.get(&dir.name);
        self.scan.watcher.add(&dir.path, &dir.name, self.entries);
        let (node, children) = self.enter(&dir);
        let stamp = match last {
            _ if node.is_dir() => 1 + children.len() as u64,
            Some(last) if last.node == node && last.stamp > 0 => last.stamp,
            _ => 1 + count(&dir.path, self.scan.scope.bounds.entries),
        };
        self.found(&dir, node, stamp);
        if last.is_none_or(|last| last.inode != dir.meta.ino()) {
            dir.moved = dir.moved.max(Moment::changed(&dir.meta));
        }
        self.children(&dir, children)
    }

    fn children(&mut self, dir: &Visit, children: Vec<DirEntry>) -> Result<(), Error> {
        for child in children {
            if self.scan.cancel.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            let now = SystemTime::now();
            let Ok(meta) = child.metadata() else { continue };
            let last_part = child.file_name();
            let (name, path) = (dir.name.join(&last_part), dir.path.join(last_part));
            self.entries +=
                usize::from(self.scan.dirty.is_none() || !self.scan.last.0.contains_key(&name));
            if meta.is_dir() && self.is_untouched(&name, &meta) {
                self.seen.insert(name, None);
                continue;
            }
            let excluded = &self.scan.scope.excluded;
            let is_excluded = excluded.iter().any(|out| out.path().as_os_str() == path.as_os_str())
                || (meta.is_dir() && stat::mode(&meta) == PLACEHOLDER_MODE && count(&path, 1) == 0)
                || (meta.is_file() && is_draft(&name));
            let coverage = match meta.is_dir() && !is_excluded {
                true => dir.coverage.of_dir(&path),
                false => dir.coverage.of_file(&path),
            };
            let is_large = !meta.is_dir() && meta.len() > LARGE_FILE;
            let visit = Visit { path, name, meta, now, coverage, moved: dir.moved };
            if is_excluded {
                self.found(&visit, Node::Uncovered(Gap::Excluded, 0), 0);
            } else if is_large || visit.meta.is_dir() {
                self.queued += 1;
                self.queue.insert((is_large, visit.coverage.priority, self.queued), visit);
            } else {
                self.file(&visit)?;
            }
        }
        Ok(())
    }

    /// Whether this is the directory that was watched, and nothing has happened at or below it.
    fn is_untouched(&self, name: &Name, meta: &Metadata) -> bool {
        let is_same = |last: &Entry| {
            let is_whole = last.is_dir() && !matches!(last.node, Node::ClosedDir(_));
            is_whole && last.inode == meta.ino()
        };
        self.scan.dirty.as_ref().is_some_and(|dirty| !dirty.contains(name))
            && self.scan.last.0.get(name).is_some_and(is_same)
    }

    fn found(&mut self, Visit { name, meta, coverage, moved, .. }: &Visit, node: Node, stamp: u64) {
        let entry = Entry { node, stamp, inode: meta.ino(), class: coverage.class };
        let when = Moment::changed(meta).max(*moved);
        self.seen.insert(name.clone(), Some(when));
        if self.scan.last.0.get(name) != Some(&entry) {
            let (created, is_shared) = (Moment::created(meta), meta.is_file() && meta.nlink() > 1);
            self.differences.push(Difference {
                name: name.clone(),
                entry,
                when,
                created,
                is_shared,
            });
        }
    }

    fn is_overdue(&self) -> bool {
        self.started.elapsed() >= self.scan.scope.bounds.time
    }

    /// Lists a directory whole or not at all. What was once listed stays so, and the edge that a
    /// bound drew stays where it fell, so that one snapshot can be compared with the next.
    fn enter(&self, dir: &Visit) -> (Node, Vec<DirEntry>) {
        let (most, mode) = (self.scan.scope.bounds.entries, stat::mode(&dir.meta));
        let left_out = |gap| (Node::Uncovered(gap, stat::look(&dir.meta)), vec![]);
        let last = self.scan.last.0.get(&dir.name).map(|entry| &entry.node);
        let (room, gap) = match dir.coverage.most_entries() {
            _ if last.is_some_and(Node::is_dir) || self.scan.pinned.contains(&dir.name) => {
                (most, Gap::Bound)
            }
            None => return left_out(Gap::Ignored),
            _ if last.and_then(Node::gap) == Some(Gap::Bound) => return left_out(Gap::Bound),
            _ if self.is_overdue() || self.entries >= most => return left_out(Gap::Bound),
            Some(few) if few < most - self.entries => (few, Gap::Ignored),
            Some(_) => (most - self.entries, Gap::Bound),
        };
        match list(&dir.path, room) {
            Ok(Some(children)) => (Node::Dir(mode), children),
            Ok(None) => left_out(gap),
            Err(_) => (Node::ClosedDir(mode), vec![]),
        }
    }

    /// Anything but a directory.
    fn file(&mut self, visit: &Visit) -> Result<(), Error> {
        let Visit { name, meta, now, .. } = visit;
        let (last, stamp) = (self.scan.last.0.get(name), stat::stamp(meta));
        let node = match last.or_else(|| self.scan.adopted.0.get(name)) {
            Some(same) if same.stamp == stamp => match same.node {
                Node::File(_, blob) => Node::File(stat::mode(meta), blob),
                _ => same.node.clone(),
            },
            _ => self.save(visit, last).map_err(Error::at(self.scan.packs.dir()))?,
        };
        let stamp = match node.gap() {
            Some(_) => 0,
            // A second write within the same tick of the clock would leave the `stat` as it is.
            None if Moment::changed(meta).latest >= *now => stamp & LOOK,
            None => stamp,
        };
        self.found(visit, node, stamp);
        Ok(())
    }

    fn save(&mut self, visit: &Visit, last: Option<&Entry>) -> io::Result<Node> {
        let Visit { path, name, meta, coverage, .. } = visit;
        let (look, mode, len) = (stat::look(meta), stat::mode(meta), meta.len());
        if !meta.is_file() && !meta.is_symlink() {
            return Ok(Node::Uncovered(Gap::Special, 0));
        }
        // Git never changes a pack, so a hard link keeps a history of any size.
        let is_pack = coverage.class == Class::Git && path.extension() == Some("pack".as_ref());
        let earlier = last.or_else(|| self.scan.adopted.0.get(name)).filter(|_| is_pack);
        let linked = earlier.and_then(|earlier| earlier.node.blob());
        if let Some(blob) = linked.filter(|blob| self.scan.packs.is_link(blob, meta)) {
            return Ok(Node::File(mode, *blob));
        }
        let was = last.map(|entry| &entry.node);
        let blob = match self.reason_not_to_save(visit, was.filter(|_| !is_pack)) {
            Some(gap) if is_pack => {
                let file = stat::open(path).ok();
                file.and_then(|file| self.scan.packs.link(path, &file, len)).ok_or(gap)
            }
            Some(gap) => Err(gap),
            None if meta.is_symlink() => match fs::read_link(path) {
                Ok(target) => return Ok(Node::Link(Name::of(&target))),
                Err(_) => Err(Gap::Unreadable),
            },
            None => {
                self.bytes += len;
                let saved = stat::open(path)
                    .ok()
                    .map(|file| self.scan.packs.save(&file, len, self.scan.cancel));
                // If only its mode shuts us out, what it holds is already saved.
                let same = last.filter(|last| last.stamp & LOOK == look & LOOK);
                let old = same.and_then(|same| same.node.blob().copied());
                saved.transpose()?.flatten().or(old).ok_or(Gap::Unreadable)
            }
        };
        Ok(blob.map_or_else(|gap| Node::Uncovered(gap, look), |blob| Node::File(mode, blob)))
    }

    /// What was once saved stays so, or a new line in `.gitignore` would put it out of reach.
    fn reason_not_to_save(&self, visit: &Visit, was: Option<&Node>) -> Option<Gap> {
        let (bounds, len) = (self.scan.scope.bounds, visit.meta.len());
        let was_saved = matches!(was, Some(Node::File(..) | Node::Link(_)));
        let saved_bytes = was.and_then(Node::blob).map_or(0, |blob| blob.size());
        if self.scan.pinned.contains(&visit.name) {
            None
        } else if !was_saved && !visit.coverage.takes(len) {
            Some(Gap::Ignored)
        } else if visit.meta.is_symlink() {
            None
        } else if len > bounds.file_bytes.max(saved_bytes) {
            Some(Gap::TooBig)
        } else {
            let is_beyond = was == Some(&Node::Uncovered(Gap::Bound, stat::look(&visit.meta)))
                || (self.bytes + len > bounds.bytes && len > saved_bytes)
                || (was.is_none() && self.is_overdue());
            is_beyond.then_some(Gap::Bound)
        }
    }
}

/// Whether a file tool or a rewind, perhaps of another run, is about to rename this into place.
fn is_draft(name: &Name) -> bool {
    name.file_name().starts_with(b".windlass-") && name.file_name().ends_with(b".tmp")
}

/// All entries of `dir`, or `None` if there are more than `most`.
fn list(dir: &Path, most: usize) -> io::Result<Option<Vec<DirEntry>>> {
    // Without the right to search it, its files would all seem to be gone.
    dir.join(".").metadata()?;
    let children = fs::read_dir(dir)?.take(most.saturating_add(1));
    Ok(Some(children.collect::<io::Result<Vec<_>>>()?).filter(|all| all.len() <= most))
}

fn count(dir: &Path, most: usize) -> u64 {
    fs::read_dir(dir).map_or(0, |children| children.take(most).count() as u64)
}
