//! The package caches that a build must write to when it fetches a dependency.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use super::policy::{Policy, is_within, resolve};
use crate::environment::Environment;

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
const FIXED: [&str; 8] = [
    "go/pkg/sumdb",
    ".m2/repository",
    ".gradle/caches",
    ".gradle/wrapper",
    ".nuget/packages",
    ".bun/install/cache",
    ".cache/pnpm",
    ".local/share/pnpm/store",
];
/// Not its `bin` or its config, which would run code outside the sandbox.
const IN_CARGO_HOME: [&str; 5] =
    ["registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"];

/// Makes the caches writable if the network is allowed. Returns the variables of those that should
/// move to the private temporary directory instead.
pub(super) fn open(policy: &mut Policy, environment: &Environment) -> Vec<&'static str> {
    let set = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
    let place = |name: &str, usual: &str| {
        let in_cache = usual.strip_prefix(".cache/").zip(set("XDG_CACHE_HOME"));
        let path = set(name).or(in_cache.map(|(usual, cache)| cache.join(usual)));
        path.or(set("HOME").map(|home| home.join(usual))).filter(|path| path.is_absolute())
    };
    if policy.network && !policy.read_only {
        let mut caches = Vec::from_iter(MOVABLE.iter().filter_map(|(name, at)| place(name, at)));
        caches.extend(FIXED.iter().filter_map(|usual| place("", usual)));
        if let Some(cargo) = place("CARGO_HOME", ".cargo") {
            let _ = ["registry", "git"].map(|name| fs::create_dir(cargo.join(name)));
            caches.extend(IN_CARGO_HOME.map(|name| cargo.join(name)));
        }
        policy.writable.extend(caches.iter().filter_map(|cache| cache.canonicalize().ok()));
    }
    let must_move = |(name, usual): &(&str, &str)| {
        place(name, usual).is_none_or(|cache| {
            let is_read = READ_OFFLINE.contains(name) && cache.exists();
            !is_read && !is_within(&resolve(&cache), &policy.writable)
        })
    };
    MOVABLE.into_iter().filter(must_move).map(|(name, _)| name).collect()
}
