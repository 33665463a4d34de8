//! A skill's name and description, from the front matter of its `SKILL.md`.
//!
//! This reads the fields itself because many published skills are not valid YAML: their
//! descriptions hold a bare colon.

use std::path::Path;

use windlass_core::text;

use super::markdown_file::MarkdownFile;

const NAME_CHARS: usize = 64;

pub(super) struct Skill {
    pub(super) name: String,
    description: String,
    path: String,
}

impl Skill {
    /// Gives `None` for a skill that asks not to be offered to the model.
    pub(super) fn parse(page: &MarkdownFile, folder: &Path) -> Result<Option<Self>, &'static str> {
        let mut lines = page.text.trim_start().lines().map(str::trim_end);
        if lines.next() != Some("---") {
            return Err("it must start with front matter, between two `---` lines");
        }
        let front: Vec<&str> = lines.take_while(|line| *line != "---").collect();
        if field(&front, "disable-model-invocation").is_some_and(|value| value == "true") {
            return Ok(None);
        }
        let description = field(&front, "description").ok_or("it has no `description`")?;
        let folder = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = shortened(&field(&front, "name").unwrap_or(folder.into()), NAME_CHARS);
        Ok(Some(Self { name, description, path: page.name.clone() }))
    }

    /// Its line in the prompt, with at most `chars` characters of description.
    pub(super) fn line(&self, chars: usize) -> String {
        format!("- {} ({}): {}\n", self.name, self.path, shortened(&self.description, chars))
    }
}

/// `text` on one line of at most `chars` characters.
fn shortened(text: &str, chars: usize) -> String {
    text::one_line(text, text.trim().chars().take(chars).map(char::len_utf8).sum())
}

/// The value of `key` on one line, whether it is plain, quoted or a block.
fn field(front: &[&str], key: &str) -> Option<String> {
    let (at, first) = front.iter().enumerate().find_map(|(at, line)| {
        Some((at, line.strip_prefix(key)?.trim_start().strip_prefix(':')?.trim()))
    })?;
    let first = if first.starts_with(['>', '|']) && first.len() <= 3 { "" } else { first };
    let continues = |line: &&&str| line.is_empty() || line.starts_with([' ', '\t']);
    let rest = front[at + 1..].iter().take_while(continues).map(|line| line.trim());
    let value = [first].into_iter().chain(rest).collect::<Vec<_>>().join(" ");
    let value = value.trim();
    let single = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    let double = || serde_json::from_str::<String>(value).ok();
    let value =
        single.map(|inner| inner.replace("''", "'")).or_else(double).unwrap_or(value.into());
    // An escape can spell an invisible character too.
    Some(text::revealed(&value)).filter(|value| !value.trim().is_empty())
}
