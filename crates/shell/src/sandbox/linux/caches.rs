//! The package caches that a build must write to when it fetches a dependency.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::thread::ThreadNameSpaceType;

use super::mounts::make_writable;
use super::namespaces::Entrance;
use super::policy::{Policy, is_within, resolve};
use crate::environment::Environment;
use crate::sys::c_string;

/// The variable that moves a cache, and its usual place in the home directory.
const MOVABLE: [(&str, &str); 7] = [
    ("npm_config_cache", ".npm"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("GOCACHE", ".cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
];
/// An offline build reads these, so a fresh one would be worse than a read-only one.
const READ_OFFLINE: [&str; 3] = ["npm_config_cache", "YARN_CACHE_FOLDER", "GOMODCACHE"];
const PNPM_STORE: &str = ".local/share/pnpm/store";
const FIXED: [&str; 8] = [
    "go/pkg/sumdb",
    ".m2/repository",
    ".gradle/caches",
    ".gradle/wrapper",
    ".nuget/packages",
    ".bun/install/cache",
    ".cache/pnpm",
    PNPM_STORE,
];
/// Not its `bin` or its config, which would run code outside the sandbox.
const IN_CARGO_HOME: [&str; 5] =
    ["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"];

/// Where any tool may keep its data. One that is absent could not be made, so it moves.
const MOVED_IF_ABSENT: [(&str, &str); 4] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_DATA_HOME", ".local/share"),
    ("PNPM_HOME", ".local/share/pnpm"),
];

/// Makes the caches writable if any host is allowed. Returns the variables of those that should
/// move to the private temporary directory instead.
pub(super) fn open(policy: &mut Policy, environment: &Environment) -> Vec<&'static str> {
    let set = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let place = |name: &str, usual: &str| {
        let below = |(base, at): &(&str, &str)| {
            Some(set(base)?.join(Path::new(usual).strip_prefix(at).ok()?))
        };
        let path = set(name).or(MOVED_IF_ABSENT.iter().rev().find_map(below));
        path.or(set("HOME").map(|home| home.join(usual))).filter(|path| path.is_absolute())
    };
    if !policy.read_only {
        let is_open = policy.network || !policy.domains.is_empty();
        let mut caches = Vec::from_iter(MOVABLE.iter().filter_map(|(name, at)| place(name, at)));
        caches.extend(FIXED.iter().filter_map(|usual| place("", usual)));
        let path = Vec::from_iter(std::env::split_paths(&set("PATH").unwrap_or_default()));
        let is_installed = |program: &str| path.iter().any(|it| it.join(program).exists());
        if let Some(cargo) = place("CARGO_HOME", ".cargo") {
            if is_open && (cargo.exists() || is_installed("cargo")) {
                let _ = ["registry", "git"].map(|name| fs::create_dir_all(cargo.join(name)));
            }
            caches.extend(IN_CARGO_HOME.map(|name| cargo.join(name)));
        }
        // A project remembers its store, and would refuse the user's after a temporary one.
        if let Some(store) = place("", PNPM_STORE).filter(|_| is_open && is_installed("pnpm")) {
            let _ = fs::create_dir_all(store);
        }
        let trees = if is_open { &mut policy.writable } else { &mut policy.closed_caches };
        trees.extend(caches.iter().filter_map(|cache| cache.canonicalize().ok()));
    }
    let must_move = |(name, usual): &(&str, &str)| {
        place(name, usual).is_none_or(|cache| {
            let is_read = READ_OFFLINE.contains(name) && cache.exists();
            !is_read && !is_within(&resolve(&cache), &policy.writable)
        })
    };
    let is_absent = |(name, usual): &(&str, &str)| {
        // An installed pnpm is in its home, so that exists before the store does.
        let inner = if *name == "PNPM_HOME" { "store" } else { "" };
        let path = place(name, usual).map(|path| resolve(&path.join(inner)));
        path.is_none_or(|path| !path.exists() && !is_within(&path, &policy.writable))
    };
    let absent = MOVED_IF_ABSENT.into_iter().filter(is_absent);
    MOVABLE.into_iter().filter(must_move).chain(absent).map(|(name, _)| name).collect()
}

/// For when a person has allowed a host. A cache that can't be opened stays read-only.
pub(super) fn open_late(policy: &Policy, entrance: &Entrance) {
    let is_guarded = |cache: &Path| {
        let overlaps = |path: &PathBuf| path.starts_with(cache) || cache.starts_with(path);
        policy.is_hidden(cache) || policy.protected.iter().any(overlaps)
    };
    let caches = policy.closed_caches.iter().filter(|it| !is_guarded(it) && !policy.is_exposed(it));
    let caches: Vec<_> = caches.flat_map(c_string).collect();
    let _ = entrance.visit(ThreadNameSpaceType::MOUNT, &mut || {
        caches.iter().for_each(|cache| drop(make_writable(cache)));
        Ok(())
    });
}
