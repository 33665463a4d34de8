//! Which paths a rewind changes and which it leaves alone. Nothing here touches a file.

mod git;
mod item;
mod moves;
mod refs;
mod unsaved;

use std::collections::{BTreeSet, HashMap, HashSet};

use windlass_core::RunId;

pub use self::item::Action;
use self::item::set_action;
pub(crate) use self::item::{Item, Items};
use self::moves::Moves;
use self::refs::Read;
use crate::change::{Batch, Change, Timeline, is_selected};
use crate::log::Author;
use crate::tree::{Name, Node, Tree};

/// Where a rewind leads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    /// The files as they were after this step.
    After(u32),
    /// The files without the changes that stand from this step on.
    Without(u32),
    /// The files as they were before the rewind at this place among the batches.
    Before(usize),
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) items: Items,
    /// What is renamed, from and to.
    pub(crate) moves: Vec<(Name, Name)>,
    /// The `.git` directories whose branches have changed, and are left so.
    pub(crate) repositories: Vec<Name>,
    /// The steps whose changes it takes back.
    pub(crate) steps: BTreeSet<u32>,
    /// The length of git's reflog before the first of them.
    pub(crate) reflog: Option<u64>,
}

impl Plan {
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Name, &Item)> {
        self.items.iter().filter(|(_, item)| !item.is_kept())
    }
}

pub(crate) struct Planner<'a> {
    pub(crate) timeline: &'a Timeline,
    /// The only paths to rewind, if there are any.
    pub(crate) selected: &'a [Name],
    pub(crate) force: bool,
    /// The look that a path has on disk.
    pub(crate) look: &'a dyn Fn(&Name) -> Option<u64>,
    pub(crate) read: Read<'a>,
}

impl Planner<'_> {
    /// The way from the last snapshot to `goal`.
    pub(crate) fn plan(&self, goal: Goal) -> Plan {
        let Timeline { batches, tree: now, .. } = self.timeline;
        let is_later = |batch: &Batch| match (batch.by, goal) {
            (Some(Author::Step(step)), Goal::After(goal)) => step > goal,
            (Some(Author::Step(step)), Goal::Without(first)) => step >= first,
            (Some(Author::Rewind(after)), Goal::After(goal)) => after >= goal,
            _ => false,
        };
        let (batches, reversed) = match goal {
            Goal::Before(place) => (&batches[place..], Some(&batches[place].intent)),
            _ => (&batches[batches.iter().position(is_later).unwrap_or(batches.len())..], None),
        };
        let mut items = self.items(batches, goal);
        if items.is_empty() {
            return Plan::default();
        }
        let mut repositories =
            git::settle(&mut items, batches, now, self.selected, reversed.is_some(), self.read);
        repositories.retain(|git| is_selected(git, self.selected));

        let mut moves = Moves::default();
        match reversed {
            Some(intent) => moves.reverse(intent, &items, now),
            None => moves.bring_back(&items, now, self.look),
        }
        moves.make_room(&mut items, now, self.force);
        let mut moves = moves.list;
        if !self.force && reversed.is_none() {
            unsaved::keep_only_copies(&mut items, batches, &moves);
        }
        // Naming a path below a move's source asks for what was there, so the source must go.
        let is_wanted = |end: &Name| {
            is_selected(end, self.selected) || self.selected.iter().any(|name| name.is_within(end))
        };
        moves.retain(|(from, to)| is_wanted(from) || is_wanted(to));
        self.narrow(&mut items, &moves);
        set_action(&mut items, moves.iter().map(|(_, to)| to.clone()), Action::Move);
        provide_parents(&mut items, now);
        moves.retain(|(_, to)| items[to].action == Action::Move);
        moves.iter().for_each(|(from, to)| moves::carry(&mut items, from, to));
        if self.selected.is_empty() {
            unsaved::leave_no_remnants(&mut items);
        }
        keep_occupied_dirs(&mut items, now, &moves);

        let is_taken_back = |change: &Change| items.get(&change.name).is_some_and(|i| !i.is_kept());
        let undone = batches
            .iter()
            .filter(|batch| batch.changes.iter().any(|c| c.stands && is_taken_back(c)));
        let reflog =
            undone.clone().find_map(|batch| batch.span?.0.reflog).filter(|_| reversed.is_none());
        let steps = undone.filter_map(Batch::step).collect();
        Plan { items, moves, repositories, steps, reflog }
    }

    /// Each path that Windlass has changed in these batches, and that is not as it was before.
    fn items(&self, batches: &[Batch], goal: Goal) -> Items {
        /// Whose work a version of a path holds besides ours: nobody's, a person's or a run's.
        type Foreign<'a> = Option<Option<&'a RunId>>;
        let mut paths: HashMap<&Name, (&Change, HashMap<&Node, Foreign>)> = HashMap::new();
        for (place, batch) in batches.iter().enumerate() {
            let by = batch.by.filter(|_| place == 0 || !matches!(goal, Goal::Before(_)));
            for change @ Change { name, before, after, .. } in &batch.changes {
                if by.is_some() && (change.stands || !matches!(goal, Goal::Without(_))) {
                    paths.entry(name).or_insert_with(|| (change, HashMap::from([(before, None)])));
                }
                let Some((_, versions)) = paths.get_mut(name) else { continue };
                let foreign = match (by, &change.rival) {
                    (None, _) => Some(None),
                    (_, Some(rival)) => Some(Some(&rival.run)),
                    (Some(Author::Step(_)), _) => versions.get(before).copied().flatten(),
                    (Some(Author::Rewind(_)), _) => None,
                };
                versions.entry(after).or_insert(foreign);
            }
        }
        let item = |(name, (first, versions)): (&Name, (&Change, HashMap<&Node, Foreign>))| {
            let (now, group) = (self.timeline.tree.at(name), self.timeline.tree.group(name));
            let mut item =
                Item::new(now, first.before.clone(), group.or_else(|| first.group.clone()));
            let foreign = versions.get(&item.now).copied().unwrap_or(Some(None));
            item.is_foreign = foreign.is_some() && !self.force;
            if let Some(rival) = foreign.filter(|_| item.is_foreign && !item.is_kept()) {
                (item.action, item.rival) = (Action::Conflict, rival.cloned());
            }
            (item.now != item.goal).then(|| (name.clone(), item))
        };
        paths.into_iter().filter_map(item).collect()
    }

    /// Keeps only the selected paths, both ends of their moves, and the directories that they need.
    fn narrow(&self, items: &mut Items, moves: &[(Name, Name)]) {
        if self.selected.is_empty() {
            return;
        }
        let ends = moves.iter().flat_map(|(from, to)| [from, to]);
        let roots: HashSet<&[u8]> = self.selected.iter().chain(ends).map(Name::bytes).collect();
        let is_wanted =
            |name: &Name| name.upwards().chain([&[][..]]).any(|dir| roots.contains(dir));
        let returning =
            items.iter().filter(|(name, item)| item.now == Node::Absent && is_wanted(name));
        let needed: HashSet<Name> = returning.flat_map(|(name, _)| name.ancestors()).collect();
        items.retain(|name, item| {
            is_wanted(name) || (needed.contains(name) && item.now == Node::Absent)
        });
    }
}

fn keep_occupied_dirs(items: &mut Items, now: &Tree, moves: &[(Name, Name)]) {
    let ends: HashSet<&[u8]> = moves.iter().flat_map(|(a, b)| [a.bytes(), b.bytes()]).collect();
    let goes = |name: &Name| {
        items.get(name).is_some_and(|item| {
            item.action == Action::Delete && !matches!(item.now, Node::ClosedDir(_))
        }) || name.upwards().any(|dir| ends.contains(dir))
    };
    let staying = now.0.keys().filter(|name| !goes(name));
    let occupied: HashSet<&[u8]> = staying.flat_map(|name| name.upwards().skip(1)).collect();
    for (name, item) in items.iter_mut() {
        let is_occupied = occupied.contains(name.bytes()) || matches!(item.now, Node::ClosedDir(_));
        let is_carried = name.upwards().any(|dir| ends.contains(dir));
        if is_occupied
            && !is_carried
            && matches!(item.action, Action::Delete | Action::Restore)
            && !item.goal.is_dir()
        {
            item.action = Action::Blocked;
        }
    }
}

/// A path comes back only into a real directory: never through a link that has taken its place.
fn provide_parents(items: &mut Items, now: &Tree) {
    let returning =
        items.iter().filter(|(_, item)| matches!(item.action, Action::Recreate | Action::Move));
    for name in returning.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        let outcome = |dir: &Name| match items.get(dir) {
            Some(item) if !item.is_kept() => item.goal.clone(),
            _ => now.at(dir),
        };
        let lacking: Vec<Name> = name.ancestors().filter(|dir| !outcome(dir).is_dir()).collect();
        if lacking.iter().all(|dir| now.at(dir) == Node::Absent && !items.contains_key(dir)) {
            let made = |dir| (dir, Item::new(Node::Absent, Node::Dir(0o755), None));
            items.extend(lacking.into_iter().map(made));
        } else {
            set_action(items, [name], Action::Blocked);
        }
    }
}
