//! Bringing a copy's changes into the workspace that it was made from, and taking them out again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::WorkingCopy;
use super::duplicate::remove_tree;
use super::three_way::{Conflict, join};
use crate::Error;
use crate::tree::Name;
use crate::version::{Version, obstacle};

/// Each merge has a numbered directory. It holds the touched files `before` and `after` it, their
/// versions in the copy, which are the base of the next merge, and the list of their names.
const APPLIED: &str = "applied";
const BEFORE: &str = "before";
const AFTER: &str = "after";
const TAKEN: &str = "taken";
const NAMES: &str = "names.json";
/// It is there once all files are written.
const DONE: &str = "done";
const MOST_IGNORED_NAMED: usize = 5;

/// A three-way merge that is planned. It displays as a list, and [`apply`](Self::apply) carries
/// it out. Git's index and branches are left alone.
#[must_use = "no file changes until the merge is applied"]
pub struct Merge {
    target: PathBuf,
    /// The directory of this merge or, for an undo, of the one that it takes back.
    record: PathBuf,
    is_undo: bool,
    items: BTreeMap<Name, Item>,
    ignored: Vec<Name>,
}

struct Item {
    ours: Version,
    theirs: Version,
    /// `None` leaves the path as it is.
    goal: Option<Version>,
    is_joined: bool,
    conflict: Option<&'static str>,
}

impl Merge {
    /// Plans to bring over what has changed in `copy` since it was made or last merged.
    pub fn of(copy: &WorkingCopy) -> Result<Self, Error> {
        let (mut merge, earlier) = Self::begin(copy)?;
        let (changed, ignored) = copy.changes()?;
        let mut bases: BTreeMap<Name, PathBuf> =
            changed.into_iter().map(|name| (name, copy.base())).collect();
        for record in &earlier {
            bases.extend(names(record)?.into_iter().map(|name| (name, record.join(TAKEN))));
        }
        for (name, base) in bases {
            merge.add(&name, &base, copy.version(name.path())?)?;
        }
        merge.ignored = ignored;
        Ok(merge.with_obstacles())
    }

    /// Plans to take back the latest merge of `copy`. What was changed since is kept.
    pub fn undo(copy: &WorkingCopy) -> Result<Self, Error> {
        let (mut merge, mut earlier) = Self::begin(copy)?;
        let record = earlier.pop().ok_or(Error::NotApplied)?;
        for name in names(&record)? {
            let before = Version::read(&record.join(BEFORE), name.path())?;
            merge.add(&name, &record.join(AFTER), before)?;
        }
        Ok(Self { record, is_undo: true, ..merge }.with_obstacles())
    }

    /// An empty merge, and those that stand. One that was cut off is taken back first.
    fn begin(copy: &WorkingCopy) -> Result<(Self, Vec<PathBuf>), Error> {
        let target = copy.manifest.original.path().to_owned();
        fs::read_dir(&target).map_err(Error::at(&target))?;
        let numbered = |number: usize| copy.dir.join(APPLIED).join(number.to_string());
        let earlier: Vec<_> = (1..).map(numbered).take_while(|it| it.join(DONE).exists()).collect();
        let (record, (items, ignored)) = (numbered(earlier.len() + 1), Default::default());
        let merge = Self { target, record, is_undo: false, items, ignored };
        merge.roll_back()?;
        Ok((merge, earlier))
    }

    fn add(&mut self, name: &Name, base: &Path, theirs: Version) -> Result<(), Error> {
        let base = Version::read(base, name.path())?;
        if base != theirs {
            let ours = Version::read(&self.target, name.path())?;
            let (goal, conflict) = match join(&base, &ours, &theirs) {
                Ok(joined) => (Some(joined), None),
                Err(Conflict { why, marked }) => (marked, Some(why)),
            };
            let item = Item { is_joined: ours != base, ours, theirs, goal, conflict };
            self.items.insert(name.clone(), item);
        }
        Ok(())
    }

    /// Finds each file whose place is taken by a directory, or whose directory's by a file.
    fn with_obstacles(mut self) -> Self {
        let is_deleted = |(_, item): &(&Name, &Item)| item.goal == Some(Version::Absent);
        let deleted: BTreeSet<PathBuf> = self
            .items
            .iter()
            .filter(is_deleted)
            .map(|(it, _)| self.target.join(it.path()))
            .collect();
        for (name, item) in &mut self.items {
            let path = self.target.join(name.path());
            let is_blocked = match obstacle(&self.target, name.path()) {
                Some(file) => !deleted.contains(&self.target.join(file)),
                None => item.ours == Version::Absent && holds_more(&path, &deleted),
            };
            if is_blocked && !deleted.contains(&path) {
                item.goal = None;
                item.conflict = Some("something else is in its place here");
            }
        }
        self
    }

    /// The directory whose files it changes.
    pub fn workspace(&self) -> &Path {
        &self.target
    }

    /// How many paths it changes.
    pub fn changed(&self) -> usize {
        self.writes().count()
    }

    /// The paths that both sides changed in ways that can't be joined.
    pub fn conflicts(&self) -> impl Iterator<Item = &Path> {
        self.items.iter().filter(|(_, item)| item.conflict.is_some()).map(|(name, _)| name.path())
    }

    /// Changes the files, all of them or none, unless there are conflicts.
    pub fn apply(&self) -> Result<(), Error> {
        match self.conflicts().count() {
            0 => self.apply_with_markers(),
            count => Err(Error::Conflicts(count)),
        }
    }

    /// Changes the files in spite of conflicts. Text gets both versions between markers, and any
    /// other path in conflict stays as it is.
    pub fn apply_with_markers(&self) -> Result<(), Error> {
        let done = self.record.join(DONE);
        if self.is_undo {
            // One that is cut off can be repeated, since what is back already is no change.
            self.write()?;
            let forgotten = self.record.with_file_name("undone");
            let _ = remove_tree(&forgotten);
            let removed =
                fs::rename(&self.record, &forgotten).and_then(|()| remove_tree(&forgotten));
            return removed.map_err(Error::at(&self.record));
        } else if self.changed() == 0 {
            return Ok(());
        }
        let written = self.save().and_then(|()| self.write());
        let written = written.and_then(|()| fs::write(&done, "").map_err(Error::at(&done)));
        written.or_else(|error| self.roll_back().and(Err(error)))
    }

    fn writes(&self) -> impl Iterator<Item = (&Path, &Version, &Version)> {
        self.items.iter().filter_map(|(name, Item { ours, goal, .. })| {
            Some((name.path(), ours, goal.as_ref().filter(|goal| *goal != ours)?))
        })
    }

    fn write(&self) -> Result<(), Error> {
        for (name, ours, _) in self.writes() {
            if Version::read(&self.target, name)? != *ours {
                return Err(Error::ChangedMeanwhile(name.into()));
            }
        }
        write_all(&self.target, self.writes().map(|(name, _, goal)| (name, goal)).collect())
    }

    /// Puts on disk all that an undo needs, before any file is touched.
    fn save(&self) -> Result<(), Error> {
        let mut names = vec![];
        for (name, item) in &self.items {
            let Some(goal) = &item.goal else { continue };
            for (side, version) in [(BEFORE, &item.ours), (AFTER, goal), (TAKEN, &item.theirs)] {
                version.write(&self.record.join(side), name.path())?;
            }
            names.push(name);
        }
        let bytes = serde_json::to_vec(&names).unwrap_or_default();
        Version::File { mode: 0o600, bytes }.write(&self.record, NAMES.as_ref())
    }

    /// Takes back what a merge that did not finish has written, and forgets it.
    fn roll_back(&self) -> Result<(), Error> {
        let Self { record, target, .. } = self;
        let (names, mut back) =
            (if record.join(NAMES).exists() { names(record)? } else { vec![] }, vec![]);
        for name in names.iter().map(Name::path) {
            if Version::read(target, name)? == Version::read(&record.join(AFTER), name)? {
                back.push((name, Version::read(&record.join(BEFORE), name)?));
            }
        }
        write_all(target, back.iter().map(|(name, version)| (*name, version)).collect())?;
        let _ = fs::remove_file(record.join(NAMES));
        if record.exists() { remove_tree(record).map_err(Error::at(record)) } else { Ok(()) }
    }
}

fn names(record: &Path) -> Result<Vec<Name>, Error> {
    let path = record.join(NAMES);
    let json = fs::read(&path).map_err(Error::at(&path))?;
    serde_json::from_slice(&json).map_err(|why| Error::Damaged(record.into(), why.to_string()))
}

/// Deletions go first, since they may clear the way.
fn write_all(root: &Path, mut versions: Vec<(&Path, &Version)>) -> Result<(), Error> {
    versions.sort_by_key(|(_, version)| **version != Version::Absent);
    versions.into_iter().try_for_each(|(name, version)| version.write(root, name))
}

/// Whether anything but directories and the `deleted` files is at or below `path`.
fn holds_more(path: &Path, deleted: &BTreeSet<PathBuf>) -> bool {
    match path.symlink_metadata() {
        Ok(is) if is.is_dir() => {
            let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.any(|entry| holds_more(&entry.path(), deleted))
        }
        found => found.is_ok() && !deleted.contains(path),
    }
}

/// A line for each path. It is safe for a terminal.
impl fmt::Display for Merge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, Item { ours, goal, is_joined, conflict, .. }) in &self.items {
            match (conflict, ours, goal) {
                (Some(_), ..) if self.is_undo => writeln!(f, "conflict {name} (changed since)"),
                (Some(why), ..) => writeln!(f, "conflict {name} ({why})"),
                _ if goal.as_ref() == Some(ours) => Ok(()),
                (_, Version::Absent, _) => writeln!(f, "add      {name}"),
                (_, _, Some(Version::Absent)) => writeln!(f, "delete   {name}"),
                _ if *is_joined => writeln!(f, "merge    {name}"),
                _ => writeln!(f, "change   {name}"),
            }?;
        }
        for name in self.ignored.iter().take(MOST_IGNORED_NAMED) {
            writeln!(f, "skip     {name} (ignored or generated)")?;
        }
        match self.ignored.len().saturating_sub(MOST_IGNORED_NAMED) {
            0 => Ok(()),
            more => writeln!(f, "skip     {more} more ignored files"),
        }
    }
}
