//! A shell line that the user runs between messages, and that the model is told of.

use windlass_core::{NoticeKind, text};
use windlass_shell::CommandOutcome;

use super::Session;
use crate::Error;

/// The most output that the model is told, unless its window is small.
const MOST_TOLD_BYTES: u64 = 30_000;

impl Session {
    /// Runs a line that a person typed, in the workspace, with no sandbox and no approval. `show`
    /// gets the end of its output as it comes, and an [`interrupt`](Self::interrupt) ends it. The
    /// model sees the command and its output at its next step.
    pub async fn run_command(
        &self,
        command: &str,
        show: impl Fn(&str),
    ) -> Result<CommandOutcome, Error> {
        if self.settings().sealed {
            return Err(Error::Refused("no command leaves the sandbox on this server".into()));
        }
        let mut interrupts = self.0.interrupts.subscribe();
        let mut parts = self.0.parts.lock().await;
        let parts = parts.as_mut().ok_or(Error::Closed)?;
        // Nothing runs unless it can be journaled.
        self.release_journal();
        let journal = self.is_started().then(|| self.store().open(self.id())).transpose()?;

        let workspace = parts.toolbox.workspace();
        let guard = workspace.secret_guard();
        guard.refresh();
        let shell = workspace.shell().sandbox(false).read_only(false).build();
        let interrupted = async { drop(interrupts.changed().await) };
        let outcome = shell.run_for_user(command, interrupted, show).await;
        let mut outcome =
            outcome.map_err(|why| Error::Refused(format!("the command was not started: {why}")))?;
        // It may have made the very file that it printed.
        guard.refresh();
        let mut command = command.to_owned();
        [&mut command, &mut outcome.output].into_iter().for_each(|it| workspace.secrets().mask(it));

        let room = MOST_TOLD_BYTES.min(parts.models.main.info().context_window / 4) as usize;
        let notice = NoticeKind::UserCommand.event(&report(&command, &outcome, room));
        match journal {
            Some(mut journal) => journal.note(notice)?,
            None => parts.untold.push(notice),
        }
        self.announce();
        Ok(outcome)
    }
}

fn report(
    command: &str,
    CommandOutcome { output, ending, .. }: &CommandOutcome,
    room: usize,
) -> String {
    let output = if output.trim().is_empty() { "(no output)" } else { output.trim_end() };
    let mut report =
        format!("$ {}\n{ending}\n{}", text::ends(command, room), text::ends(output, room));
    if output.len() > room {
        report += &format!("\n[The middle of these {} bytes was not kept.]", output.len());
    }
    report
}
