//! What a process takes of the machine, as `/proc` shows it.

use std::cell::LazyCell;
use std::fs;

use windlass_process::Process;

pub(crate) struct Usage {
    pub(crate) pid: u32,
    pub(crate) name: String,
    pub(crate) group: u32,
    pub(crate) threads: u64,
    /// Pages that it shares are counted in full. The kernel's own threads have none.
    pub(crate) resident_bytes: u64,
}

impl Usage {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let status = read(pid, "status");
        Some(Self {
            pid,
            name: status.lines().next()?.strip_prefix("Name:")?.trim().into(),
            group: field(&status, "NSpgid:")?.try_into().ok()?,
            threads: field(&status, "Threads:")?,
            resident_bytes: field(&status, "VmRSS:").unwrap_or(0) << 10,
        })
    }

    /// All below `keeper` but its own subshells, which have its command line.
    pub(crate) fn of_commands(keeper: &Process) -> Vec<Self> {
        let own = LazyCell::new(|| keeper.command_line());
        // The subshell that has just reported a command's end may be on its way out, without one.
        let is_no_command = |top: &Process| top.command_line() == *own || top.is_exiting();
        let trees = keeper.children().into_iter();
        let trees = trees.flat_map(|top| top.tree().into_iter().skip(is_no_command(&top).into()));
        trees.filter_map(|process| Self::of(process.pid())).collect()
    }

    /// Its share of the memory that the kernel can't just drop. This is slow to find out.
    pub(crate) fn held_bytes(&self) -> u64 {
        let sizes = read(self.pid, "smaps_rollup");
        let shares = field(&sizes, "Pss_Anon:").zip(field(&sizes, "Pss_Shmem:"));
        // It may have ended since it was listed, and then it holds nothing.
        let resident = || Self::of(self.pid).map_or(0, |now| now.resident_bytes);
        shares.map_or_else(resident, |(own, shared)| (own + shared) << 10)
    }

    /// What it has written, with the children that it has waited for.
    pub(crate) fn written_bytes(&self) -> u64 {
        let counts = read(self.pid, "io");
        ["wchar:", "write_bytes:"].iter().filter_map(|name| field(&counts, name)).max().unwrap_or(0)
    }
}

/// Whether `/proc` lists children, and under the numbers by which we would signal them.
pub(crate) fn is_measurable() -> bool {
    let own = std::process::id().to_string();
    fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == &*own)
        && fs::exists(format!("/proc/{own}/task/{own}/children")).unwrap_or(false)
}

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into()
}

/// The first number after `name` in a table such as `/proc/meminfo`.
pub(crate) fn field(table: &str, name: &str) -> Option<u64> {
    table.lines().find_map(|row| row.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_has_ended_since_it_was_listed_holds_nothing() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let listed = Usage { resident_bytes: 1 << 20, ..Usage::of(child.id()).unwrap() };
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(listed.held_bytes(), 0);
    }
}
