//! What a snapshot knows about each path of the workspace.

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
        let slashes = (0..self.0.len()).rev().filter(|at| self.0[*at] == b'/');
        slashes.map(|at| Self(self.0[..at].to_vec()))
    }

    pub(crate) fn stays_inside(&self) -> bool {
        !self.0.is_empty() && self.path().components().all(|c| matches!(c, Component::Normal(_)))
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
    Ignored,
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
}

/// A node, and the stamp that spares reading it again: a digest of a file's `stat`, or a
/// directory's inode. A stamp of 0 matches nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry(pub(crate) Node, pub(crate) u64);

/// The workspace at one moment.
#[derive(Default)]
pub(crate) struct Tree(pub(crate) HashMap<Name, Entry>);

impl Tree {
    /// What is at `name`. A path is absent only if the directory that would hold it was listed.
    pub(crate) fn at(&self, name: &Name) -> Node {
        if let Some(Entry(node, _)) = self.0.get(name) {
            return node.clone();
        }
        match name.ancestors().find_map(|above| self.0.get(&above)) {
            Some(Entry(Node::Uncovered(gap, _), _)) => Node::Uncovered(*gap, 0),
            Some(Entry(Node::ClosedDir(_), _)) => Node::Uncovered(Gap::Unreadable, 0),
            _ => Node::Absent,
        }
    }

    pub(crate) fn set(&mut self, name: Name, entry: Entry) {
        match entry.0 {
            Node::Absent => self.0.remove(&name),
            _ => self.0.insert(name, entry),
        };
    }

    /// How many files and directories a bound left out.
    pub(crate) fn beyond_bounds(&self) -> usize {
        self.0.values().filter(|entry| entry.0.gap() == Some(Gap::Bound)).count()
    }
}
