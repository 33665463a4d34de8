//! The measurements, and the target of each.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::harness::{Harness, Outcome, Setting, bare};
use crate::provider::Script;
use crate::table::{Row, median, mib, ms};
use crate::work::{self, Call};

/// A window that fills every few dozen steps.
const FIXED_WINDOW: u64 = 32_000;

/// Rows that come from the same runs.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Group {
    /// Process start to first request
    Start,
    /// A shell step at step 200, and the peak memory
    Step,
    /// Step 2,000 against step 200
    Growth,
    /// A writing step in a big repository
    Repository,
    /// `search_files` against ripgrep
    Search,
    /// Resuming 10,000 steps
    Resume,
    /// Many sessions over HTTP
    Crowd,
}

pub(crate) struct Bench {
    pub(crate) windlass: Harness,
    pub(crate) server: Harness,
    pub(crate) peers: Vec<Harness>,
    pub(crate) scratch: PathBuf,
    pub(crate) rounds: u32,
    pub(crate) sessions: u32,
    pub(crate) files: u32,
}

/// One figure of Windlass and of each peer.
struct Compared {
    ours: f64,
    peers: Vec<(&'static str, f64)>,
}

impl Compared {
    fn beside(&self, unit: fn(f64) -> String) -> Vec<String> {
        self.peers.iter().map(|(name, value)| format!("{name} {}", unit(*value))).collect()
    }

    /// Whether ours is at most the best peer's over `divisor`.
    fn leads_by(&self, divisor: f64) -> Option<bool> {
        let best = self.peers.iter().map(|(_, value)| *value).reduce(f64::min)?;
        Some(self.ours <= best / divisor)
    }
}

/// The median of the `count` steps that end with step `last`.
fn steps_up_to(outcome: &Outcome, last: usize, count: usize) -> f64 {
    median(outcome.times.steps[last - count..last].iter().copied())
}

impl Bench {
    pub(crate) fn measure(&self, group: Group) -> Result<Vec<Row>> {
        Ok(match group {
            Group::Start => vec![self.start()?],
            Group::Step => self.step()?.into(),
            Group::Growth => vec![self.growth()?],
            Group::Repository => self.repository()?.into(),
            Group::Search => vec![self.search()?],
            Group::Resume => vec![self.resume()?],
            Group::Crowd => vec![
                self.crowd("reading files", &Call::read)?,
                self.crowd("each with a sandboxed shell", &Call::shell)?,
            ],
        })
    }

    fn fresh(&self) -> Result<Setting> {
        Setting::fresh(&self.scratch)
    }

    /// A fresh home, and the big repository as the workspace.
    fn in_repository(&self) -> Result<Setting> {
        let workspace = self.scratch.join("repository");
        if !workspace.exists() {
            work::make_repository(&workspace, self.files)?;
        }
        Ok(Setting { workspace, ..self.fresh()? })
    }

    fn repeat<T>(&self, times: u32, mut once: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        (0..times * self.rounds).map(|_| once()).collect()
    }

    fn everyone(&self) -> impl Iterator<Item = &Harness> {
        [&self.windlass].into_iter().chain(&self.peers)
    }

    /// The median of `figure` over `rounds`, each of which has an outcome for everyone.
    fn compare(&self, rounds: &[Vec<Outcome>], figure: impl Fn(&Outcome) -> f64) -> Compared {
        let of = |at: usize| median(rounds.iter().map(|round| figure(&round[at])));
        let peers = self.peers.iter().zip(1..).map(|(peer, at)| (peer.name(), of(at)));
        Compared { ours: of(0), peers: peers.collect() }
    }

    fn start(&self) -> Result<Row> {
        // Each keeps its home, as a user does, so that only its first start sets anything up.
        let settings: Vec<_> = self.everyone().map(|_| self.fresh()).collect::<Result<_>>()?;
        let round = || {
            let runs = self.everyone().zip(&settings);
            runs.map(|(harness, setting)| harness.run(setting, &Script::commands(0))).collect()
        };
        round()?;
        let start = self.compare(&self.repeat(3, round)?, |run| run.times.to_first_request);
        Ok(Row {
            what: "process start to first request".into(),
            windlass: ms(start.ours),
            beside: start.beside(ms),
            target: "a twentieth of the fastest peer's",
            met: start.leads_by(20.0),
        })
    }

    fn step(&self) -> Result<[Row; 2]> {
        let mut floors = vec![];
        let rounds = self.repeat(1, || {
            let run = |harness: &Harness| harness.run(&self.fresh()?, &Script::commands(200));
            let ours = run(&self.windlass);
            for step in 181..=200 {
                floors.push(work::time(bare("bash").args(["-c", &work::command(step)]))?);
            }
            [ours].into_iter().chain(self.peers.iter().map(run)).collect()
        })?;
        let (step, floor) =
            (self.compare(&rounds, |run| steps_up_to(run, 200, 20)), median(floors));
        let memory = self.compare(&rounds, |run| run.memory.total());
        let mapped = self.compare(&rounds, |run| run.memory.mapped).ours;
        Ok([
            Row {
                what: "a shell step at step 200, in an empty workspace".into(),
                windlass: ms(step.ours),
                beside: [step.beside(ms), vec![format!("bare `bash -c` {}", ms(floor))]].concat(),
                target: "a seventh of the fastest peer's, and twice the bare command",
                met: if step.ours <= 2.0 * floor { step.leads_by(7.0) } else { Some(false) },
            },
            Row {
                what: "peak memory over 200 steps".into(),
                windlass: format!("{}, of which {} is mapped code", mib(memory.ours), mib(mapped)),
                beside: memory.beside(mib),
                target: "a sixth of the leaner peer's",
                met: memory.leads_by(6.0),
            },
        ])
    }

    fn growth(&self) -> Result<Row> {
        let setting = || anyhow::Ok(Setting { window: FIXED_WINDOW, ..self.fresh()? });
        let runs = self.repeat(1, || self.windlass.run(&setting()?, &Script::commands(2000)))?;
        // A median of steps would hide the few that compact, which are the likeliest to grow.
        let mean =
            |run: &Outcome, last| run.times.steps[last - 100..last].iter().sum::<f64>() / 100.0;
        let [early, late] = [200, 2000].map(|last| median(runs.iter().map(|run| mean(run, last))));
        Ok(Row {
            what: "a step at step 2,000, in a fixed window".into(),
            windlass: format!("{}: {:.2} times", ms(late), late / early),
            beside: vec![format!("at step 200 {}", ms(early))],
            target: "1.2 times",
            met: Some(late <= 1.2 * early),
        })
    }

    fn repository(&self) -> Result<[Row; 2]> {
        let think = |_| std::thread::sleep(Duration::from_secs(1));
        let run = |setting: &Setting, steps| {
            self.windlass
                .run(setting, &Script { runs: 1, steps, call: &Call::write, think: &think })
        };
        let rounds = self.repeat(1, || {
            let big = self.in_repository()?;
            Ok([run(&self.fresh()?, 6)?, run(&big, 6)?, run(&big, 1)?])
        })?;
        let of = |at: usize, last, count| {
            median(rounds.iter().map(|round| steps_up_to(&round[at], last, count)))
        };
        let (empty, big) = (of(0, 6, 5), of(1, 6, 5));
        let [first_empty, first_ever, first_again] = [0, 1, 2].map(|at| of(at, 1, 1));
        Ok([
            Row {
                what: format!(
                    "a writing step among {} files, with a model that takes a second",
                    self.files
                ),
                windlass: ms(big),
                beside: vec![format!("in an empty workspace {}", ms(empty))],
                target: "10 ms more",
                met: Some(big <= empty + 10.0),
            },
            Row {
                what: "the same, for a run's first writing step".into(),
                windlass: format!("{} in the first run, {} later", ms(first_ever), ms(first_again)),
                beside: vec![format!("in an empty workspace {}", ms(first_empty))],
                target: "50 ms more",
                met: Some(first_ever.max(first_again) <= first_empty + 50.0),
            },
        ])
    }

    fn search(&self) -> Result<Row> {
        let (mut ours, (report, theirs)) = (vec![], mpsc::channel());
        for _ in 0..self.rounds {
            let setting = self.in_repository()?;
            // The first two steps see the first snapshots through. Then the two take turns.
            let call = |step| match step {
                ..=2 => Call::shell(step),
                _ => Call::Search(work::pattern(step)),
            };
            let think = |done| match done {
                ..=2 => std::thread::sleep(Duration::from_secs(1)),
                _ => {
                    let mut ripgrep = bare("rg");
                    ripgrep.args(["-n", &work::pattern(done)]).current_dir(&setting.workspace);
                    drop(report.send(work::time(&mut ripgrep)));
                }
            };
            let script = Script { runs: 1, steps: work::SEARCHES, call: &call, think: &think };
            ours.extend(&self.windlass.run(&setting, &script)?.times.steps[2..]);
        }
        let (ours, theirs) = (median(ours), median(theirs.try_iter().collect::<Result<Vec<_>>>()?));
        Ok(Row {
            what: "a `search_files` step among those files".into(),
            windlass: format!("{}: {:.2} times", ms(ours), ours / theirs),
            beside: vec![format!("ripgrep {}", ms(theirs))],
            target: "1.5 times",
            met: Some(ours <= 1.5 * theirs),
        })
    }

    fn resume(&self) -> Result<Row> {
        let setting = Setting { window: FIXED_WINDOW, ..self.fresh()? };
        self.windlass.run(&setting, &Script::commands(10_000))?;
        let setting = Setting { resumes: true, ..setting };
        let run = fs::read_dir(setting.home.join("windlass/runs"))?.next();
        let path = run.context("the run left no directory")??.path().join("journal.jsonl");
        let whole = fs::read_to_string(&path)?;
        // What `kill -9` would have left just after that step.
        let after = |step: u32| {
            let at = whole.find(&format!(r#"{{"type":"observed","call":"{step}.1""#));
            let end = at.and_then(|at| Some(at + whole[at..].find('\n')? + 1));
            let mut journal = File::create(&path)?;
            journal.write_all(&whole.as_bytes()[..end.context("the journal lacks a step")?])?;
            journal.sync_all()?;
            let cat = work::time(bare("cat").arg(&path).stdout(Stdio::null()))?;
            let times = self.windlass.run(&setting, &Script::commands(0))?.times;
            ensure!(times.first_done == step, "it went on from step {}", times.first_done);
            anyhow::Ok([times.to_first_request, cat])
        };
        let rounds = self.repeat(3, || Ok([after(5000)?, after(10_000)?].concat()))?;
        let [half, all, cat] = [0, 2, 3].map(|at| median(rounds.iter().map(|round| round[at])));
        let size = mib(whole.len() as f64 / f64::from(1 << 20));
        Ok(Row {
            what: "resuming a run of 10,000 steps, to its next request".into(),
            windlass: format!("{}: {:.0} times", ms(all), all / cat),
            beside: vec![
                format!("`cat` on {size} {}", ms(cat)),
                format!("5,000 steps {}", ms(half)),
            ],
            target: "100 times `cat`, and linear (2.2 times the half)",
            met: Some(all < 100.0 * cat && all <= 2.2 * half),
        })
    }

    fn crowd(&self, what: &str, call: &(dyn Fn(u32) -> Call + Sync)) -> Result<Row> {
        const STEPS: u32 = 10;
        let setting = self.fresh()?;
        work::make_readings(&setting.workspace, STEPS)?;
        // No run gets its answer until all have asked for it, so all are alive together.
        let (waiting, all_here) = (Mutex::new(0), Condvar::new());
        let were_apart = AtomicBool::new(false);
        let think = |done| {
            if done == STEPS {
                let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
                *waiting += 1;
                if *waiting == self.sessions {
                    all_here.notify_all();
                }
                let patience = Duration::from_secs(240);
                let waited =
                    all_here.wait_timeout_while(waiting, patience, |runs| *runs < self.sessions);
                if !waited.is_ok_and(|(_, wait)| !wait.timed_out()) {
                    were_apart.store(true, Relaxed);
                }
            }
        };
        let script = Script { runs: self.sessions, steps: STEPS, call, think: &think };
        let started = Instant::now();
        let memory = self.server.run(&setting, &script)?.memory;
        ensure!(!were_apart.load(Relaxed), "the runs were never all alive at once");
        let seconds = started.elapsed().as_secs_f64();
        Ok(Row {
            what: format!("{} sessions over HTTP, {what}", self.sessions),
            windlass: format!("all finish in {seconds:.1} s; {}", mib(memory.total())),
            beside: vec![format!("of that, child processes {}", mib(memory.helpers))],
            target: "1,000 all finish, in 500 MiB",
            met: Some(self.sessions == 1000 && memory.total() < 500.0),
        })
    }
}
