//! The lines that a search found, and their place in one observation.

use std::collections::{BTreeMap, BTreeSet};

use windlass_core::Observation;
use windlass_runtime::CallContext;

use crate::files::page;

pub(super) const MAX_HITS: usize = 5000;
/// From this many lines on, a model can't be trusted to count them.
const COUNTED_FROM: usize = 5;
const MOST_NAMESAKES: usize = 3;

/// Those of one file.
#[derive(Default)]
pub(super) struct Hits {
    /// The first ones, as `path:line:text`.
    pub(super) lines: Vec<String>,
    pub(super) count: usize,
}

impl Hits {
    /// The lines that they take, with their count.
    pub(super) fn rows(&self) -> usize {
        self.lines.len() + usize::from(self.count >= COUNTED_FROM)
    }
}

/// The hits that come first in the order of paths, however late their files are reached.
#[derive(Default)]
pub(super) struct Found {
    pub(super) files: BTreeMap<String, Hits>,
    /// The first files whose path matches.
    pub(super) namesakes: BTreeSet<String>,
    lines: usize,
}

impl Found {
    pub(super) fn wants(&self, name: &str) -> bool {
        self.lines < MAX_HITS
            || self.files.last_key_value().is_some_and(|(last, _)| name < last.as_str())
    }

    pub(super) fn add(&mut self, name: String, hits: Hits) {
        self.lines += hits.rows();
        self.files.insert(name, hits);
        while let Some(last) = self.files.last_entry()
            && self.lines - last.get().rows() >= MAX_HITS
        {
            self.lines -= last.remove().rows();
        }
    }

    pub(super) fn add_namesake(&mut self, name: String) {
        self.namesakes.insert(name);
        if self.namesakes.len() > MOST_NAMESAKES {
            self.namesakes.pop_last();
        }
    }
}

/// The hits, each file's followed by its count if they are many. In a tree, the files with
/// the most give up theirs if room is short, so that one log can't crowd out the line that explains it.
pub(super) fn page(
    context: &CallContext,
    files: &BTreeMap<String, Hits>,
    mut notes: Vec<String>,
    partial: bool,
    is_tree: bool,
) -> Observation {
    let lines = |most: usize| -> Vec<String> {
        let each = files.iter().flat_map(|(name, Hits { lines, count })| {
            let shown = &lines[..lines.len().min(most)];
            let note = match *count - shown.len() {
                0 => (*count >= COUNTED_FROM).then(|| format!("[{count} lines match in {name}.]")),
                _ => Some(format!("[{count} lines match in {name}. Not all are shown.]")),
            };
            shown.iter().cloned().chain(note)
        });
        each.take(MAX_HITS).collect()
    };
    let room = page::room(context);
    let fits = |lines: &Vec<String>, room| page::fitting(lines, room) == lines.len();
    let (all, is_crowded) =
        (lines(MAX_HITS), files.values().any(|hits| hits.count > hits.lines.len()));
    let shorter = || [20, 10, 5, 2].into_iter().map(lines).find(|lines| fits(lines, room / 4));
    let Some(shared) = (is_tree && !fits(&all, room / 2)).then(shorter).flatten() else {
        return page::first(context, &all, notes, partial || is_crowded);
    };
    let full_bytes = page::save(context, all.join("\n"));
    notes.extend(full_bytes.map(|_| format!("More are in \"{}\".", context.id().handle())));
    let mut observation = Observation::new(page::noted(shared.join("\n"), &notes));
    (observation.full_bytes, observation.facts.cut) = (full_bytes, true);
    observation
}
