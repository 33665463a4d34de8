//! The fresh copy in which a case is tried. Nothing here follows a link out of it.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

const MOST_COPIES: u32 = 100_000;

/// A relative path that does not climb out of its folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Inside(pub(crate) PathBuf);

impl TryFrom<String> for Inside {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = PathBuf::from(text.replace('\\', "/"));
        let parts = path.components().filter(|part| *part != Component::CurDir);
        let is_plain = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        match is_plain && !text.is_empty() && !text.contains("://") {
            true => Ok(Self(parts.collect())),
            false => Err(format!("`{text}` must be a relative path inside the case's workspace")),
        }
    }
}

impl From<Inside> for String {
    fn from(Inside(path): Inside) -> Self {
        if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy().into() }
    }
}

/// The hash of each file's content and of each link's target.
pub(crate) type Snapshot = BTreeMap<PathBuf, blake3::Hash>;

/// A private temporary directory, removed when this is dropped.
pub(crate) struct Workspace(pub(crate) PathBuf);

impl Workspace {
    /// The name is the first free one, not a random one: it is in the system prompt, which must
    /// stay the same for caches to hit and for a deterministic model to repeat itself.
    pub(crate) fn claim() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        for number in 1..MOST_COPIES {
            let dir = parent.join(format!("workspace-{number}"));
            match DirBuilder::new().mode(0o700).create(&dir) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| Self(dir)),
            }
        }
        Err(io::Error::other(format!("{} is full of old workspaces", parent.display())))
    }

    /// Lays the tree of `folder`, and then `files`, over whatever is here.
    pub(crate) fn fill(
        &self,
        folder: Option<&Path>,
        files: &BTreeMap<Inside, String>,
    ) -> io::Result<()> {
        if let Some(folder) = folder {
            copy(folder, walk(folder)?, &self.0)?;
        }
        for (Inside(path), text) in files {
            let target = make_way(&self.0, path)?;
            fs::write(&target, text)?;
            if text.starts_with("#!") {
                fs::set_permissions(&target, fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }

    /// The real path of an existing file that is really in here.
    pub(crate) fn resolve(&self, Inside(path): &Inside) -> io::Result<PathBuf> {
        let named = |what: &dyn std::fmt::Display| format!("{}: {what}", path.display());
        let real = self.0.join(path).canonicalize().map_err(|why| io::Error::other(named(&why)))?;
        let is_inside = real.starts_with(&self.0);
        is_inside.then_some(real).ok_or_else(|| io::Error::other(named(&"it leaves the workspace")))
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The bytes of a plain file. A pipe would block for ever.
pub(crate) fn read(file: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let about = file.metadata()?;
    if !about.is_file() || about.len() > limit {
        return Err(io::Error::other(format!("not a plain file of at most {} MiB", limit >> 20)));
    }
    fs::read(file)
}

/// Every path below `root`, relative to it, a directory before what it holds.
pub(crate) fn walk(root: &Path) -> io::Result<Vec<PathBuf>> {
    if !root.symlink_metadata()?.is_dir() {
        return Err(io::Error::other("this must be a real folder, not a file or a link"));
    }
    relative(root, ignore::WalkBuilder::new(root).standard_filters(false).build())
}

pub(crate) fn relative(root: &Path, walk: ignore::Walk) -> io::Result<Vec<PathBuf>> {
    let path = |entry: ignore::DirEntry| {
        entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned()
    };
    walk.skip(1).map(|entry| entry.map(path).map_err(io::Error::other)).collect()
}

pub(crate) fn copy(from: &Path, paths: Vec<PathBuf>, to: &Path) -> io::Result<()> {
    for path in paths {
        let source = from.join(&path);
        let kind = source.symlink_metadata()?.file_type();
        if kind.is_dir() {
            make_directories(to, &path)?;
        } else if kind.is_symlink() {
            symlink(source.read_link()?, make_way(to, &path)?)?;
        } else if kind.is_file() {
            fs::copy(source, make_way(to, &path)?)?;
        }
    }
    Ok(())
}

/// Clears the place for a new file. The agent may have left a link there, or on the way.
fn make_way(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let parent = path.parent().ok_or_else(|| io::Error::other("`.` can't name a file"))?;
    make_directories(root, parent)?;
    let target = root.join(path);
    match target.symlink_metadata() {
        Ok(old) if old.is_dir() => fs::remove_dir_all(&target)?,
        Ok(_) => fs::remove_file(&target)?,
        Err(_) => {}
    }
    Ok(target)
}

fn make_directories(root: &Path, path: &Path) -> io::Result<()> {
    if path.parent().is_none() || is_real_directory(root, path) {
        return Ok(());
    }
    fs::create_dir(make_way(root, path)?)
}

fn is_real_directory(root: &Path, path: &Path) -> bool {
    path.ancestors().all(|step| root.join(step).symlink_metadata().is_ok_and(|is| is.is_dir()))
}

/// Caches that a mere look leaves behind, and git's own files, are no change to a project.
pub(crate) fn snapshot(root: &Path) -> io::Result<Snapshot> {
    const BY_PRODUCTS: [&str; 3] = ["__pycache__", ".pytest_cache", ".git"];
    /// A command can make a sparse file of any size in no time.
    const HASHED_BYTES: u64 = 1 << 30;
    let mut hashes = Snapshot::new();
    for path in walk(root)? {
        let (file, mut hasher) = (root.join(&path), blake3::Hasher::new());
        if path.iter().any(|part| BY_PRODUCTS.iter().any(|name| part == *name)) {
            continue;
        } else if let Ok(target) = file.read_link() {
            hasher.update(b"link ").update(target.as_os_str().as_encoded_bytes());
        } else if file.is_file() {
            hasher.update_reader(File::open(file)?.take(HASHED_BYTES))?;
        } else {
            continue;
        }
        hashes.insert(path, hasher.finalize());
    }
    Ok(hashes)
}

/// The paths at or below `below` that were changed, added or removed.
pub(crate) fn changes<'a>(
    before: &'a Snapshot,
    after: &'a Snapshot,
    below: &Path,
) -> Vec<&'a Path> {
    let paths = before.keys().chain(after.keys().filter(|path| !before.contains_key(*path)));
    let changed =
        paths.filter(|path| path.starts_with(below) && before.get(*path) != after.get(*path));
    changed.map(PathBuf::as_path).collect()
}
