//! A skill's name and description, from the front matter of its `SKILL.md`.

use std::path::Path;

use windlass_core::text;

use super::front_matter::FrontMatter;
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
        let (front, _) = FrontMatter::split(&page.text)
            .ok_or("it must start with front matter, between two `---` lines")?;
        if front.field("disable-model-invocation").is_some_and(|value| value == "true") {
            return Ok(None);
        }
        let description = front.field("description").ok_or("it has no `description`")?;
        let folder = folder.file_name().unwrap_or_default().to_string_lossy();
        let name = shortened(&front.field("name").unwrap_or(folder.into()), NAME_CHARS);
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
