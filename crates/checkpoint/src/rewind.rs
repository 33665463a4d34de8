//! A rewind: planned, shown to a person, and then applied.

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use windlass_core::RunId;
use windlass_runtime::{Journal, Store};

use crate::log::{self, Author, Line, Snapshot};
use crate::plan::{Goal, Plan, plan};
use crate::recorder::Recorder;
use crate::tree::{Entry, Node};
use crate::{Action, Error, History, restore};

/// A plan to take back a run's changes. It displays as a list, and [`apply`](Self::apply) carries
/// it out. While it lives, the run can't be resumed.
#[must_use = "no file changes until the rewind is applied"]
pub struct Rewind {
    store: Store,
    journal: Journal,
    /// A run that never changed anything has none.
    recorder: Option<Recorder>,
    goal: Goal,
    force: bool,
    plan: Plan,
    caveats: Vec<String>,
}

impl Rewind {
    /// Plans to restore the files as they were after `step`; 0 is the start. With `force`, files
    /// that someone else has changed since are restored too.
    pub fn to(store: &Store, run: &RunId, step: u32, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Goal::Step(step), force)
    }

    /// Plans to take back the run's last rewind, which may itself be an undo.
    pub fn undo(store: &Store, run: &RunId, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Goal::Undo, force)
    }

    fn new(store: &Store, run: &RunId, goal: Goal, force: bool) -> Result<Self, Error> {
        let journal = store.open(run)?;
        let is_there = log::dir_in(&store.dir(run)).exists();
        let recorder =
            is_there.then(|| Recorder::open(&store.dir(run), Path::new(""))).transpose()?;
        let recorder = recorder.filter(|recorder| recorder.has_history);
        let (store, plan, caveats) = (store.clone(), Plan::new(), vec![]);
        let mut rewind = Self { store, journal, recorder, goal, force, plan, caveats };
        (rewind.plan, rewind.caveats) = rewind.survey()?;
        Ok(rewind)
    }

    /// Saves the present state, and plans from it.
    fn survey(&mut self) -> Result<(Plan, Vec<String>), Error> {
        if let Some(recorder) = &mut self.recorder {
            recorder.snapshot(&AtomicBool::new(false))?;
        }
        let history = History::read(&self.store, self.journal.state().run())?;
        let caveats = match self.goal {
            Goal::Step(step) if step > history.steps => {
                return Err(Error::NoSuchStep(step, history.steps));
            }
            Goal::Step(step) => history.caveats_from(step),
            Goal::Undo => vec![],
        };
        let nothing = Default::default();
        let now = self.recorder.as_ref().map_or(&nothing, |recorder| &recorder.tree);
        let plan = plan(&history.batches, now, self.goal, self.force);
        Ok((plan.ok_or(Error::NothingToUndo)?, caveats))
    }

    /// The directory whose files it changes, if the run changed any.
    pub fn workspace(&self) -> Option<&Path> {
        self.recorder.as_ref().map(|recorder| recorder.log.workspace.as_path())
    }

    /// Each path that differs, relative to the workspace, and what becomes of it.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, Action)> {
        self.plan.iter().map(|(name, item)| (name.path(), item.action))
    }

    /// How many paths it changes.
    pub fn changed(&self) -> usize {
        self.plan.len() - self.kept()
    }

    /// How many paths differ, but are left as they are.
    pub fn kept(&self) -> usize {
        self.plan.values().filter(|item| item.is_kept()).count()
    }

    /// Changes the files, unless the plan has gone out of date. It can be undone afterwards.
    pub fn apply(mut self) -> Result<(), Error> {
        if self.changed() == 0 {
            return Ok(());
        }
        let (fresh, _) = self.survey()?;
        let changes = || self.plan.iter().filter(|(_, item)| !item.is_kept());
        if !changes().eq(fresh.iter().filter(|(_, item)| !item.is_kept())) {
            return Err(Error::Stale);
        }
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        // Damage must show before the first file is touched, also in what an undo would need.
        for node in changes().flat_map(|(_, item)| [&item.now, &item.goal]) {
            if let Node::File(_, blob) = node {
                blob.read(&recorder.dir)?;
            }
        }
        recorder.begin(Author::Rewind(self.journal.state().step()), false)?;
        recorder.sync()?;
        if let Err(error) = restore::carry_out(&self.plan, recorder) {
            // If this fails too, the next snapshot finds the window open and does the same.
            let _ = recorder.snapshot(&AtomicBool::new(false));
            return Err(error);
        }
        let own =
            changes().map(|(name, item)| (name.clone(), Entry(item.goal.clone(), 0))).collect();
        recorder.write(Line::Snapshot(Snapshot { own, ..Snapshot::default() }))?;
        recorder.sync()
    }
}

/// A line for each path, then a line for each caveat. It is safe for a terminal.
impl fmt::Display for Rewind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, item) in &self.plan {
            let shown = if item.goal == Node::Absent { &item.now } else { &item.goal };
            let slash = if shown.is_dir() { "/" } else { "" };
            let why = item.why_kept().map(|why| format!(" ({why})")).unwrap_or_default();
            writeln!(f, "{:<8} {name}{slash}{why}", item.action)?;
        }
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "{caveat}"))
    }
}
