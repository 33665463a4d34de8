//! Opening without hanging, replacing without tearing, and locking. All platform code is here.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

/// The mode of a new file, before the umask.
pub(crate) const ORDINARY: u32 = 0o666;
/// The mode of a new file that is for this user alone.
pub(crate) const PRIVATE: u32 = 0o600;
const LOCK_TRIES: u32 = 2000;
const LOCK_WAIT: Duration = Duration::from_millis(10);

/// Opens a regular file. A pipe or a device is refused unopened, as opening one can have effects.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    match fs::metadata(path)? {
        found if found.is_file() => open_regular(path),
        found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "it is a pipe, socket or device")),
    }
}

/// Opens what was just seen to be a regular file, without blocking if it no longer is.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// At most the first `limit` bytes of a regular file.
pub(crate) fn head(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// All of a regular file, unless it has more than `limit` bytes.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let bytes = head(path, limit + 1)?;
    if bytes.len() > limit {
        let why = format!("it is over {} MiB", limit >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, why));
    }
    Ok(bytes)
}

/// Gives `path` these bytes, wholly or not at all. A file that exists keeps its mode and owner.
pub(crate) fn replace(path: &Path, bytes: &[u8], new_mode: u32) -> io::Result<()> {
    replace_if(path, bytes, new_mode, || true).map(drop)
}

/// As [`replace`], if it is still `wanted` when all is ready. Says whether it was.
pub(crate) fn replace_if(
    path: &Path,
    bytes: &[u8],
    new_mode: u32,
    wanted: impl FnOnce() -> bool,
) -> io::Result<bool> {
    let dir = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let old = fs::metadata(path).ok();
    old.iter().try_for_each(check_writable)?;
    fs::create_dir_all(dir)?;
    let mode = Permissions::from_mode(if old.is_some() { PRIVATE } else { new_mode });
    // Checkpoints know a draft by this form of name, and leave it out.
    let mut draft = tempfile::Builder::new()
        .prefix(".windlass-")
        .suffix(".tmp")
        .permissions(mode)
        .tempfile_in(dir)?;
    draft.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        // Only root may give a file away, and for anyone else it is usually theirs already.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_data()?;
    if !wanted() {
        return Ok(false);
    }
    draft.persist(path)?;
    Ok(true)
}

/// Removes the file at `path`, if that is still `wanted`. Says whether it was.
pub(crate) fn remove_if(path: &Path, wanted: impl FnOnce() -> bool) -> io::Result<bool> {
    check_writable(&fs::metadata(path)?)?;
    if wanted() { fs::remove_file(path).map(|()| true) } else { Ok(false) }
}

/// A rename would succeed, but the mode says that somebody wants this file left alone.
fn check_writable(file: &fs::Metadata) -> io::Result<()> {
    match file.permissions().readonly() {
        true => Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only")),
        false => Ok(()),
    }
}

pub(crate) fn make_parents(path: &Path) -> io::Result<()> {
    match path.parent().map(fs::create_dir_all) {
        Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => {
            Err(ErrorKind::NotADirectory.into())
        }
        made => made.unwrap_or(Ok(())),
    }
}

/// Writes a small record of a run's own.
pub(crate) fn note(path: &Path, text: &str) -> io::Result<()> {
    make_parents(path).and_then(|()| fs::write(path, text))
}

/// Keeps every other run and sub-agent from changing `path` until the result is dropped.
///
/// The lock is on the directory, which outlasts a rename and needs no file of ours in it.
pub(crate) fn lock_beside(path: &Path) -> io::Result<Option<File>> {
    let dir = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let dir = rustix::fs::open(dir, flags, Mode::empty()).map_err(io::Error::from);
    match dir.and_then(|dir| wait_for_lock(dir.into())) {
        Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::NotFound) => {
            Err(error)
        }
        // Some network file systems lock no directory. There, only the last comparison protects.
        locked => Ok(locked.ok()),
    }
}

/// Makes `dir`, for this user alone, and keeps other writers out of it until the result is dropped.
pub(crate) fn lock(dir: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    wait_for_lock(File::options().append(true).create(true).open(dir.join(".lock"))?)
}

fn wait_for_lock(file: File) -> io::Result<File> {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_WAIT),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, "another process keeps it locked"))
}
