//! Words for what snapshots do not hold: before it can be lost, and when it is.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::coverage::is_cache;
use crate::scan::Difference;
use crate::stat::{LOOK, Moment};
use crate::tree::{Class, Entry, Name, Node, Tree};

/// How many paths a sentence names.
const MOST_NAMED: usize = 8;
/// How long trees that are too large to save are searched for changes.
pub(crate) const SEARCH_TIME: Duration = Duration::from_secs(2);

fn spell(tree: &Tree, name: &Name) -> String {
    let slash = if tree.0.get(name).is_some_and(Entry::is_dir) { "/" } else { "" };
    format!("{name}{slash}")
}

pub(crate) fn list(names: &BTreeSet<String>) -> String {
    let named = names.iter().take(MOST_NAMED).map(String::as_str).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// What is not saved. A large ignored tree is named once, for all that is left out of it.
pub(crate) fn unsaved(tree: &Tree) -> BTreeSet<String> {
    let unsaved = tree
        .0
        .iter()
        .filter(|(_, entry)| entry.node.is_unsaved() || matches!(entry.node, Node::ClosedDir(_)));
    let root = |name| tree.group(name).map_or_else(|| name.clone(), |group| group.root);
    unsaved.map(|(name, _)| spell(tree, &root(name))).collect()
}

/// For each directory that snapshots do not list, a path in it that was written after `since`.
pub(crate) fn unseen(workspace: &Path, tree: &Tree, since: SystemTime) -> BTreeSet<String> {
    let deadline = Instant::now() + SEARCH_TIME;
    let dirs = tree.0.iter().filter(|(_, entry)| entry.node.is_unsaved() && entry.is_dir());
    let dirs =
        dirs.filter(|(dir, _)| !dir.ancestors().any(|it| is_cache(&workspace.join(it.path()))));
    let paths = dirs.filter_map(|(dir, _)| written(&workspace.join(dir.path()), since, deadline));
    paths.map(|path| Name::of(path.strip_prefix(workspace).unwrap_or(&path)).to_string()).collect()
}

/// A path at or below `path` that was written after `since`. Caches do not count.
pub(crate) fn written(path: &Path, since: SystemTime, deadline: Instant) -> Option<PathBuf> {
    let is = path.symlink_metadata().ok().filter(|_| Instant::now() < deadline)?;
    if is.is_dir() && (path.ends_with(".cache") || is_cache(path)) {
        return None;
    }
    let mut inside = is.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten();
    let inside = inside.find_map(|entry| written(&entry.ok()?.path(), since, deadline));
    // A new hard link moves the one time, and an archive may put the other in the future.
    let at = is.modified().ok()?.min(Moment::changed(&is).earliest);
    inside.or_else(|| (at > since).then(|| path.into()))
}

/// What these differences from `last` did to things that were not saved, if anything.
pub(crate) fn harm(last: &Tree, differences: &[Difference]) -> Option<String> {
    let is_gone = |difference: &&Difference| difference.entry.node == Node::Absent;
    let gone: HashSet<&Name> = differences.iter().filter(is_gone).map(|gone| &gone.name).collect();
    let present = || differences.iter().filter(|other| !is_gone(other)).map(|other| &other.entry);
    // A new file may get a deleted one's inode, but not its look as well.
    let dirs: HashSet<u64> = present().filter(|e| e.node.is_dir()).map(|e| e.inode).collect();
    let looks = present().map(|entry| match entry.node {
        Node::Uncovered(_, look) => look & LOOK,
        _ => entry.stamp & LOOK,
    });
    let looks: HashSet<u64> = looks.collect();
    let [mut deleted, mut moved, mut changed] = [(); 3].map(|()| BTreeSet::new());
    for Difference { name, entry, .. } in differences {
        let Some(old) = last.0.get(name).filter(|old| old.node.is_unsaved()) else { continue };
        let Node::Uncovered(_, look) = old.node else { continue };
        if entry.node == Node::Absent {
            let top = name.ancestors().take_while(|dir| gone.contains(dir)).last();
            let is_moved =
                looks.contains(&(look & LOOK)) || (old.is_dir() && dirs.contains(&old.inode));
            let list = if is_moved { &mut moved } else { &mut deleted };
            list.insert(spell(last, top.as_ref().unwrap_or(name)));
        } else if old.class == Class::Generated || old.class == Class::Git {
            // Builds and git rewrite their own files all the time.
        } else if old.is_dir() {
            let has_fewer = !entry.is_dir() || entry.stamp < old.stamp;
            deleted.extend(has_fewer.then(|| format!("files in {name}/")));
        } else if !looks.contains(&(look & LOOK)) {
            changed.insert(name.to_string());
        }
    }
    let lost = "No rewind can bring that back";
    let sentences = [
        (deleted, "Deleted, or moved out of sight, and too large to have been saved", lost),
        (changed, "Changed, and too large to have been saved", lost),
        (
            moved,
            "Moved, and too large to have been saved",
            "A rewind can move that back while it is unchanged",
        ),
    ];
    let sentences = sentences.into_iter().filter(|(names, ..)| !names.is_empty());
    let sentences =
        sentences.map(|(names, what, then)| format!("{what}: {}. {then}.", list(&names)));
    sentences.reduce(|all, next| format!("{all} {next}"))
}
