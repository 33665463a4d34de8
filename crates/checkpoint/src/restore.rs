//! Carries out a rewind on the files, or takes a half-done one back.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{
    DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink,
};
use std::path::{Path, PathBuf};

use crate::blob::{Blob, BlobReader, digest_of};
use crate::log::Intent;
use crate::stat;
use crate::tree::{Name, Node, Tree};

/// The path that could not be restored, and why.
pub(crate) type Failure = (PathBuf, io::Error);

/// One path's way from what it is to what it should be.
struct Operation<'a> {
    name: &'a Name,
    now: Node,
    goal: Node,
}

pub(crate) struct Restorer<'a> {
    workspace: &'a Path,
    blobs: BlobReader,
    /// The modes that directories get at the end. Until then they must be writable.
    modes: BTreeMap<PathBuf, u32>,
    /// Whether to leave a path where someone has since put something in the way.
    is_lenient: bool,
}

impl<'a> Restorer<'a> {
    pub(crate) fn new(workspace: &'a Path, packs: &Path) -> Self {
        Self { workspace, blobs: BlobReader::new(packs), modes: BTreeMap::new(), is_lenient: false }
    }

    /// Takes the files from `tree` to the intent's goal.
    pub(crate) fn carry_out(self, intent: &Intent, tree: &Tree) -> Result<(), Failure> {
        let moves = intent.moves.iter().map(|(from, to)| (from, to)).collect();
        self.run(operations(intent, tree), moves)
    }

    /// Takes them back to `tree` from wherever that stopped. A path that is neither as it was nor
    /// as the rewind would leave it is someone else's work, and stays.
    pub(crate) fn roll_back(mut self, intent: &Intent, tree: &Tree) -> Result<(), Failure> {
        self.is_lenient = true;
        let is_made = |(from, to): &&(Name, Name)| {
            let there = self.real_path(to).and_then(|path| path.symlink_metadata().ok());
            there.zip(tree.0.get(from)).is_some_and(|(there, moved)| there.ino() == moved.inode)
        };
        let (made, unmade): (Vec<_>, Vec<_>) = intent.moves.iter().partition(is_made);
        let filled = Ends::new(made.iter().map(|(_, to)| to));
        let untouched = Ends::new(unmade.iter().map(|(from, _)| from));
        let mut back = vec![];
        for Operation { name, now: before, goal } in operations(intent, tree) {
            for blob in [&before, &goal].into_iter().filter_map(Node::blob) {
                if let Some(path) = self.real_path(name) {
                    let _ = fs::remove_file(temporary(&path, blob));
                }
            }
            let now = [&goal, &Node::Absent]
                .into_iter()
                .find(|node| filled.hold(name) || self.holds(name, node));
            if let Some(now) = now.filter(|now| **now != before && !untouched.hold(name)) {
                back.push(Operation { name, now: now.clone(), goal: before });
            }
        }
        self.run(back, made.into_iter().map(|(from, to)| (to, from)).collect())
    }

    fn run(
        mut self,
        operations: Vec<Operation>,
        moves: Vec<(&Name, &Name)>,
    ) -> Result<(), Failure> {
        // A move needs the directories above both its ends.
        let emptied: HashSet<Name> = moves.iter().flat_map(|(from, _)| from.ancestors()).collect();
        let filled: HashSet<Name> = moves.iter().flat_map(|(_, to)| to.ancestors()).collect();
        let mut work = || {
            for is_after_moves in [false, true] {
                for op in
                    operations.iter().rev().filter(|op| emptied.contains(op.name) == is_after_moves)
                {
                    self.attempt(op.name, |this| this.clear(op))?;
                }
                for op in operations.iter().filter(|op| filled.contains(op.name) != is_after_moves)
                {
                    self.attempt(op.name, |this| this.put(op))?;
                }
                for (from, to) in moves.iter().filter(|_| !is_after_moves) {
                    self.attempt(to, |this| this.rename(from, to))?;
                }
            }
            Ok(())
        };
        let outcome = work();
        // The deepest first, since a mode may shut us out.
        let modes = self.modes.into_iter().rev().map(|(dir, mode)| {
            fs::set_permissions(&dir, Permissions::from_mode(mode)).map_err(|error| (dir, error))
        });
        modes.fold(outcome, Result::and)
    }

    fn attempt(
        &mut self,
        name: &Name,
        act: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> Result<(), Failure> {
        use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory};
        let in_the_way = [AlreadyExists, DirectoryNotEmpty, IsADirectory, NotADirectory];
        match act(self) {
            Err(error) if self.is_lenient && in_the_way.contains(&error.kind()) => Ok(()),
            outcome => outcome.map_err(|error| (name.path().to_owned(), error)),
        }
    }

    /// The whole path of `name`, if all above it is a directory and no link.
    fn real_path(&self, name: &Name) -> Option<PathBuf> {
        let is_dir = |dir: Name| {
            self.workspace.join(dir.path()).symlink_metadata().is_ok_and(|meta| meta.is_dir())
        };
        name.ancestors().all(is_dir).then(|| self.workspace.join(name.path()))
    }

    /// Whether `node` is at `name` now. A directory's mode does not count, as it is set last.
    fn holds(&self, name: &Name, node: &Node) -> bool {
        let found =
            self.real_path(name).and_then(|path| Some((path.symlink_metadata().ok()?, path)));
        let Some((meta, path)) = found else { return *node == Node::Absent };
        match node {
            Node::Absent | Node::Uncovered(..) => false,
            Node::Dir(_) | Node::ClosedDir(_) => meta.is_dir(),
            Node::Link(target) => fs::read_link(path).is_ok_and(|now| Name::of(&now) == *target),
            Node::File(mode, blob) => {
                (meta.is_file(), stat::mode(&meta), meta.len()) == (true, *mode, blob.size())
                    && stat::open(&path).and_then(digest_of).is_ok_and(|now| now == blob.digest)
            }
        }
    }

    /// The whole path of `name`, in a directory that can be written to.
    fn reach(&mut self, name: &Name) -> io::Result<PathBuf> {
        let path = self.real_path(name).ok_or(io::ErrorKind::NotADirectory)?;
        let dir = path.parent().unwrap_or(self.workspace).to_owned();
        let mode = stat::mode(&dir.metadata()?);
        if mode & 0o700 != 0o700 {
            fs::set_permissions(&dir, Permissions::from_mode(mode | 0o700))?;
            self.modes.entry(dir).or_insert(mode);
        }
        Ok(path)
    }

    /// Removes what is in the way. A file that gives way to a file is replaced in one move instead.
    fn clear(&mut self, Operation { name, now, goal }: &Operation) -> io::Result<()> {
        match (now, goal) {
            (Node::Absent, _) | (Node::File(..) | Node::Link(_), Node::File(..)) => Ok(()),
            _ if now.is_dir() && goal.is_dir() => Ok(()),
            _ if now.is_dir() => {
                let path = self.reach(name)?;
                fs::remove_dir(&path)?;
                self.modes.remove(&path);
                Ok(())
            }
            _ => fs::remove_file(self.reach(name)?),
        }
    }

    fn put(&mut self, Operation { name, now, goal }: &Operation) -> io::Result<()> {
        match goal {
            Node::Absent | Node::Uncovered(..) => Ok(()),
            Node::Link(target) => symlink(target.path(), self.reach(name)?),
            Node::Dir(mode) | Node::ClosedDir(mode) => {
                let path = self.reach(name)?;
                if !now.is_dir() {
                    DirBuilder::new().mode(0o700).create(&path)?;
                }
                self.modes.insert(path, *mode);
                Ok(())
            }
            Node::File(mode, blob) => {
                let path = self.reach(name)?;
                let temporary = temporary(&path, blob);
                let replaced = self.replace(&path, &temporary, blob, *mode);
                replaced.inspect_err(|_| drop(fs::remove_file(&temporary)))
            }
        }
    }

    /// A rename leaves either the old file or the new one, and follows no link.
    fn replace(&mut self, path: &Path, temporary: &Path, blob: &Blob, mode: u32) -> io::Result<()> {
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(temporary)?;
        self.blobs.copy(blob, &mut file)?;
        if let Ok(old) = path.symlink_metadata() {
            // Only root can give a file away, and only root needs to.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        fs::rename(temporary, path)
    }

    fn rename(&mut self, from: &Name, to: &Name) -> io::Result<()> {
        let (from, to) = (self.reach(from)?, self.reach(to)?);
        match to.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        }
    }
}

/// One end of each of some moves.
struct Ends<'a>(HashSet<&'a [u8]>);

impl<'a> Ends<'a> {
    fn new(ends: impl Iterator<Item = &'a Name>) -> Self {
        Self(ends.map(Name::bytes).collect())
    }

    fn hold(&self, name: &Name) -> bool {
        name.upwards().any(|dir| self.0.contains(dir))
    }
}

/// What must be done besides the intent's moves, with each directory before all that it holds. A
/// move's target is cleared before it, and its source is filled after it.
fn operations<'a>(intent: &'a Intent, tree: &Tree) -> Vec<Operation<'a>> {
    let sources = Ends::new(intent.moves.iter().map(|(from, _)| from));
    let targets = Ends::new(intent.moves.iter().map(|(_, to)| to));
    let operations = intent.goal.iter().map(|(name, goal)| Operation {
        name,
        now: if sources.hold(name) { Node::Absent } else { tree.at(name) },
        goal: if targets.hold(name) { Node::Absent } else { goal.node.clone() },
    });
    operations.filter(|operation| operation.now != operation.goal).collect()
}

/// Where a file is written before it takes its place. A later process can tell the name.
fn temporary(path: &Path, blob: &Blob) -> PathBuf {
    path.with_file_name(format!(".windlass-{:016x}.tmp", blob.digest[0]))
}
