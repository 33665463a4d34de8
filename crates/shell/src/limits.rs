//! The bounds on what a run's commands take together, and what holds them to these.
//!
//! An ordinary user has no control group, and a limit on address space breaks sanitizers and
//! virtual machines. So we measure, and kill the command that takes the most.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process_group};
use tokio::sync::Notify;
use windlass_process::Process;

use crate::incidents::{Incidents, Weight};
use crate::lock;
use crate::options::Options;
use crate::usage::{self, Usage};

const USUAL_PROCESSES: u64 = 8192;
const USUAL_FREE_DISK: u64 = 1 << 30;
/// What a command may still write to a disk that is past its limit already.
const DISK_ALLOWANCE: u64 = 32 << 20;
/// A command that has written this much since a disk was within its limit is killed.
const NOTABLE_WRITE: u64 = 1 << 20;
/// With less than this left to the machine, commands that hold much of it are over their limit.
const SPARE_MEMORY: u64 = 256 << 20;
const INTERVAL: Duration = Duration::from_millis(100);
/// A disk is looked at before a writer of this speed could reach its limit.
const DISK_BYTES_PER_MS: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    memory: u64,
    pub(crate) processes: u64,
    free_disk: Option<u64>,
}

impl Limits {
    /// `None` on a system whose processes we can't measure.
    pub(crate) fn of(options: &Options) -> Option<Self> {
        let machine = memory_info("MemTotal:").filter(|_| usage::is_measurable())?;
        let memory = control_group_limit("memory", &["memory.max", "memory.limit_in_bytes"]);
        let allowed = [
            getrlimit(Resource::Nproc).current,
            control_group_limit("pids", &["pids.max"]),
            number_in(Path::new("/proc/sys/kernel/pid_max")),
        ];
        let processes = allowed.into_iter().flatten().map(|most| most / 2);
        Some(Self {
            memory: options.max_memory.unwrap_or(machine.min(memory.unwrap_or(machine)) / 4 * 3),
            processes: options.max_processes.unwrap_or(processes.fold(USUAL_PROCESSES, u64::min)),
            free_disk: options.min_free_disk,
        })
    }

    pub(crate) fn describe(&self, workspace: &Path) -> String {
        let reserve = space(workspace).map_or(USUAL_FREE_DISK, |(_, size)| self.reserve(size));
        format!(
            "{} of memory, {} processes and threads, and {} of disk kept free",
            size(self.memory),
            self.processes,
            size(reserve)
        )
    }

    /// What to tell the model if `bytes` more in `file` would take its disk past the limit.
    #[cfg(target_os = "linux")]
    pub(crate) fn refuses(&self, file: &Path, bytes: u64) -> Option<String> {
        let (free, reserve) = space(file).map(|(free, size)| (free, self.reserve(size)))?;
        (bytes > free.saturating_sub(reserve).max(DISK_ALLOWANCE.min(free / 2))).then(|| {
            let (reserve, bytes) = (size(reserve), size(bytes));
            format!(
                "Disk limit: {reserve} must stay free, so a file was refused {bytes}. The user can \
                 change that with --min-free-disk."
            )
        })
    }

    fn reserve(&self, disk_size: u64) -> u64 {
        self.free_disk.unwrap_or(USUAL_FREE_DISK.min(disk_size / 10))
    }
}

/// Holds the descendants of one keeper to the limits.
pub(crate) struct Limiter {
    limits: Limits,
    keeper: Process,
    incidents: Arc<Incidents>,
    disks: Mutex<Vec<Disk>>,
    started: Notify,
}

struct Disk {
    path: PathBuf,
    /// The free space below which a writer is killed.
    floor: u64,
}

impl Limiter {
    pub(crate) fn new(
        limits: Limits,
        keeper: Process,
        trees: impl Iterator<Item = PathBuf>,
        incidents: Arc<Incidents>,
    ) -> Self {
        // If memory runs out between two looks, the kernel takes a command before anything else.
        let _ = fs::write(format!("/proc/{}/oom_score_adj", keeper.pid()), "800");
        let mut by_device = BTreeMap::new();
        for path in trees.filter(|path| path.is_dir()) {
            let device = path.metadata().map(|is| is.dev()).unwrap_or_default();
            by_device.entry(device).or_insert(Disk { path, floor: 0 });
        }
        let disks = Mutex::new(by_device.into_values().collect());
        Self { limits, keeper, incidents, disks, started: Notify::new() }
    }

    pub(crate) fn command_starts(&self) {
        for disk in lock(&self.disks).iter_mut() {
            let Some((free, size)) = space(&disk.path) else { continue };
            disk.floor = self.limits.reserve(size).min(free - DISK_ALLOWANCE.min(free / 2));
        }
        self.started.notify_one();
    }

    /// A fast writer can fill a small disk, and end, between two looks.
    pub(crate) fn command_ends(&self) {
        if let Some((path, free, floor)) = self.fullest_disk().filter(|disk| disk.1 < disk.2) {
            let (path, free, floor) = (path.display(), size(free), size(floor));
            let text = format!(
                "Disk limit: only {free} is free on the disk of {path}, where {floor} must stay \
                 free. Delete what is not needed."
            );
            self.incidents.record(Weight::Explained, text);
        }
    }

    pub(crate) async fn run(self: Arc<Self>) {
        let (mut written, mut measured) = (HashMap::new(), Instant::now());
        loop {
            let disk = self.fullest_disk();
            let room =
                disk.as_ref().map_or(Some(u64::MAX), |(_, free, floor)| free.checked_sub(*floor));
            if room.is_none() || measured.elapsed() >= INTERVAL {
                let processes = Usage::of_commands(&self.keeper);
                self.check_processes(&processes);
                self.check_memory(&processes);
                match disk.filter(|_| room.is_none()) {
                    Some((path, _, floor)) => self.stop_writer(&processes, &written, &path, floor),
                    None => {
                        written = processes.iter().map(|it| (it.pid, it.written_bytes())).collect()
                    }
                }
                measured = Instant::now();
                if processes.is_empty() && !self.incidents.is_watched() {
                    self.started.notified().await;
                    continue;
                }
            }
            let pause = room.map(|room| Duration::from_millis((room / DISK_BYTES_PER_MS).max(2)));
            tokio::time::sleep(pause.map_or(INTERVAL / 4, |pause| pause.min(INTERVAL))).await;
        }
    }

    /// The path, free space and floor of the disk that has the least room.
    fn fullest_disk(&self) -> Option<(PathBuf, u64, u64)> {
        let disks = lock(&self.disks);
        let all =
            disks.iter().filter_map(|it| Some((it.path.clone(), space(&it.path)?.0, it.floor)));
        all.min_by_key(|(_, free, floor)| i128::from(*free) - i128::from(*floor))
    }

    fn check_processes(&self, processes: &[Usage]) {
        let most = self.limits.processes;
        let mut count: u64 = processes.iter().map(|it| it.threads).sum();
        if count <= most {
            return;
        }
        let limit = format!("Process limit: commands may have {most} processes and threads");
        for (threads, process) in self.groups(processes, |it| it.threads) {
            if count > most / 2 {
                self.kill(process, &limit, "--max-processes");
                count -= threads;
            }
        }
    }

    fn check_memory(&self, processes: &[Usage]) {
        let resident: u64 = processes.iter().map(|it| it.resident_bytes).sum();
        let most = self.limits.memory;
        let is_scarce = || memory_info("MemAvailable:").is_some_and(|left| left < SPARE_MEMORY);
        let most = if resident > most / 4 && is_scarce() { most / 4 } else { most };
        if resident <= most {
            return;
        }
        let groups = self.groups(processes, Usage::held_bytes);
        if groups.iter().map(|(bytes, _)| bytes).sum::<u64>() > most {
            let why =
                if most < self.limits.memory { " while the machine has none left" } else { "" };
            let limit = format!("Memory limit: commands may hold {}{why}", size(most));
            self.kill(groups[0].1, &limit, "--max-memory");
        }
    }

    /// Another program may be what fills the disk, and then no command is killed.
    fn stop_writer(
        &self,
        processes: &[Usage],
        earlier: &HashMap<u32, u64>,
        path: &Path,
        floor: u64,
    ) {
        let since =
            |it: &Usage| it.written_bytes().saturating_sub(*earlier.get(&it.pid).unwrap_or(&0));
        if let Some((bytes, writer)) = self.groups(processes, since).first()
            && *bytes > NOTABLE_WRITE
        {
            let limit =
                format!("Disk limit: {} must stay free for {}", size(floor), path.display());
            self.kill(writer, &limit, "--min-free-disk");
        }
    }

    /// Each process group's total and its largest member: the largest first, then the newest.
    fn groups<'a>(
        &self,
        processes: &'a [Usage],
        measure: impl Fn(&Usage) -> u64,
    ) -> Vec<(u64, &'a Usage)> {
        let mut groups: BTreeMap<u32, Vec<(u64, &Usage)>> = BTreeMap::new();
        for process in processes.iter().filter(|it| it.group > 1 && it.group != self.keeper.pid()) {
            groups.entry(process.group).or_default().push((measure(process), process));
        }
        let total = |members: Vec<(u64, &'a Usage)>| {
            let largest = members.iter().max_by_key(|(amount, _)| *amount)?.1;
            Some((members.iter().map(|(amount, _)| amount).sum(), largest))
        };
        let mut groups: Vec<(u64, _)> = groups.into_values().filter_map(total).collect();
        groups.sort_by_key(|(amount, _)| *amount);
        groups.reverse();
        groups
    }

    fn kill(&self, process: &Usage, limit: &str, flag: &str) {
        // The command's end is reported at once, so the reason must be there first.
        let name = &process.name;
        let text =
            format!("{limit}, so `{name}` was killed. The user can change that with {flag}.");
        self.incidents.record(Weight::Overruled, text);
        Pid::from_raw(process.group.cast_signed())
            .map(|group| kill_process_group(group, Signal::KILL));
    }
}

/// The free and the whole size of the disk that holds `path`.
fn space(path: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0)?;
    Some((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

fn memory_info(name: &str) -> Option<u64> {
    usage::field(&fs::read_to_string("/proc/meminfo").ok()?, name).map(|kib| kib << 10)
}

/// The least limit on our control group and those above it, as in a container.
fn control_group_limit(controller: &str, files: &[&str]) -> Option<u64> {
    let table = fs::read_to_string("/proc/self/cgroup").ok()?;
    let groups = table.lines().filter_map(|row| row.split_once(':')?.1.split_once(":/"));
    let groups = groups.filter(|(name, _)| name.is_empty() || *name == controller);
    let groups = groups.map(|(name, group)| Path::new("/sys/fs/cgroup").join(name).join(group));
    let least = |group: PathBuf| {
        let paths = group.ancestors().flat_map(|group| files.iter().map(|file| group.join(file)));
        paths.filter_map(|path| number_in(&path)).min()
    };
    groups.filter_map(least).min()
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

fn size(bytes: u64) -> String {
    match bytes {
        ..0x4000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}
