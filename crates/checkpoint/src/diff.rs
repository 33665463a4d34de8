//! What a diff shows, and in which order: the work first, and each generated tree as one line.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use windlass_core::{ChangedFile, FileChange};

use crate::Error;
use crate::change::{Change, Timeline, is_selected};
use crate::log::Mark;
use crate::patch::Patch;
use crate::tree::{Class, Name, Node};

/// A whole patch over this many MiB is an error.
const MOST_MIB: usize = 256;
/// Past this size an abridged diff only names files, as it does any file that is over this size.
const ABRIDGED_BYTES: usize = 16 << 20;
/// A new directory with more files than this comes after all other work.
const MANY_FILES: usize = 100;
/// An ignored tree in which more files than this changed is some program's output.
const FEW_FILES: usize = 10;

/// Which of a run's changes [`History::diff_with`](crate::History::diff_with) shows.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DiffOptions {
    pub(crate) step: Option<u32>,
    pub(crate) attempt: Option<u32>,
    paths: Vec<PathBuf>,
    standing: bool,
    sources: bool,
    abridged: bool,
}

impl DiffOptions {
    /// Only what this step changed.
    pub fn step(self, step: u32) -> Self {
        Self { step: Some(step), ..self }
    }

    /// Only what this attempt changed, counted from 1, whether or not it was put back.
    pub fn attempt(self, attempt: u32) -> Self {
        Self { attempt: Some(attempt), ..self }
    }

    /// Only what is at or below these paths, generated or not. They are relative to the workspace,
    /// or absolute.
    pub fn paths(self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..self }
    }

    /// Only what no rewind has taken back.
    pub fn standing(self) -> Self {
        Self { standing: true, ..self }
    }

    /// Only source files: nothing that is ignored or generated, and no line about it.
    pub fn sources(self) -> Self {
        Self { sources: true, ..self }
    }

    /// For reading and not as a patch: a large new directory is one line, and huge files are named.
    pub fn abridged(self) -> Self {
        Self { abridged: true, ..self }
    }
}

/// The order in which files are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Source,
    Ignored,
    LargeNewDir,
}

/// How many paths were added, changed and deleted in each tree that is not shown, and what it is.
#[derive(Default)]
struct Summaries(BTreeMap<(String, &'static str), [usize; 3]>);

/// Whether a change is wanted, by its step and by whether it stands.
type Wanted<'a> = dyn Fn(u32, bool) -> bool + 'a;

pub(crate) fn unified(
    dir: &Path,
    timeline: &Timeline,
    options: &DiffOptions,
    is_wanted: &Wanted<'_>,
) -> Result<String, Error> {
    let selected = timeline.select(&options.paths)?;
    let changes = net_changes(timeline, options, &selected, is_wanted);
    let new_dirs: HashSet<&[u8]> = (changes.iter())
        .filter(|change| change.after.is_dir() && !change.before.is_dir())
        .map(|change| change.name.bytes())
        .collect();
    let files = || changes.iter().filter(|c| [&c.before, &c.after].into_iter().any(is_file));
    let tree_of = |change: &Change| match &change.group {
        Some(group) => Some(group.root.clone()),
        None => change.name.ancestors().filter(|dir| new_dirs.contains(dir.bytes())).last(),
    };
    let mut sizes: HashMap<Option<Name>, usize> = HashMap::new();
    files().for_each(|change| *sizes.entry(tree_of(change)).or_default() += 1);

    let (mut shown, mut summaries) = (vec![], Summaries::default());
    for change in files() {
        let (tree, class) = (tree_of(change), change.group.as_ref().map(|group| group.class));
        let size = if tree.is_some() { sizes[&tree] } else { 1 };
        let (is_edited, existed) =
            (change.mark == Some(Mark::Edited), change.before.blob().is_some());
        let rank = match class {
            // Naming `.` is not asking for git's own files.
            Some(Class::Git)
                if !selected.iter().any(|name| tree.iter().any(|git| name.is_within(git))) =>
            {
                if change.name.file_name() == b"HEAD" && change.after == Node::Absent {
                    summaries
                        .0
                        .entry((format!("{}/", tree.unwrap_or_default()), "git's own"))
                        .or_default();
                }
                continue;
            }
            _ if !selected.is_empty() => Ok(class.map_or(Rank::Source, |_| Rank::Ignored)),
            None if size <= MANY_FILES || is_edited => Ok(Rank::Source),
            None if options.abridged => Err("a large new directory"),
            None => Ok(Rank::LargeNewDir),
            _ if is_edited || (existed && change.is_named()) => Ok(Rank::Ignored),
            Some(Class::Generated) => Err("generated"),
            _ if change.is_named() || (existed && size <= FEW_FILES) => Ok(Rank::Ignored),
            _ => Err("ignored"),
        };
        match rank {
            Ok(rank) => shown.push((rank, change)),
            Err(what) => summaries.add(tree.as_ref(), change, what),
        }
    }
    shown.sort_by_key(|(rank, _)| *rank);

    let mut patch = Patch::new(dir);
    for (rank, change @ Change { name, before, after, .. }) in shown {
        let start = patch.text.len();
        let size = [before, after].into_iter().filter_map(Node::blob).map(|blob| blob.size()).max();
        let applies = if before.is_unsaved() || after.is_unsaved() {
            patch.withhold(name, "too large to have been saved, or unreadable");
            false
        } else if options.abridged && start.max(size.unwrap_or(0) as usize) > ABRIDGED_BYTES {
            patch.withhold(name, "too long to show here");
            true
        } else {
            patch.file(name, before, after)?
        };
        // An ignored database or image must not spoil the patch.
        if !applies
            && rank == Rank::Ignored
            && selected.is_empty()
            && change.mark != Some(Mark::Edited)
        {
            patch.text.truncate(start);
            summaries.add(tree_of(change).as_ref(), change, "ignored");
        }
        if patch.text.len() > MOST_MIB << 20 {
            return Err(Error::DiffTooLarge(MOST_MIB));
        }
    }
    Ok(patch.text + &summaries.lines())
}

/// Whether a diff has something to say of it. What was not saved may be a whole tree.
fn is_file(node: &Node) -> bool {
    matches!(node, Node::File(..) | Node::Link(_)) || node.is_unsaved()
}

/// For each path, in order, its way from the first of the wanted changes to the last.
fn net_changes(
    timeline: &Timeline,
    options: &DiffOptions,
    selected: &[Name],
    is_wanted: &Wanted<'_>,
) -> Vec<Change> {
    let wanted = timeline.batches.iter().flat_map(|batch| {
        batch.changes.iter().filter(move |change| {
            batch.step().is_some_and(|step| is_wanted(step, change.stands))
                && (change.stands || !options.standing)
                && is_selected(&change.name, selected)
        })
    });
    net(wanted).filter(|change| !options.sources || change.group.is_none()).collect()
}

fn net<'a>(changes: impl Iterator<Item = &'a Change>) -> impl Iterator<Item = Change> {
    let mut net: BTreeMap<&Name, Change> = BTreeMap::new();
    for change in changes.filter(|it| it.rival.as_ref().is_none_or(|rival| !rival.is_author)) {
        let all = net.entry(&change.name).or_insert_with(|| change.clone());
        (all.after, all.group) = (change.after.clone(), change.group.clone());
        all.mark = all.mark.filter(|mark| *mark == Mark::Edited).or(change.mark).or(all.mark);
    }
    net.into_values().filter(|change| change.before != change.after)
}

/// What the steps and the rewinds together have made of each file that is somebody's work.
pub(crate) fn changed_files(timeline: &Timeline) -> Vec<ChangedFile> {
    let own = timeline.batches.iter().filter(|batch| batch.by.is_some());
    let is_work = |change: &Change| match change.group.as_ref().map(|group| group.class) {
        None | Some(Class::Source) => true,
        Some(Class::Git) => false,
        Some(Class::Ignored) => change.is_named() || is_file(&change.before),
        Some(Class::Generated) => {
            change.mark == Some(Mark::Edited) || (change.is_named() && is_file(&change.before))
        }
    };
    let file = |Change { name, before, after, .. }: Change| {
        let change = match (is_file(&before), is_file(&after)) {
            (false, false) => return None,
            (false, true) => FileChange::Added,
            (true, true) => FileChange::Modified,
            (true, false) => FileChange::Deleted,
        };
        Some(ChangedFile::new(name.path().to_string_lossy(), change))
    };
    net(own.flat_map(|batch| &batch.changes)).filter(is_work).filter_map(file).collect()
}

impl Summaries {
    fn add(&mut self, tree: Option<&Name>, change: &Change, what: &'static str) {
        let name = match tree {
            Some(tree) if *tree != change.name => format!("{tree}/"),
            _ => change.name.to_string(),
        };
        let column = match (&change.before, &change.after) {
            (Node::Absent, _) => 0,
            (_, Node::Absent) => 2,
            _ => 1,
        };
        self.0.entry((name, what)).or_default()[column] += 1;
    }

    fn lines(&self) -> String {
        let line = |((name, what), counts): (&(String, &str), &[usize; 3])| {
            let counts =
                counts.iter().zip(["added", "changed", "deleted"]).filter(|(n, _)| **n > 0);
            let counts =
                counts.map(|(n, how)| format!("{n} {how}")).reduce(|a, b| format!("{a}, {b}"));
            format!("Not shown: {name} ({what}): {}\n", counts.as_deref().unwrap_or("deleted"))
        };
        self.0.iter().map(line).collect()
    }
}
