//! Changes as a unified diff, in the form that `git apply` reads.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use encoding_rs::GB18030;
use similar::TextDiff;

use crate::Error;
use crate::tree::{Gap, Name, Node};

/// Past this size, further files are only named.
const MOST_BYTES: usize = 16 << 20;
/// Past this time, hunks are still right but no longer the shortest.
const MOST_TIME: Duration = Duration::from_secs(2);

pub(crate) fn unified(
    dir: &Path,
    changes: BTreeMap<&Name, (&Node, &Node)>,
) -> Result<String, Error> {
    let mut diff = Diff { dir, text: String::new(), deadline: Instant::now() + MOST_TIME };
    for (name, (before, after)) in changes {
        match (before, after) {
            _ if before == after => {}
            // An ignored file is nobody's work, and what it held before is unknown.
            (Node::Uncovered(Gap::Ignored, _), _)
            | (Node::Absent, Node::Uncovered(Gap::Ignored, _)) => {}
            (Node::Uncovered(..), _) | (_, Node::Uncovered(..)) => {
                diff.text += &format!("File {name} changed, but snapshots do not cover it\n");
            }
            (Node::File(..), Node::Link(_)) | (Node::Link(_), Node::File(..)) => {
                diff.file(name, before, &Node::Absent)?;
                diff.file(name, &Node::Absent, after)?;
            }
            _ => diff.file(name, before, after)?,
        }
    }
    Ok(diff.text)
}

struct Diff<'a> {
    dir: &'a Path,
    text: String,
    deadline: Instant,
}

impl Diff<'_> {
    fn file(&mut self, name: &Name, before: &Node, after: &Node) -> Result<(), Error> {
        let modes = match (mode(before), mode(after)) {
            (None, None) => return Ok(()),
            (None, Some(new)) => format!("new file mode {new:o}\n"),
            (Some(old), None) => format!("deleted file mode {old:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let (a, b) = (label("a", name), label("b", name));
        self.text += &format!("diff --git {a} {b}\n{modes}");
        let a = mode(before).map_or("/dev/null", |_| &a);
        let b = mode(after).map_or("/dev/null", |_| &b);
        if self.text.len() > MOST_BYTES {
            self.text += &format!("Files {a} and {b} differ; the diff is too long to show how\n");
            return Ok(());
        }
        let (old, new) = (self.contents(before)?, self.contents(after)?);
        match (as_text(&old), as_text(&new)) {
            _ if old == new => {}
            (Some(old), Some(new)) => {
                self.text += &format!("--- {a}\n+++ {b}\n");
                self.hunks(old, new, "");
            }
            _ => {
                self.text += &format!("Binary files {a} and {b} differ\n");
                // These are for reading. Applied as a patch, they would put UTF-8 into the file.
                if let (Some(old), Some(new)) = (as_chinese(&old), as_chinese(&new)) {
                    self.hunks(&old, &new, "Read as GB18030: ");
                }
            }
        }
        Ok(())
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

    fn contents(&self, node: &Node) -> Result<Vec<u8>, Error> {
        match node {
            Node::File(_, blob) => blob.read(self.dir),
            Node::Link(target) => Ok(target.bytes().to_vec()),
            _ => Ok(vec![]),
        }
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

fn as_chinese(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let decode = || GB18030.decode_without_bom_handling_and_without_replacement(bytes);
    as_text(bytes).map(Cow::from).or_else(decode).filter(|text| !text.contains('\0'))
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
