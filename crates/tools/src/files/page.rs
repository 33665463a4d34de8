//! Fitting a long result into one observation, with the whole saved behind the call's handle.

use std::io::Write;

use windlass_core::Observation;
use windlass_runtime::CallContext;

/// Room kept for the notes that end a page.
const NOTE_BYTES: usize = 320;

/// The bytes that a page may fill.
pub(super) fn room(context: &CallContext) -> usize {
    context.max_bytes().saturating_sub(NOTE_BYTES).max(context.max_bytes() / 4)
}

/// How many of `lines` fit in `room`.
pub(super) fn fitting(lines: &[String], room: usize) -> usize {
    let mut used = 0;
    let fits = |line: &&String| {
        used += line.len() + 1;
        used <= room
    };
    lines.iter().take_while(fits).count()
}

/// `text`, and then each note on a line of its own in brackets.
pub(super) fn noted(mut text: String, notes: &[String]) -> String {
    for note in notes {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &format!("[{note}]");
    }
    text
}

/// Saves `whole` as the call's output, and gives its size.
pub(super) fn save(context: &CallContext, mut whole: String) -> Option<u64> {
    context.secrets().mask(&mut whole);
    context.create_output().ok()?.write_all(whole.as_bytes()).ok()?;
    Some(whole.len() as u64)
}

/// The `text` that says that nothing was found, by a walk that may have been `partial`.
pub(super) fn nothing(text: String, notes: &[String], partial: bool) -> Observation {
    let mut observation = Observation::new(noted(text, notes));
    (observation.facts.silent, observation.facts.cut) = (true, partial);
    observation
}

/// As many of `lines` as fit, and the way to the others. They may be `partial` already.
pub(super) fn first(
    context: &CallContext,
    lines: &[String],
    mut notes: Vec<String>,
    partial: bool,
) -> Observation {
    let shown = fitting(lines, room(context));
    let mut observation = Observation::default();
    observation.facts.cut = partial || shown < lines.len();
    if shown < lines.len() {
        observation.full_bytes = save(context, lines.join("\n"));
        let mut note = format!("{shown} of {} lines. Narrow path or glob", lines.len());
        if observation.full_bytes.is_some() {
            note +=
                &format!(", or read_file \"{}\" at offset {}", context.id().handle(), shown + 1);
        }
        notes.insert(0, note + ".");
    }
    observation.text = noted(lines[..shown].join("\n"), &notes);
    observation
}
