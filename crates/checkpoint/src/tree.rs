//! What a snapshot knows about each path of the workspace.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::blob::Blob;

/// A path as bytes, which need not be UTF-8. A directory sorts before all that it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Spelling", from = "Spelling")]
pub(crate) struct Name(Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Name> for Spelling {
    fn from(name: Name) -> Self {
        String::from_utf8(name.0).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

impl From<Spelling> for Name {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into_bytes()),
            Spelling::Bytes(bytes) => Self(bytes),
        }
    }
}

impl Name {
    pub(crate) fn of(path: &Path) -> Self {
        Self(path.as_os_str().as_bytes().to_vec())
    }

    pub(crate) fn join(&self, last_part: &OsStr) -> Self {
        let slash: &[u8] = if self.0.is_empty() { b"" } else { b"/" };
        Self([&self.0, slash, last_part.as_bytes()].concat())
    }

    pub(crate) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The directories above it, the nearest first, without the workspace itself.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.upwards().skip(1).map(|dir| Self(dir.to_vec()))
    }

    /// Itself and then its ancestors, as keys for a map of names.
    pub(crate) fn upwards(&self) -> impl Iterator<Item = &[u8]> {
        let ends =
            (0..=self.0.len()).rev().filter(|at| matches!(self.0.get(*at), None | Some(b'/')));
        ends.map(|at| &self.0[..at])
    }

    pub(crate) fn with_suffix(&self, suffix: &str) -> Self {
        Self([&self.0, suffix.as_bytes()].concat())
    }

    /// The last part.
    pub(crate) fn file_name(&self) -> &[u8] {
        self.0.rsplit(|byte| *byte == b'/').next().unwrap_or_default()
    }

    /// The directory that holds it. The workspace's name is empty.
    pub(crate) fn parent(&self) -> Self {
        self.ancestors().next().unwrap_or_default()
    }

    /// Whether it is `dir`, or lies below it.
    pub(crate) fn is_within(&self, dir: &Self) -> bool {
        self.path().starts_with(dir.path())
    }

    pub(crate) fn stays_inside(&self) -> bool {
        !self.0.is_empty() && self.path().components().all(|c| matches!(c, Component::Normal(_)))
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// One line, with whatever a terminal would hide or obey spelled out.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            let text = windlass_core::text::revealed(chunk.valid());
            let text = text.replace('\n', "\\n").replace('\t', "\\t");
            write!(f, "{text}{}", chunk.invalid().escape_ascii())
        })
    }
}

/// What is at a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Node {
    /// Known not to exist.
    Absent,
    /// Permission bits and contents.
    File(u32, Blob),
    Link(Name),
    /// Permission bits. All that it holds is in the tree.
    Dir(u32),
    /// Permission bits of a directory that could not be listed.
    ClosedDir(u32),
    /// Something that was not saved, and a number that changes when it does, or else 0.
    Uncovered(Gap, u64),
}

/// Why something was not saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gap {
    /// It lies in a tree that git ignores, and that is too large.
    Ignored,
    /// It is Windlass's own, or a store of credentials.
    Excluded,
    TooBig,
    /// A socket, a pipe or a device.
    Special,
    Unreadable,
    /// The snapshot had reached one of its bounds.
    Bound,
}

impl Node {
    pub(crate) fn is_dir(&self) -> bool {
        matches!(self, Self::Dir(_) | Self::ClosedDir(_))
    }

    pub(crate) fn gap(&self) -> Option<Gap> {
        match self {
            Self::Uncovered(gap, _) => Some(*gap),
            _ => None,
        }
    }

    /// Whether it is, or holds, someone's data of which there is no copy.
    pub(crate) fn is_unsaved(&self) -> bool {
        self.gap().is_some_and(|gap| !matches!(gap, Gap::Excluded | Gap::Special))
    }

    pub(crate) fn blob(&self) -> Option<&Blob> {
        match self {
            Self::File(_, blob) => Some(blob),
            _ => None,
        }
    }
}

/// What sort of thing a path is to its project, which decides how it is shown.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Class {
    #[default]
    Source,
    Ignored,
    /// Part of a cache or of installed packages.
    Generated,
    /// Part of a `.git` directory.
    Git,
}

/// A node, and what spares reading it again. The log spells it as an array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "(Node, u64, u64, Class)")]
pub(crate) struct Entry {
    pub(crate) node: Node,
    /// A digest of a file's `stat`, where 0 matches nothing. For a directory, one
    /// more than the number of its entries.
    pub(crate) stamp: u64,
    #[serde(default)]
    pub(crate) inode: u64,
    #[serde(default)]
    pub(crate) class: Class,
}

impl From<Entry> for (Node, u64, u64, Class) {
    fn from(entry: Entry) -> Self {
        (entry.node, entry.stamp, entry.inode, entry.class)
    }
}

impl Entry {
    /// An entry that the next snapshot checks against the disk.
    pub(crate) fn unchecked(node: Node, class: Class) -> Self {
        Self { node, stamp: 0, inode: 0, class }
    }

    /// Whether it is a directory, saved or not.
    pub(crate) fn is_dir(&self) -> bool {
        self.node.is_dir() || (self.node.gap().is_some() && self.stamp > 0)
    }
}

/// A tree of paths of one class, such as a `.venv`. It may be a single file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Group {
    pub(crate) root: Name,
    pub(crate) class: Class,
}

/// The workspace at one moment.
#[derive(Default)]
pub(crate) struct Tree(pub(crate) HashMap<Name, Entry>);

impl Tree {
    /// What is at `name`. A path is absent only if the directory that would hold it was listed.
    pub(crate) fn at(&self, name: &Name) -> Node {
        if let Some(entry) = self.0.get(name) {
            return entry.node.clone();
        }
        match name.upwards().find_map(|above| self.0.get(above)).map(|entry| &entry.node) {
            Some(Node::Uncovered(gap, _)) => Node::Uncovered(*gap, 0),
            Some(Node::ClosedDir(_)) => Node::Uncovered(Gap::Unreadable, 0),
            _ => Node::Absent,
        }
    }

    pub(crate) fn set(&mut self, name: Name, entry: Entry) {
        match entry.node {
            Node::Absent => self.0.remove(&name),
            _ => self.0.insert(name, entry),
        };
    }

    /// The group of a path that exists and is no source file.
    pub(crate) fn group(&self, name: &Name) -> Option<Group> {
        let class = self.0.get(name).map(|entry| entry.class).filter(|c| *c != Class::Source)?;
        let above = name.upwards().map_while(|dir| self.0.get_key_value(dir));
        let (root, _) = above.take_while(|(_, entry)| entry.class == class).last()?;
        Some(Group { root: root.clone(), class })
    }

    /// How many files and directories a bound left out.
    pub(crate) fn beyond_bounds(&self) -> usize {
        self.0.values().filter(|entry| entry.node.gap() == Some(Gap::Bound)).count()
    }
}
