//! Making a pseudo-terminal.

use std::fs::File;
use std::io;
use std::path::Path;

use tokio::io::unix::AsyncFd;

/// Opens a terminal through `maker`, a `ptmx` device. It gives our end, which never blocks, and
/// the path of the other.
#[cfg(target_os = "linux")]
pub(crate) fn open(maker: &Path) -> io::Result<(AsyncFd<File>, String)> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;

    let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
    let ours = File::options().read(true).write(true).custom_flags(flags).open(maker)?;
    let mut number: libc::c_uint = 0;
    // SAFETY: the descriptor is open, and the request writes one unsigned int. `ptsname` would look
    // for the other end in our /dev, which is not the sandbox's.
    unsafe {
        super::checked(libc::unlockpt(ours.as_raw_fd()))?;
        super::checked(libc::ioctl(ours.as_raw_fd(), libc::TIOCGPTN, &mut number))?;
    }
    // SAFETY: a `File` keeps its one descriptor open for as long as it lives.
    let ours = unsafe { AsyncFd::register(ours) }?;
    Ok((ours, format!("/dev/pts/{number}")))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn open(_: &Path) -> io::Result<(AsyncFd<File>, String)> {
    Err(io::Error::other("`tty` needs Linux"))
}
