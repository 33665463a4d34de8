//! A plan in words, for a person before a rewind and for the model after it.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::plan::{Action, Item, Plan};
use crate::tree::{Class, Name, Node};

/// An ignored tree with more paths than this is one line.
const FEW_PATHS: usize = 10;
/// So is any directory that comes or goes with more paths than this.
const MANY_PATHS: usize = 100;

/// One line of the list: a path, or all in a tree that fare alike.
pub(crate) struct Row {
    pub(crate) action: Action,
    pub(crate) path: String,
    /// The path, with how many it stands for and why it is kept.
    pub(crate) what: String,
}

impl Row {
    pub(crate) fn line(&self) -> String {
        format!("{:<8} {}", self.action, self.what)
    }
}

pub(crate) fn rows(plan: &Plan) -> Vec<Row> {
    let sources: HashMap<&Name, &Name> = plan.moves.iter().map(|(from, to)| (to, from)).collect();
    let listed = || {
        let items = plan.items.iter();
        items.filter(|(name, item)| item.action != Action::Move || sources.contains_key(name))
    };
    let comes_or_goes = |item: &Item| item.now == Node::Absent || item.goal == Node::Absent;
    let whole: HashSet<&[u8]> =
        listed().filter(|(_, item)| comes_or_goes(item)).map(|(name, _)| name.bytes()).collect();
    let tree_of = |name: &Name, item: &Item| match &item.group {
        Some(group) => group.root.clone(),
        None => name
            .ancestors()
            .take_while(|dir| whole.contains(dir.bytes()))
            .last()
            .unwrap_or(name.clone()),
    };
    let mut trees: BTreeMap<(Name, Action), Vec<(&Name, &Item)>> = BTreeMap::new();
    for (name, item) in listed() {
        trees.entry((tree_of(name, item), item.action)).or_default().push((name, item));
    }
    let mut rows = BTreeMap::new();
    for ((tree, action), members) in trees {
        let mut add = |name: &Name, item: &Item, path: String, count: String| {
            let notes = [Some(count).filter(|count| !count.is_empty()), item.why_kept()];
            let notes = notes.into_iter().flatten().reduce(|count, why| format!("{count}; {why}"));
            let notes = notes.map(|notes| format!(" ({notes})")).unwrap_or_default();
            let what = format!("{path}{notes}");
            rows.insert((name.clone(), action), Row { action, path, what });
        };
        let most = match members[0].1.class() {
            Class::Source => MANY_PATHS,
            Class::Ignored => FEW_PATHS,
            Class::Generated | Class::Git => 1,
        };
        if members.len() > most {
            let (name, item) = members[members.len() - 1];
            let from = sources
                .get(name)
                .map(|from| format!(", from {}/", from.parent()))
                .unwrap_or_default();
            add(&tree, item, format!("{tree}/"), format!("{} paths{from}", members.len()));
            continue;
        }
        for (name, item) in members {
            let shown = if item.goal == Node::Absent { &item.now } else { &item.goal };
            let slash = if shown.is_dir() { "/" } else { "" };
            let from = sources.get(name).map(|from| format!("from {from}")).unwrap_or_default();
            add(name, item, format!("{name}{slash}"), from);
        }
    }
    rows.into_values().collect()
}
