//! The system calls that have no safe wrapper. All of the crate's `unsafe` is here.
//!
//! `std::process::Command` can't start a process as the first of a new process namespace, so the
//! keeper is forked by hand. The child of a threaded program may find any lock held, so whatever
//! runs in it makes system calls and nothing else: it neither allocates nor panics.
#![allow(unsafe_code)]

pub(crate) mod pty;

use std::ffi::{CString, OsStr, c_char, c_int};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use rustix::process::{Pid, Resource, Rlimit, WaitOptions};

use crate::environment::Environment;

/// Work for a forked child, under the rule above.
pub(crate) type ChildWork<'a> = &'a mut dyn FnMut() -> io::Result<()>;

pub(crate) struct Program<'a> {
    pub(crate) path: &'a Path,
    pub(crate) args: &'a [&'a str],
    pub(crate) environment: &'a Environment,
    pub(crate) directory: &'a Path,
    /// Its limit on the user's processes.
    pub(crate) processes: Rlimit,
    pub(crate) stdio: [BorrowedFd<'a>; 3],
}

impl Program<'_> {
    /// Starts it in new `namespaces` and a new session, after `confine`. It adopts its orphaned
    /// descendants, and inherits no descriptor but `stdio`.
    pub(crate) fn spawn(&self, namespaces: c_int, confine: ChildWork<'_>) -> io::Result<Pid> {
        let (path, directory) = (c_string(self.path)?, c_string(self.directory)?);
        let args = self.args.iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
        let variables = self.environment.iter().map(|(name, value)| {
            c_string([name.as_os_str(), value.as_os_str()].join(OsStr::new("=")))
        });
        let variables = variables.collect::<io::Result<Vec<_>>>()?;
        let argv = pointers([&path].into_iter().chain(&args));
        let envp = pointers(variables.iter());
        fork(namespaces, &mut || {
            rustix::process::setsid()?;
            rustix::stdio::dup2_stdin(self.stdio[0])?;
            rustix::stdio::dup2_stdout(self.stdio[1])?;
            rustix::stdio::dup2_stderr(self.stdio[2])?;
            #[cfg(target_os = "linux")]
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            close_others_on_exec();
            rustix::process::setrlimit(Resource::Nproc, self.processes)?;
            confine()?;
            rustix::process::chdir(directory.as_c_str())?;
            // SAFETY: all-zero is a valid signal set, and both arrays end in null and point into
            // strings that outlive the call. Rust ignores SIGPIPE, which children must not inherit.
            unsafe {
                for signal in [libc::SIGPIPE, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
                libc::execve(path.as_ptr(), argv.as_ptr(), envp.as_ptr());
            }
            Err(io::Error::last_os_error())
        })
    }
}

/// Does `work` in a child, and returns once that has failed, finished or become another program.
fn fork(namespaces: c_int, work: ChildWork<'_>) -> io::Result<Pid> {
    let (mut failure, report) = io::pipe()?;
    // SAFETY: with no stack and no shared memory, `clone` is `fork`. The child keeps to the rule
    // above, and leaves by `execve` or `_exit`.
    #[cfg(target_os = "linux")]
    let pid = unsafe {
        let flags = libc::c_long::from(namespaces | libc::SIGCHLD);
        libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) as c_int
    };
    // SAFETY: as above.
    #[cfg(not(target_os = "linux"))]
    let (pid, _) = (unsafe { libc::fork() }, namespaces);
    let Some(pid) = Pid::from_raw(checked(pid)?) else {
        let code = work().map_or_else(|error| error.raw_os_error().unwrap_or(libc::EINVAL), |()| 0);
        let _ = rustix::io::write(&report, &code.to_ne_bytes());
        // SAFETY: it ends the child without running the parent's destructors.
        unsafe { libc::_exit(0) }
    };
    drop(report);
    let mut code = [0; 4];
    if failure.read_exact(&mut code).is_err() || code == [0; 4] {
        return Ok(pid);
    }
    reap(pid);
    Err(io::Error::from_raw_os_error(i32::from_ne_bytes(code)))
}

fn reap(pid: Pid) {
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()));
}

fn close_others_on_exec() {
    // SAFETY: these only set a flag on descriptors, and fail harmlessly on those that are not open.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
            return;
        }
        for descriptor in 3..4096 {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}

pub(crate) fn make_fifo(path: &Path) -> io::Result<()> {
    let path = c_string(path)?;
    // SAFETY: the string outlives the call.
    checked(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }).map(drop)
}

pub(crate) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.map(|string| string.as_ptr()).chain([null()]).collect()
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(target_os = "linux")]
pub(crate) mod linux {
    use std::os::fd::{FromRawFd, OwnedFd};

    use super::*;

    /// Does `work` in a child in new `namespaces`, and waits until that is done.
    pub(crate) fn in_child(namespaces: c_int, work: ChildWork<'_>) -> io::Result<()> {
        let pid = fork(namespaces, work)?;
        // The kernel takes a while to tear namespaces down, and nobody need wait for that.
        if namespaces == 0 || std::thread::Builder::new().spawn(move || reap(pid)).is_err() {
            reap(pid);
        }
        Ok(())
    }

    /// Makes the mount at `path` below `base`, and all mounts below that, read-only.
    pub(crate) fn make_read_only(base: BorrowedFd<'_>, path: &std::ffi::CStr) -> io::Result<()> {
        change_mount(base, path, libc::AT_RECURSIVE, [libc::MOUNT_ATTR_RDONLY, 0])
    }

    pub(crate) fn forbid_devices(tree: BorrowedFd<'_>) -> io::Result<()> {
        change_mount(tree, c"", libc::AT_RECURSIVE, [libc::MOUNT_ATTR_NODEV, 0])
    }

    /// The mounts below it stay as they are.
    pub(crate) fn allow_writes(tree: BorrowedFd<'_>) -> io::Result<()> {
        change_mount(tree, c"", 0, [0, libc::MOUNT_ATTR_RDONLY])
    }

    fn change_mount(
        base: BorrowedFd<'_>,
        path: &std::ffi::CStr,
        flags: c_int,
        [set, clear]: [u64; 2],
    ) -> io::Result<()> {
        let change = [set, clear, 0, 0];
        let (base, flags) = (base.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
        let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
        // SAFETY: `change` has the layout of `mount_attr`, and both pointers outlive the call.
        let result = unsafe { libc::syscall(call, base, path.as_ptr(), flags, &change, size) };
        checked(result as c_int).map(drop)
    }

    pub(crate) fn bring_up_loopback() -> io::Result<()> {
        use rustix::net::{AddressFamily, SocketType, socket};
        let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
        // SAFETY: all-zero is a valid `ifreq`, which is what this request reads.
        checked(unsafe {
            let mut request: libc::ifreq = std::mem::zeroed();
            (request.ifr_name[0], request.ifr_name[1]) = (b'l' as c_char, b'o' as c_char);
            request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
            libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
        })
        .map(drop)
    }

    /// Binds this process by a seccomp filter, and returns where its notifications arrive.
    pub(crate) fn listen_for_calls(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
        let program =
            libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr() as *mut _ };
        let install = |flags: libc::c_ulong| {
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
            // SAFETY: both `sock_filter`s have the kernel's layout, and the call only reads them.
            checked(unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
            } as c_int)
        };
        // Since Linux 5.19, a signal need not interrupt a call that we are answering.
        let listener =
            install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(listener) })
    }

    /// Since Linux 6.6, a caller can hand its processor straight to the thread that answers.
    pub(crate) fn wake_on_callers_cpu(listener: BorrowedFd<'_>) {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: the request takes its flags by value.
        unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
    }

    /// Waits for a call that needs an answer. `None` once no process is left to make one.
    pub(crate) fn next_call(listener: BorrowedFd<'_>) -> Option<libc::seccomp_notif> {
        loop {
            let mut waiting =
                libc::pollfd { fd: listener.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: all-zero is a valid notification, and each call gets the structure it takes.
            unsafe {
                // On older kernels the request itself would wait on after the last process.
                libc::poll(&mut waiting, 1, -1);
                if waiting.revents & (libc::POLLHUP | libc::POLLNVAL) != 0 {
                    return None;
                }
                let mut call: libc::seccomp_notif = std::mem::zeroed();
                // It fails if the caller was interrupted meanwhile.
                if waiting.revents & libc::POLLIN != 0
                    && libc::ioctl(waiting.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0
                {
                    return Some(call);
                }
            }
        }
    }

    /// Ends a call with `result`, which is 0 or a negated error, or lets the kernel carry it out.
    pub(crate) fn answer_call(listener: BorrowedFd<'_>, id: u64, result: Option<i32>) {
        let flags =
            if result.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
        let answer = libc::seccomp_notif_resp { id, val: 0, error: result.unwrap_or(0), flags };
        // SAFETY: the request reads this structure. It fails only if the caller has gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }

    /// The version of Landlock that the kernel offers, or 0.
    pub(crate) fn landlock_version() -> i32 {
        // SAFETY: with flag 1, the call reads no memory and returns the version.
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1).max(0) as i32 }
    }

    /// Binds this process by a Landlock ruleset. The crate's own way is not made for a forked child.
    pub(crate) fn enforce(ruleset: BorrowedFd<'_>) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        let result =
            unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) };
        checked(result as c_int).map(drop)
    }
}
