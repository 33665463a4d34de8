//! How a rewind avoids making things worse for what was too large to save.

use std::collections::HashSet;

use super::item::{Action, Item, Items, set_action, within};
use crate::change::{Batch, Change};
use crate::log::Mark;
use crate::tree::{Class, Name, Node};

/// Keeps the files that may be all that is left of something: those that came from where snapshots
/// do not look, and those made by a call that destroyed something unsaved, as `gzip` does.
pub(super) fn keep_only_copies(items: &mut Items, batches: &[Batch], moves: &[(Name, Name)]) {
    let returning: HashSet<&Name> = moves.iter().map(|(_, to)| to).collect();
    let is_loss = |change: &Change| {
        let is_gone = |item: &Item| item.goal.is_unsaved() && !item.now.is_unsaved();
        change.before.is_unsaved()
            && !returning.contains(&change.name)
            && items
                .get(&change.name)
                .is_some_and(|item| is_gone(item) && item.class() < Class::Generated)
    };
    let (mut names, mut contents) = (HashSet::new(), HashSet::new());
    for batch in batches.iter().filter(|batch| batch.step().is_some()) {
        let has_loss = batch.changes.iter().any(is_loss);
        for change in batch.changes.iter().filter(|change| change.before == Node::Absent) {
            let is_suspect = has_loss || change.mark == Some(Mark::MovedIn);
            if let Some(blob) = change.after.blob().filter(|blob| is_suspect && blob.size() > 0) {
                names.insert(&change.name);
                contents.insert(blob);
            }
        }
    }
    for (name, item) in items.iter_mut().filter(|(_, item)| item.action == Action::Delete) {
        if item.now.blob().is_some_and(|blob| names.contains(name) || contents.contains(blob)) {
            item.action = Action::OnlyCopy;
        }
    }
}

/// Half of a `node_modules` is worse than all of it or none, and so is an empty `data/` that looks
/// as if it had been brought back.
pub(super) fn leave_no_remnants(items: &mut Items) {
    let names: Vec<Name> = items.keys().rev().cloned().collect();
    for name in names {
        let item = &items[&name];
        let outcome = match item.action {
            Action::Recreate if item.goal.is_dir() => Action::Lost,
            Action::Delete if item.now.is_dir() => Action::NotCovered,
            _ => continue,
        };
        let is_root = item.group.as_ref().is_some_and(|group| group.root == name);
        let is_generated_tree = is_root && item.class() == Class::Generated;
        if outcome == Action::NotCovered && !is_generated_tree {
            continue;
        }
        let all = within(items, &name);
        let count = |action| all.iter().filter(|name| items[*name].action == action).count();
        let unsaved = count(outcome);
        if unsaved > 0
            && count(Action::Move) == 0
            && (is_generated_tree || unsaved + 1 == all.len())
        {
            set_action(items, all, outcome);
        }
    }
}
