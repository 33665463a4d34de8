//! Carries out a rewind's plan on the files.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::plan::{Item, Plan};
use crate::recorder::Recorder;
use crate::tree::{Name, Node};

pub(crate) fn carry_out(plan: &Plan, recorder: &Recorder) -> Result<(), Error> {
    let mut restorer = Restorer { recorder, modes: BTreeMap::new() };
    let items = || plan.iter().filter(|(_, item)| !item.is_kept());
    let outcome = (items().rev())
        .try_for_each(|(name, item)| restorer.at(name, item, Restorer::clear))
        .and_then(|()| items().try_for_each(|(name, item)| restorer.at(name, item, Restorer::put)));
    // The deepest first, since a mode may shut us out.
    let modes = restorer.modes.into_iter().rev().map(|(dir, mode)| {
        fs::set_permissions(&dir, Permissions::from_mode(mode))
            .map_err(|e| Error::Unfinished(dir, e))
    });
    modes.fold(outcome, Result::and)
}

struct Restorer<'a> {
    recorder: &'a Recorder,
    /// The modes that directories get at the end. Until then they must be writable.
    modes: BTreeMap<PathBuf, u32>,
}

impl Restorer<'_> {
    fn at(
        &mut self,
        name: &Name,
        item: &Item,
        act: fn(&mut Self, &Name, &Item) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.recorder.log.touch();
        act(self, name, item).map_err(|error| Error::Unfinished(name.path().to_owned(), error))
    }

    /// The whole path of `name`, once all above it is known to be a directory and no link.
    fn reach(&mut self, name: &Name) -> io::Result<(PathBuf, PathBuf)> {
        let workspace = &self.recorder.log.workspace;
        for dir in name.ancestors() {
            if !workspace.join(dir.path()).symlink_metadata()?.is_dir() {
                return Err(io::Error::other(format!("{dir} is no longer a directory")));
            }
        }
        let path = workspace.join(name.path());
        let dir = path.parent().unwrap_or(workspace).to_owned();
        let mode = dir.metadata()?.mode() & 0o7777;
        if mode & 0o700 != 0o700 {
            fs::set_permissions(&dir, Permissions::from_mode(mode | 0o700))?;
            self.modes.entry(dir.clone()).or_insert(mode);
        }
        Ok((dir, path))
    }

    /// Removes what is in the way. A file that gives way to a file is replaced in one move instead.
    fn clear(&mut self, name: &Name, Item { now, goal, .. }: &Item) -> io::Result<()> {
        match (now, goal) {
            (Node::Absent, _) | (Node::File(..) | Node::Link(_), Node::File(..)) => Ok(()),
            _ if now.is_dir() && goal.is_dir() => Ok(()),
            _ if now.is_dir() => {
                let (_, path) = self.reach(name)?;
                self.modes.remove(&path);
                fs::remove_dir(path)
            }
            _ => fs::remove_file(self.reach(name)?.1),
        }
    }

    fn put(&mut self, name: &Name, Item { now, goal, .. }: &Item) -> io::Result<()> {
        match goal {
            Node::Absent | Node::Uncovered(..) => Ok(()),
            Node::Link(target) => symlink(target.path(), self.reach(name)?.1),
            Node::Dir(mode) | Node::ClosedDir(mode) => {
                let (_, path) = self.reach(name)?;
                if !now.is_dir() {
                    DirBuilder::new().mode(0o700).create(&path)?;
                }
                self.modes.insert(path, *mode);
                Ok(())
            }
            Node::File(mode, blob) => {
                let (dir, path) = self.reach(name)?;
                let bytes = blob.read(&self.recorder.dir).map_err(io::Error::other)?;
                replace(&dir, &path, &bytes, *mode)
            }
        }
    }
}

/// A rename leaves either the old file or the new one, and follows no link.
fn replace(dir: &Path, path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = tempfile::Builder::new().prefix(".windlass-").tempfile_in(dir)?;
    file.write_all(bytes)?;
    if let Ok(old) = path.symlink_metadata() {
        // Only root can give a file away, and only root needs to.
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
    }
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
