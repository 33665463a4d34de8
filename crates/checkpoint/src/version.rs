//! What is at one path, held in memory, and putting it at another.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use crate::{Error, stat};

/// A directory, a pipe or a socket counts as absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Absent,
    Link(PathBuf),
    File { mode: u32, bytes: Vec<u8> },
}

impl Version {
    /// What is at `name` in `root`. No link is followed.
    pub(crate) fn read(root: &Path, name: &Path) -> Result<Self, Error> {
        let path = root.join(name);
        let read = || match path.symlink_metadata() {
            _ if obstacle(root, name).is_some() => Ok(Self::Absent),
            Ok(is) if is.is_symlink() => path.read_link().map(Self::Link),
            Ok(is) if is.is_file() => {
                let mut bytes = vec![];
                stat::open(&path)?.read_to_end(&mut bytes)?;
                Ok(Self::File { mode: is.mode() & 0o777, bytes })
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(Self::Absent),
        };
        read().map_err(Error::at(&path))
    }

    /// Puts it at `name` in `root` in one move, and never through a link. A deletion takes along
    /// the directories that it empties.
    pub(crate) fn write(&self, root: &Path, name: &Path) -> Result<(), Error> {
        let path = root.join(name);
        let draft = path.with_file_name(".windlass-draft.tmp");
        let write = || {
            let is_dir = path.symlink_metadata().is_ok_and(|is| is.is_dir());
            match (self, obstacle(root, name)) {
                (Self::Absent, Some(_)) => return Ok(()),
                (Self::Absent, None) => return if is_dir { Ok(()) } else { delete(root, name) },
                (_, Some(_)) => return Err(ErrorKind::NotADirectory.into()),
                _ if is_dir => remove_empty(&path)?,
                _ => fs::create_dir_all(path.parent().unwrap_or(root))?,
            }
            let _ = fs::remove_file(&draft);
            let moved = self.create(&draft, &path).and_then(|()| fs::rename(&draft, &path));
            moved.inspect_err(|_| drop(fs::remove_file(&draft)))
        };
        write().map_err(Error::at(&path))
    }

    fn create(&self, draft: &Path, replaced: &Path) -> io::Result<()> {
        match self {
            Self::Absent => Ok(()),
            Self::Link(target) => symlink(target, draft),
            Self::File { mode, bytes } => {
                let mut file =
                    OpenOptions::new().write(true).create_new(true).mode(0o600).open(draft)?;
                file.write_all(bytes)?;
                if let Ok(old) = replaced.symlink_metadata() {
                    // Only root can give a file away, and only root needs to.
                    let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
                }
                file.set_permissions(Permissions::from_mode(*mode))
            }
        }
    }
}

/// The file or link that stands where `name` needs a directory.
pub(crate) fn obstacle<'a>(root: &Path, name: &'a Path) -> Option<&'a Path> {
    let is_no_dir = |dir: &&Path| root.join(dir).symlink_metadata().is_ok_and(|is| !is.is_dir());
    name.ancestors().skip(1).filter(is_no_dir).last()
}

fn delete(root: &Path, name: &Path) -> io::Result<()> {
    match fs::remove_file(root.join(name)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut dirs = name.ancestors().skip(1).filter(|dir| dir.file_name().is_some());
    let _ = dirs.try_for_each(|dir| fs::remove_dir(root.join(dir)));
    Ok(())
}

/// Removes a tree that holds nothing but directories.
fn remove_empty(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty(&entry.path())?;
        }
    }
    fs::remove_dir(dir)
}
