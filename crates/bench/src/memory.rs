//! The memory of a process and of its descendants, from `/proc`, in MiB.

use std::fs;

#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// The most that the process has had resident.
    pub(crate) peak: f64,
    /// The part of that which is now mapped from its program and libraries, and so is shared.
    pub(crate) mapped: f64,
    /// What its descendants hold now, with each shared page divided among its users.
    pub(crate) helpers: f64,
}

impl Memory {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let (mut helpers, mut unseen) = (0.0, children(pid));
        while let Some(child) = unseen.pop() {
            helpers += field(child, "smaps_rollup", "Pss:").unwrap_or(0.0);
            unseen.extend(children(child));
        }
        let [peak, mapped] = ["VmHWM:", "RssFile:"].map(|name| field(pid, "status", name));
        Some(Self { peak: peak?, mapped: mapped?, helpers })
    }

    pub(crate) fn total(self) -> f64 {
        self.peak + self.helpers
    }
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().flat_map(str::parse).collect()
}

fn field(pid: u32, file: &str, name: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let kib: f64 = text.split_once(name)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib / 1024.0)
}
