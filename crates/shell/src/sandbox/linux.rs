//! One run's sandbox: namespaces where the system allows them, Landlock and seccomp in any case.

mod access;
mod blocked;
mod caches;
mod git;
mod git_config;
mod git_program;
mod guards;
mod handover;
mod looks;
mod mounts;
mod namespaces;
mod network;
mod pids;
mod policy;
mod proxy;
mod repositories;
mod restrictions;
mod rollback;
mod supervisor;
mod syscalls;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::ThreadNameSpaceType;
use windlass_process::Process;
use windlass_runtime::CallContext;

use self::git_program::Git;
use self::guards::Guard;
use self::handover::Handover;
use self::namespaces::{Entrance, Namespaces, View};
use self::pids::OwnPids;
use self::policy::{Policy, resolve_parent};
use self::repositories::Repositories;
use self::restrictions::{Restrictions, SCOPES_SINCE, TRUNCATE_SINCE};
use self::rollback::Versioned;
use self::supervisor::Supervisor;
use super::{Blocked, Confinement};
use crate::environment::Environment;
use crate::incidents::Incidents;
use crate::layout::Layout;
use crate::lock;
use crate::options::Options;
use crate::sys::Program;
use crate::sys::linux::{landlock_version, listen_for_calls};
use crate::usage::Usage;

/// Whether commands have their own processes, `/tmp` and loopback.
pub(crate) fn has_namespaces() -> bool {
    Namespaces::available().is_ok()
}

pub(crate) fn is_available() -> bool {
    landlock_version() > 0 || Namespaces::available().is_ok()
}

pub(crate) fn confinement(options: &Options) -> Confinement {
    let landlock = landlock_version();
    match (Namespaces::available(), landlock) {
        (Ok(_), 1..) => Confinement::Full,
        (Ok(_), _) => Confinement::Partial(
            "this kernel has no Landlock, so commands can write to named pipes outside the \
             workspace and, with the network allowed, reach abstract unix sockets"
                .into(),
        ),
        (Err(why), 0) => Confinement::None(format!(
            "this system has no Landlock, and allows no namespaces ({why})"
        )),
        (Err(why), _) => {
            let lost = [
                (
                    !options.read_only,
                    "change .git/hooks, .git/config and other protected paths in the workspace",
                ),
                (true, "read hidden paths that are in the workspace"),
                (true, "change the mode and times of files anywhere"),
                (landlock < TRUNCATE_SINCE, "truncate files anywhere"),
                (true, "see other processes"),
                (landlock < SCOPES_SINCE, "signal them"),
            ];
            let lost: Vec<_> = lost.iter().filter(|(is, _)| *is).map(|(_, what)| *what).collect();
            let loopback = if options.network {
                ""
            } else {
                " and no loopback, and --allow-domain opens nothing"
            };
            Confinement::Partial(format!(
                "this system allows no namespaces ({why}), so commands can {}. They have $TMPDIR \
                 but no /tmp{loopback}",
                lost.join("; ")
            ))
        }
    }
}

pub(crate) struct Sandbox {
    policy: Arc<Policy>,
    restrictions: Restrictions,
    view: Option<View>,
    /// The temporary directory as commands know it, and where it really is.
    tmp: (PathBuf, PathBuf),
    /// The guards that are mounted.
    guards: Mutex<Vec<Guard>>,
    repositories: Arc<Repositories>,
    incidents: Arc<Incidents>,
    /// It outlives this process, and so can have no supervisor.
    is_detached: bool,
    /// Whether the last command left no process running.
    was_idle: AtomicBool,
    keeper: OnceLock<Pid>,
    entrance: OnceLock<Arc<Entrance>>,
    supervisor: OnceLock<Supervisor>,
}

impl Sandbox {
    /// Works out all that the keeper's process will need, since that can't allocate. It sets the
    /// names by which commands will know their directories.
    pub(crate) fn prepare(
        options: &Options,
        layout: &mut Layout,
        environment: &mut Environment,
    ) -> io::Result<Self> {
        let mut policy = Policy::new(options, layout)?;
        let caches = caches::open(&mut policy, environment);
        let git = Git::find(environment, &policy.writable);
        let versioned = guard_versioned(options, &mut policy, &git);
        let namespaces = Namespaces::available().ok();
        let view = namespaces.map(|kind| View::plan(kind, &policy, layout, environment));
        let view = view.transpose()?;
        let tmp = &layout.tmp.inside;
        environment.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), tmp.into())));
        environment
            .extend(caches.iter().map(|name| (name.into(), tmp.join(".cache").join(name).into())));
        proxy::set_variables(environment, view.is_some() && !policy.network);
        let restrictions = Restrictions::new(&policy, layout, view.is_some())?;
        let (policy, incidents) = (Arc::new(policy), Arc::<Incidents>::default());
        let repositories = Repositories::new(policy.clone(), git, versioned, incidents.clone());
        Ok(Self {
            policy,
            restrictions,
            view,
            tmp: (tmp.clone(), layout.tmp.outside.clone()),
            guards: Mutex::default(),
            repositories: Arc::new(repositories),
            incidents,
            is_detached: options.detached,
            was_idle: AtomicBool::new(true),
            keeper: OnceLock::new(),
            entrance: OnceLock::new(),
            supervisor: OnceLock::new(),
        })
    }

    /// The janitor's list: possible placeholders, then `--`, then files that must not exist.
    pub(crate) fn cleanup_paths(&self) -> Vec<OsString> {
        let placeholders = guards::possible_placeholders(&self.policy).map(OsString::from);
        let forbidden = self.policy.forbidden.iter().map(OsString::from);
        placeholders.chain(["--".into()]).chain(forbidden).collect()
    }

    pub(crate) fn spawn(&self, program: &Program<'_>) -> io::Result<Pid> {
        let started = match &self.view {
            Some(view) => self.spawn_in(view, program),
            None => program.spawn(0, &mut || self.restrictions.apply()),
        };
        started.map(|pid| *self.keeper.get_or_init(|| pid)).map_err(|error| {
            io::Error::other(format!("the sandbox could not be set up ({error}); see --no-sandbox"))
        })
    }

    fn spawn_in(&self, view: &View, program: &Program<'_>) -> io::Result<Pid> {
        let guards = guards::needed(&self.policy, &[])?;
        let mut trees = view.room_for_trees();
        let pids = OwnPids::choose();
        let filter =
            syscalls::filter(!self.policy.network, &pids.range).map_err(io::Error::other)?;
        let handover = Handover::new()?;
        let confine = &mut || {
            // Where this is refused, the numbers start at 1 and every signal waits for us.
            let _ = pids.take();
            view.build(&mut trees)?;
            guards.iter().try_for_each(Guard::mount)?;
            // A fork bomb is faster than we measure. The kernel counts by user namespace.
            if let Some(limits) = self.policy.limits.filter(|_| view.has_own_users()) {
                let (limit, most) =
                    (getrlimit(Resource::Nproc), limits.processes.saturating_mul(2).max(256));
                let lower = |it: Option<u64>| Some(it.map_or(most, |it| it.min(most)));
                setrlimit(
                    Resource::Nproc,
                    Rlimit { current: lower(limit.current), maximum: lower(limit.maximum) },
                )?;
            }
            self.restrictions.apply()?;
            // A process can have one listener only, and some containers have taken it.
            if !self.is_detached
                && let Ok(calls) = listen_for_calls(&filter)
            {
                handover.send(&calls)?;
            }
            Ok(())
        };
        let pid = program.spawn(view.flags(), confine)?;
        *lock(&self.guards) = guards;
        let entrance = Arc::new(Entrance::new(pid, view)?);
        if !self.is_detached {
            let (calls, repositories) = (handover.receive().ok(), self.repositories.clone());
            let supervisor =
                Supervisor::start(&self.policy, &entrance, calls, repositories, self.incidents())?;
            let _ = self.supervisor.set(supervisor);
        }
        let _ = self.entrance.set(entrance);
        Ok(pid)
    }

    pub(crate) fn incidents(&self) -> Arc<Incidents> {
        self.incidents.clone()
    }

    /// Guards what has appeared or been replaced since the last command. When someone outside
    /// renames a file over a guarded one, as `git config` does, the kernel drops its mount.
    pub(crate) fn renew(&self) -> io::Result<()> {
        let Some(entrance) = self.entrance.get() else { return Ok(()) };
        let mut mounted = lock(&self.guards);
        let new_repository = self.repositories.new_guards();
        self.repositories.mounted(&new_repository);
        let needed = guards::needed(&self.policy, &new_repository)?;
        if needed != *mounted {
            let mut missing = needed.iter().filter(|guard| !mounted.contains(guard));
            entrance
                .visit(ThreadNameSpaceType::MOUNT, &mut || missing.try_for_each(Guard::mount))?;
            *mounted = needed;
        }
        Ok(())
    }

    /// From now on commands reach exactly these ports of the host's loopback without consent.
    pub(crate) fn forward(&self, ports: &[u16]) {
        if let Some(network) = self.supervisor.get().and_then(Supervisor::network) {
            network.forward(ports);
        }
    }

    pub(crate) fn command_starts(&self) {
        self.repositories.command_starts(self.was_idle.swap(false, Ordering::Relaxed));
        self.supervisor.get().map(Supervisor::command_starts);
    }

    pub(crate) async fn asking<T>(
        &self,
        context: &CallContext,
        work: impl Future<Output = T>,
    ) -> T {
        match self.supervisor.get().and_then(Supervisor::network) {
            Some(network) if !self.policy.read_only => network.access.asking(context, work).await,
            _ => work.await,
        }
    }

    pub(crate) fn command_ends(&self, command: &str, output: &str) {
        if let Some(keeper) =
            self.keeper.get().and_then(|it| Process::find(it.as_raw_pid().cast_unsigned()))
        {
            self.was_idle.store(Usage::of_commands(&keeper).is_empty(), Ordering::Relaxed);
        }
        self.repositories.enforce();
        if let Some(supervisor) = self.supervisor.get() {
            supervisor.command_ends(blocked::names_a_process(&self.policy, command, output));
        }
    }

    pub(crate) fn diagnose(&self, command: &str, output: &str, failed: bool) -> Option<Blocked> {
        let evidence = blocked::evidence(command, output, failed);
        let also_protected = self.repositories.new_guards();
        blocked::diagnose(&self.policy, &also_protected, self.view.is_some(), command, &evidence)
            .or_else(|| blocked::behind_tmp(&self.policy, &self.tmp.0, &self.tmp.1, &evidence))
    }
}

impl Drop for Sandbox {
    /// A job, or a command that was cut short, may have worked since the last look.
    fn drop(&mut self) {
        if !*self.was_idle.get_mut() && !self.is_detached {
            self.repositories.enforce();
        }
    }
}

/// Leaves to a mount each versioned path that git has no need to change, and returns the others.
fn guard_versioned(options: &Options, policy: &mut Policy, git: &Git) -> Vec<Versioned> {
    let mut compared = vec![];
    for path in options.versioned.iter().map(|path| resolve_parent(path)) {
        if !policy.is_exposed(&path) || policy.writable.contains(&path) {
            continue;
        }
        // Windlass itself may write to what is protected, as it does to its runs.
        let holds_more = policy.protected.iter().any(|other| other.starts_with(&path));
        match Versioned::new(git, &path).filter(|_| !holds_more) {
            Some(versioned) => compared.push(versioned),
            None => policy.protect(&path),
        }
    }
    compared
}
