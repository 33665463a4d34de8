//! Just enough of git's formats to tell whether a repository still has its history. Git itself is
//! not asked: it would obey a config that the run may have written.

use std::collections::HashMap;
use std::path::Path;

use crate::tree::{Name, Node};

/// The saved contents of a file.
pub(crate) type Read<'a> = &'a dyn Fn(&Node) -> Option<Vec<u8>>;

/// Where the ids start in a pack's index: after its magic, its version and 256 counts.
const INDEX_IDS: usize = 8 + 256 * 4;

/// One state of a `.git` directory.
pub(super) struct Repository<'a> {
    /// By their paths in it.
    pub(super) files: HashMap<&'a Path, &'a Node>,
    pub(super) read: Read<'a>,
}

impl Repository<'_> {
    fn text(&self, path: &str) -> Option<String> {
        String::from_utf8((self.read)(self.files.get(Path::new(path))?)?).ok()
    }

    /// Whether this is `HEAD`, a ref or the index, and holds what git would not write there.
    pub(super) fn is_garbled(&self, path: &Path) -> bool {
        let bytes = || (self.read)(self.files.get(path)?);
        let is_ref = path.starts_with("refs") && path.extension() != Some("lock".as_ref());
        if is_ref || path == "HEAD" {
            let is_id = |text: &str| id(text.trim_end()).is_some();
            bytes()
                .is_some_and(|b| !b.starts_with(b"ref: ") && !str::from_utf8(&b).is_ok_and(is_id))
        } else {
            path == "index" && bytes().is_some_and(|bytes| !bytes.starts_with(b"DIRC"))
        }
    }

    /// The branch that is checked out.
    pub(super) fn branch(&self) -> Option<String> {
        Some(self.text("HEAD")?.strip_prefix("ref: ")?.trim_end().to_owned())
    }

    /// The object that each ref names, in hex.
    pub(super) fn refs(&self) -> HashMap<String, String> {
        let packed = self.text("packed-refs").unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split_once(' '));
        let packed = packed.map(|(hex, name)| (name.to_owned(), hex.to_owned()));
        let loose = self.files.keys().filter(|path| path.starts_with("refs"));
        let loose = loose.filter_map(|path| {
            Some((path.to_str()?.to_owned(), self.text(path.to_str()?)?.trim_end().to_owned()))
        });
        packed.chain(loose).filter(|(_, hex)| id(hex).is_some()).collect()
    }

    /// Whether one of these objects is surely not here.
    pub(super) fn lacks_any(&self, objects: impl IntoIterator<Item = String>) -> bool {
        let has = |path: &str| self.files.contains_key(Path::new(path));
        if has("objects/info/alternates") {
            return false;
        }
        let is_loose = |hex: &String| has(&format!("objects/{}/{}", &hex[..2], &hex[2..]));
        let sought = objects.into_iter().filter(|hex| !is_loose(hex));
        let mut sought: Vec<Vec<u8>> = sought.filter_map(|hex| id(&hex)).collect();
        for (path, node) in &self.files {
            if path.extension() == Some("idx".as_ref()) && !sought.is_empty() {
                let Some(index) = (self.read)(node) else { return false };
                sought.retain(|id| is_listed(&index, id) == Some(false));
            }
        }
        !sought.is_empty()
    }
}

/// The path of `name` in `git`.
pub(super) fn inner<'a>(name: &'a Name, git: &Name) -> &'a Path {
    name.path().strip_prefix(git.path()).unwrap_or(Path::new(""))
}

/// The bytes of a SHA-1 or SHA-256 id.
fn id(hex: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    matches!(hex.len(), 40 | 64).then(|| (0..hex.len()).step_by(2).map(byte).collect())?
}

/// Whether a pack's index lists `id`, or `None` if it is not of version 2.
fn is_listed(index: &[u8], id: &[u8]) -> Option<bool> {
    let (counts, _) = index.get(..INDEX_IDS)?.strip_prefix(b"\xfftOc\0\0\0\x02")?.as_chunks();
    let end = |first: u8| u32::from_be_bytes(counts[usize::from(first)]) as usize * id.len();
    let ids = index[INDEX_IDS..].get(id[0].checked_sub(1).map_or(0, end)..end(id[0]))?;
    Some(ids.chunks(id.len()).any(|listed| listed == id))
}
