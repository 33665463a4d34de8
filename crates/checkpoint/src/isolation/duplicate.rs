//! Listing a tree, and copying it so that the copy refers to itself and not to the original.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use windlass_runtime::StandIn;

use crate::coverage::{Coverage, is_cache};
use crate::tree::{Class, Name};
use crate::{Error, stat};

/// What a copy must leave free on the disk.
const SPARE_BYTES: u64 = 256 << 20;
/// No larger file of a virtual environment is a script or a list of paths.
const MOST_SCRIPT_BYTES: u64 = 64 << 10;

/// What a tree holds, each directory before its contents.
#[derive(Default)]
pub(super) struct Survey {
    entries: Vec<(Name, Metadata, Class)>,
    /// The directories that hold a `.git`, which is not listed.
    pub(super) repositories: Vec<Name>,
    unreadable: Vec<Name>,
    /// What was not taken, without what lies below it.
    pub(super) left_out: Vec<Name>,
}

impl Survey {
    /// All that a project needs, which leaves out caches. `tracked` lists a repository's files.
    pub(super) fn of_project(
        top: &Path,
        excluded: &[PathBuf],
        tracked: fn(&Path) -> Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let tracked: BTreeSet<PathBuf> = tracked(top).into_iter().collect();
        let holds_tracked = |dir: &Path| {
            tracked.range(dir.to_owned()..).next().is_some_and(|it| it.starts_with(dir))
        };
        let mut survey = Self::walk(top, true, |path, class| {
            !excluded.iter().any(|excluded| path == excluded)
                && (class != Class::Generated || !is_cache(path) || holds_tracked(path))
        })?;
        for (name, _, class) in &mut survey.entries {
            if tracked.contains(&top.join(name.path())) {
                *class = Class::Source;
            }
        }
        Ok(survey)
    }

    /// All but what is generated.
    pub(super) fn of_sources(top: &Path) -> Result<Self, Error> {
        Self::walk(top, true, |_, class| class != Class::Generated)
    }

    pub(super) fn whole(top: &Path) -> Result<Self, Error> {
        Self::walk(top, false, |_, _| true)
    }

    fn walk(
        top: &Path,
        classifies: bool,
        takes: impl Fn(&Path, Class) -> bool,
    ) -> Result<Self, Error> {
        fs::read_dir(top).map_err(Error::at(top))?;
        let mut survey = Self::default();
        let mut dirs = vec![(Name::default(), classifies.then(|| Coverage::of_project(top)))];
        while let Some((dir, coverage)) = dirs.pop() {
            let Ok(entries) = fs::read_dir(top.join(dir.path())) else {
                survey.unreadable.push(dir);
                continue;
            };
            for entry in entries.flatten() {
                let (path, name) = (entry.path(), dir.join(&entry.file_name()));
                let Ok(is) = entry.metadata() else { continue };
                if entry.file_name() == ".git" {
                    survey.repositories.push(dir.clone());
                    continue;
                }
                let of = if is.is_dir() { Coverage::of_dir } else { Coverage::of_file };
                let own = coverage.as_ref().map(|coverage| of(coverage, &path));
                let class = own.as_ref().map_or(Class::Source, |own| own.class);
                if (is.is_dir() || is.is_file() || is.is_symlink()) && takes(&path, class) {
                    dirs.extend(is.is_dir().then(|| (name.clone(), own)));
                    survey.entries.push((name, is, class));
                } else {
                    survey.left_out.push(name);
                }
            }
        }
        Ok(survey)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Name> {
        self.files(Class::Source)
    }

    pub(super) fn ignored(&self) -> impl Iterator<Item = &Name> {
        self.files(Class::Ignored)
    }

    fn files(&self, wanted: Class) -> impl Iterator<Item = &Name> {
        let files =
            self.entries.iter().filter(move |(_, is, class)| *class == wanted && !is.is_dir());
        files.map(|(name, ..)| name)
    }

    /// Fails unless the disk of `dir` can take a base and a copy to work on.
    pub(super) fn check_room(&self, dir: &Path) -> Result<(), Error> {
        let size = |(_, is, class): &(Name, Metadata, Class)| {
            is.len().saturating_mul(if *class == Class::Source { 2 } else { 1 })
        };
        let needed = self.entries.iter().map(size).fold(0, u64::saturating_add);
        let free = rustix::fs::statvfs(dir).map_or(u64::MAX, |it| it.f_bavail * it.f_frsize);
        match needed > free.saturating_sub(SPARE_BYTES) {
            true => Err(Error::NoRoom { dir: dir.into(), needed: needed >> 20, free: free >> 20 }),
            false => Ok(()),
        }
    }

    /// Saves a project in `to`, which nobody will change, and gives what could not be read. Of
    /// dependencies and large data, a second name is enough.
    pub(super) fn save(&self, from: &Path, to: &Path) -> Result<Vec<Name>, Error> {
        let mut unreadable = self.unreadable.clone();
        self.each(from, to, |name, is, class, old, new| {
            let is_bulk =
                class == Class::Generated || class == Class::Ignored && is.len() > 1 << 20;
            if is.is_symlink() {
                return symlink(retargeted(from, name.path(), old.read_link()?), new);
            } else if is_bulk && fs::hard_link(old, new).is_ok() {
                return Ok(());
            }
            match stat::open(old) {
                Ok(file) => return copy_file(file, is, new),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(_) => unreadable.push(name.clone()),
            }
            Ok(())
        })?;
        Ok(unreadable)
    }

    /// Gives each file a second name in `to`.
    pub(super) fn link(&self, from: &Path, to: &Path) -> Result<(), Error> {
        self.each(from, to, |_, is, _, old, new| {
            fs::hard_link(old, new).or_else(|_| copy_entry(old, is, new))
        })
    }

    /// Copies the files. Python's virtual environments name the project by its path, in scripts and
    /// in editable installs, so there `original` becomes `to`.
    pub(super) fn copy(&self, from: &Path, to: &Path, original: &Path) -> Result<(), Error> {
        let configs = self.entries.iter().filter(|(name, ..)| name.file_name() == b"pyvenv.cfg");
        let environments: Vec<Name> = configs.map(|(name, ..)| name.parent()).collect();
        let names_paths = |name: &Name| {
            let file = name.file_name();
            let is_list = file.starts_with(b"__editable__")
                || [&b".pth"[..], b".egg-link"].iter().any(|end| file.ends_with(end));
            environments.iter().filter(|dir| !dir.bytes().is_empty()).any(|dir| {
                name.is_within(dir) && is_list || name.parent().path() == dir.path().join("bin")
            })
        };
        self.each(from, to, |name, is, _, old, new| {
            let is_script = is.is_file() && is.len() <= MOST_SCRIPT_BYTES && names_paths(name);
            let text = is_script.then(|| fs::read_to_string(old).ok()).flatten();
            let Some(text) = text else { return copy_entry(old, is, new) };
            fs::write(new, StandIn::new(original, to).text(&text))?;
            fs::set_permissions(new, is.permissions())
        })
    }

    /// Makes the directories, and has `put` make all else.
    fn each(
        &self,
        from: &Path,
        to: &Path,
        mut put: impl FnMut(&Name, &Metadata, Class, &Path, &Path) -> io::Result<()>,
    ) -> Result<(), Error> {
        fs::create_dir_all(to).map_err(Error::at(to))?;
        self.entries.iter().try_for_each(|(name, is, class)| {
            let (old, new) = (from.join(name.path()), to.join(name.path()));
            let mode = Permissions::from_mode(stat::mode(is) & 0o777 | 0o700);
            let made = match is.is_dir() {
                true => fs::create_dir_all(&new).and_then(|()| fs::set_permissions(&new, mode)),
                false => put(name, is, *class, &old, &new),
            };
            made.map_err(Error::at(&new))
        })
    }
}

fn copy_entry(old: &Path, is: &Metadata, new: &Path) -> io::Result<()> {
    match is.is_symlink() {
        true => symlink(old.read_link()?, new),
        false => copy_file(stat::open(old)?, is, new),
    }
}

/// Build tools go by times, so those are kept. Where the file system can, the blocks are shared.
fn copy_file(mut old: File, is: &Metadata, new: &Path) -> io::Result<()> {
    let mut new = File::create_new(new)?;
    io::copy(&mut old, &mut new)?;
    new.set_permissions(Permissions::from_mode(stat::mode(is) & 0o777))?;
    new.set_modified(is.modified()?)
}

/// The `target` of the link `name`, such that it means the same wherever `top` is copied to.
pub(super) fn retargeted(top: &Path, name: &Path, target: PathBuf) -> PathBuf {
    let dir = name.parent().unwrap_or(name);
    let mut whole = PathBuf::new();
    for part in top.join(dir).join(&target).components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
    }
    match whole.strip_prefix(top) {
        Ok(inside) if target.is_absolute() => {
            dir.iter().map(|_| Path::new("..")).chain([Path::new("."), inside]).collect()
        }
        Err(_) if target.is_relative() => whole,
        _ => target,
    }
}

/// Removes a tree, also where a command has made a directory read-only.
pub(super) fn remove_tree(dir: &Path) -> io::Result<()> {
    fs::remove_dir_all(dir).or_else(|_| {
        let mut dirs = vec![dir.to_owned()];
        while let Some(dir) = dirs.pop() {
            let _ = fs::set_permissions(&dir, Permissions::from_mode(0o700));
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|is| is.is_dir()));
            dirs.extend(inner.map(|entry| entry.path()));
        }
        fs::remove_dir_all(dir)
    })
}
