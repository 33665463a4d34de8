//! A copy of a workspace for a run to work in, and what it has changed there.
//!
//! Its directory holds `base`, the files as they were; `work`, where the run changes them;
//! `applied`, what [`Merge`] needs to undo itself; and `copy.json`, which is written last.

mod duplicate;
mod merge;
mod three_way;
mod worktree;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use self::duplicate::{Survey, remove_tree, retargeted};
pub use self::merge::Merge;
use crate::stat::Moment;
use crate::tree::Name;
use crate::version::Version;
use crate::{Error, losses};

const MANIFEST: &str = "copy.json";
const FORMAT: u32 = 1;
/// A directory with more entries than this is no project's own.
const MOST_NEIGHBOURS: usize = 200;

/// A copy of a workspace, with its uncommitted and ignored files. In git it is a worktree.
#[derive(Clone, Debug)]
pub struct WorkingCopy {
    dir: PathBuf,
    manifest: Manifest,
    /// Where the copy of `manifest.original` is.
    top: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// What was copied: the workspace, or the repository that tracks it.
    original: Name,
    /// The same, unless that is itself a copy.
    stands_for: Name,
    /// The way from there to the workspace.
    workspace: Name,
    repositories: Vec<Name>,
    /// The files in `base` that are neither ignored nor generated.
    sources: BTreeSet<Name>,
    unreadable: Vec<Name>,
    made: SystemTime,
}

impl WorkingCopy {
    /// The copy in `dir`, if a whole one is there.
    pub fn open(dir: &Path) -> Result<Option<Self>, Error> {
        let path = dir.join(MANIFEST);
        if !path.exists() {
            return Ok(None);
        }
        let json = fs::read(&path).map_err(Error::at(&path))?;
        let manifest: Manifest = serde_json::from_slice(&json)
            .map_err(|why| Error::Damaged(dir.into(), why.to_string()))?;
        if manifest.version > FORMAT {
            return Err(Error::TooNew(dir.into(), manifest.version));
        }
        Ok(Some(Self::at(dir.canonicalize().map_err(Error::at(dir))?, manifest)))
    }

    /// Copies `workspace` into `dir`, but for the `excluded` paths. This blocks.
    pub fn create(dir: &Path, workspace: &Path, excluded: &[PathBuf]) -> Result<Self, Error> {
        let original = worktree::top_of(workspace);
        let inside = workspace.strip_prefix(&original).unwrap_or(Path::new(""));
        Self::of(dir, &original, &original, inside, excluded)
    }

    /// A copy of this copy as it is now, whose changes merge into this one.
    pub fn nested(&self, dir: &Path) -> Result<Self, Error> {
        Self::of(dir, &self.top, self.stands_for(), self.manifest.workspace.path(), &[])
    }

    /// Another copy of the same start. Of what has happened here, it has only the changes that a
    /// [`Merge`] would bring, and none to a path that `keeps` holds for. Those are absolute, and in
    /// this copy.
    pub fn clean(&self, dir: &Path, keeps: impl Fn(&Path) -> bool) -> Result<Self, Error> {
        Self::build(dir, |dir| {
            let base = self.base();
            Survey::whole(&base)?.link(&base, &dir.join("base"))?;
            let copy = Self::at(dir, self.manifest.clone()).filled()?;
            let mut changes = self.changes()?.0;
            changes.retain(|name| !keeps(&self.top.join(name.path())));
            // A file may take the place of a directory, and the other way round.
            for name in changes.iter().map(Name::path) {
                Version::Absent.write(&copy.top, name)?;
            }
            for name in changes.iter().map(Name::path) {
                self.version(name)?.write(&copy.top, name)?;
            }
            Ok(copy)
        })
    }

    /// Deletes the copy in `dir`, whole or not, and takes it off git's list of worktrees.
    pub fn remove(dir: &Path) -> Result<(), Error> {
        let Ok(dir) = dir.canonicalize() else { return Ok(()) };
        // What is left of it after a kill must not pass for a copy.
        let _ = fs::remove_file(dir.join(MANIFEST));
        worktree::forget(&dir);
        remove_tree(&dir).map_err(Error::at(&dir))
    }

    /// Its own directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The copy of the workspace.
    pub fn workspace(&self) -> PathBuf {
        self.top.join(self.manifest.workspace.path()).components().collect()
    }

    /// The user's directory that was copied: the workspace, or the repository that tracks it.
    pub fn stands_for(&self) -> &Path {
        self.manifest.stands_for.path()
    }

    /// The copy of that.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// What could not be read, and so is not in the copy.
    pub fn unreadable(&self) -> impl Iterator<Item = &Path> {
        self.manifest.unreadable.iter().map(Name::path)
    }

    /// The parts of the user's repository that work in the copy must leave alone.
    pub fn shared_with_git(&self) -> Vec<PathBuf> {
        worktree::shared(&self.dir)
    }

    fn at(dir: PathBuf, manifest: Manifest) -> Self {
        // Some tools take a project's name from its directory.
        let name = manifest.original.path().file_name().unwrap_or("root".as_ref());
        Self { top: dir.join("work").join(name), dir, manifest }
    }

    fn base(&self) -> PathBuf {
        self.dir.join("base")
    }

    fn of(
        dir: &Path,
        original: &Path,
        stands_for: &Path,
        workspace: &Path,
        excluded: &[PathBuf],
    ) -> Result<Self, Error> {
        Self::build(dir, |dir| {
            let survey = Survey::of_project(original, excluded, worktree::tracked)?;
            survey.check_room(&dir)?;
            let unreadable = survey.save(original, &dir.join("base"))?;
            let manifest = Manifest {
                version: FORMAT,
                original: Name::of(original),
                stands_for: Name::of(stands_for),
                workspace: Name::of(workspace),
                sources: survey.sources().cloned().collect(),
                repositories: survey.repositories,
                unreadable,
                made: SystemTime::now(),
            };
            Self::at(dir, manifest).filled()
        })
    }

    /// Has `make` fill an empty `dir`. The copy appears whole or not at all.
    fn build(dir: &Path, make: impl FnOnce(PathBuf) -> Result<Self, Error>) -> Result<Self, Error> {
        Self::remove(dir)?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        let finish = |copy: Self| {
            let bytes = serde_json::to_vec(&copy.manifest).unwrap_or_default();
            Version::File { mode: 0o600, bytes }.write(&copy.dir, MANIFEST.as_ref())?;
            Ok(copy)
        };
        let real = made.and_then(|()| dir.canonicalize()).map_err(Error::at(dir));
        real.and_then(make).and_then(finish).inspect_err(|_| drop(Self::remove(dir)))
    }

    /// Makes the files to work on, from `base`.
    fn filled(mut self) -> Result<Self, Error> {
        let (original, base) = (self.manifest.original.path(), self.base());
        for name in self.manifest.repositories.iter().map(Name::path) {
            let is_top = name.as_os_str().is_empty();
            worktree::add(&self.dir, &original.join(name), &self.top.join(name), is_top)?;
        }
        Survey::whole(&base)?.copy(&base, &self.top, original)?;
        // A project may build with `../library`.
        let beside = self.stands_for().parent().and_then(|dir| fs::read_dir(dir).ok());
        let beside: Vec<_> = beside.into_iter().flatten().flatten().collect();
        for entry in beside.iter().filter(|_| beside.len() <= MOST_NEIGHBOURS) {
            if entry.file_name() != ".git" {
                let _ = symlink(entry.path(), self.top.with_file_name(entry.file_name()));
            }
        }
        self.manifest.made = SystemTime::now();
        Ok(self)
    }

    /// What is at `name`, as it must be anywhere else: a link does not lead back into this copy.
    fn version(&self, name: &Path) -> Result<Version, Error> {
        Ok(match Version::read(&self.top, name)? {
            Version::Link(to) if to.is_absolute() => Version::Link(retargeted(&self.top, name, to)),
            version => version,
        })
    }

    /// The source files that differ from `base`, and the ignored files and generated trees that
    /// were made or written.
    fn changes(&self) -> Result<(Vec<Name>, Vec<Name>), Error> {
        let (base, survey) = (self.base(), Survey::of_sources(&self.top)?);
        let is_untouched = |name: &Name| {
            let [old, new] = [&base, &self.top].map(|dir| dir.join(name.path()).symlink_metadata());
            old.ok().zip(new.ok()).is_some_and(|(old, new)| {
                (old.len(), old.modified().ok()) == (new.len(), new.modified().ok())
                    && Moment::changed(&new).latest < self.manifest.made
            })
        };
        let (known, mut changed) = (&self.manifest.sources, vec![]);
        let names: BTreeSet<&Name> = known.iter().chain(survey.sources()).collect();
        for name in names.into_iter().filter(|name| !is_untouched(name)) {
            if Version::read(&base, name.path())? != Version::read(&self.top, name.path())? {
                changed.push(name.clone());
            }
        }
        let mut ignored: Vec<Name> = survey.ignored().cloned().collect();
        ignored.retain(|name| {
            let [old, new] = [&base, &self.top].map(|dir| dir.join(name.path()).symlink_metadata());
            let look = |is: fs::Metadata| (is.len(), is.is_file().then(|| is.modified().ok()));
            !known.contains(name) && old.ok().map(look) != new.ok().map(look)
        });
        let deadline = Instant::now() + losses::SEARCH_TIME;
        ignored.extend(survey.left_out.into_iter().filter(|dir| {
            losses::written(&self.top.join(dir.path()), self.manifest.made, deadline).is_some()
        }));
        Ok((changed, ignored))
    }
}
