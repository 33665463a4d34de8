//! Telling from a command's output that the sandbox stood in its way.
//!
//! The kernel tells only the command, so this goes by the messages that programs print. It decides
//! what is said and asked, never what is allowed.

use std::fs;
use std::path::{Path, PathBuf};

use windlass_core::text;

use super::policy::{Policy, is_within, resolve};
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
const NO_CONNECTION: [&str; 7] = [
    "connection refused",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "could not connect",
    "cannot connect",
    "拒绝连接",
];
const NO_FILE: [&str; 3] = ["no such file", "directory nonexistent", "没有那个文件"];
const NO_PROCESS: [&str; 3] = ["no such process", "no process found", "没有那个进程"];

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
        // Git does not sign this one, and may exit 0 without the setting.
        "error" => programs.contains(&"git") && complaint.starts_with("could not write config"),
        _ => !name.is_empty() && programs.contains(&name),
    };
    output.split_inclusive('\n').filter(|line| line.split_once(": ").is_some_and(is_own)).collect()
}

pub(super) fn diagnose(
    policy: &Policy,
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

    let read_only = line_with(&READ_ONLY);
    if let Some(line) = read_only.or_else(|| line_with(&REFUSED)) {
        let is_busy = line.contains("busy") || line.contains('忙');
        let is_guarded = |path: &PathBuf| {
            let mut trees = policy.hidden.iter().chain(&policy.protected);
            trees.any(|tree| path.starts_with(tree) || is_busy && tree.starts_with(path))
        };
        // With namespaces, a write that is outside says "read-only", and nothing else does.
        let may_be_outside = read_only.is_some() || !has_namespaces;
        let path = paths_in(policy, line)
            .into_iter()
            .rfind(|path| is_guarded(path) || may_be_outside && !is_within(path, &policy.writable));
        match path {
            Some(path) if is_guarded(&path) => {
                return blocked(&format!("access to {}", path.display()), "--no-sandbox", true);
            }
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
        let is_covered = is_within(&path, &policy.hidden) || policy.sockets.contains(&path);
        if is_covered && path.exists() {
            return blocked(&format!("access to {}", path.display()), "--no-sandbox", true);
        }
    }
    let not_permitted = !has_namespaces && lower.contains("operation not permitted");
    if !policy.network {
        if line_with(&NO_NETWORK).is_some() {
            return blocked("the network", "--allow-network", true);
        }
        if let Some(line) = line_with(&NO_CONNECTION) {
            let what = "a connection to a server that runs outside it";
            return blocked(what, "--allow-network", names_a_host_port(&[command, line]));
        }
        if not_permitted {
            return blocked("a socket or a signal", "--allow-network or --no-sandbox", false);
        }
    }
    if not_permitted || has_namespaces && line_with(&NO_PROCESS).is_some() {
        return blocked("access to a process that runs outside it", "--no-sandbox", false);
    }
    None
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

/// Whether one of the numbers in `texts` is a port that something on the host listens on.
fn names_a_host_port(texts: &[&str]) -> bool {
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
    let port_of = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    let ports: Vec<_> =
        tables.iter().flatten().flat_map(|rows| rows.lines()).filter_map(port_of).collect();
    let mut numbers = texts.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_digit()));
    numbers.any(|number| number.parse().is_ok_and(|port| ports.contains(&port)))
}
