//! Keeps git's hooks and settings safe in every repository that commands can write to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rustix::io::Errno;

use super::git::{guarded_paths, nested_directories};
use super::git_config;
use super::git_program::Git;
use super::policy::{Policy, is_within, resolve};
use super::rollback::{GitPath, Versioned, take_back};
use super::syscalls::Reply;
use crate::incidents::{Incidents, Weight};
use crate::lock;

pub(super) struct Repositories {
    policy: Arc<Policy>,
    git: Git,
    incidents: Arc<Incidents>,
    /// What has no mount over it, in the repositories that we know of.
    unmounted: Mutex<BTreeMap<PathBuf, GitPath>>,
    versioned: Mutex<Vec<Versioned>>,
    /// What got its mount after the sandbox was made.
    mounted: Mutex<Vec<PathBuf>>,
    /// When the latest command began.
    start: Mutex<Option<SystemTime>>,
}

impl Repositories {
    pub(super) fn new(
        policy: Arc<Policy>,
        git: Git,
        versioned: Vec<Versioned>,
        incidents: Arc<Incidents>,
    ) -> Self {
        let (unmounted, versioned) = (Mutex::default(), Mutex::new(versioned));
        let all = Self {
            policy,
            git,
            incidents,
            unmounted,
            versioned,
            mounted: Mutex::default(),
            start: Mutex::default(),
        };
        all.policy.git_directory.iter().for_each(|own| all.learn(own));
        all.search();
        all
    }

    fn search(&self) {
        if !self.policy.read_only {
            self.learn(&self.policy.workspace.join(".git"));
            nested_directories(&self.policy.workspace).iter().for_each(|it| self.learn(it));
        }
    }

    fn learn(&self, directory: &Path) {
        let (policy, start) = (&self.policy, *lock(&self.start));
        for path in guarded_paths(directory) {
            let is_mounted = is_within(&path, &policy.protected)
                || policy.forbidden.contains(&path)
                || lock(&self.mounted).contains(&path);
            if policy.is_exposed(&path) && !is_mounted {
                lock(&self.unmounted).entry(path.clone()).or_insert_with(|| match start {
                    Some(start) => GitPath::as_it_was(path, start),
                    None => GitPath::new(path),
                });
            }
        }
    }

    /// The paths to mount for a repository that was made at the top of the workspace.
    pub(super) fn new_guards(&self) -> Vec<PathBuf> {
        let paths = ["config", "hooks"].map(|name| self.policy.workspace.join(".git").join(name));
        let is_there = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
        paths.into_iter().filter(is_there).collect()
    }

    /// These now have mounts, so any later change to them is the user's.
    pub(super) fn mounted(&self, paths: &[PathBuf]) {
        *lock(&self.mounted) = paths.into();
        for (_, mut guarded) in lock(&self.unmounted).extract_if(.., |path, _| paths.contains(path))
        {
            self.tell(guarded.enforce(&self.git, &self.policy.writable));
        }
    }

    /// Accepts what the user has changed since the last command. If a job has run meanwhile, it
    /// may have been the job, so the change is judged as the next command's work.
    pub(super) fn command_starts(&self, was_idle: bool) {
        *lock(&self.start) = Some(SystemTime::now());
        if was_idle {
            lock(&self.versioned).iter_mut().for_each(Versioned::refresh);
            lock(&self.unmounted)
                .iter_mut()
                .for_each(|(path, it)| *it = GitPath::new(path.clone()));
        }
    }

    pub(super) fn enforce(&self) {
        for path in self.policy.forbidden.iter().filter(|path| fs::remove_file(path).is_ok()) {
            let path = path.display();
            let text =
                format!("The sandbox removed {path}, which would replace git's hooks and config.");
            self.incidents.record(Weight::Overruled, text);
        }
        // As a file or a link, it would lead git to a directory that we know nothing of.
        let entry = self.policy.workspace.join(".git");
        let is_new = self.policy.is_exposed(&entry) && !self.policy.protected.contains(&entry);
        if is_new && entry.symlink_metadata().is_ok_and(|is| !is.is_dir()) {
            self.tell(vec![take_back(&entry, None) + ": it would replace git's hooks and config."]);
        }
        self.search();
        for guarded in lock(&self.unmounted).values_mut() {
            self.tell(guarded.enforce(&self.git, &self.policy.writable));
        }
        lock(&self.versioned).iter_mut().for_each(|it| self.tell(it.enforce(&self.git)));
    }

    fn tell(&self, undone: Vec<String>) {
        undone.into_iter().for_each(|text| self.incidents.record(Weight::Overruled, text));
    }

    /// Git saves its settings by renaming `config.lock`, which also tells us of each new repository.
    pub(super) fn rename(&self, from: &Path, to: &Path) -> Reply {
        let Policy { writable, locked, .. } = &*self.policy;
        let (Some(directory), Some(name)) = (to.parent().map(resolve), to.file_name()) else {
            return Reply::Proceed;
        };
        let config = directory.join(name);
        let lock_file = config.with_added_extension("lock");
        // A branch may be called `config` too.
        let is_git = ["HEAD", "refs", "hooks"].iter().any(|it| directory.join(it).exists())
            && !directory
                .ancestors()
                .any(|it| it.ends_with("refs") && it.with_file_name("HEAD").exists());
        let is_ours = self.policy.is_exposed(&config)
            && !self.policy.is_hidden(&config)
            && !is_within(&config, locked);
        if !is_git || !is_ours || resolve(from) != lock_file {
            return Reply::Proceed;
        }
        self.learn(&directory);
        match git_config::commit(&self.git, &lock_file, &config, writable) {
            Ok(refused) if refused.is_empty() => Reply::Done,
            Ok(refused) => {
                let text = format!(
                    "The sandbox kept {} out of {}: git would run it as a program, outside the \
                     sandbox. Use `git -c KEY=VALUE` for one command, or `outside_sandbox: true`. \
                     The user can lift this with --no-sandbox.",
                    refused.join(", "),
                    config.display()
                );
                self.incidents.record(Weight::Explained, text);
                Reply::Fail(Errno::PERM)
            }
            // A mount refuses it, or the comparison after the command sees it.
            Err(_) => Reply::Proceed,
        }
    }
}
