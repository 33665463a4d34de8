//! How much is saved of each part of a workspace: sources, `.git`, and what git ignores.

use std::fs;
use std::path::Path;

use crate::ignores::Ignores;
use crate::tree::Class;

/// An ignored tree of up to this many entries is listed whole.
const SMALL_TREE_ENTRIES: usize = 2_000;
/// If it also holds no more than this, it is saved whole.
const SMALL_TREE_BYTES: u64 = 64 << 20;
/// Of a larger one, the listed files up to this size are saved, unless it is generated.
const SMALL_FILE_BYTES: u64 = 256 << 10;

/// What makes a directory a generated one: its name, or a file in it.
const GENERATED_NAMES: [&str; 3] = ["node_modules", "__pycache__", ".venv"];
const GENERATED_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The order in which the parts get their share of a snapshot's bounds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    Source,
    Git,
    Ignored,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    SmallFiles,
    /// The top of a tree with too many entries, which is listed so that deletions are noticed.
    Top,
    /// What lies below that.
    Unlisted,
}

/// The terms on which one path is saved.
#[derive(Clone)]
pub(crate) struct Coverage {
    pub(crate) class: Class,
    pub(crate) priority: Priority,
    extent: Extent,
    /// Git's rules, unless it lies in a tree that they have already settled.
    ignores: Option<Ignores>,
}

impl Coverage {
    /// For the top directory of a workspace or of a repository.
    pub(crate) fn of_project(dir: &Path) -> Self {
        let ignores = Some(Ignores::above(dir).within(dir));
        Self { class: Class::Source, priority: Priority::Source, extent: Extent::Whole, ignores }
    }

    fn hides(&self, path: &Path, is_dir: bool) -> bool {
        self.ignores.as_ref().is_some_and(|ignores| ignores.hide(path, is_dir))
    }

    /// For a file in this directory.
    pub(crate) fn of_file(&self, path: &Path) -> Self {
        let mut file = Self { ignores: None, ..*self };
        if self.hides(path, false) {
            (file.class, file.priority) = (self.class.max(Class::Ignored), Priority::Ignored);
        }
        file
    }

    /// For a directory in this directory.
    pub(crate) fn of_dir(&self, path: &Path) -> Self {
        let is_named = |name: &str| path.file_name().is_some_and(|own| own == name);
        if self.class == Class::Git || is_named(".git") {
            let priority = self.priority.max(Priority::Git);
            return Self { class: Class::Git, priority, extent: Extent::Whole, ignores: None };
        }
        let is_hidden = self.hides(path, true);
        // An inner repository is ignored because it is a project of its own, not because it is junk.
        if (is_hidden || self.ignores.is_none()) && is_repository(path) {
            return Self { priority: Priority::Ignored, ..Self::of_project(path) };
        }
        let is_generated = self.class == Class::Generated
            || GENERATED_NAMES.into_iter().any(is_named)
            || GENERATED_MARKERS.iter().any(|marker| path.join(marker).exists());
        let class = if is_generated { Class::Generated } else { self.class };
        if !is_hidden {
            let ignores = self.ignores.clone().map(|ignores| ignores.within(path));
            let extent = if self.extent == Extent::Top { Extent::Unlisted } else { self.extent };
            return Self { class, extent, ignores, ..*self };
        }
        let extent = match size(path) {
            Some(..=SMALL_TREE_BYTES) => Extent::Whole,
            Some(_) if !is_generated => Extent::SmallFiles,
            _ => Extent::Top,
        };
        Self {
            class: class.max(Class::Ignored),
            priority: Priority::Ignored,
            extent,
            ignores: None,
        }
    }

    /// The most entries that this directory may have and be listed, or `None` if it is not.
    pub(crate) fn most_entries(&self) -> Option<usize> {
        match self.extent {
            Extent::Whole | Extent::SmallFiles => Some(usize::MAX),
            Extent::Top => Some(SMALL_TREE_ENTRIES),
            Extent::Unlisted => None,
        }
    }

    /// Whether a file of this size is saved, as far as its place decides.
    pub(crate) fn takes(&self, len: u64) -> bool {
        match self.extent {
            Extent::Whole => true,
            Extent::Unlisted => false,
            _ => self.class != Class::Generated && len <= SMALL_FILE_BYTES,
        }
    }
}

/// Whether programs fill this directory anew when it is gone.
pub(crate) fn is_cache(dir: &Path) -> bool {
    dir.ends_with("__pycache__")
        || dir.join("CACHEDIR.TAG").exists() && !dir.join("pyvenv.cfg").exists()
}

fn is_repository(dir: &Path) -> bool {
    dir.join(".git").symlink_metadata().is_ok()
}

/// The bytes in a tree, without its inner repositories, or `None` if it has too many entries.
fn size(top: &Path) -> Option<u64> {
    let (mut dirs, mut files, mut count) = (vec![top.to_owned()], vec![], 0);
    while let Some(dir) = dirs.pop() {
        for child in fs::read_dir(dir).into_iter().flatten().map_while(Result::ok) {
            count += 1;
            if count > SMALL_TREE_ENTRIES {
                return None;
            } else if !child.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(child.path());
            } else if !is_repository(&child.path()) {
                dirs.push(child.path());
            }
        }
    }
    let lens = files.iter().filter_map(|file| file.symlink_metadata().ok()).map(|meta| meta.len());
    Some(lens.fold(0, u64::saturating_add))
}
