//! Names for databases, tables and columns, made from those of files and headers.

use std::collections::HashSet;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

/// A file's name as one that SQL needs no quotes for.
pub(super) fn stem(path: &Path) -> String {
    let name = plain(&path.file_stem().unwrap_or_default().to_string_lossy());
    let lower = name.to_lowercase();
    let is_reserved = lower == "sqlite" || lower.starts_with("sqlite_");
    if name.starts_with(|c: char| c.is_ascii_digit()) || is_reserved {
        return format!("t_{name}");
    }
    name
}

pub(super) fn plain(name: &str) -> String {
    name.nfc().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect()
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The names that are taken.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// `name`, with a number after it if it is taken.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let (mut free, mut number) = (name.to_owned(), 1);
        while !self.0.insert(free.to_lowercase()) {
            number += 1;
            free = format!("{name}_{number}");
        }
        free
    }
}

pub(super) fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = Names::default();
    names.map(|name| taken.claim(&name)).collect()
}
