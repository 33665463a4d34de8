//! Processes and their descendants, as `/proc` shows them. A system without it shows none.

use std::fs;
use std::io::{self, Read};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// The places in `/proc/PID/stat`, counted from the field after the name.
const STATE: usize = 0;
const GROUP: usize = 2;
const FLAGS: usize = 6;
const START_TIME: usize = 19;
const PENDING_SIGNALS: usize = 28;
const ENV_START: usize = 47;
/// The flags `PF_EXITING` and `PF_SIGNALED`, and the bit of SIGKILL.
const DYING: u64 = 0x4 | 0x400;
const KILLED: u64 = 1 << 8;
const EXEC_WAIT_MS: u32 = 100;

/// One process. It is never confused with a later one that has the same pid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pid: u32,
    start_time: String,
}

impl Process {
    /// The process that has `pid` now, unless it has exited.
    pub fn find(pid: u32) -> Option<Self> {
        let mut fields = stat(pid).filter(|fields| fields[STATE] != "Z")?;
        Some(Self { pid, start_time: fields.swap_remove(START_TIME) })
    }

    /// Its id, as this process knows it.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Whether it has yet to exit.
    pub fn is_running(&self) -> bool {
        Self::find(self.pid).as_ref() == Some(self)
    }

    /// Whether it has exited, or has begun to or been killed, and will run no more of its program.
    pub fn is_exiting(&self) -> bool {
        let fields = stat(self.pid).filter(|fields| fields[START_TIME] == self.start_time);
        fields.is_none_or(|fields| {
            let number =
                |at| fields.get(at).and_then(|it: &String| it.parse().ok()).unwrap_or(0u64);
            number(FLAGS) & DYING != 0 || number(PENDING_SIGNALS) & KILLED != 0
        })
    }

    /// Its program and arguments, with spaces between them.
    pub fn command_line(&self) -> String {
        self.strings("cmdline").join(" ").trim().into()
    }

    /// Whether it was started with this `NAME=value` in its environment.
    pub fn has_variable(&self, assignment: &str) -> bool {
        self.strings("environ").iter().any(|variable| variable == assignment)
    }

    /// Its running children.
    pub fn children(&self) -> Vec<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten();
        let lists = threads.flatten().flat_map(|at| fs::read_to_string(at.path().join("children")));
        let pids: String = lists.collect();
        let children = pids.split_whitespace().filter_map(|pid| Self::find(pid.parse().ok()?));
        let children: Vec<_> = children.collect();
        if children.is_empty() || self.is_running() { children } else { vec![] }
    }

    /// It and all its running descendants, parents first.
    pub fn tree(&self) -> Vec<Self> {
        let (mut tree, mut next) = (vec![self.clone()], 0);
        while let Some(parent) = tree.get(next) {
            tree.extend(parent.children());
            next += 1;
        }
        tree
    }

    /// Sends it a signal, if it still runs.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()).filter(|_| self.is_running()) {
            let _ = kill_process(pid, signal);
        }
    }

    pub(crate) fn group(&self) -> Option<u32> {
        stat(self.pid)?[GROUP].parse().ok()
    }

    fn strings(&self, file: &str) -> Vec<String> {
        let (mut bytes, mut times_bare) = (vec![], 0);
        // Both files are empty for a moment while it starts another program, and while it exits.
        for _ in 0..EXEC_WAIT_MS {
            let Ok(read) = read_at_once(&format!("/proc/{}/{file}", self.pid)) else { break };
            bytes = read;
            times_bare =
                if bytes.is_empty() && self.has_no_variables() { times_bare + 1 } else { 0 };
            if !bytes.is_empty() || self.is_exiting() || times_bare > 2 {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        bytes.split(|byte| *byte == 0).map(|part| String::from_utf8_lossy(part).into()).collect()
    }

    fn has_no_variables(&self) -> bool {
        let fields = stat(self.pid).unwrap_or_default();
        matches!(fields.get(ENV_START..=ENV_START + 1), Some([start, end]) if start == end && end != "0")
    }
}

/// A second read would find nothing if the process had started another program since the first.
fn read_at_once(path: &str) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (fs::File::open(path)?, Vec::with_capacity(1 << 18));
    if rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes))? == bytes.capacity() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn stat(pid: u32) -> Option<Vec<String>> {
    let mut buffer = [0; 2048];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut buffer).ok()?;
    let bytes = &buffer[..length];
    // The name is in brackets, and may hold anything.
    let after_name = str::from_utf8(bytes.rsplit(|byte| *byte == b')').next()?).ok()?;
    let fields: Vec<String> = after_name.split_whitespace().map(Into::into).collect();
    (fields.len() > START_TIME).then_some(fields)
}
