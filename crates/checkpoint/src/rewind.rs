//! A rewind: planned, shown to a person, and then applied.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use windlass_core::{Event, RunId};
use windlass_runtime::{Journal, Store};

use crate::blob::BlobReader;
use crate::log::{self, Intent};
use crate::plan::{Goal, Plan, Planner};
use crate::preview::Row;
use crate::recorder::{Occasion, Recorder};
use crate::tree::{Class, Entry, Name, Node};
use crate::{Action, Error, History, preview, reflog, stat};

/// How many lines of the list the model is told.
const MOST_TOLD: usize = 40;

/// What was asked for.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Step(u32),
    Attempt(u32),
    /// The harness takes back the attempt that began with this step.
    Abandon(u32),
    LastMessage,
    Undo,
    Redo,
}

/// A plan to take back a run's changes. It displays as a list, and [`apply`](Self::apply) carries
/// it out. While it lives, the run can't be resumed.
#[must_use = "no file changes until the rewind is applied"]
pub struct Rewind {
    store: Store,
    run: RunId,
    /// The harness has none, since the run that it works on holds it.
    journal: Option<Journal>,
    /// A run that never changed anything has none.
    recorder: Option<Recorder>,
    wish: Wish,
    paths: Vec<PathBuf>,
    force: bool,
    survey: Survey,
}

/// A plan, and what goes with it.
#[derive(Default)]
struct Survey {
    plan: Plan,
    /// All of it but the goal.
    intent: Intent,
    message: Option<String>,
    commit: Option<String>,
    notes: Vec<String>,
}

impl Rewind {
    /// Plans to restore the files as they were after `step`; 0 is the start. With `force`, files
    /// that someone else has changed since are restored too.
    pub fn to(store: &Store, run: &RunId, step: u32, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Wish::Step(step), force)
    }

    /// Plans to restore the files as this attempt left them; the first is 1.
    pub fn to_attempt(
        store: &Store,
        run: &RunId,
        attempt: u32,
        force: bool,
    ) -> Result<Self, Error> {
        Self::new(store, run, Wish::Attempt(attempt), force)
    }

    /// Takes back the steps from `first_step` on, for a run that is working. Gives the paths, and a
    /// line for each change that stays.
    pub(crate) fn abandon(
        store: &Store,
        run: &RunId,
        first_step: u32,
    ) -> Result<(Vec<String>, Vec<String>), Error> {
        let mut rewind = Self::new(store, run, Wish::Abandon(first_step), false)?;
        let rows = preview::rows(&rewind.survey.plan).into_iter();
        let (kept, undone): (Vec<_>, Vec<_>) = rows.partition(|row| row.action.is_kept());
        let mut paths: Vec<String> = undone.into_iter().map(|row| row.path).collect();
        let kept = kept.into_iter().map(|row| format!("not put back: {}", row.what));
        let mut kept: Vec<String> = kept.collect();
        kept.extend(rewind.survey.notes.iter().cloned());
        if rewind.change_files()?.is_none() {
            // A crash may have come after the files were put back, and before the model was told.
            let batches = History::read(store, run)?.timeline.batches;
            let done = batches.iter().rfind(|batch| batch.by.is_some());
            let done = done.filter(|it| it.intent.by_harness && it.intent.after >= first_step);
            let done = done.into_iter().flat_map(|batch| &batch.changes);
            paths.extend(done.filter(|it| it.group.is_none()).map(|it| it.name.to_string()));
        }
        Ok((paths, kept))
    }

    /// Plans to take back the changes of the user's latest message whose changes still stand.
    pub fn last_message(store: &Store, run: &RunId, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Wish::LastMessage, force)
    }

    /// Plans to take back the run's last rewind, which may itself be an undo.
    pub fn undo(store: &Store, run: &RunId, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Wish::Undo, force)
    }

    /// Plans to take back the latest rewind that still stands. Repeated, it goes through them all.
    pub fn redo(store: &Store, run: &RunId, force: bool) -> Result<Self, Error> {
        Self::new(store, run, Wish::Redo, force)
    }

    /// Limits the plan to what is at or below these paths, which are relative to the workspace or
    /// absolute. With no path, it stays whole.
    pub fn only(
        mut self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Self, Error> {
        self.paths = paths.into_iter().map(Into::into).collect();
        if !self.paths.is_empty() {
            self.survey = self.survey()?;
        }
        Ok(self)
    }

    fn new(store: &Store, run: &RunId, wish: Wish, force: bool) -> Result<Self, Error> {
        let journal = (!matches!(wish, Wish::Abandon(_))).then(|| store.open(run)).transpose()?;
        let is_there = log::dir_in(&store.dir(run)).exists();
        let recorder =
            is_there.then(|| Recorder::open(&store.dir(run), Path::new(""))).transpose()?;
        let recorder = recorder.filter(|recorder| recorder.has_history);
        let (store, paths, survey) = (store.clone(), vec![], Survey::default());
        let mut rewind =
            Self { store, run: run.clone(), journal, recorder, wish, paths, force, survey };
        rewind.survey = rewind.survey()?;
        Ok(rewind)
    }

    /// Saves the present state, and plans from it.
    fn survey(&mut self) -> Result<Survey, Error> {
        if let Some(recorder) = &mut self.recorder {
            recorder.snapshot(Occasion::End, &AtomicBool::new(false))?;
        }
        let history = History::read(&self.store, &self.run)?;
        let cut_off = self.recorder.as_ref().and_then(|recorder| recorder.rolled_back.as_ref());
        let mut survey = match (self.wish, cut_off) {
            // Taking back the rewind that was cut off is all that was asked for.
            (Wish::Undo | Wish::Redo, Some(Intent { reverses: None, .. })) => Survey::default(),
            _ => self.plan(&history)?,
        };
        let was_cut_off = "a rewind had been cut off, so the files are back as they were before it";
        survey.notes.extend(cut_off.map(|_| was_cut_off.to_owned()));
        Ok(survey)
    }

    fn plan(&self, history: &History) -> Result<Survey, Error> {
        let timeline = &history.timeline;
        let look = |name: &Name| {
            timeline
                .workspace
                .join(name.path())
                .symlink_metadata()
                .ok()
                .map(|meta| stat::look(&meta))
        };
        let dir = log::dir_in(&self.store.dir(&self.run));
        let blobs = RefCell::new(BlobReader::new(&dir));
        let read = |node: &Node| {
            let mut bytes = vec![];
            blobs.borrow_mut().copy(node.blob()?, &mut bytes).ok().map(|()| bytes)
        };
        let selected = &timeline.select(&self.paths)?;
        let planner = Planner { timeline, selected, force: self.force, look: &look, read: &read };
        let mut survey = Survey::default();
        match self.wish {
            Wish::Step(step) if step > history.steps => {
                return Err(Error::NoSuchStep(step, history.steps));
            }
            Wish::Step(step) => {
                (survey.plan, survey.notes) =
                    (planner.plan(Goal::After(step)), history.caveats_from(step));
            }
            Wish::Attempt(attempt) => {
                let step = *history.steps_of(attempt)?.end();
                (survey.plan, survey.notes) =
                    (planner.plan(Goal::After(step)), history.caveats_from(step));
            }
            Wish::Abandon(first) => {
                (survey.plan, survey.notes) =
                    (planner.plan(Goal::Without(first)), history.caveats_from(first));
                survey.notes.extend(history.unseen_changes(first));
                survey.intent.by_harness = true;
            }
            Wish::LastMessage => {
                let plans = history.messages.iter().rev();
                let mut plans =
                    plans.map(|(text, first)| (text, *first, planner.plan(Goal::Without(*first))));
                let can_do_more = |action: Action| !action.is_kept() || action == Action::Conflict;
                let found = (plans
                    .clone()
                    .find(|(.., plan)| plan.items.values().any(|i| can_do_more(i.action))))
                .or_else(|| {
                    plans.find(|(.., plan)| !plan.items.is_empty() || !plan.repositories.is_empty())
                });
                let (text, first, plan) = found.ok_or(Error::NoChange)?;
                (survey.plan, survey.notes) = (plan, history.caveats_from(first));
                survey.message = Some(text.clone());
            }
            Wish::Undo | Wish::Redo => {
                let rewinds = timeline.rewinds();
                let number = match self.wish {
                    Wish::Undo => rewinds.len().checked_sub(1).ok_or(Error::NothingToUndo)?,
                    _ => {
                        let has_more = |number: &usize| {
                            !planner.plan(Goal::Before(rewinds[*number].0)).items.is_empty()
                        };
                        timeline
                            .standing_rewinds()
                            .into_iter()
                            .rfind(has_more)
                            .ok_or(Error::NothingToRedo)?
                    }
                };
                let (place, reversed) = rewinds[number];
                survey.plan = planner.plan(Goal::Before(place));
                survey.plan.steps = reversed.intent.steps.iter().copied().collect();
                (survey.intent.reverses, survey.intent.redo) =
                    (Some(number), !reversed.intent.redo);
            }
        }
        let Survey { plan, intent, commit, notes, .. } = &mut survey;
        (intent.after, intent.moves) = (history.steps, plan.moves.clone());
        intent.partial =
            !selected.is_empty() || plan.items.values().any(|item| item.action == Action::Conflict);
        intent.steps = plan.steps.iter().copied().collect();
        let restores_git = plan
            .changes()
            .any(|(name, i)| i.class() == Class::Git && name.path().starts_with(".git"));
        *commit = plan
            .reflog
            .filter(|_| !restores_git)
            .and_then(|len| reflog::moved_since(&timeline.workspace, len));
        notes.extend(commit.iter().map(|commit| {
            format!(
                "warning: this crosses commit {commit}, which stays; git will show the rewind as \
                 uncommitted changes"
            )
        }));
        notes.extend(plan.repositories.iter().map(|git| {
            format!("the commits and branches in {git} stay as they are; rewind the path {git} to take them back")
        }));
        Ok(survey)
    }

    /// The directory whose files it changes, if the run changed any.
    pub fn workspace(&self) -> Option<&Path> {
        self.recorder.as_ref().map(|recorder| recorder.log.workspace.as_path())
    }

    /// The message whose changes [`last_message`](Self::last_message) takes back.
    pub fn message(&self) -> Option<&str> {
        self.survey.message.as_deref()
    }

    /// Whether git's `HEAD` has moved since the changes that it takes back began.
    pub fn crosses_a_commit(&self) -> bool {
        self.survey.commit.is_some()
    }

    /// Each path that differs, relative to the workspace, and what becomes of it.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, Action)> {
        self.survey.plan.items.iter().map(|(name, item)| (name.path(), item.action))
    }

    /// How many paths it changes.
    pub fn changed(&self) -> usize {
        self.survey.plan.changes().count()
    }

    /// How many paths differ, but are left as they are.
    pub fn kept(&self) -> usize {
        self.survey.plan.items.len() - self.changed()
    }

    /// Changes the files, all of them or none, unless the plan has gone out of date. The run's
    /// journal records it, so the model hears of it, and it can be undone afterwards.
    pub fn apply(mut self) -> Result<(), Error> {
        let Some(intent) = self.change_files()? else { return Ok(()) };
        let event = self.event(intent);
        Ok(self.journal.as_mut().map_or(Ok(()), |journal| journal.note(event))?)
    }

    /// Gives what was done, unless there was nothing to do.
    fn change_files(&mut self) -> Result<Option<Intent>, Error> {
        if self.changed() == 0 {
            return Ok(None);
        }
        let Survey { plan, mut intent, .. } = self.survey()?;
        if !plan.changes().eq(self.survey.plan.changes()) {
            return Err(Error::Stale);
        }
        let Some(recorder) = &mut self.recorder else { return Ok(None) };
        // Damage must show before the first file is touched, also in what an undo would need.
        let mut blobs = BlobReader::new(&recorder.dir);
        for (name, item) in plan.changes() {
            for blob in [&item.now, &item.goal].into_iter().filter_map(|node| node.blob()) {
                let damaged =
                    |error| Error::Damaged(recorder.dir.clone(), format!("{name}: {error}"));
                blobs.check(blob).map_err(damaged)?;
            }
            intent.goal.push((name.clone(), Entry::unchecked(item.goal.clone(), item.class())));
        }
        recorder.rewind(&intent).map(|()| Some(intent))
    }

    fn event(&self, Intent { steps, redo, .. }: Intent) -> Event {
        let rows = preview::rows(&self.survey.plan);
        let what = match self.wish {
            Wish::Step(0) => "rewound the files to the start of this run".to_owned(),
            Wish::Step(step) => format!("rewound the files to how they were after step {step}"),
            Wish::Attempt(attempt) => format!("restored the files as attempt {attempt} left them"),
            _ if redo => "took back a rewind, so these changes of yours are back".to_owned(),
            _ => "undid changes that you made".to_owned(),
        };
        let mut list: Vec<String> = rows.iter().take(MOST_TOLD).map(Row::line).collect();
        list.extend(
            (rows.len() > MOST_TOLD).then(|| format!("and {} more", rows.len() - MOST_TOLD)),
        );
        let text = format!(
            "The user {what}. This was done:\n{}\nWhat you saw of these paths before is out of \
             date. Do not make undone changes again unless you are asked to.",
            list.join("\n")
        );
        let paths =
            rows.into_iter().filter(|row| !row.action.is_kept()).map(|row| row.path).collect();
        Event::Rewound { steps, paths, redo, text }
    }
}

/// A line for each path or large tree, then a line for each caveat. It is safe for a terminal.
impl fmt::Display for Rewind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = preview::rows(&self.survey.plan);
        let mut lines = rows.iter().map(Row::line).chain(self.survey.notes.iter().cloned());
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}
