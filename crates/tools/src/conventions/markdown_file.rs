//! A Markdown file that was read.

use std::path::PathBuf;

pub(super) struct MarkdownFile {
    pub(super) real: PathBuf,
    /// The path that `read_file` takes.
    pub(super) name: String,
    pub(super) text: String,
}
