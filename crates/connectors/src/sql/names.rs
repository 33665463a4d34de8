//! Names for databases, tables and columns, made from those of files and headers.

use std::path::Path;

/// A file's name as one that SQL needs no quotes for.
pub(super) fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c: char| !c.is_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_digit()) || name.to_lowercase().starts_with("sqlite_")
    {
        return format!("t_{name}");
    }
    name
}

/// `names`, with a number after each that repeats an earlier one.
pub(super) fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut taken = std::collections::HashSet::new();
    let each = names.map(|name| {
        let (mut free, mut number) = (name.clone(), 1);
        while !taken.insert(free.to_lowercase()) {
            number += 1;
            free = format!("{name}_{number}");
        }
        free
    });
    each.collect()
}
