//! What a rewind does with `.git`. What git did there stays, so commits and branches are not taken
//! back. A repository that was wrecked comes back, whatever wrecked it.

use std::collections::BTreeSet;
use std::path::Path;

use super::item::{Action, Item, Items, set_action, within};
use super::refs::{Read, Repository, inner};
use crate::change::Batch;
use crate::tree::{Class, Name, Node, Tree};

/// What git itself never removes.
const VITAL: [&str; 7] =
    ["HEAD", "config", "index", "objects", "packed-refs", "refs", "refs/heads"];

/// Drops or keeps the items of each repository, and returns those that are left with other
/// branches than they had. Naming a path in `.git` rewinds it as any other.
pub(super) fn settle(
    items: &mut Items,
    batches: &[Batch],
    now: &Tree,
    selected: &[Name],
    is_reversal: bool,
    read: Read,
) -> Vec<Name> {
    let groups = items.values().filter_map(|item| item.group.as_ref());
    let roots: BTreeSet<Name> =
        groups.filter(|group| group.class == Class::Git).map(|group| group.root.clone()).collect();
    let mut left = vec![];
    for git in roots {
        let all = within(items, &git);
        let goes = |name: &Name| items.get(name).is_some_and(|item| item.action == Action::Delete);
        if is_reversal || (goes(&git) && goes(&git.parent())) {
            keep_whole_if_used(items, &git, all, now);
        } else if selected.iter().any(|name| name.is_within(&git))
            || is_wrecked(items, &git, &all, batches)
            || has_lost_history(items, &git, &all, batches, now, read)
        {
            // Objects do no harm, and someone may have built on the new ones.
            items.retain(|name, item| {
                item.goal != Node::Absent || !name.path().starts_with(git.path().join("objects"))
            });
        } else {
            left.extend(all.iter().any(|name| is_ref(inner(name, &git))).then(|| git.clone()));
            all.iter().for_each(|name| drop(items.remove(name)));
        }
    }
    left
}

fn is_ref(path: &Path) -> bool {
    path.starts_with("refs") || path == "packed-refs"
}

/// A repository that someone has worked in since, or that is not all saved, is not changed in part.
fn keep_whole_if_used(items: &mut Items, git: &Name, all: Vec<Name>, now: &Tree) {
    // Merely looking at a repository rewrites its index.
    let index = git.join("index".as_ref());
    if let Some(item) = items.get_mut(&index).filter(|item| item.action == Action::Conflict) {
        item.action = Item::new(item.now.clone(), item.goal.clone(), None).action;
    }
    let goes = items.get(git).is_some_and(|item| item.goal == Node::Absent);
    let has_more =
        goes && now.0.keys().any(|name| name.is_within(git) && !items.contains_key(name));
    let kept = all.iter().map(|name| items[name].action).find(|action| action.is_kept());
    if let Some(action) = kept.or(has_more.then_some(Action::Conflict)) {
        set_action(items, all, action);
    }
}

/// Whether the run did to the repository what git does not do.
fn is_wrecked(items: &Items, git: &Name, all: &[Name], batches: &[Batch]) -> bool {
    let is_pack =
        |path: &Path| path.starts_with("objects") && path.extension() == Some("pack".as_ref());
    let is_loose = |path: &Path| {
        let dir = path.parent().and_then(|dir| dir.strip_prefix("objects").ok());
        dir.is_some_and(|dir| dir.as_os_str().len() == 2)
    };
    // Git deletes objects when it has packed them.
    let mut changes = batches.iter().flat_map(|batch| &batch.changes);
    let was_repacked = changes.any(|c| c.before == Node::Absent && is_pack(inner(&c.name, git)));
    all.iter().any(|name| {
        let (item, path) = (&items[name], inner(name, git));
        let is_object = is_pack(path) || is_loose(path);
        match (item.now.blob(), item.goal.blob()) {
            _ if item.action == Action::Conflict => false,
            (Some(now), Some(goal)) => is_object && now != goal,
            _ if item.now != Node::Absent => false,
            _ => VITAL.map(Path::new).contains(&path) || (is_object && !was_repacked),
        }
    })
}

/// Whether git can no longer read the repository, or find in it a commit that a ref named.
fn has_lost_history(
    items: &Items,
    git: &Name,
    all: &[Name],
    batches: &[Batch],
    now: &Tree,
    read: Read,
) -> bool {
    // Whoever has moved a branch since could use the repository, and may have done the pruning.
    let mut theirs = batches.iter().filter(|batch| batch.by.is_none()).flat_map(|b| &b.changes);
    if theirs.any(|change| is_ref(inner(&change.name, git))) {
        return false;
    }
    let files = now.0.iter().filter(|(name, _)| name.is_within(git));
    let files = files.map(|(name, entry)| (inner(name, git), &entry.node)).collect();
    let after = Repository { files, read };
    let mut ours = all.iter().map(|name| (inner(name, git), &items[name]));
    let mut before = Repository { files: after.files.clone(), read };
    before.files.extend(ours.clone().map(|(path, item)| (path, &item.goal)));
    if ours.clone().any(|(path, _)| after.is_garbled(path) && !before.is_garbled(path)) {
        return true;
    }
    let refs = before.refs();
    let is_unborn =
        |branch: String| refs.contains_key(&branch) && !after.refs().contains_key(&branch);
    after.branch().is_some_and(is_unborn)
        || (ours.any(|(path, item)| path.starts_with("objects") && item.now == Node::Absent)
            && after.lacks_any(refs.into_values()))
}
