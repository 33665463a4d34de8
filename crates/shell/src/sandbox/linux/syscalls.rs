//! The few system calls that wait for our answer, by seccomp's user notification.
//!
//! A command can change a call's arguments after we have read them, so nothing is confined by
//! this. It explains, refuses early, or does on a command's behalf what a mount forbids.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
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
use tokio::io::unix::AsyncFd;

use crate::ports::Protocol;
use crate::sys::linux::{answer_call, next_call};

/// `fallocate` fills a disk at once, so it is asked about beforehand.
const LARGE_ALLOCATION: u64 = 16 << 20;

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

pub(super) fn filter(has_own_network: bool) -> Result<BpfProgram, BackendError> {
    let rule = |tests: &[(u8, SeccompCmpOp, i32)]| {
        let tests = tests.iter().cloned().map(|(index, test, value)| {
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
        });
        SeccompRule::new(tests.collect::<Result<_, _>>()?).map(|rule| vec![rule])
    };
    let one_process = rule(&[(0, SeccompCmpOp::Gt, 1), (0, SeccompCmpOp::Lt, i32::MAX)])?;
    let large =
        SeccompCondition::new(3, SeccompCmpArgLen::Qword, SeccompCmpOp::Ge, LARGE_ALLOCATION)?;
    let mut calls = BTreeMap::from([
        (libc::SYS_fallocate, vec![SeccompRule::new(vec![large])?]),
        (libc::SYS_kill, one_process.clone()),
        (libc::SYS_pidfd_open, one_process),
        (libc::SYS_renameat2, vec![]),
    ]);
    #[cfg(not(any(target_arch = "riscv64", target_arch = "loongarch64")))]
    calls.insert(libc::SYS_renameat, vec![]);
    #[cfg(target_arch = "x86_64")]
    calls.insert(libc::SYS_rename, vec![]);
    if has_own_network {
        let is = SeccompCmpOp::Eq;
        let listing = rule(&[(0, is.clone(), libc::AF_NETLINK), (2, is, libc::NETLINK_SOCK_DIAG)])?;
        calls.extend([(libc::SYS_bind, vec![]), (libc::SYS_connect, vec![])]);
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
pub(super) async fn serve<F: Future<Output = Reply> + Send + 'static>(
    listener: OwnedFd,
    renamed_names: &[&str],
    answer: impl Fn(i32, Syscall) -> F,
) -> io::Result<()> {
    let listener = Arc::new(crate::sys::register(listener)?);
    let mut open = tokio::task::JoinSet::new();
    loop {
        let mut ready = listener.readable().await?;
        let is_over = ready.ready().is_read_closed();
        let call = match ready.try_io(|listener| next_call(listener.as_fd())) {
            Ok(Ok(call)) => call,
            _ if is_over => return Ok(()),
            // There was none, or its caller was interrupted.
            _ => continue,
        };
        let send = move |listener: &AsyncFd<OwnedFd>, reply| {
            let result = match reply {
                Reply::Proceed => None,
                Reply::Done => Some(0),
                Reply::Fail(error) => Some(-error.raw_os_error()),
            };
            answer_call(listener.as_fd(), call.id, result);
        };
        let caller = Caller(call.pid as i32);
        match caller.decode(call.data.nr.into(), call.data.args, renamed_names) {
            Some(syscall) => {
                let (listener, reply) = (listener.clone(), answer(caller.0, syscall));
                open.spawn(async move { send(&listener, reply.await) });
            }
            None => send(&listener, Reply::Proceed),
        }
        while open.try_join_next().is_some() {}
    }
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
