//! Markdown files that each define one thing under their own name, such as an agent or a command.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Found;
use super::front_matter::FrontMatter;
use crate::project;

const MAX_FILES: usize = 200;

/// A Markdown file, with or without front matter.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The file's name, without `.md`.
    pub name: String,
    /// Where it really lies.
    pub path: PathBuf,
    /// Whether it came with the project, and not from the user's own directories.
    pub in_project: bool,
    /// The text after the front matter.
    pub body: String,
    front: FrontMatter,
}

impl Definition {
    /// A field of the front matter, on one line.
    pub fn field(&self, key: &str) -> Option<String> {
        self.front.field(key)
    }

    /// The items of a field that is a list, or a text with commas.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.front.list(key)
    }
}

/// The definitions of one sort that apply to a workspace.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Definitions {
    /// In the order of their names.
    pub found: Vec<Definition>,
    /// What was left out and why, for the user.
    pub warnings: Vec<String>,
}

impl Definitions {
    /// Reads the `.md` files in `user_dirs`, and then those in the `folders`, such as
    /// `.windlass/agents`, of each directory from the repository's root down to `workspace`. The
    /// later wins a clash of names. A repository's links are followed only to its own Markdown.
    pub fn load(workspace: impl AsRef<Path>, user_dirs: &[PathBuf], folders: &[&str]) -> Self {
        let workspace = workspace.as_ref();
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        let root = project::root(&workspace);
        let above: Vec<_> = workspace.ancestors().filter(|dir| dir.starts_with(&root)).collect();
        let own = above.iter().rev().flat_map(|dir| folders.iter().map(|name| dir.join(name)));
        let own = own.filter(|dir| !user_dirs.contains(dir)).map(|dir| (dir, Some(&*root)));
        let (mut found, mut named) = (Found::default(), BTreeMap::new());
        for (dir, repository) in user_dirs.iter().map(|dir| (dir.clone(), None)).chain(own) {
            let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
            let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            files.retain(|file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")));
            files.sort();
            if files.len() > MAX_FILES {
                found.warn(format!("only the first {MAX_FILES} files of {} count", dir.display()));
            }
            for file in files.iter().take(MAX_FILES) {
                let Some(page) = found.page(file, repository) else { continue };
                let name = file.file_stem().unwrap_or_default().to_string_lossy();
                let name = windlass_core::text::revealed(&name);
                let (front, body) =
                    FrontMatter::split(&page.text).unwrap_or((FrontMatter::default(), page.text));
                let (path, in_project, body) =
                    (page.real, repository.is_some(), body.trim().into());
                named.insert(name.clone(), Definition { name, path, in_project, body, front });
            }
        }
        Self { found: named.into_values().collect(), warnings: found.conventions.warnings }
    }
}
