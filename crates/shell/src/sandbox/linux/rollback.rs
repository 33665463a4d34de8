//! Guards by taking a change back, where a mount would get in the way of ordinary work.
//!
//! A mount needs its path to exist, keeps `rm -rf` from removing a clone, and keeps `git switch`
//! from updating a tracked file. So these paths are compared after each command instead. What a
//! command put there is renamed, not deleted, since it might be the user's own edit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::git_config::{settings, unsafe_keys};
use super::git_program::Git;
use super::policy::resolve;

const SET_ASIDE: &str = "blocked";
/// How far a file's times can lag the clock.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// A longer file is compared by its start, and can't be brought back.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    File { bytes: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Other,
}

/// All but the directories at and below a path.
type Files = BTreeMap<PathBuf, Entry>;

fn read_tree(path: &Path, files: &mut Files) {
    let Ok(is) = path.symlink_metadata() else { return };
    if path.extension().is_some_and(|it| it == SET_ASIDE || it == "sample") {
        return;
    }
    if is.is_dir() {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        return entries.for_each(|entry| read_tree(&entry.path(), files));
    }
    let file = || {
        let mut bytes = vec![];
        File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(Entry::File { bytes, mode: is.mode() & 0o777 })
    };
    let entry = if is.is_file() { file() } else { path.read_link().map(Entry::Link) };
    files.insert(path.into(), entry.unwrap_or(Entry::Other));
}

/// A command could lead us out of the writable trees with a symlink.
fn is_direct(path: &Path) -> bool {
    path.parent().is_some_and(|parent| resolve(parent) == parent)
}

fn snapshot(path: &Path) -> Files {
    let mut files = Files::new();
    if path.symlink_metadata().is_ok() && is_direct(path) {
        read_tree(path, &mut files);
    }
    files
}

/// Renames `path`, and returns its new name.
fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let name = |count: u32| match count {
        1 => path.with_added_extension(SET_ASIDE),
        _ => path.with_added_extension(format!("{count}.{SET_ASIDE}")),
    };
    let free = (1..).map(name).find(|it| it.symlink_metadata().is_err()).unwrap_or_default();
    fs::rename(path, &free).map(|()| free)
}

/// Puts `old` back at `path`, and says what became of the change.
pub(super) fn take_back(path: &Path, old: Option<&Entry>) -> String {
    let undo = || {
        if !is_direct(path) {
            return Err(io::Error::other("a symlink is in the way"));
        }
        let kept = path.symlink_metadata().is_ok().then(|| set_aside(path)).transpose()?;
        old.and(path.parent()).map_or(Ok(()), fs::create_dir_all)?;
        match old {
            Some(Entry::File { bytes, mode }) if bytes.len() as u64 <= MAX_BYTES => {
                OpenOptions::new()
                    .write(true)
                    .create_new(true)
                    .mode(*mode)
                    .open(path)?
                    .write_all(bytes)?;
            }
            Some(Entry::Link(target)) => symlink(target, path)?,
            Some(_) => return Err(io::Error::other("there is no copy of it")),
            None => {}
        }
        Ok(kept)
    };
    let path = path.display();
    match undo() {
        Ok(Some(kept)) => {
            format!("The sandbox took back the change to {path}, and kept it as {}", kept.display())
        }
        Ok(None) => format!("The sandbox put {path} back"),
        Err(why) => {
            format!("The sandbox could not take back the change to {path} ({why}); tell the user")
        }
    }
}

/// A hook, a directory of them, or a config file, of a repository that has no mounts over them.
pub(super) struct GitPath {
    path: PathBuf,
    files: Files,
}

impl GitPath {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { files: snapshot(&path), path }
    }

    /// For a repository that was found late: what has changed since `start` is a command's work.
    pub(super) fn as_it_was(path: PathBuf, start: SystemTime) -> Self {
        let mut found = Self::new(path);
        let changed = |is: fs::Metadata| {
            UNIX_EPOCH + Duration::new(is.ctime() as u64, is.ctime_nsec() as u32)
        };
        found.files.retain(|path, _| {
            path.symlink_metadata().is_ok_and(|is| changed(is) + CLOCK_TICK < start)
        });
        found
    }

    /// Undoes what would run a program. Removing such things is no harm.
    pub(super) fn enforce(&mut self, git: &Git, writable: &[PathBuf]) -> Vec<String> {
        let mut undone = vec![];
        let is_config = self.path.file_stem() == Some(OsStr::new("config"));
        let now = snapshot(&self.path);
        for (path, entry) in now.iter().filter(|(path, it)| self.files.get(*path) != Some(it)) {
            let old = self.files.get(path);
            match entry {
                Entry::File { bytes, .. } if is_config && bytes.len() as u64 <= MAX_BYTES => {
                    undone.extend(reset_unsafe_keys(git, path, old, bytes, writable));
                }
                _ => undone.push(take_back(path, old) + ": git would run it outside the sandbox."),
            }
        }
        self.files = if undone.is_empty() { now } else { snapshot(&self.path) };
        undone
    }
}

fn reset_unsafe_keys(
    git: &Git,
    path: &Path,
    old: Option<&Entry>,
    new: &[u8],
    writable: &[PathBuf],
) -> Option<String> {
    let before = match old {
        Some(Entry::File { bytes, .. }) => settings(git, bytes).unwrap_or_default(),
        _ => vec![],
    };
    let keys = unsafe_keys(&before, &settings(git, new)?, path.parent()?, writable);
    let config = |args: &[&str]| {
        let file = ["config".as_ref(), "--file".as_ref(), path.as_os_str()];
        git.output(Path::new("/"), file.into_iter().chain(args.iter().map(OsStr::new)), b"")
            .is_some()
    };
    let reset = |key: &String| {
        let mut earlier = before.iter().filter(|(other, _)| other == key);
        config(&["--unset-all", "--", key])
            && earlier.all(|(_, value)| config(&["--add", "--", key, value]))
    };
    let done = match keys.iter().all(reset) {
        _ if keys.is_empty() => return None,
        true => format!("The sandbox took {} out of {}", keys.join(", "), path.display()),
        false => take_back(path, old),
    };
    Some(done + ": it would run a program outside the sandbox.")
}

/// A directory that only git may change, and only to what was committed by someone else.
pub(super) struct Versioned {
    path: PathBuf,
    files: Files,
    existed: bool,
    /// The commits that references pointed to before the first command.
    tips: Vec<String>,
    /// States that were replaced, to which `git stash pop` may return.
    earlier: Vec<(PathBuf, Entry)>,
}

impl Versioned {
    /// `None` if it exists and no branch tracks it, since a mount then guards it better.
    pub(super) fn new(git: &Git, path: &Path) -> Option<Self> {
        let tips = git.output(path.parent()?, ["rev-list", "--no-walk", "--all"], b"");
        let tips =
            String::from_utf8_lossy(&tips.unwrap_or_default()).lines().map(Into::into).collect();
        let mut it =
            Self { path: path.into(), files: Files::new(), existed: false, tips, earlier: vec![] };
        it.refresh();
        (!it.existed || path.symlink_metadata().ok()?.is_dir() && it.was_tracked(git, path))
            .then_some(it)
    }

    /// Accepts what the user has done between two commands.
    pub(super) fn refresh(&mut self) {
        self.files = snapshot(&self.path);
        self.existed = self.path.symlink_metadata().is_ok();
    }

    pub(super) fn enforce(&mut self, git: &Git) -> Vec<String> {
        let now = snapshot(&self.path);
        let gone = self.files.keys().filter(|path| !now.contains_key(*path));
        let changed = now.iter().filter(|(path, it)| self.files.get(*path) != Some(it));
        let changed = changed.map(|(path, _)| path).chain(gone).cloned();
        let (accepted, mut refused): (Vec<_>, Vec<_>) =
            changed.partition(|path| self.is_from_git(git, path, now.get(path)));
        if !self.existed && accepted.is_empty() && self.path.symlink_metadata().is_ok() {
            refused = vec![self.path.clone()];
        }
        self.earlier.extend(accepted.iter().filter_map(|it| self.files.remove_entry(it)));
        let why = ": only the user changes Windlass's own settings.";
        let undone =
            refused.iter().map(|path| take_back(path, self.files.get(path)) + why).collect();
        self.refresh();
        undone
    }

    fn is_from_git(&self, git: &Git, path: &Path, entry: Option<&Entry>) -> bool {
        if self.earlier.iter().any(|(other, state)| other == path && Some(state) == entry) {
            return true;
        }
        let Some(name) = self.name(path) else { return false };
        let committed = self.ask(git, &["cat-file", "blob", &format!("HEAD:{name}")], "");
        // Git may have converted the line endings.
        let bare = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|it| *it != b'\r'));
        let is_committed = match (entry, committed) {
            (Some(Entry::File { bytes, .. }), Some(blob)) => bare(bytes) == bare(&blob),
            (Some(Entry::Link(target)), Some(blob)) => {
                target.as_os_str().as_encoded_bytes() == blob
            }
            (None, None) => self.was_tracked(git, path),
            _ => false,
        };
        let old: String = self.tips.iter().map(|tip| format!("^{tip}\n")).collect();
        let own_commits = [
            "--literal-pathspecs",
            "rev-list",
            "-1",
            "--stdin",
            "HEAD",
            "--not",
            "--remotes",
            "--",
            &name,
        ];
        is_committed && self.ask(git, &own_commits, &old).is_some_and(|commits| commits.is_empty())
    }

    fn was_tracked(&self, git: &Git, path: &Path) -> bool {
        let Some(name) = self.name(path) else { return false };
        let objects: String = self.tips.iter().map(|tip| format!("{tip}:{name}\n")).collect();
        let kinds = self.ask(git, &["cat-file", "--batch-check=%(objecttype)"], &objects);
        String::from_utf8_lossy(&kinds.unwrap_or_default())
            .lines()
            .any(|it| it == "blob" || it == "tree")
    }

    /// `path` as git names it from the directory's parent.
    fn name(&self, path: &Path) -> Option<String> {
        Some(format!("./{}", path.strip_prefix(self.path.parent()?).ok()?.to_str()?))
    }

    fn ask(&self, git: &Git, args: &[&str], input: &str) -> Option<Vec<u8>> {
        git.output(self.path.parent()?, args, input.as_bytes())
    }
}
