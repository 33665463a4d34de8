//! What was too large to save can't be deleted or copied, but it can be renamed: back to where it
//! was, or aside, to make room for what was there before it.

use std::collections::{HashMap, HashSet};

use super::item::{Action, Item, Items, within};
use crate::log::Intent;
use crate::tree::{Name, Node, Tree};

/// Renames, from and to. No end of one lies at or below an end of another.
#[derive(Default)]
pub(crate) struct Moves {
    pub(crate) list: Vec<(Name, Name)>,
    ends: HashSet<Name>,
    above_ends: HashSet<Name>,
}

impl Moves {
    fn is_clear(&self, name: &Name) -> bool {
        !self.above_ends.contains(name) && !name.upwards().any(|dir| self.ends.contains(dir))
    }

    /// Adds a move, if it is clear of the others and all that is at `to` may be deleted.
    fn add(&mut self, from: &Name, to: &Name, items: &Items, now: &Tree) -> bool {
        let may_go = |name: &Name| items.get(name).is_some_and(Item::may_go);
        let is_free = match now.at(to) {
            Node::Absent => true,
            Node::Dir(_) => now.0.keys().filter(|name| name.is_within(to)).all(may_go),
            _ => may_go(to),
        };
        let is_apart = !from.is_within(to) && !to.is_within(from);
        let can = is_free && is_apart && self.is_clear(from) && self.is_clear(to);
        if can {
            self.list.push((from.clone(), to.clone()));
            self.ends.extend([from.clone(), to.clone()]);
            self.above_ends.extend(from.ancestors().chain(to.ancestors()));
        }
        can
    }

    /// Takes back the moves of an earlier rewind.
    pub(super) fn reverse(&mut self, intent: &Intent, items: &Items, now: &Tree) {
        for (from, to) in &intent.moves {
            if now.0.contains_key(to) && items.contains_key(from) {
                self.add(to, from, items, now);
            }
        }
    }

    /// Brings back what was moved, which is known by the `look` that it still has.
    pub(super) fn bring_back(
        &mut self,
        items: &Items,
        now: &Tree,
        look: &dyn Fn(&Name) -> Option<u64>,
    ) {
        let missing = items.iter().filter_map(|(name, item)| match item.goal {
            Node::Uncovered(_, look @ 1..) => Some((look, name)),
            _ => None,
        });
        let mut missing: HashMap<u64, &Name> = missing.collect();
        for (name, item) in items {
            let may_leave =
                item.goal == Node::Absent || (item.goal.gap().is_none() && !item.is_foreign);
            if !missing.is_empty() && may_leave && now.0.contains_key(name) && self.is_clear(name) {
                let to = look(name).and_then(|look| missing.remove(&look));
                if let Some(to) = to {
                    self.add(name, to, items, now);
                }
            }
        }
    }

    /// Moves aside whatever can't be deleted, but is where something that was saved must come back.
    pub(super) fn make_room(&mut self, items: &mut Items, now: &Tree, force: bool) {
        let is_in_the_way = |(name, item): &(&Name, &Item)| {
            let Some(entry) = now.0.get(*name) else { return false };
            let must_stay =
                |inner: &Name| inner.is_within(name) && !items.get(inner).is_some_and(Item::may_go);
            let is_saved = item.goal != Node::Absent && item.goal.gap().is_none();
            is_saved
                && !item.is_foreign
                && !(entry.is_dir() && item.goal.is_dir())
                && (item.now.gap().is_some()
                    || (force && entry.is_dir() && now.0.keys().any(must_stay)))
        };
        let in_the_way: Vec<Name> =
            items.iter().filter(is_in_the_way).map(|(name, _)| name.clone()).collect();
        for name in in_the_way {
            let mut asides = (1..).map(|n| {
                name.with_suffix(&if n == 1 { ".kept".into() } else { format!(".kept{n}") })
            });
            let aside =
                asides.find(|aside| !now.0.contains_key(aside) && !items.contains_key(aside));
            let Some(aside) = aside.filter(|aside| self.add(&name, aside, items, now)) else {
                continue;
            };
            let Item { now: node, group, .. } = &items[&name];
            let group = group.clone().filter(|group| group.root != name);
            items.insert(aside, Item::new(Node::Absent, node.clone(), group));
        }
    }
}

/// Notes in the items what a move does to all at and below its two ends.
pub(super) fn carry(items: &mut Items, from: &Name, to: &Name) {
    for name in [within(items, from), within(items, to)].concat() {
        let Some(item) = items.get_mut(&name) else { continue };
        item.action = match item.goal {
            _ if name.is_within(to) => Action::Move,
            Node::Absent => Action::Move,
            Node::Uncovered(..) => Action::Lost,
            _ if item.now == Node::Absent => Action::Recreate,
            _ => Action::Restore,
        };
    }
}
