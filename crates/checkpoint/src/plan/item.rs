//! What a rewind does with one path, and why.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use windlass_core::RunId;
use windlass_core::text::printable;

use crate::tree::{Class, Gap, Group, Name, Node};

/// What a rewind does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// It is at one end of a rename, by which something too large to save goes back or aside.
    Move,
    /// It is kept, because it may hold all that is left of something that was not saved. Forcing
    /// the rewind deletes it.
    OnlyCopy,
    /// It is gone, and was not saved.
    Lost,
}

impl Action {
    /// Whether the path is left as it is.
    pub fn is_kept(self) -> bool {
        !matches!(self, Self::Restore | Self::Recreate | Self::Delete | Self::Move)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Restore => "restore",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
            Self::Move => "move",
            Self::Lost => "lost",
            Self::Conflict | Self::NotCovered | Self::Blocked | Self::OnlyCopy => "keep",
        })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Item {
    pub(crate) action: Action,
    pub(crate) now: Node,
    pub(crate) goal: Node,
    pub(crate) group: Option<Group>,
    /// Whether what is there now holds someone else's work, and the rewind is not forced.
    pub(crate) is_foreign: bool,
    /// The other run that a conflict is with.
    pub(crate) rival: Option<RunId>,
}

impl Item {
    pub(crate) fn new(now: Node, goal: Node, group: Option<Group>) -> Self {
        let action = match (&now, &goal) {
            (Node::Absent, Node::Uncovered(..)) => Action::Lost,
            (Node::Uncovered(..), _) | (_, Node::Uncovered(..)) => Action::NotCovered,
            (Node::Absent, _) => Action::Recreate,
            (_, Node::Absent) => Action::Delete,
            _ => Action::Restore,
        };
        Self { action, now, goal, group, is_foreign: false, rival: None }
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.action.is_kept()
    }

    /// Whether what is there now is saved, and ours to remove.
    pub(crate) fn may_go(&self) -> bool {
        !self.is_foreign && matches!(self.now, Node::File(..) | Node::Link(_) | Node::Dir(_))
    }

    pub(crate) fn class(&self) -> Class {
        self.group.as_ref().map_or(Class::Source, |group| group.class)
    }

    pub(crate) fn why_kept(&self) -> Option<String> {
        let gap = match self.now.gap().or(self.goal.gap()) {
            Some(Gap::Special) => "not an ordinary file",
            Some(Gap::Unreadable) => "unreadable",
            Some(Gap::Bound) => "the workspace is too large",
            _ => "too large",
        };
        Some(match (self.action, &self.rival) {
            (Action::Conflict, Some(run)) => format!(
                "run {} may have made this change; --force takes it back",
                printable(run.as_str())
            ),
            (Action::Conflict, None) => "changed by someone else since; --force restores it".into(),
            (Action::Blocked, _) if self.now.is_dir() => "it holds something that is kept".into(),
            (Action::Blocked, _) => "what should hold it is no longer a directory".into(),
            (Action::OnlyCopy, _) => {
                "it may be the only copy of something that was not saved; --force deletes it".into()
            }
            (Action::Lost, _) => format!("it can't be brought back; not covered: {gap}"),
            (Action::NotCovered, _) => format!("not covered: {gap}"),
            _ => return None,
        })
    }
}

/// Each path that differs from the goal.
pub(crate) type Items = BTreeMap<Name, Item>;

/// The names of the items at and below `dir`.
pub(crate) fn within(items: &Items, dir: &Name) -> Vec<Name> {
    let from =
        items.range::<Name, _>((Bound::Included(dir), Bound::Unbounded)).map(|(name, _)| name);
    let near = from.take_while(|name| name.bytes().starts_with(dir.bytes()));
    near.filter(|name| name.is_within(dir)).cloned().collect()
}

/// Gives each of these items this action.
pub(crate) fn set_action(items: &mut Items, names: impl IntoIterator<Item = Name>, action: Action) {
    for name in names {
        items.entry(name).and_modify(|item| item.action = action);
    }
}
