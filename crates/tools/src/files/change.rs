//! The change that `write_file` and `edit_file` work out first, and make afterwards.

use std::fs::File;
use std::io::ErrorKind;
use std::time::Duration;

use similar::TextDiff;
use windlass_core::{ErrorCode, Observation};
use windlass_runtime::{Secrets, ToolError};
use windlass_text::{Encoding, SpliceError, UTF_8};

use super::changed_lines::changed_lines;
use super::failures::{cut_short, invalid};
use super::file_call::FileCall;
use super::seen::{self, Seen};
use super::{consent, syntax};
use crate::disk;
use crate::secret_guard::erases_a_secret;

/// A file is changed in memory, so this is the biggest that can be.
pub(super) const MAX_BYTES: usize = 32 << 20;
/// After this long, the diff is still right, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A file's content at one time.
#[derive(Clone, Default)]
pub(super) struct Version {
    pub(super) bytes: Vec<u8>,
    pub(super) text: String,
}

/// What a file is to become.
pub(super) struct Change {
    /// What it is now, if it exists.
    pub(super) before: Option<Version>,
    pub(super) after: Version,
    /// Whether it is to be removed. `after` is then empty.
    pub(super) removes: bool,
    pub(super) encoding: &'static Encoding,
    /// What the model is told once the change is made.
    pub(super) report: String,
    /// Whether the model is also shown the changed lines, as it has not written them whole.
    pub(super) shows_lines: bool,
}

impl Change {
    pub(super) fn diff(&self, name: &str) -> Option<String> {
        let (before, after) = (self.before.as_ref().map(|old| &*old.text), &*self.after.text);
        if before == Some(after) && !self.removes {
            return None;
        }
        let side =
            |side| if name.starts_with('/') { name.into() } else { format!("{side}/{name}") };
        let from = if before.is_some() { side('a') } else { "/dev/null".into() };
        let before = before.unwrap_or_default();
        // A CR on every line is noise to a reader, unless the CRs are what changes.
        let plain = (before.replace("\r\n", "\n"), after.replace("\r\n", "\n"));
        let (before, after) =
            if plain.0 == plain.1 { (before, after) } else { (&*plain.0, &*plain.1) };
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(before, after);
        let to = if self.removes { "/dev/null".into() } else { side('b') };
        Some(format!("--- {from}\n+++ {to}\n{}", diff.unified_diff()))
    }

    /// Writes the file. The caller holds its [`lock`].
    pub(super) fn make(self, call: &FileCall) -> Result<Observation, ToolError> {
        let Some(diff) = self.diff(&call.place.name) else {
            return Ok(format!("{} already has that content.", call.place.name).into());
        };
        self.check(call)?;
        self.write(call)?;
        Ok(self.observation(call, diff))
    }

    fn old_text(&self) -> &str {
        self.before.as_ref().map_or("", |old| &old.text)
    }

    /// Refuses to replace content that the model has not seen.
    pub(super) fn check_seen(&self, call: &FileCall) -> Result<(), ToolError> {
        let loses = |old: &&Version| !old.bytes.is_empty() && old.bytes != self.after.bytes;
        let name = &call.place.name;
        match self.before.as_ref().filter(loses).map(|_| seen::state(call)) {
            Some(Seen::Never) => Err(conflict(name, "exists and you have not read it")),
            Some(Seen::Outdated) => Err(conflict(name, "changed since you read it")),
            Some(Seen::Current) | None => Ok(()),
        }
    }

    /// Refuses to lose a secret, or to write for a call that is over.
    pub(super) fn check(&self, call: &FileCall) -> Result<(), ToolError> {
        let (FileCall { place, context, .. }, before) = (call, self.old_text());
        if erases_a_secret(context.secrets(), before, &self.after.text) {
            return Err(invalid(format!(
                "{} holds a secret that you saw as {}, and this would write that word. Use \
                 edit_file on the other lines.",
                place.name,
                Secrets::MASK
            )));
        }
        // The run may have gone on without this call by now.
        if context.is_cancelled() {
            return Err(cut_short());
        }
        Ok(())
    }

    pub(super) fn write(&self, call: &FileCall) -> Result<(), ToolError> {
        let (place, before) = (&call.place, self.old_text());
        // An edit can fit a file that has other content, and that is still unseen after it.
        let knows_all = before.is_empty() || seen::state(call) == Seen::Current;
        // Editors and commands take no lock, so the file is compared again at the last moment.
        let is_as_it_was = || match (disk::read(&place.real, MAX_BYTES), &self.before) {
            (Ok(now), Some(then)) => now == then.bytes,
            (Err(error), None) => error.kind() == ErrorKind::NotFound,
            _ => false,
        };
        let written = match self.removes {
            true => disk::remove_if(&place.real, is_as_it_was),
            false => disk::replace_if(&place.real, &self.after.bytes, disk::ORDINARY, is_as_it_was),
        };
        match written {
            Ok(true) => {}
            Ok(false) => return Err(conflict(&place.name, "changed during this call")),
            Err(error) => return Err(place.failure(error)),
        }
        if knows_all {
            seen::keep(call, seen::stamp_of(&place.real, &self.after.bytes));
        }
        Ok(())
    }

    /// What the model is told once the file is written.
    pub(super) fn observation(&self, call: &FileCall, diff: String) -> Observation {
        let (FileCall { place, context, .. }, before) = (call, self.old_text());
        let mut observation = Observation::new(&self.report);
        if self.encoding != UTF_8 {
            observation.text += &format!(" The file is in {}.", self.encoding.name());
            observation.facts.encoding = Some(self.encoding.name().into());
        }
        let has_mask = |text: &str| text.contains(Secrets::MASK);
        if has_mask(&self.after.text) && !has_mask(before) && !context.secrets().values().is_empty()
        {
            observation.text += " It has the mask as a plain word, not the value behind it.";
        }
        let (secrets, after) = (context.secrets(), &self.after.text);
        if self.shows_lines {
            observation.text += format!(" {}", changed_lines(before, after, secrets)).trim_end();
        }
        if let Some(note) = syntax::broken(&place.real, before, after, secrets) {
            observation.text += &format!("\n{note}");
        }
        observation.changed.push(place.name.clone());
        observation.diff = Some(diff);
        observation
    }
}

/// Locks the call's file, and checks that it is still the one that any consent was for.
pub(super) fn lock(call: &FileCall) -> Result<Option<File>, ToolError> {
    let lock = disk::lock_beside(&call.place.real).map_err(|error| call.place.failure(error))?;
    check_consent(call).map(|()| lock)
}

pub(super) fn check_consent(FileCall { place, shown, .. }: &FileCall) -> Result<(), ToolError> {
    let is_among = |shown: &String| {
        let now = consent::state(place);
        shown.lines().any(|state| state == now)
    };
    match shown.as_ref().is_none_or(is_among) {
        true => Ok(()),
        false => Err(conflict(&place.name, "changed while this call waited for approval")),
    }
}

/// Refuses a change to a file that is not as it was thought to be.
pub(super) fn conflict(name: &str, why: &str) -> ToolError {
    let message = format!("{name} {why}, so it was not written. Read it, then try again.");
    ToolError::new(ErrorCode::Conflict, message)
}

/// Refuses a change that the file's encoding can't hold.
pub(super) fn unwritable(name: &str, error: SpliceError) -> ToolError {
    invalid(format!(
        "{name} is unchanged: {error}. If that is the wrong encoding, read_file it with the right \
         one. Or convert the file to UTF-8 first."
    ))
}
