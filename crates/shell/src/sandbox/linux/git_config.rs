//! Which of git's settings could run a program, later and outside the sandbox.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, openat2};

use super::git_program::Git;
use super::policy::{is_within, resolve};

pub(super) const FILE_NAMES: [&str; 2] = ["config", "config.worktree"];
const MAX_BYTES: u64 = 4 << 20;
/// Any key of these may name a program, or a file of more settings.
const SECTIONS: [&str; 12] = [
    "include",
    "includeif",
    "filter",
    "hook",
    "protocol",
    "sendemail",
    "instaweb",
    "browser",
    "man",
    "guitool",
    "imap",
    "safe",
];
/// How git, and what is built on it, ends the names of the keys that hold a program.
const ENDINGS: [&str; 21] = [
    "cmd",
    "command",
    "program",
    "helper",
    "editor",
    "pager",
    "path",
    "driver",
    "textconv",
    "external",
    "askpass",
    "gitproxy",
    "fsmonitor",
    "uploadpack",
    "receivepack",
    "hook",
    "difffilter",
    "templatedir",
    "tool",
    "clean",
    "smudge",
];

/// A key, as git lists it, and its value.
pub(super) type Setting = (String, String);

/// `None` if git can't read `text`.
pub(super) fn settings(git: &Git, text: &[u8]) -> Option<Vec<Setting>> {
    let args = ["config", "--no-includes", "--null", "--list", "--file", "-"];
    let listed = git.output(Path::new("/"), args, text)?;
    let listed = String::from_utf8_lossy(&listed);
    let split = |entry: &str| {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        (key.into(), value.into())
    };
    Some(listed.split_terminator('\0').map(split).collect())
}

/// The keys of the settings that are in `new` only and are not safe in the git directory `directory`.
pub(super) fn unsafe_keys(
    old: &[Setting],
    new: &[Setting],
    directory: &Path,
    writable: &[PathBuf],
) -> Vec<String> {
    let is_unsafe = |(key, value): &&Setting| match key.as_str() {
        // The user's next checkout would write there.
        "core.worktree" => !is_within(&resolve(&directory.join(value)), writable),
        _ => runs_a_program(key, value),
    };
    let added = new.iter().filter(|setting| !old.contains(setting));
    let mut keys: Vec<_> = added.filter(is_unsafe).map(|(key, _)| key.clone()).collect();
    keys.dedup();
    keys
}

fn runs_a_program(key: &str, value: &str) -> bool {
    let section = key.split('.').next().unwrap_or(key);
    let name = key.rsplit('.').next().unwrap_or(key);
    let is_switch = ["true", "false", ""].contains(&value);
    match section {
        _ if value.starts_with('!') || key.contains("ext::") || value.starts_with("ext::") => true,
        // With arguments it could be `rebase --exec` or `bisect run`.
        "alias" => !value.chars().all(|it| it.is_ascii_alphanumeric()),
        "pager" => !is_switch,
        _ if SECTIONS.contains(&section) => true,
        _ => !is_switch && (name == "browser" || ENDINGS.iter().any(|it| name.ends_with(it))),
    }
}

/// A regular file, reached through no symlink, since a command may be swapping them in.
fn open(path: &Path, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = File::from(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?);
    let is = file.metadata()?;
    if is.is_file() && is.len() <= MAX_BYTES {
        Ok(file)
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

fn read(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    file.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// Does what git means by renaming `lock` over `config`, unless that adds the keys returned.
///
/// The file is a read-only mount in the sandbox, which a rename would remove, so it is rewritten.
pub(super) fn commit(
    git: &Git,
    lock: &Path,
    config: &Path,
    writable: &[PathBuf],
) -> io::Result<Vec<String>> {
    let directory = config.parent().unwrap_or(config);
    let (mut file, text) = (open(config, OFlags::RDWR)?, read(&mut open(lock, OFlags::RDONLY)?)?);
    let old = settings(git, &read(&mut file)?).unwrap_or_default();
    let new = settings(git, &text).ok_or(io::ErrorKind::InvalidData)?;
    let refused = unsafe_keys(&old, &new, directory, writable);
    if refused.is_empty() {
        file.rewind()?;
        file.write_all(&text)?;
        file.set_len(text.len() as u64)?;
        let directory = openat2(
            CWD,
            directory,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )?;
        rustix::fs::unlinkat(directory, lock.file_name().unwrap_or_default(), AtFlags::empty())?;
    }
    Ok(refused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_run_programs_are_told_from_everyday_ones() {
        let runs = "core.pager=x core.editor=x core.hookspath=x core.fsmonitor=x core.sshcommand=x \
            core.askpass=x core.gitproxy=x core.alternaterefscommand=x sequence.editor=x alias.x=!x \
            alias.x=-c pager.log=x diff.external=x diff.a.textconv=x diff.a.command=x gpg.program=x \
            merge.a.driver=x filter.a.process=x credential.helper=x credential.https://a.helper=x \
            include.path=x includeif.gitdir:/.path=x remote.a.uploadpack=x remote.a.url=ext::x \
            submodule.a.update=!x protocol.ext.allow=always interactive.difffilter=x trailer.a.cmd=x \
            uploadpack.packobjectshook=x difftool.a.cmd=x mergetool.a.path=x init.templatedir=x \
            lfs.customtransfer.a.path=x lfs.extension.a.clean=x url.ext::x.insteadof=a";
        let everyday = "user.email=a@b.test remote.origin.url=../a branch.pager.remote=origin \
            branch.main.merge=refs/heads/main core.autocrlf=input pull.rebase=true alias.co=checkout \
            core.quotepath=false core.fsmonitor=false pager.log=false submodule.a.url=../a my.key=1";
        for (settings, expected) in [(runs, true), (everyday, false)] {
            for (key, value) in settings.split_whitespace().filter_map(|it| it.split_once('=')) {
                assert_eq!(runs_a_program(key, value), expected, "{key}={value}");
            }
        }
    }
}
