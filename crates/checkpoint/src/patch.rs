//! One file's change as a unified diff, in the form that `git apply` reads.
//!
//! Whatever is not spelled out is named in a way that makes `git apply` refuse the whole patch.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::TextDiff;
use windlass_text::{UTF_8, decode, is_binary};

use crate::Error;
use crate::blob::BlobReader;
use crate::tree::{Name, Node};

/// Past this time, hunks are still right but no longer the shortest.
const MOST_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Patch {
    dir: PathBuf,
    blobs: BlobReader,
    pub(crate) text: String,
    deadline: Instant,
}

impl Patch {
    pub(crate) fn new(dir: &Path) -> Self {
        let (blobs, deadline) = (BlobReader::new(dir), Instant::now() + MOST_TIME);
        Self { dir: dir.to_owned(), blobs, text: String::new(), deadline }
    }

    /// Names a file whose change is not shown, and says why.
    pub(crate) fn withhold(&mut self, name: &Name, why: &str) {
        let (a, b) = (label("a", name), label("b", name));
        self.text += &format!("diff --git {a} {b}\nindex 0000000..0000000\n");
        self.text += &format!("Files {a} and {b} differ\n({why})\n");
    }

    /// Adds a file's change, and says whether `git apply` can make it.
    pub(crate) fn file(&mut self, name: &Name, before: &Node, after: &Node) -> Result<bool, Error> {
        if let (Node::File(..), Node::Link(_)) | (Node::Link(_), Node::File(..)) = (before, after) {
            return Ok(
                self.file(name, before, &Node::Absent)? & self.file(name, &Node::Absent, after)?
            );
        }
        let modes = match (mode(before), mode(after)) {
            (None, None) => return Ok(true),
            (None, Some(new)) => format!("new file mode {new:o}\n"),
            (Some(old), None) => format!("deleted file mode {old:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let (a, b) = (label("a", name), label("b", name));
        self.text += &format!("diff --git {a} {b}\n{modes}");
        let a = mode(before).map_or("/dev/null", |_| &a);
        let b = mode(after).map_or("/dev/null", |_| &b);
        let (old, new) = (self.contents(name, before)?, self.contents(name, after)?);
        match (as_text(&old), as_text(&new)) {
            _ if old == new => {}
            (Some(old), Some(new)) => {
                self.text += &format!("--- {a}\n+++ {b}\n");
                self.hunks(old, new, "");
            }
            _ => {
                if modes.is_empty() {
                    self.text += "index 0000000..0000000\n";
                }
                self.text += &format!("Binary files {a} and {b} differ\n");
                // These are for reading. Applied as a patch, they would put UTF-8 into the file.
                if !is_binary(&old) && !is_binary(&new) {
                    let (old, new) = (decode(&old, None), decode(&new, None));
                    let encoding = if new.encoding == UTF_8 { old.encoding } else { new.encoding };
                    self.hunks(&old.text, &new.text, &format!("Read as {}: ", encoding.name()));
                }
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Only `\n` ends a line, as in git; `similar` would also end one at a lone `\r`.
    fn hunks(&mut self, old: &str, new: &str, lead: &str) {
        let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let lines = TextDiff::configure().deadline(self.deadline).diff_slices(&old, &new);
        for hunk in lines.unified_diff().iter_hunks() {
            self.text += &format!("{lead}{}\n", hunk.header());
            for line in hunk.iter_changes() {
                self.text += &format!("{}{}", line.tag(), line.value());
                if !self.text.ends_with('\n') {
                    self.text += "\n\\ No newline at end of file\n";
                }
            }
        }
    }

    fn contents(&mut self, name: &Name, node: &Node) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![];
        match node {
            Node::File(_, blob) => (self.blobs.copy(blob, &mut bytes))
                .map_err(|error| Error::Damaged(self.dir.clone(), format!("{name}: {error}")))?,
            Node::Link(target) => bytes.extend(target.bytes()),
            _ => {}
        }
        Ok(bytes)
    }
}

/// The mode as git writes it. A diff has no place for directories.
fn mode(node: &Node) -> Option<u32> {
    match node {
        Node::File(mode, _) => Some(0o100_000 | mode),
        Node::Link(_) => Some(0o120_000),
        _ => None,
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// A path as git writes it: bare if it is plain in any script, or else quoted.
fn label(side: &str, name: &Name) -> String {
    let shown = name.to_string();
    if !shown.contains(['\\', '"']) {
        return format!("{side}/{shown}");
    }
    let spell = |byte: &u8| match byte {
        b' '..=b'~' if !b"\\\"".contains(byte) => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{side}/{}\"", name.bytes().iter().map(spell).collect::<String>())
}
