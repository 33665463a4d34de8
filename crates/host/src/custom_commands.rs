//! Slash commands that are Markdown files. Each is only a message: it runs and permits nothing.

use std::path::PathBuf;

use windlass_core::text::one_line;
use windlass_tools::{Definition, Definitions};

use crate::{Settings, Workspace};

const PLACEHOLDER: &str = "$ARGUMENTS";
const LINE_BYTES: usize = 200;

/// A message that the user sends by its name.
#[derive(Clone, Debug)]
pub struct CustomCommand {
    /// What follows the slash.
    pub name: String,
    /// What it does, in a line.
    pub description: String,
    /// The words that it takes, such as `[FILE]`. It may be empty.
    pub hint: String,
    /// Its file.
    pub path: PathBuf,
    body: String,
}

/// The commands in `commands/` of the user's config directory and of the project's `.windlass/`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CustomCommands {
    /// In the order of their names.
    pub found: Vec<CustomCommand>,
    /// What was left out and why, for the user.
    pub warnings: Vec<String>,
}

impl CustomCommands {
    /// Reads them as they are now.
    pub fn load(settings: &Settings) -> Self {
        let own = [settings.home.config.join("commands")];
        let Definitions { found, warnings, .. } =
            Definitions::load(&settings.workspace, &own, &[".windlass/commands"]);
        let mut commands = Self { found: vec![], warnings };
        let hidden = std::cell::LazyCell::new(|| Workspace::new(settings).hidden());
        for file in found {
            let fault = match () {
                () if file.in_project && hidden.is_hidden(&file.path) => "it is hidden",
                () if file.name.contains(char::is_whitespace) => "its name has a space",
                () if file.body.is_empty() => "it has no text",
                () => {
                    commands.found.push(CustomCommand::of(file));
                    continue;
                }
            };
            commands.warnings.push(format!("{} is left out: {fault}", file.path.display()));
        }
        commands
    }

    /// The message that a `line` such as `/review src` stands for, if it names one of these. The
    /// words after the name replace `$ARGUMENTS`, or follow a text that has none.
    pub fn expand(&self, line: &str) -> Option<String> {
        let line = line.strip_prefix('/')?;
        let (name, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (body, words) = (&self.found.iter().find(|it| it.name == name)?.body, words.trim());
        let text = match body.contains(PLACEHOLDER) {
            true => body.replace(PLACEHOLDER, words),
            false => format!("{body}\n\n{words}"),
        };
        Some(if text.trim().is_empty() { format!("/{name}") } else { text.trim().into() })
    }
}

impl CustomCommand {
    fn of(file: Definition) -> Self {
        let first_line = || file.body.lines().next().unwrap_or_default().trim_matches('#').into();
        let description =
            one_line(&file.field("description").unwrap_or_else(first_line), LINE_BYTES);
        let hint = one_line(&file.field("argument-hint").unwrap_or_default(), LINE_BYTES);
        Self { name: file.name, description, hint, path: file.path, body: file.body }
    }
}
