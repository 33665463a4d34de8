//! A run's log, folded into who changed which path from what to what.

use std::collections::HashMap;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use windlass_core::RunId;

use crate::Error;
use crate::log::{Author, Changes, Intent, Line, Log, Mark, Snapshot, Window};
use crate::tree::{Gap, Group, Name, Node, Tree};

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) name: Name,
    pub(crate) before: Node,
    pub(crate) after: Node,
    pub(crate) group: Option<Group>,
    pub(crate) mark: Option<Mark>,
    /// Another run that was at work then, and may have made this change.
    pub(crate) rival: Option<Rival>,
    /// Whether a step made it, and no rewind has taken it back.
    pub(crate) stands: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Rival {
    pub(crate) run: RunId,
    /// Whether its call named the file and ours did not.
    pub(crate) is_author: bool,
}

impl Change {
    pub(crate) fn is_named(&self) -> bool {
        matches!(self.mark, Some(Mark::Edited | Mark::Named))
    }
}

/// The changes that one snapshot found of one author or, without one, of someone else.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) by: Option<Author>,
    pub(crate) changes: Vec<Change>,
    /// The window in which a step made them, and when they were found.
    pub(crate) span: Option<(Window, SystemTime)>,
    /// What a rewind set out to do, without its goal.
    pub(crate) intent: Intent,
}

impl Batch {
    pub(crate) fn step(&self) -> Option<u32> {
        match self.by {
            Some(Author::Step(step)) => Some(step),
            _ => None,
        }
    }

    pub(crate) fn is_rewind(&self) -> bool {
        matches!(self.by, Some(Author::Rewind(_)))
    }
}

/// All that a log says.
#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) workspace: PathBuf,
    pub(crate) batches: Vec<Batch>,
    /// The workspace at the last snapshot.
    pub(crate) tree: Tree,
    /// Every window, and whether its process died in it.
    pub(crate) windows: Vec<(Window, bool)>,
    /// The window that no snapshot has ended, and the last time at which it may have written.
    pub(crate) open: Option<(Window, SystemTime)>,
}

impl Timeline {
    /// Reads the log in `dir`. A run without one has an empty timeline.
    pub(crate) fn read(dir: &Path) -> Result<Self, Error> {
        let (mut this, mut open, mut intent) = (Self::default(), None::<Window>, None);
        let mut is_first = true;
        let log = Log::read(dir, |line| match line {
            Line::Scope(_) => {}
            Line::Begin(window) => {
                open = Some(window);
                this.windows.push((window, false));
            }
            Line::Snapshot(Snapshot { others, .. }) if std::mem::take(&mut is_first) => {
                this.tree.0.extend(others);
            }
            Line::Snapshot(Snapshot { own, others, late, open: stays, at, marks }) => {
                this.windows.last_mut().into_iter().for_each(|(_, died)| *died |= late);
                let (by, span) = (open.map(|window| window.by), open.zip(at));
                this.add(others, own, marks, Batch { by, span, ..Batch::default() });
                open = open.filter(|_| stays);
            }
            Line::Intent(announced) => intent = Some(announced),
            Line::Outcome { done } => {
                let Some(mut intent) = intent.take().filter(|_| done) else { return };
                let (by, own) =
                    (Some(Author::Rewind(intent.after)), std::mem::take(&mut intent.goal));
                this.add(vec![], own, vec![], Batch { by, intent, ..Batch::default() });
            }
        })?;
        if let Some(log) = log {
            this.open = open.map(|window| (window, log.last_possible_write()));
            this.workspace = log.workspace;
        }
        this.mark_standing();
        Ok(this)
    }

    fn add(&mut self, others: Changes, own: Changes, marks: Vec<(Name, Mark)>, batch: Batch) {
        let (tree, marks) = (&mut self.tree, marks.into_iter().collect::<HashMap<_, _>>());
        // What a path is depends on the directories above it, so all are read before any is set.
        let before = [&others, &own].map(|changes| {
            let earlier = |(name, _): &(Name, _)| (name.clone(), tree.at(name), tree.group(name));
            changes.iter().map(earlier).collect::<Vec<_>>()
        });
        for (name, entry) in own.into_iter().chain(others) {
            tree.set(name, entry);
        }
        for (mut batch, before) in [Batch::default(), batch].into_iter().zip(before) {
            for (name, before, group) in before {
                let after = tree.at(&name);
                let is_excluded = [&before, &after].iter().any(|n| n.gap() == Some(Gap::Excluded));
                if before != after && !is_excluded {
                    let group = if after == Node::Absent { group } else { tree.group(&name) };
                    let (mark, rival, stands) = (marks.get(&name).copied(), None, false);
                    batch.changes.push(Change { name, before, after, group, mark, rival, stands });
                }
            }
            if !batch.changes.is_empty() || batch.is_rewind() {
                self.batches.push(batch);
            }
        }
    }

    /// Follows each path's changes as an editor's undo tree does: a rewind moves to a version that
    /// the path has had, and a new change branches from there.
    fn mark_standing(&mut self) {
        /// Each change with the place of the one that it followed, and the latest that stands.
        type Versions<'a> = (Vec<(&'a mut Change, Option<usize>)>, Option<usize>);
        let mut paths: HashMap<Name, Versions> = HashMap::new();
        for batch in self.batches.iter_mut().filter(|batch| batch.by.is_some()) {
            let is_rewind = batch.is_rewind();
            for change in &mut batch.changes {
                let (all, latest) = paths.entry(change.name.clone()).or_default();
                if is_rewind {
                    let mut done = successors(*latest, |at| all[*at].1);
                    let back =
                        done.find(|at| all[*at].0.before == change.after).map(|at| all[at].1);
                    let other =
                        all.iter().rposition(|(old, _)| old.after == change.after).map(Some);
                    let moved = if batch.intent.redo { other.or(back) } else { back.or(other) };
                    *latest = moved.unwrap_or(*latest);
                } else {
                    all.push((change, *latest));
                    *latest = Some(all.len() - 1);
                }
            }
        }
        for (mut all, mut latest) in paths.into_values() {
            while let Some((change, earlier)) = latest.map(|at| &mut all[at]) {
                (change.stands, latest) = (true, *earlier);
            }
        }
    }

    /// The user's rewinds, the first first, each with its place among the batches.
    pub(crate) fn rewinds(&self) -> Vec<(usize, &Batch)> {
        let batches = self.batches.iter().enumerate();
        batches.filter(|(_, batch)| batch.is_rewind() && !batch.intent.by_harness).collect()
    }

    /// The numbers of the rewinds that went back, and have not themselves been taken back whole.
    pub(crate) fn standing_rewinds(&self) -> Vec<usize> {
        let mut standing = vec![];
        for (number, (_, rewind)) in self.rewinds().into_iter().enumerate() {
            standing.retain(|earlier| {
                rewind.intent.partial || Some(*earlier) != rewind.intent.reverses
            });
            standing.extend((!rewind.intent.redo).then_some(number));
        }
        standing
    }

    /// The workspace's names for `paths`, which are relative to it or absolute. It is an error if
    /// the run changed nothing at or below one of them.
    pub(crate) fn select(&self, paths: &[PathBuf]) -> Result<Vec<Name>, Error> {
        let name = |path: &PathBuf| {
            let mut whole = PathBuf::new();
            for part in self.workspace.join(path).components() {
                match part {
                    std::path::Component::ParentDir => drop(whole.pop()),
                    part => whole.push(part),
                }
            }
            let own = self.batches.iter().filter(|batch| batch.by.is_some());
            let mut changes = own.flat_map(|batch| &batch.changes);
            let name = whole.strip_prefix(&self.workspace).ok().map(Name::of);
            name.filter(|name| changes.any(|change| change.name.is_within(name)))
                .ok_or_else(|| Error::NoSuchPath(path.clone()))
        };
        paths.iter().map(name).collect()
    }
}

/// Whether `name` is at or below one of the `selected` names, or none is selected.
pub(crate) fn is_selected(name: &Name, selected: &[Name]) -> bool {
    selected.is_empty() || selected.iter().any(|dir| name.is_within(dir))
}
