//! Numbers for a sandbox's processes that no process of the host has.
//!
//! A pid of the host then never names another process inside, and the filter can tell by the
//! number alone that a signal needs no explaining.

use std::ops::Range;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};

/// The most that Linux allows.
const PID_LIMIT: i32 = 1 << 22;

pub(super) struct OwnPids {
    pub(super) range: Range<i32>,
    start: String,
}

impl OwnPids {
    pub(super) fn choose() -> Self {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let range = unused(entries.filter_map(|it| it.file_name().to_str()?.parse().ok()));
        Self { start: range.start.to_string(), range }
    }

    /// This runs in a forked child, the first of its process namespace.
    pub(super) fn take(&self) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CLOEXEC;
        let counter = rustix::fs::open(c"/proc/sys/kernel/ns_last_pid", flags, Mode::empty())?;
        Ok(rustix::io::write(counter, self.start.as_bytes()).map(drop)?)
    }
}

/// The upper half of the widest gap, since the host goes on counting from its lower end.
fn unused(taken: impl Iterator<Item = i32>) -> Range<i32> {
    let mut pids: Vec<_> = taken.chain([1, PID_LIMIT]).collect();
    pids.sort_unstable();
    let gap = pids.windows(2).max_by_key(|pair| pair[1] - pair[0]);
    gap.map_or(0..0, |pair| pair[0].midpoint(pair[1])..pair[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_is_far_from_the_hosts_pids_also_after_they_have_wrapped() {
        assert_eq!(unused([1, 2, 304].into_iter()), 2_097_304..PID_LIMIT);
        assert_eq!(unused([4_000_000, 1, 1_000_000].into_iter()), 2_500_000..4_000_000);
    }
}
