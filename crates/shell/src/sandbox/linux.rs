//! One run's sandbox: namespaces where the system allows them, Landlock and seccomp in any case.

mod blocked;
mod caches;
mod git;
mod guards;
mod namespaces;
mod policy;
mod restrictions;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{fs, io};

use rustix::process::{Pid, PidfdFlags, pidfd_open};

use self::guards::Guard;
use self::namespaces::{Namespaces, View};
use self::policy::Policy;
use self::restrictions::{Restrictions, SCOPES_SINCE, TRUNCATE_SINCE};
use super::{Blocked, Confinement};
use crate::environment::Environment;
use crate::layout::Layout;
use crate::lock;
use crate::options::Options;
use crate::sys::Program;
use crate::sys::linux::landlock_version;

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
            let loopback = if options.network { "" } else { " and no loopback" };
            Confinement::Partial(format!(
                "this system allows no namespaces ({why}), so commands can {}. They have $TMPDIR \
                 but no /tmp{loopback}",
                lost.join("; ")
            ))
        }
    }
}

pub(crate) struct Sandbox {
    policy: Policy,
    restrictions: Restrictions,
    view: Option<View>,
    /// The temporary directory as commands know it, and where it really is.
    tmp: (PathBuf, PathBuf),
    /// The guards that are mounted.
    guards: Mutex<Vec<Guard>>,
    /// The way into the namespaces.
    keeper: OnceLock<OwnedFd>,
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
        let namespaces = Namespaces::available().ok();
        let view = namespaces.map(|kind| View::plan(kind, &policy, layout, environment));
        let view = view.transpose()?;
        let tmp = &layout.tmp.inside;
        environment.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name.into(), tmp.into())));
        environment
            .extend(caches.iter().map(|name| (name.into(), tmp.join(".cache").join(name).into())));
        let restrictions = Restrictions::new(&policy, layout, view.is_some())?;
        let tmp = (tmp.clone(), layout.tmp.outside.clone());
        Ok(Self {
            policy,
            restrictions,
            view,
            tmp,
            guards: Mutex::default(),
            keeper: OnceLock::new(),
        })
    }

    /// The janitor's list: possible placeholders, then `--`, then files that must not exist.
    pub(crate) fn litter(&self) -> Vec<OsString> {
        let placeholders = guards::possible_placeholders(&self.policy).map(OsString::from);
        let forbidden = self.policy.forbidden.iter().map(OsString::from);
        placeholders.chain(["--".into()]).chain(forbidden).collect()
    }

    pub(crate) fn spawn(&self, program: &Program<'_>) -> io::Result<Pid> {
        let failed = |error| {
            io::Error::other(format!("the sandbox could not be set up ({error}); see --no-sandbox"))
        };
        let Some(view) = &self.view else {
            return program.spawn(0, &mut || self.restrictions.apply()).map_err(failed);
        };
        let guards = guards::needed(&self.policy)?;
        let mut trees = view.room_for_trees();
        let confine = &mut || {
            view.build(&mut trees)?;
            guards.iter().try_for_each(Guard::mount)?;
            self.restrictions.apply()
        };
        let pid = program.spawn(view.flags(), confine).map_err(failed)?;
        let _ = self.keeper.set(pidfd_open(pid, PidfdFlags::empty())?);
        *lock(&self.guards) = guards;
        Ok(pid)
    }

    /// Guards what has appeared or been replaced since the last command. When someone outside
    /// renames a file over a guarded one, as `git config` does, the kernel drops its mount.
    pub(crate) fn renew(&self) -> io::Result<()> {
        let (Some(view), Some(keeper)) = (&self.view, self.keeper.get()) else { return Ok(()) };
        let mut mounted = lock(&self.guards);
        let needed = guards::needed(&self.policy)?;
        if needed != *mounted {
            let mut missing = needed.iter().filter(|guard| !mounted.contains(guard));
            view.visit(keeper, &mut || missing.try_for_each(Guard::mount))?;
            *mounted = needed;
        }
        Ok(())
    }

    pub(crate) fn forward(&self, _ports: &[u16]) {}

    /// Removes the files that no placeholder can stand in for, and says so.
    pub(crate) fn sweep(&self) -> Option<String> {
        let removed = self.policy.forbidden.iter().filter(|path| fs::remove_file(path).is_ok());
        let path = Vec::from_iter(removed).first()?.display();
        Some(format!("[The sandbox removed {path}, which would replace git's hooks and config.]"))
    }

    pub(crate) fn diagnose(&self, command: &str, output: &str, failed: bool) -> Option<Blocked> {
        let evidence = blocked::evidence(command, output, failed);
        blocked::diagnose(&self.policy, self.view.is_some(), command, &evidence)
            .or_else(|| blocked::behind_tmp(&self.policy, &self.tmp.0, &self.tmp.1, &evidence))
    }
}
