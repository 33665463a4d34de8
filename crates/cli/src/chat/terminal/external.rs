//! Writing the message in the user's own editor.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use crossterm::event::{Event, KeyCode, KeyModifiers};
use tempfile::NamedTempFile;
use tokio::process::{Child, Command};

/// Whether `event` calls for the editor: Ctrl-G or, as in shells, Ctrl-X and then Ctrl-E.
pub(super) fn is_called(previous: Option<&Event>, event: &Event) -> bool {
    let is_control = |event: &Event, letter| {
        let wanted = (KeyModifiers::CONTROL, KeyCode::Char(letter));
        matches!(event, Event::Key(key) if (key.modifiers, key.code) == wanted)
    };
    is_control(event, 'g')
        || is_control(event, 'e') && previous.is_some_and(|it| is_control(it, 'x'))
}

/// An editor that has the terminal.
pub(super) struct ExternalEditor {
    name: String,
    file: NamedTempFile,
    child: Child,
}

impl ExternalEditor {
    /// Opens `draft` in `$VISUAL`, `$EDITOR` or `vi`, which does not get the `withheld` variables.
    pub(super) fn open(draft: &str, withheld: &[String]) -> Result<Self> {
        let names = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        let name = names.into_iter().find(|name| !name.trim().is_empty()).unwrap_or("vi".into());
        let mut file = tempfile::Builder::new().prefix("windlass-").suffix(".md").tempfile()?;
        file.write_all(draft.as_bytes())?;
        let mut command = Command::new("sh");
        // The variable may have arguments, as `code --wait` does.
        command.args(["-c", &format!("exec {name} \"$1\""), "sh"]).arg(file.path());
        withheld.iter().for_each(|name| _ = command.env_remove(name));
        let child = command.kill_on_drop(true).spawn().context("could not start the editor")?;
        Ok(Self { name, file, child })
    }

    /// What was saved, once the editor has ended well. It may be dropped while it waits.
    pub(super) async fn text(&mut self) -> Result<String> {
        let (status, name) = (self.child.wait().await?, &self.name);
        ensure!(status.success(), "the editor `{name}` failed ({status}); $EDITOR names another");
        let saved = std::fs::read(self.file.path()).context("could not read the editor's file")?;
        Ok(windlass_text::decode(&saved, None).text.trim_end().into())
    }
}
