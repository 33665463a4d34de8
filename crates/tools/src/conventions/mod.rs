//! The `AGENTS.md` files and the skills that apply to a workspace, as text for the system prompt.

mod definitions;
mod front_matter;
mod markdown_file;
mod skill;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use windlass_core::{text, tokens};
use windlass_runtime::Hidden;

pub use self::definitions::{Definition, Definitions};
use self::markdown_file::MarkdownFile;
use self::skill::Skill;
use crate::{counted, decode_text, disk, project};

/// The first of these that a directory has holds its rules.
const RULES_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The directories in a project that may hold `skills/`. The later wins a clash of names.
const PROJECT_DIRS: [&str; 3] = [".claude", ".agents", ".windlass"];
const MAX_TOKENS: u64 = 100_000;
/// More than those tokens hold, so a longer file is seen to be cut.
const READ_BYTES: usize = 1 << 20;
const MAX_SKILLS: usize = 500;
/// What is kept for the note that says where a text was cut.
const NOTE_TOKENS: u64 = 25;

/// What a project and its user have written down for agents.
///
/// ```
/// use windlass_tools::{Conventions, Files};
///
/// let conventions = Conventions::load(".", &[], 4000);
/// let files = conventions.readable.iter().fold(Files::new(".")?, Files::allow_read);
/// # Ok::<(), windlass_tools::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conventions {
    /// For the system prompt. It is empty if there are none.
    pub text: String,
    /// What the text sends the model to outside the workspace, for [`Files::allow_read`].
    ///
    /// [`Files::allow_read`]: crate::Files::allow_read
    pub readable: Vec<PathBuf>,
    /// What was cut or left out and why, for the user.
    pub warnings: Vec<String>,
}

impl Conventions {
    /// Gathers them within `max_tokens`: first from each of `user_dirs`, which may hold an
    /// `AGENTS.md` and `skills/`, then from the repository's root down to `workspace`.
    ///
    /// A repository is untrusted, so its links are followed only to its own Markdown files.
    pub fn load(workspace: impl AsRef<Path>, user_dirs: &[PathBuf], max_tokens: u64) -> Self {
        let (workspace, max_tokens) = (workspace.as_ref(), max_tokens.min(MAX_TOKENS));
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        let root = project::root(&workspace);
        let mut found = Found { workspace: workspace.clone(), ..Found::default() };
        for dir in user_dirs {
            found.rules_in(dir, None);
            found.skills_in(&dir.join("skills"), None);
        }
        let dirs: Vec<&Path> = workspace.ancestors().filter(|dir| dir.starts_with(&root)).collect();
        for dir in dirs.into_iter().rev() {
            found.rules_in(dir, Some(&root));
            for name in PROJECT_DIRS {
                found.skills_in(&dir.join(name).join("skills"), Some(&root));
            }
        }
        let wanted: u64 = found.rules.iter().map(|file| tokens::estimate(&file.text)).sum();
        let skills = found.skills_text((max_tokens / 3).max(max_tokens.saturating_sub(2 * wanted)));
        let rules = found.rules_text(max_tokens.saturating_sub(tokens::estimate(&skills) + 1));
        let mut conventions = found.conventions;
        conventions.text = format!("{rules}\n{skills}").trim().to_owned();
        conventions.readable.retain(|path| !path.starts_with(&workspace));
        conventions
    }
}

/// The rules that `dir`, below the `workspace`, has of its own.
pub(crate) fn rules_below(
    workspace: &Path,
    dir: &Path,
    hidden: &Hidden,
    max_tokens: u64,
) -> Option<String> {
    let mut found = Found { workspace: workspace.into(), ..Found::default() };
    found.rules_in(dir, Some(workspace));
    let rules = found.rules.pop().filter(|rules| !hidden.is_hidden(&rules.real))?;
    let section = found.section(&rules, max_tokens);
    (!section.is_empty()).then(|| format!("{}{}", include_str!("nested.txt"), section.trim_end()))
}

#[derive(Default)]
struct Found {
    workspace: PathBuf,
    rules: Vec<MarkdownFile>,
    skills: BTreeMap<String, Skill>,
    conventions: Conventions,
}

impl Found {
    /// `path`, if it exists and may be used. It must not lead out of a `repository`.
    fn page(&mut self, path: &Path, repository: Option<&Path>) -> Option<MarkdownFile> {
        let load = || {
            let real = path.canonicalize()?;
            let is_markdown = real.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
            if repository.is_some_and(|root| !real.starts_with(root) || !is_markdown) {
                return Err(io::Error::other("it links to no Markdown file of this project"));
            }
            let text = decode_text(&disk::head(&real, READ_BYTES)?);
            let text = text.ok_or_else(|| io::Error::other("it is not text"))?;
            // The model must read nothing that a person who reviews the file can't see.
            let text = text::revealed(&text.replace("\r\n", "\n").replace('\r', "\n"));
            let name = real.strip_prefix(&self.workspace).unwrap_or(&real).display().to_string();
            Ok(MarkdownFile { real, name, text })
        };
        match load() {
            Ok(page) => return Some(page),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.warn(format!("{} is left out: {error}", path.display())),
        }
        None
    }

    fn warn(&mut self, warning: String) {
        self.conventions.warnings.push(text::revealed(&warning));
    }

    fn rules_in(&mut self, dir: &Path, repository: Option<&Path>) {
        let file = RULES_FILES.iter().map(|name| dir.join(name)).find(|file| file.exists());
        let Some(page) = file.and_then(|file| self.page(&file, repository)) else { return };
        if !page.text.trim().is_empty() && self.rules.iter().all(|seen| seen.real != page.real) {
            self.rules.push(page);
        }
    }

    fn skills_in(&mut self, dir: &Path, repository: Option<&Path>) {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        folders.sort();
        if let Some(first) = folders.get(MAX_SKILLS) {
            let (dir, first) = (dir.display(), first.display());
            self.warn(format!(
                "{dir} has over {MAX_SKILLS} skills, so those from {first} on are left out"
            ));
            folders.truncate(MAX_SKILLS);
        }
        for folder in folders {
            let file = folder.join("SKILL.md");
            let Some(page) = self.page(&file, repository) else { continue };
            // Through a link, a repository could pass off any of its directories as a skill's.
            let whole_folder = repository.is_none() || page.real == file;
            let real_folder = folder.canonicalize().ok().filter(|_| whole_folder);
            match Skill::parse(&page, &folder) {
                Ok(Some(skill)) => {
                    self.conventions.readable.extend(real_folder.into_iter().chain([page.real]));
                    self.skills.insert(skill.name.clone(), skill);
                }
                Ok(None) => {}
                Err(why) => self.warn(format!("{} is left out: {why}", file.display())),
            }
        }
    }

    fn skills_text(&mut self, budget: u64) -> String {
        if self.skills.is_empty() {
            return String::new();
        }
        let heading = include_str!("skills.txt");
        let lines = |chars| self.skills.values().map(|skill| skill.line(chars)).collect::<String>();
        // Shorter descriptions of all skills serve better than full ones of a few.
        let mut choices =
            [1024, 320, 120].into_iter().map(|chars| heading.to_owned() + &lines(chars));
        if let Some(text) = choices.find(|text| tokens::estimate(text) <= budget) {
            return text;
        }
        let all = heading.to_owned() + &lines(60);
        let kept = if tokens::estimate(&all) <= budget {
            &all
        } else {
            within(&all, budget.saturating_sub(NOTE_TOKENS))
        };
        let kept = &kept[..kept.rfind('\n').map_or(0, |at| at + 1)];
        let left_out = self.skills.len() - kept.lines().count().saturating_sub(1);
        if left_out == 0 {
            return all;
        }
        let note = format!("{} did not fit in the prompt", counted(left_out, "skill"));
        let text = if kept.is_empty() { String::new() } else { format!("{kept}[{note}.]\n") };
        self.warn(note);
        text
    }

    fn rules_text(&mut self, budget: u64) -> String {
        let heading = include_str!("rules.txt");
        let rules = std::mem::take(&mut self.rules);
        let mut sections = vec![String::new(); rules.len()];
        let mut left = budget.saturating_sub(tokens::estimate(heading));
        // Short files go first, and leave what they don't need of their share to the long ones.
        let mut order: Vec<usize> = (0..rules.len()).collect();
        order.sort_by_key(|index| rules[*index].text.len());
        for (done, index) in order.into_iter().enumerate() {
            sections[index] = self.section(&rules[index], left / (rules.len() - done) as u64);
            left = left.saturating_sub(tokens::estimate(&sections[index]));
        }
        let sections = sections.concat();
        if sections.is_empty() { sections } else { format!("{heading}{sections}") }
    }

    fn section(&mut self, MarkdownFile { real, name, text }: &MarkdownFile, budget: u64) -> String {
        let framed = |body: &str| format!("<file path=\"{name}\">\n{}\n</file>\n", body.trim());
        if tokens::estimate(&framed(text)) <= budget {
            return framed(text);
        }
        let Some(room) = budget.checked_sub(tokens::estimate(&framed("")) + NOTE_TOKENS) else {
            self.warn(format!("{name} is left out: there is no room for it in the prompt"));
            return String::new();
        };
        let kept = within(text, room);
        let kept =
            kept.rfind('\n').filter(|at| *at > kept.len() / 2).map_or(kept, |at| &kept[..=at]);
        let line = kept.matches('\n').count() + 1;
        self.warn(format!("{name} is too long for the prompt, and is cut at line {line}"));
        self.conventions.readable.push(real.clone());
        framed(&format!(
            "{}\n[Cut here. For the rest, read_file at offset {line}.]",
            kept.trim_end()
        ))
    }
}

/// The start of `text`, within `budget` tokens.
fn within(mut text: &str, budget: u64) -> &str {
    while tokens::estimate(text) > budget {
        text = text::head(text, (text.len() as u64 * budget / tokens::estimate(text)) as usize);
    }
    text
}
