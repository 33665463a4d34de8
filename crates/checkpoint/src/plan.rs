//! Which paths a rewind changes and which it leaves alone. Nothing here touches a file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use crate::history::{Batch, Change};
use crate::log::Author;
use crate::tree::{Gap, Name, Node, Tree};

/// What a rewind does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// It gets back its earlier contents, mode or kind.
    Restore,
    /// It was deleted, and comes back.
    Recreate,
    /// It did not exist then, and goes.
    Delete,
    /// It is kept, because someone else has changed it since. Forcing the rewind restores it.
    Conflict,
    /// It is kept, because snapshots did not cover it then or do not now.
    NotCovered,
    /// It is kept, because it holds something that is kept or lies under something that is.
    Blocked,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Restore => "restore",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
            Self::Conflict | Self::NotCovered | Self::Blocked => "keep",
        })
    }
}

/// Where a rewind leads.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    Step(u32),
    Undo,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Item {
    pub(crate) action: Action,
    pub(crate) now: Node,
    pub(crate) goal: Node,
}

impl Item {
    fn new(now: Node, goal: Node) -> Self {
        let action = match (&now, &goal) {
            (Node::Uncovered(..), _) | (_, Node::Uncovered(..)) => Action::NotCovered,
            (Node::Absent, _) => Action::Recreate,
            (_, Node::Absent) => Action::Delete,
            _ => Action::Restore,
        };
        Self { action, now, goal }
    }

    pub(crate) fn is_kept(&self) -> bool {
        matches!(self.action, Action::Conflict | Action::NotCovered | Action::Blocked)
    }

    pub(crate) fn why_kept(&self) -> Option<&'static str> {
        Some(match (self.action, self.now.gap().or(self.goal.gap())) {
            (Action::Conflict, _) => "changed by someone else since; --force restores it",
            (Action::Blocked, _) if self.now.is_dir() => "it holds something that is kept",
            (Action::Blocked, _) => "what should hold it is no longer a directory",
            (_, Some(Gap::Ignored)) => "not covered: ignored",
            (_, Some(Gap::TooBig)) => "not covered: too large",
            (_, Some(Gap::Special)) => "not covered: not an ordinary file",
            (_, Some(Gap::Unreadable)) => "not covered: unreadable",
            (_, Some(Gap::Bound)) => "not covered: the workspace is too large",
            (_, None) => return None,
        })
    }
}

pub(crate) type Plan = BTreeMap<Name, Item>;

/// The way from `now` to `goal`, or `None` if there is no rewind to undo.
pub(crate) fn plan(batches: &[Batch], now: &Tree, goal: Goal, force: bool) -> Option<Plan> {
    let start = match goal {
        Goal::Undo => batches.iter().rposition(|b| matches!(b.by, Some(Author::Rewind(_))))?,
        Goal::Step(goal) => {
            let is_later = |batch: &Batch| match batch.by {
                Some(Author::Step(step)) => step > goal,
                Some(Author::Rewind(after)) => after >= goal,
                None => false,
            };
            batches.iter().position(is_later).unwrap_or(batches.len())
        }
    };
    // For each path: what it was before Windlass first changed it, and for each version since,
    // whether it holds someone else's work.
    let mut paths: HashMap<&Name, (&Node, HashMap<&Node, bool>)> = HashMap::new();
    for (place, batch) in batches[start..].iter().enumerate() {
        let by = batch.by.filter(|_| place == 0 || matches!(goal, Goal::Step(_)));
        for Change { name, before, after } in &batch.changes {
            if by.is_some() {
                paths.entry(name).or_insert_with(|| (before, HashMap::from([(before, false)])));
            }
            let Some((_, foreign)) = paths.get_mut(name) else { continue };
            let is_foreign = match by {
                None => true,
                Some(Author::Step(_)) => foreign.get(before) == Some(&true),
                Some(Author::Rewind(_)) => false,
            };
            foreign.entry(after).or_insert(is_foreign);
        }
    }
    let items = paths.into_iter().filter_map(|(name, (goal, foreign))| {
        let mut item = Item::new(now.at(name), goal.clone());
        if !force && !item.is_kept() && foreign.get(&item.now) != Some(&false) {
            item.action = Action::Conflict;
        }
        (item.now != item.goal).then(|| (name.clone(), item))
    });
    let mut plan: Plan = items.collect();
    keep_occupied_dirs(&mut plan, now);
    provide_parents(&mut plan, now);
    Some(plan)
}

fn keep_occupied_dirs(plan: &mut Plan, now: &Tree) {
    let goes = |name| plan.get(name).is_some_and(|item| item.action == Action::Delete);
    let staying = now.0.keys().filter(|name| !goes(*name));
    let occupied: HashSet<Name> = staying.flat_map(Name::ancestors).collect();
    for (name, item) in plan.iter_mut() {
        let is_occupied = occupied.contains(name) || matches!(item.now, Node::ClosedDir(_));
        if is_occupied && !item.is_kept() && !item.goal.is_dir() {
            item.action = Action::Blocked;
        }
    }
    // A closed directory stays, and so must those above it.
    let closed = plan.iter().filter(|(_, item)| item.action == Action::Blocked);
    for name in closed.flat_map(|(name, _)| name.ancestors()).collect::<HashSet<_>>() {
        if let Some(item) = plan.get_mut(&name).filter(|i| !i.is_kept() && !i.goal.is_dir()) {
            item.action = Action::Blocked;
        }
    }
}

/// A path comes back only into a real directory: never through a link that has taken its place.
fn provide_parents(plan: &mut Plan, now: &Tree) {
    let returning = plan.iter().filter(|(_, item)| item.action == Action::Recreate);
    for name in returning.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        let outcome = |dir: &Name| match plan.get(dir) {
            Some(item) if !item.is_kept() => item.goal.clone(),
            _ => now.at(dir),
        };
        let lacking: Vec<Name> = name.ancestors().filter(|dir| !outcome(dir).is_dir()).collect();
        if lacking.iter().all(|dir| now.at(dir) == Node::Absent && !plan.contains_key(dir)) {
            let made = |dir| (dir, Item::new(Node::Absent, Node::Dir(0o755)));
            plan.extend(lacking.into_iter().map(made));
        } else if let Some(item) = plan.get_mut(&name) {
            item.action = Action::Blocked;
        }
    }
}
