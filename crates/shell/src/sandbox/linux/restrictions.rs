//! What the keeper gives up for itself and its descendants: Landlock, seccomp and capabilities.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::namespaces::DEVICES;
use super::policy::{Policy, all_but};
use crate::layout::Layout;
use crate::sys::linux::{enforce, landlock_version};

/// The versions of Landlock that began to cover each of these.
pub(super) const TRUNCATE_SINCE: i32 = 3;
pub(super) const SCOPES_SINCE: i32 = 6;
const UNIX_SOCKETS_SINCE: i32 = 9;

/// What root needs for ordinary work on files. None of it gets past a mount or Landlock.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub(super) struct Restrictions {
    /// `None` where the kernel has no Landlock.
    ruleset: Option<OwnedFd>,
    filter: BpfProgram,
}

impl Restrictions {
    pub(super) fn new(policy: &Policy, layout: &Layout, has_namespaces: bool) -> io::Result<Self> {
        let ruleset = ruleset(policy, layout, has_namespaces).map_err(io::Error::other)?;
        if ruleset.is_none() && !has_namespaces {
            return Err(io::Error::other("Landlock made no rules"));
        }
        Ok(Self { ruleset, filter: filter(policy, has_namespaces).map_err(io::Error::other)? })
    }

    /// This runs in a forked child.
    pub(super) fn apply(&self) -> io::Result<()> {
        // With this, not even root gets a capability back by starting a program.
        rustix::thread::set_no_new_privs(true)?;
        let permitted = rustix::thread::capabilities(None)?.permitted & KEPT_CAPABILITIES;
        let inheritable = CapabilitySet::empty();
        let kept = CapabilitySets { effective: permitted, permitted, inheritable };
        rustix::thread::set_capabilities(None, kept)?;
        self.ruleset.iter().try_for_each(|ruleset| enforce(ruleset.as_fd()))?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())
    }
}

/// Rules name inodes, so they hold wherever those are mounted.
fn ruleset(
    policy: &Policy,
    layout: &Layout,
    has_namespaces: bool,
) -> Result<Option<OwnedFd>, RulesetError> {
    let all = AccessFs::from_all(ABI::V9);
    let reading = AccessFs::from_read(ABI::V9);
    let mut rules: Vec<(Vec<PathBuf>, BitFlags<AccessFs>)> =
        vec![(policy.writable.clone(), all), (vec![layout.tmp.outside.clone()], all)];
    if has_namespaces {
        rules.extend([(vec!["/".into()], reading), (vec![layout.root.join("dev")], all)]);
        // A ruleset can't be widened later. Until then, their mounts keep them read-only.
        rules.push((policy.closed_caches.clone(), all));
    } else {
        // With nothing to cover them, hidden paths are left out of what may be read. So are
        // devices, since root could read a hidden file off the disk.
        let hidden: Vec<_> = policy.find_hidden().into_iter().chain(["/dev".into()]).collect();
        let using = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate;
        rules.extend([
            (vec!["/".into()], AccessFs::ReadDir.into()),
            (all_but(Path::new("/").into(), &hidden), reading),
            (vec![policy.workspace.clone()], reading),
            (DEVICES.map(PathBuf::from).into(), using | AccessFs::IoctlDev),
            (vec![layout.pipes.outside.clone()], using),
        ]);
    }
    let mut ruleset =
        Ruleset::default().handle_access(all)?.scope(Scope::from_all(ABI::V9))?.create()?;
    for (trees, access) in rules {
        ruleset = ruleset.add_rules(path_beneath_rules(trees, access))?;
    }
    Ok(ruleset.into())
}

fn filter(policy: &Policy, has_namespaces: bool) -> Result<BpfProgram, BackendError> {
    let argument = |index, test, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let when = |index, value| SeccompRule::new(vec![argument(index, SeccompCmpOp::Eq, value)?]);
    // A virtual machine's line to its host is in no network namespace.
    let mut sockets = vec![when(0, libc::AF_VSOCK)?];
    if !has_namespaces && !policy.network {
        sockets.push(SeccompRule::new(vec![argument(0, SeccompCmpOp::Ne, libc::AF_UNIX)?])?);
    }
    if !has_namespaces && landlock_version() < UNIX_SOCKETS_SINCE {
        sockets.push(when(0, libc::AF_UNIX)?);
    }
    let mut refused = BTreeMap::from([
        (libc::SYS_socket, sockets),
        // It makes sockets out of the filter's sight.
        (libc::SYS_io_uring_setup, vec![]),
        // The kernel's keyrings are a credential store.
        (libc::SYS_add_key, vec![]),
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_request_key, vec![]),
        // Whoever holds the keeper, or its socket, could outlive the run.
        (libc::SYS_ptrace, vec![when(1, 1)?]),
        (libc::SYS_process_vm_writev, vec![when(0, 1)?]),
        (libc::SYS_pidfd_getfd, vec![]),
    ]);
    if cfg!(target_arch = "x86_64") {
        // The x32 interface has the same calls under other numbers.
        refused
            .extend(refused.clone().into_iter().map(|(call, rules)| (call | 0x4000_0000, rules)));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let machine = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, machine)?.try_into()
}
