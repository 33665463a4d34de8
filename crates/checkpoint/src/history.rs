//! What a run changed, as diffs, and how far they can be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use windlass_core::text::printable;
use windlass_core::{Access, ChangedFile, Event, Origin, Purpose, Record, RunId};
use windlass_runtime::Store;

use crate::change::Timeline;
use crate::log::{self, Author, Window};
use crate::{DiffOptions, Error, concurrent, diff, losses};

/// How far the clock that stamps files may be behind ours.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// What a run changed in its workspace, step by step.
pub struct History {
    dir: PathBuf,
    pub(crate) timeline: Timeline,
    pub(crate) steps: u32,
    /// Each of the user's messages, and the number of the step that followed it.
    pub(crate) messages: Vec<(String, u32)>,
    /// The steps of each attempt at the latest message that had more than one.
    attempts: Vec<RangeInclusive<u32>>,
    /// The steps of attempts that were one of several. A diff shows only what stands of them.
    tried: Vec<RangeInclusive<u32>>,
    /// The steps whose snapshots can't be taken at their word, and why.
    doubts: BTreeMap<u32, Doubt>,
    /// The run that this one was forked from.
    original: RunId,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    Background,
    Concurrent(RunId),
    Killed,
    Unfinished,
    Missing,
    Inherited,
}

impl History {
    /// Reads a run's snapshots. This changes nothing, and works while the run does.
    pub fn read(store: &Store, run: &RunId) -> Result<Self, Error> {
        let (records, dir) = (store.read(run)?, log::dir_in(&store.dir(run)));
        let (original, forked_at) = match records.first().map(|first| &first.event) {
            Some(Event::Started { origin: Some(Origin::Fork { run, step }), .. }) => {
                (run.clone(), *step)
            }
            _ => (run.clone(), 0),
        };
        let mut timeline = Timeline::read(&dir)?;
        concurrent::mark_rivals(&mut timeline, &store.dir(run));
        let (mut doubts, mut missing) = (BTreeMap::new(), writing_steps(&records));
        for (window, died) in &timeline.windows {
            let Author::Step(step) = window.by else { continue };
            missing.remove(&step);
            doubts.extend(window.background.then_some((step, Doubt::Background)));
            doubts.extend(died.then_some((step, Doubt::Killed)));
        }
        for batch in &timeline.batches {
            let rival = batch.changes.iter().find_map(|change| change.rival.clone());
            if let Some((step, rival)) = batch.step().zip(rival) {
                doubts.entry(step).or_insert(Doubt::Concurrent(rival.run));
            }
        }
        if let Some((Window { by: Author::Step(step), .. }, _)) = timeline.open {
            doubts.insert(step, Doubt::Unfinished);
        }
        let doubt = |step| if step <= forked_at { Doubt::Inherited } else { Doubt::Missing };
        doubts.extend(missing.into_iter().map(|step| (step, doubt(step))));
        let (steps, messages) = (steps(&records), messages(&records));
        let (attempts, tried) = attempts(&records, &messages, steps);
        Ok(Self { dir, timeline, steps, messages, attempts, tried, doubts, original })
    }

    /// A unified diff of all that the run changed. Attempts that were put back are left out. So are
    /// other people's changes, unless they lie between two of the run's own in one file.
    pub fn diff(&self) -> Result<String, Error> {
        self.diff_with(&DiffOptions::default())
    }

    /// A unified diff of what one step changed.
    pub fn diff_of(&self, step: u32) -> Result<String, Error> {
        self.diff_with(&DiffOptions::default().step(step))
    }

    /// A unified diff of some of the run's changes.
    pub fn diff_with(&self, options: &DiffOptions) -> Result<String, Error> {
        let steps = match (options.step, options.attempt) {
            (Some(step), _) if step > self.steps => {
                return Err(Error::NoSuchStep(step, self.steps));
            }
            (Some(step), _) => Some(step..=step),
            (None, attempt) => attempt.map(|number| self.steps_of(number)).transpose()?,
        };
        let is_wanted = |step, stands: bool| match &steps {
            Some(steps) => steps.contains(&step),
            None => stands || !self.tried.iter().any(|steps| steps.contains(&step)),
        };
        diff::unified(&self.dir, &self.timeline, options, &is_wanted)
    }

    /// The files that differ from before the run, by its steps and its rewinds. What builds and
    /// tests leave in ignored directories is left out.
    pub fn changed_files(&self) -> Vec<ChangedFile> {
        diff::changed_files(&self.timeline)
    }

    /// Names what was written, from `first_step` on, in directories that are too large to list.
    pub(crate) fn unseen_changes(&self, first_step: u32) -> Option<String> {
        let Timeline { workspace, tree, windows, .. } = &self.timeline;
        let is_due = |it: &&Window| matches!(it.by, Author::Step(step) if step >= first_step);
        let since = windows.iter().map(|(window, _)| window).find(is_due)?.since;
        let paths = losses::unseen(workspace, tree, since - CLOCK_LAG);
        (!paths.is_empty()).then(|| {
            format!("changes where no checkpoint reaches, such as to {}", losses::list(&paths))
        })
    }

    /// The steps of this attempt, counted from 1.
    pub(crate) fn steps_of(&self, attempt: u32) -> Result<RangeInclusive<u32>, Error> {
        let steps = (attempt as usize).checked_sub(1).and_then(|place| self.attempts.get(place));
        steps.cloned().ok_or(Error::NoSuchAttempt(attempt, self.attempts.len()))
    }

    /// The reasons, a sentence each, why the diffs may not be the whole truth.
    pub fn caveats(&self) -> Vec<String> {
        self.caveats_from(0)
    }

    /// The caveats of a run that is stopping, whose last window is still open.
    pub(crate) fn gaps(mut self) -> Vec<String> {
        self.doubts.retain(|_, doubt| !matches!(doubt, Doubt::Unfinished | Doubt::Background));
        self.caveats()
    }

    /// The caveats that bear on the files after `step`, and on what came later.
    pub(crate) fn caveats_from(&self, step: u32) -> Vec<String> {
        let mut kinds: BTreeMap<&Doubt, Vec<u32>> = BTreeMap::new();
        for (&at, doubt) in self.doubts.range(step..) {
            kinds.entry(doubt).or_default().push(at);
        }
        let sentences = kinds.into_iter().map(|(doubt, steps)| {
            let steps = match steps[..] {
                [first, .., last] => format!("{} steps from {first} to {last}", steps.len()),
                _ => format!("step {}", steps[0]),
            };
            match doubt {
                Doubt::Background => format!("inexact: a background command ran beside {steps}"),
                Doubt::Concurrent(run) => format!(
                    "inexact: run {} changed files here during {steps}",
                    printable(run.as_str())
                ),
                Doubt::Killed => format!(
                    "inexact: Windlass was killed in {steps}, so its changes were told from later \
                     ones by their times"
                ),
                Doubt::Unfinished => format!("incomplete: no snapshot follows {steps} yet"),
                Doubt::Missing => format!("incomplete: this run has no snapshot of {steps}"),
                Doubt::Inherited => format!(
                    "incomplete: this fork took {steps} from run {}; show or rewind that run for \
                     the earlier changes",
                    printable(self.original.as_str())
                ),
            }
        });
        let left_out = self.timeline.tree.beyond_bounds();
        let partial = (left_out > 0).then(|| {
            format!(
                "incomplete: the workspace was too large to snapshot whole, so {left_out} of its \
                 deepest files and directories are not covered"
            )
        });
        sentences.chain(partial).collect()
    }
}

/// How many steps a run has taken.
pub(crate) fn steps(records: &[Record]) -> u32 {
    let step = |record: &Record| match record.event {
        Event::Replied { purpose: Purpose::Step, step, .. } => Some(step),
        _ => None,
    };
    records.iter().rev().find_map(step).unwrap_or(0)
}

fn messages(records: &[Record]) -> Vec<(String, u32)> {
    let (mut messages, mut next) = (vec![], 1);
    for record in records {
        match &record.event {
            Event::Started { task: text, .. } | Event::User { text, .. } => {
                messages.push((text.clone(), next));
            }
            Event::Replied { purpose: Purpose::Step, step, .. } => next = step + 1,
            _ => {}
        }
    }
    messages
}

/// The steps of each attempt at the latest message that had several, or else at the latest of all;
/// and the steps of those and of every earlier attempt that failed.
fn attempts(
    records: &[Record],
    messages: &[(String, u32)],
    steps: u32,
) -> (Vec<RangeInclusive<u32>>, Vec<RangeInclusive<u32>>) {
    let (mut latest, mut failed) = (vec![], vec![]);
    for record in records {
        if let Event::AttemptFailed { attempt, .. } = &record.event {
            latest.truncate((attempt.number as usize).saturating_sub(1));
            latest.push(attempt.first_step..=attempt.last_step);
            failed.push(attempt.first_step..=attempt.last_step);
        }
    }
    let mut starts = messages.iter().map(|(_, first)| *first);
    let first = latest.last().map(|steps| steps.end() + 1).or(starts.clone().next_back());
    let first = first.unwrap_or(1);
    latest.push(first..=starts.find(|start| *start > first).map_or(steps, |next| next - 1));
    failed.extend(latest.last().filter(|_| latest.len() > 1).cloned());
    (latest, failed)
}

/// The steps that started a tool that may write.
fn writing_steps(records: &[Record]) -> BTreeSet<u32> {
    let (mut tools, mut steps) = (&[][..], BTreeSet::new());
    for record in records {
        match &record.event {
            Event::Started { setup, .. } | Event::Configured { setup } => tools = &setup.tools,
            Event::CallStarted { call, name, .. } => {
                let writes = tools.iter().any(|t| t.name == *name && t.access == Access::Write);
                steps.extend(writes.then_some(call.step));
            }
            _ => {}
        }
    }
    steps
}
