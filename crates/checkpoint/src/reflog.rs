//! Whether a commit was made since a step began, read from git's record of the moves of `HEAD`.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use windlass_core::text::{one_line, printable};

/// The record of the repository around `workspace`, which may be a linked worktree.
fn path(workspace: &Path) -> Option<PathBuf> {
    let top = workspace.ancestors().find(|dir| dir.join(".git").exists())?;
    let git = top.join(".git");
    let dir = match git.is_file() {
        true => top.join(fs::read_to_string(git).ok()?.strip_prefix("gitdir:")?.trim()),
        false => git,
    };
    Some(dir.join("logs/HEAD"))
}

pub(crate) fn len(workspace: &Path) -> u64 {
    path(workspace).and_then(|path| path.metadata().ok()).map_or(0, |meta| meta.len())
}

/// The commit that `HEAD` has moved to since the record had `len` bytes, and git's reason.
pub(crate) fn moved_since(workspace: &Path, len: u64) -> Option<String> {
    let (mut file, mut bytes) = (crate::stat::open(&path(workspace)?).ok()?, vec![]);
    file.seek(SeekFrom::Start(len)).ok()?;
    file.take(16 << 20).read_to_end(&mut bytes).ok()?;
    windlass_text::decode(&bytes, None).text.lines().rev().find_map(|line| {
        let (who, why) = line.split_once('\t')?;
        let mut commits = who.split(' ');
        let (old, new) = (commits.next()?, commits.next()?);
        let short = new.get(..7).filter(|_| old != new)?;
        Some(printable(&format!("{short} ({})", one_line(why, 72))))
    })
}
