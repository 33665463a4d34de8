//! What the scripted model asks for, and the files that it works on.
//!
//! The result of each call holds a mark that the call itself does not. The provider goes on only
//! when it sees that mark, so a harness that skips the work can't pass for a quick one.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const MARK: &str = "32: output of step ";
const FILLER: &str = "the rest of this line is only ballast";
/// How many steps have a mark in the repository.
pub(crate) const SEARCHES: u32 = 12;

/// A tool call, in no harness's words.
pub(crate) enum Call {
    Shell(String),
    Search(String),
    Read(String),
}

impl Call {
    pub(crate) fn shell(step: u32) -> Self {
        Self::Shell(command(step))
    }

    /// The same command, which also changes a file.
    pub(crate) fn write(step: u32) -> Self {
        Self::Shell(format!("date +%N > written.txt; {}", command(step)))
    }

    pub(crate) fn read(step: u32) -> Self {
        Self::Read(format!("{step}.txt"))
    }
}

/// It prints 2 KB.
pub(crate) fn command(step: u32) -> String {
    format!("seq -f '%02g: output of step {step}; {FILLER}' 32")
}

pub(crate) fn pattern(step: u32) -> String {
    format!("[0-9]+: output of step {step};")
}

/// The latest step whose result is in a request, or 0.
pub(crate) fn last_done(request: &[u8]) -> u32 {
    let Some(at) = memchr::memmem::rfind(request, MARK.as_bytes()) else { return 0 };
    let digits = request[at + MARK.len()..].iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
}

/// Makes the files for [`Call::read`], each with what the command of its step would print.
pub(crate) fn make_readings(dir: &Path, steps: u32) -> Result<()> {
    for step in 1..=steps {
        let lines = (1..=32).map(|line| format!("{line:02}: output of step {step}; {FILLER}\n"));
        fs::write(dir.join(format!("{step}.txt")), lines.collect::<String>())?;
    }
    Ok(())
}

/// Makes a git repository of different `files`, of 3.6 KB on average and 20 to a directory.
pub(crate) fn make_repository(root: &Path, files: u32) -> Result<()> {
    const WORDS: [&str; 12] =
        ["let", "value", "self", "return", "match", "index", "=", "{", "}", "0x1f", "name", "//"];
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..files {
        let dir = root.join(format!("package{}/module{}", number / 1000, number / 20 % 50));
        let mut text = String::new();
        for _ in 0..random.usize(10..190) {
            text.extend((0..8).flat_map(|_| [WORDS[random.usize(..WORDS.len())], " "]));
            text.push('\n');
        }
        if number % 500 == 0 {
            text += &format!("{MARK}{};\n", number / 500 % SEARCHES + 1);
        }
        fs::create_dir_all(&dir)?;
        fs::write(dir.join(format!("file{number}.rs")), text)?;
    }
    fs::write(root.join(".gitignore"), "/target\n*.o\n*.log\nnode_modules/\n")?;
    time(Command::new("git").args(["init", "--quiet"]).current_dir(root))?;
    // Otherwise the kernel would be writing all this out during the measurement.
    Ok(rustix::fs::syncfs(fs::File::open(root)?)?)
}

/// The milliseconds that `command` takes, with its output read through a pipe unless it is sent
/// elsewhere.
pub(crate) fn time(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output();
    let took = started.elapsed();
    let output = output.with_context(|| format!("{command:?} did not start"))?;
    ensure!(output.status.success(), "{command:?} failed: {output:?}");
    Ok(took.as_secs_f64() * 1000.0)
}
