//! A run's snapshots, read back as who changed which path from what to what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use windlass_core::text::printable;
use windlass_core::{Access, Event, Origin, Purpose, Record, RunId};
use windlass_runtime::Store;

use crate::Error;
use crate::log::{self, Author, Line, Log, Snapshot, Window};
use crate::tree::{Name, Node, Tree};

/// What a run changed in its workspace, step by step.
pub struct History {
    pub(crate) dir: PathBuf,
    pub(crate) batches: Vec<Batch>,
    pub(crate) steps: u32,
    /// The steps whose snapshots can't be taken at their word, and why.
    doubts: BTreeMap<u32, Doubt>,
    beyond_bounds: usize,
    /// The run that this one was forked from.
    original: RunId,
}

/// The changes that one snapshot found of one author or, without one, of someone else.
pub(crate) struct Batch {
    pub(crate) by: Option<Author>,
    pub(crate) changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub(crate) name: Name,
    pub(crate) before: Node,
    pub(crate) after: Node,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Doubt {
    Background,
    Killed,
    Unfinished,
    Missing,
    Inherited,
}

impl History {
    /// Reads a run's snapshots. This changes nothing, and works while the run does.
    pub fn read(store: &Store, run: &RunId) -> Result<Self, Error> {
        let (records, dir) = (store.read(run)?, log::dir_in(&store.dir(run)));
        let (batches, doubts, steps) = (vec![], BTreeMap::new(), steps(&records));
        let (original, forked_at) = match records.first().map(|first| &first.event) {
            Some(Event::Started { origin: Some(Origin::Fork { run, step }), .. }) => {
                (run.clone(), *step)
            }
            _ => (run.clone(), 0),
        };
        let mut history =
            Self { dir: dir.clone(), batches, steps, doubts, beyond_bounds: 0, original };
        let (mut tree, mut open, mut is_first) = (Tree::default(), None::<Window>, true);
        let mut missing = writing_steps(&records);
        Log::read(&dir, |line| match line {
            Line::Scope(_) => {}
            Line::Begin(window) => {
                open = Some(window);
                if let Author::Step(step) = window.by {
                    missing.remove(&step);
                    history.doubts.extend(window.background.then_some((step, Doubt::Background)));
                }
            }
            Line::Snapshot(Snapshot { others, .. }) if std::mem::take(&mut is_first) => {
                tree.0.extend(others);
            }
            Line::Snapshot(snapshot) => history.add(&mut tree, open.take(), snapshot),
        })?;
        if let Some(Window { by: Author::Step(step), .. }) = open {
            history.doubts.insert(step, Doubt::Unfinished);
        }
        let doubt = |step| if step <= forked_at { Doubt::Inherited } else { Doubt::Missing };
        history.doubts.extend(missing.into_iter().map(|step| (step, doubt(step))));
        history.beyond_bounds = tree.beyond_bounds();
        Ok(history)
    }

    fn add(&mut self, tree: &mut Tree, window: Option<Window>, snapshot: Snapshot) {
        let by = window.map(|window| window.by);
        if let (Some(Author::Step(step)), true) = (by, snapshot.late) {
            self.doubts.insert(step, Doubt::Killed);
        }
        // What a path is depends on the directories above it, so all are read before any is set.
        let before = [&snapshot.others, &snapshot.own].map(|changes| {
            changes.iter().map(|(name, _)| (name.clone(), tree.at(name))).collect::<Vec<_>>()
        });
        for (name, entry) in snapshot.own.into_iter().chain(snapshot.others) {
            tree.set(name, entry);
        }
        for (by, before) in [None, by].into_iter().zip(before) {
            let change = |(name, before)| Change { after: tree.at(&name), name, before };
            let changes: Vec<_> =
                before.into_iter().map(change).filter(|c| c.before != c.after).collect();
            if !changes.is_empty() {
                self.batches.push(Batch { by, changes });
            }
        }
    }

    /// A unified diff of all that the run changed. Other people's changes are left out, unless
    /// they lie between two of the run's own in one file.
    pub fn diff(&self) -> Result<String, Error> {
        self.diff_where(|_| true)
    }

    /// A unified diff of what one step changed.
    pub fn diff_of(&self, step: u32) -> Result<String, Error> {
        if step > self.steps {
            return Err(Error::NoSuchStep(step, self.steps));
        }
        self.diff_where(|by| by == step)
    }

    fn diff_where(&self, wanted: impl Fn(u32) -> bool) -> Result<String, Error> {
        let mut net: BTreeMap<&Name, (&Node, &Node)> = BTreeMap::new();
        let batches = self.batches.iter();
        let batches =
            batches.filter(|batch| matches!(batch.by, Some(Author::Step(n)) if wanted(n)));
        for Change { name, before, after } in batches.flat_map(|batch| &batch.changes) {
            net.entry(name).or_insert((before, after)).1 = after;
        }
        crate::diff::unified(&self.dir, net)
    }

    /// The reasons, a sentence each, why the diffs may not be the whole truth.
    pub fn caveats(&self) -> Vec<String> {
        self.caveats_from(0)
    }

    /// The caveats that bear on the files after `step`, and on what came later.
    pub(crate) fn caveats_from(&self, step: u32) -> Vec<String> {
        let mut kinds: BTreeMap<Doubt, Vec<u32>> = BTreeMap::new();
        for (&at, &doubt) in self.doubts.range(step..) {
            kinds.entry(doubt).or_default().push(at);
        }
        let sentences = kinds.into_iter().map(|(doubt, steps)| {
            let steps = match steps[..] {
                [first, .., last] => format!("{} steps from {first} to {last}", steps.len()),
                _ => format!("step {}", steps[0]),
            };
            match doubt {
                Doubt::Background => format!("inexact: a background command ran beside {steps}"),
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
        let partial = (self.beyond_bounds > 0).then(|| {
            format!(
                "incomplete: the workspace was too large to snapshot whole, so {} of its deepest \
                 files and directories are not covered",
                self.beyond_bounds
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
