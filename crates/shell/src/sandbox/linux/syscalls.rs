//! The few system calls that wait for our answer, by seccomp's user notification.
//!
//! A command can change a call's arguments after we have read them, so nothing is confined by
//! this. It explains, refuses early, or does on a command's behalf what a mount forbids.
//!
//! Until we have taken a call, a signal interrupts it, and a program whose handlers don't restart
//! calls gets an `EINTR` that it would never see outside. So the filter stops as few as it can,
//! and a thread that has no other work takes them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};
use tokio::sync::mpsc;

use crate::background::Task;
use crate::ports::Protocol;
use crate::sys::linux::{answer_call, next_call, wake_on_callers_cpu};

/// `fallocate` fills a disk at once, so it is asked about beforehand.
const LARGE_ALLOCATION: u64 = 16 << 20;
/// The call behind the C library's `rename`, which is what git uses.
#[cfg(target_arch = "x86_64")]
const RENAME: libc::c_long = libc::SYS_rename;
#[cfg(target_arch = "aarch64")]
const RENAME: libc::c_long = libc::SYS_renameat;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const RENAME: libc::c_long = libc::SYS_renameat2;

pub(super) enum Syscall {
    Bind(Protocol, SocketAddr),
    /// By a program that does not let us read its memory.
    UnreadBind,
    /// Of at least `LARGE_ALLOCATION`, to the file at this path.
    Allocate(PathBuf, u64),
    /// Over TCP.
    Connect(SocketAddr),
    /// By the caller's own number for the process.
    Signal(i32),
    /// As `ss` does.
    ListSockets,
    /// Of a file with one of the names that were asked for.
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
}

pub(super) enum Reply {
    /// The kernel carries the call out.
    Proceed,
    /// We have carried it out.
    Done,
    Fail(Errno),
}

pub(super) fn filter(
    has_own_network: bool,
    own_pids: &Range<i32>,
) -> Result<BpfProgram, BackendError> {
    let rule = |tests: &[(u8, SeccompCmpOp, i32)]| {
        let tests = tests.iter().cloned().map(|(index, test, value)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
        });
        SeccompRule::new(tests.collect::<Result<_, _>>()?).map(|rule| vec![rule])
    };
    let between = |low, high| rule(&[(0, SeccompCmpOp::Ge, low), (0, SeccompCmpOp::Lt, high)]);
    let other_process = [between(2, own_pids.start)?, between(own_pids.end, i32::MAX)?].concat();
    let large =
        SeccompCondition::new(3, SeccompCmpArgLen::Qword, SeccompCmpOp::Ge, LARGE_ALLOCATION)?;
    let mut calls = BTreeMap::from([
        (libc::SYS_fallocate, vec![SeccompRule::new(vec![large])?]),
        (libc::SYS_kill, other_process.clone()),
        (libc::SYS_pidfd_open, other_process),
        (RENAME, vec![]),
    ]);
    if has_own_network {
        let is = SeccompCmpOp::Eq;
        let listing = rule(&[(0, is.clone(), libc::AF_NETLINK), (2, is, libc::NETLINK_SOCK_DIAG)])?;
        // The length of the address rules out most unix and netlink sockets.
        let internet = rule(&[
            (2, SeccompCmpOp::Ge, size_of::<libc::sockaddr_in>() as i32),
            (2, SeccompCmpOp::Ne, size_of::<libc::sockaddr_un>() as i32),
        ])?;
        calls.extend([(libc::SYS_bind, internet.clone()), (libc::SYS_connect, internet)]);
        calls.insert(libc::SYS_socket, listing);
    }
    // The crate has no action that notifies, so another is compiled and then replaced.
    let (allow, stand_in) = (SeccompAction::Allow, SeccompAction::Trace(0));
    let machine = std::env::consts::ARCH.try_into()?;
    let mut program: BpfProgram =
        SeccompFilter::new(calls, allow, stand_in, machine)?.try_into()?;
    let returns = program.iter_mut().filter(|it| u32::from(it.code) == libc::BPF_RET | libc::BPF_K);
    returns
        .filter(|it| it.k == libc::SECCOMP_RET_TRACE)
        .for_each(|it| it.k = libc::SECCOMP_RET_USER_NOTIF);
    Ok(program)
}

/// Answers calls until the sandbox has no process left. `answer` gets the caller's pid on the host.
pub(super) fn serve<F: Future<Output = Reply> + Send + 'static>(
    listener: OwnedFd,
    renamed_names: &'static [&str],
    answer: impl Fn(i32, Syscall) -> F + Send + 'static,
) -> io::Result<Task> {
    wake_on_callers_cpu(listener.as_fd());
    let (listener, (sender, mut calls)) = (Arc::new(listener), mpsc::unbounded_channel());
    let taken_from = listener.clone();
    std::thread::Builder::new().name("windlass-calls".into()).spawn(move || {
        while let Some(call) = next_call(taken_from.as_fd()) {
            let caller = Caller(call.pid as i32);
            let syscall = caller.decode(call.data.nr.into(), call.data.args, renamed_names);
            if syscall.is_none_or(|syscall| sender.send((call.id, caller.0, syscall)).is_err()) {
                answer_call(taken_from.as_fd(), call.id, None);
            }
        }
    })?;
    Task::spawn(async move {
        let mut open = tokio::task::JoinSet::new();
        while let Some((id, caller, syscall)) = calls.recv().await {
            let (listener, reply) = (listener.clone(), answer(caller, syscall));
            open.spawn(async move {
                let result = match reply.await {
                    Reply::Proceed => None,
                    Reply::Done => Some(0),
                    Reply::Fail(error) => Some(-error.raw_os_error()),
                };
                answer_call(listener.as_fd(), id, result);
            });
            while open.try_join_next().is_some() {}
        }
    })
}

/// A thread that waits in a call.
struct Caller(i32);

impl Caller {
    fn decode(&self, number: libc::c_long, args: [u64; 6], names: &[&str]) -> Option<Syscall> {
        match number {
            libc::SYS_socket => Some(Syscall::ListSockets),
            libc::SYS_kill | libc::SYS_pidfd_open => Some(Syscall::Signal(args[0] as i32)),
            libc::SYS_fallocate => {
                let file = PathBuf::from(format!("/proc/{}/fd/{}", self.0, args[0] as i32));
                let more = args[3].saturating_sub(file.metadata().ok()?.blocks() * 512);
                let takes_space = args[1] as i32 & !libc::FALLOC_FL_KEEP_SIZE == 0;
                takes_space.then_some(Syscall::Allocate(file, more))
            }
            libc::SYS_bind if self.memory::<1>(args[1]).is_none() => Some(Syscall::UnreadBind),
            libc::SYS_bind => Some(Syscall::Bind(self.protocol(args[0])?, self.address(args[1])?)),
            libc::SYS_connect => {
                self.protocol(args[0]).filter(|protocol| *protocol == Protocol::Tcp)?;
                self.address(args[1]).map(Syscall::Connect)
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => {
                let here = libc::AT_FDCWD as u64;
                self.rename([here, args[0], here, args[1], 0, 0], names)
            }
            _ => self.rename(args, names),
        }
    }

    fn rename(&self, args: [u64; 6], names: &[&str]) -> Option<Syscall> {
        let to = self.string(args[3]).filter(|to| names.iter().any(|name| to.ends_with(name)))?;
        let from = self.directory(args[0])?.join(self.string(args[1])?);
        Some(Syscall::Rename { from, to: self.directory(args[2])?.join(to) })
    }

    fn directory(&self, descriptor: u64) -> Option<PathBuf> {
        let link = match descriptor as i32 {
            libc::AT_FDCWD => "cwd".into(),
            descriptor => format!("fd/{descriptor}"),
        };
        fs::read_link(format!("/proc/{}/{link}", self.0)).ok()
    }

    fn protocol(&self, descriptor: u64) -> Option<Protocol> {
        let (socket, mut name) = (format!("/proc/{}/fd/{}", self.0, descriptor as i32), [0; 32]);
        rustix::fs::getxattr(socket, "system.sockprotoname", &mut name).ok()?;
        match &name[..3] {
            b"TCP" | b"MPT" => Some(Protocol::Tcp),
            b"UDP" => Some(Protocol::Udp),
            _ => None,
        }
    }

    /// A `sockaddr_in` or a `sockaddr_in6`, unless it leaves the port to the kernel.
    fn address(&self, pointer: u64) -> Option<SocketAddr> {
        let bytes = self.memory::<24>(pointer)?;
        let ip = match u16::from_ne_bytes([bytes[0], bytes[1]]).into() {
            libc::AF_INET => IpAddr::from(*bytes[4..].first_chunk::<4>()?),
            libc::AF_INET6 => IpAddr::from(*bytes[8..].first_chunk::<16>()?).to_canonical(),
            _ => return None,
        };
        let port = u16::from_be_bytes([bytes[2], bytes[3]]);
        (port != 0).then_some(SocketAddr::new(ip, port))
    }

    fn string(&self, pointer: u64) -> Option<PathBuf> {
        let bytes = self.memory::<{ libc::PATH_MAX as usize }>(pointer)?;
        Some(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next()?).into())
    }

    /// What lies past the end of a mapping is zero.
    fn memory<const N: usize>(&self, pointer: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        File::open(format!("/proc/{}/mem", self.0)).ok()?.read_at(&mut bytes, pointer).ok()?;
        Some(bytes)
    }
}
