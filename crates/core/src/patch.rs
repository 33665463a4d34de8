//! The lines of a patch that name files. The tool that applies one and those who judge it read
//! them alike.

/// What a patch does with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// Makes it.
    Add,
    /// Removes it.
    Delete,
    /// Changes it.
    Update,
    /// Moves the file of the header before to it.
    MoveTo,
}

/// The header that `line` is, and its path.
pub fn header(line: &str) -> Option<(Header, &str)> {
    let (words, path) = line.strip_prefix("*** ")?.split_once(':')?;
    let header = match words {
        "Add File" => Header::Add,
        "Delete File" => Header::Delete,
        "Update File" => Header::Update,
        "Move to" => Header::MoveTo,
        _ => return None,
    };
    Some((header, path.trim()))
}

/// Every path in `patch`.
pub fn paths(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(header).map(|(_, path)| path)
}
