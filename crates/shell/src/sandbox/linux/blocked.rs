//! Telling from a command's output that the sandbox stood in its way.
//!
//! The kernel tells only the command, so this goes by the messages that programs print. It decides
//! what is said and asked, never what is allowed.

use std::fs;
use std::path::{Path, PathBuf};

use windlass_core::text;

use super::policy::{Policy, is_within, resolve};
use crate::credentials::credential_stores;
use crate::sandbox::Blocked;

/// How much of the output is searched, from its two ends.
const SEARCHED_BYTES: usize = 16 << 10;
const MAX_WORDS: usize = 100;
const READ_ONLY: [&str; 3] = ["read-only file system", "erofs:", "只读文件系统"];
/// These have other causes too, so they count only beside a path that the sandbox covers.
const REFUSED: [&str; 5] = ["permission denied", "eacces", "resource busy", "权限不够", "资源忙"];
const NO_NETWORK: [&str; 13] = [
    "network is unreachable",
    "enetunreach",
    "could not resolve host",
    "could not resolve proxy",
    "couldn't resolve",
    "unable to resolve host",
    "failure in name resolution",
    "temporary failure resolving",
    "eai_again",
    "dial tcp: lookup",
    "unknownhostexception",
    "网络不可达",
    "域名解析",
];
const NO_FILE: [&str; 3] = ["no such file", "directory nonexistent", "没有那个文件"];
/// Node reports a directory that it could not make as missing.
const NOT_MADE: [&str; 1] = ["enoent: no such file or directory, mkdir"];

/// The part of the output to go by. A command that succeeded may only be showing a log, so there
/// just the complaints of its own programs count, such as `curl: ...` in `curl URL | head`.
pub(super) fn evidence(command: &str, output: &str, failed: bool) -> String {
    let output = text::ends(output, SEARCHED_BYTES);
    if failed {
        return output;
    }
    let programs: Vec<_> = command.split([' ', '\n', ';', '|', '&', '(']).take(200).collect();
    let is_own = |(name, complaint): (&str, &str)| match name {
        "bash" => true,
        // Git does not sign these, and may exit 0 with a part of its work undone.
        "error" | "warning" => {
            programs.contains(&"git")
                && ["could not ", "unable to "].iter().any(|it| complaint.starts_with(it))
        }
        _ => !name.is_empty() && programs.contains(&name),
    };
    // A pipe hides the failure of a program that signs nothing, as in `pnpm add x | tail`.
    let is_unsigned_write = |line: &str| {
        let (line, command) = (line.to_lowercase(), command.to_lowercase());
        let is_told = |sign: &&str| line.contains(sign) && !command.contains(sign);
        command.contains('|') && READ_ONLY.iter().chain(&NOT_MADE).any(is_told)
    };
    let counts = |line: &&str| line.split_once(": ").is_some_and(is_own) || is_unsigned_write(line);
    output.split_inclusive('\n').filter(counts).collect()
}

pub(super) fn diagnose(
    policy: &Policy,
    also_protected: &[PathBuf],
    has_namespaces: bool,
    command: &str,
    output: &str,
) -> Option<Blocked> {
    let lower = output.to_ascii_lowercase();
    // ASCII lowering keeps every offset, so a hit in the copy is a place in the original.
    let line_with = |signs: &[&str]| {
        let sign = signs.iter().find(|sign| lower.contains(**sign))?;
        let at = lower.rfind(sign)?;
        output[output[..at].rfind('\n').map_or(0, |start| start + 1)..].lines().next()
    };
    let blocked = |what: &str, flag: &str, is_evident| {
        let remedy = format!("The user can allow that with {flag}");
        Some(Blocked { what: what.into(), remedy, is_evident })
    };
    let guarded = |path: &Path| {
        let what = format!("access to {}", path.display());
        if policy.protected_globs.covers(path) {
            let remedy = "The user has protected it, so do the task without changing it".into();
            Some(Blocked { what, remedy, is_evident: false })
        } else if !policy.is_hidden(path) {
            blocked(&what, "--no-sandbox", true)
        } else if is_within(path, &credential_stores()) {
            blocked(&what, &format!("--reveal {}", path.display()), true)
        } else {
            let remedy = "It is hidden on purpose, so do without it or ask the user".into();
            Some(Blocked { what, remedy, is_evident: true })
        }
    };

    let read_only = line_with(&READ_ONLY);
    let not_made = line_with(&NOT_MADE);
    if let Some(line) = read_only.or(not_made).or_else(|| line_with(&REFUSED)) {
        let is_busy = line.contains("busy") || line.contains('忙');
        let is_guarded = |path: &PathBuf| {
            let mut trees = policy.protected.iter().chain(also_protected);
            policy.is_hidden(path)
                || policy.protected_globs.covers(path)
                || is_busy && policy.holds_hidden(path)
                || trees.any(|tree| path.starts_with(tree) || is_busy && tree.starts_with(path))
        };
        // With namespaces, a write that is outside says "read-only", and nothing else does.
        let may_be_outside = read_only.or(not_made).is_some() || !has_namespaces;
        let path = paths_in(policy, line)
            .into_iter()
            .rfind(|path| is_guarded(path) || may_be_outside && !is_within(path, &policy.writable));
        match path {
            Some(path) if is_guarded(&path) => return guarded(&path),
            _ if policy.read_only && may_be_outside => {
                return blocked("a write, since this run is read-only", "--approval auto", true);
            }
            Some(path) => {
                // The flag makes a directory that is missing, so that asks for less than its parent.
                let is_directory = line.contains("directory") || line.contains("目录");
                let missing = path.ancestors().take_while(|tree| !tree.exists()).last();
                let tree = match missing {
                    Some(file) if file == path && !is_directory => path.parent().unwrap_or(file),
                    _ => missing.unwrap_or(&path),
                };
                let flag = format!("--allow-write {}", tree.display());
                return blocked(&format!("a write to {}", path.display()), &flag, true);
            }
            None if read_only.is_some() => return blocked("a write", "--allow-write PATH", true),
            None => {}
        }
    }
    for path in paths_in(policy, text::head(command, SEARCHED_BYTES)) {
        let is_covered = policy.is_hidden(&path) || policy.sockets.contains(&path);
        if is_covered && path.exists() {
            return guarded(&path);
        }
    }
    let not_permitted = !has_namespaces && lower.contains("operation not permitted");
    if !policy.network && has_namespaces && line_with(&NO_NETWORK).is_some() {
        let what = "the network, which a program can reach only through $https_proxy";
        return blocked(what, "--allow-network", true);
    }
    if !policy.network && line_with(&NO_NETWORK).is_some() {
        return blocked("the network", "--allow-network", true);
    }
    let flag = if policy.network { "--no-sandbox" } else { "--allow-network or --no-sandbox" };
    blocked("a socket or a signal", flag, false).filter(|_| not_permitted)
}

/// A path that the command missed because the directory `private` is mounted over `tmp`.
pub(super) fn behind_tmp(
    policy: &Policy,
    tmp: &Path,
    private: &Path,
    output: &str,
) -> Option<Blocked> {
    let is_miss = |line: &&str| NO_FILE.iter().any(|sign| line.to_lowercase().contains(sign));
    let misses = output.lines().rev().filter(is_miss).take(MAX_WORDS);
    misses.flat_map(|line| paths_in(policy, line)).find_map(|path| {
        let top = path.strip_prefix(tmp).ok()?.iter().next()?;
        // A file that is yet to be written needs only its directory.
        let tree = path.ancestors().take(2).find(|tree| *tree != tmp && tree.exists())?;
        (!private.join(top).exists()).then(|| {
            let flag =
                if policy.read_only { "--approval auto --allow-write" } else { "--allow-write" };
            Blocked {
                what: format!("access to {}, since its /tmp is private", path.display()),
                remedy: format!("The user can allow that with {flag} {}", tree.display()),
                is_evident: true,
            }
        })
    })
}

/// The words of `text` that look like paths, made real.
fn paths_in(policy: &Policy, text: &str) -> Vec<PathBuf> {
    let words = text.split(|c: char| c.is_whitespace() || "'\"`‘’“”:：;,()<>|=".contains(c));
    let words = words.filter(|word| (2..1024).contains(&word.len())).take(MAX_WORDS);
    let words = words.filter(|word| word.contains('/') || policy.workspace.join(word).exists());
    let real = |word: &str| {
        let in_home = ["~/", "$HOME/"].into_iter().find_map(|home| word.strip_prefix(home));
        let in_home = in_home.and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        // Git names its files from the top of the repository, wherever it was started.
        let protected = || policy.protected.iter().find(|path| path.ends_with(word)).cloned();
        resolve(&in_home.or_else(protected).unwrap_or_else(|| policy.workspace.join(word)))
    };
    words.map(real).collect()
}

/// Whether the command, a script that it names or its output has a path such as `/proc/4182`.
/// Looking one up leaves no trace that the kernel would show us.
pub(super) fn names_a_process(policy: &Policy, command: &str, output: &str) -> bool {
    let has_one = |text: &str| {
        text.split("/proc/").skip(1).any(|rest| {
            let is_own = ["$$", "$!", "$PPID"].iter().any(|own| rest.starts_with(own));
            rest.starts_with("self/net")
                || !is_own && rest.starts_with(|c: char| !c.is_alphabetic() && !c.is_whitespace())
        })
    };
    let is_script =
        |path: &PathBuf| path.metadata().is_ok_and(|is| is.is_file() && is.len() < 1 << 16);
    let scripts =
        paths_in(policy, text::head(command, SEARCHED_BYTES)).into_iter().filter(is_script);
    let mut scripts =
        scripts.filter(|path| path.starts_with(&policy.workspace) && !policy.is_hidden(path));
    has_one(command)
        || has_one(&text::ends(output, SEARCHED_BYTES))
        || scripts.any(|path| fs::read_to_string(path).is_ok_and(|text| has_one(&text)))
}
