//! `write_file`, and the change that it and `edit_file` work out first and make afterwards.

use std::io::ErrorKind;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;
use windlass_core::{Access, ErrorCode, Observation};
use windlass_runtime::{Secrets, ToolError};

use super::action::Action;
use super::bounds::Place;
use super::document::Document;
use super::failures::{cut_short, invalid};
use super::job::Job;
use super::seen;
use crate::{counted, disk};

/// A file is changed in memory, so this is the biggest that can be.
pub(super) const MAX_BYTES: usize = 32 << 20;
/// After this long, the diff is still right, but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);
/// What the model is shown in place of a secret.
const MASK: &str = "[REDACTED]";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    path: String,
    content: String,
}

impl Action for Write {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create a file, or replace all of it.";
    const ACCESS: Access = Access::Write;

    fn path(&self) -> &str {
        &self.path
    }

    fn diff(&self, place: &Place) -> Option<String> {
        self.change(place).ok()?.diff(&place.name)
    }

    fn run(&self, job: &Job) -> Result<Observation, ToolError> {
        let name = &job.place.name;
        if seen::is_stale(job) {
            let message = format!("{name} changed since you read it. Read it again, then write.");
            return Err(ToolError::new(ErrorCode::Conflict, message));
        }
        let change = self.change(&job.place)?;
        let verb = if change.before.is_some() { "Replaced" } else { "Created" };
        let lines = counted(self.content.lines().count(), "line");
        change.make(job, format!("{verb} {name} ({lines})."))
    }
}

impl Write {
    fn change(&self, place: &Place) -> Result<Change, ToolError> {
        if self.path.ends_with('/') {
            return Err(invalid("path must name a file. Its directories are made as needed."));
        }
        let plain = |before| Change {
            before,
            after: self.content.clone().into(),
            bytes: self.content.clone().into(),
        };
        let old = match disk::read(&place.real, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(plain(None)),
            old => old.map_err(|error| place.failure(error))?,
        };
        let Some(document) = Document::decode(&old) else {
            return Ok(plain(Some(format!("({} bytes of binary data)\n", old.len()).into())));
        };
        // The model was shown neither the BOM nor the CRs, so leaving them out was no choice.
        let content = self.content.trim_start_matches('\u{feff}');
        let after = match document.prefers_crlf() && !content.contains('\r') {
            true => content.replace('\n', "\r\n"),
            false => content.to_owned(),
        };
        Change::of(document, after.into(), &place.name)
    }
}

/// What a file is to become.
pub(super) struct Change {
    /// Its text now, if it exists.
    before: Option<Vec<u8>>,
    after: Vec<u8>,
    /// `after`, in the file's own encoding.
    bytes: Vec<u8>,
}

impl Change {
    pub(super) fn of(document: Document, after: Vec<u8>, name: &str) -> Result<Self, ToolError> {
        let bytes = document.encode(&after).map_err(|unfit| {
            let encoding = document.encoding.name();
            invalid(format!(
                "{name} is in {encoding}, which has no `{unfit}`, so it is unchanged. Do without \
                 that character, or convert the file to UTF-8 first."
            ))
        })?;
        Ok(Self { before: Some(document.text), after, bytes })
    }

    pub(super) fn diff(&self, name: &str) -> Option<String> {
        if self.before.as_ref() == Some(&self.after) {
            return None;
        }
        let shown = |text: &[u8]| String::from_utf8_lossy(text).into_owned();
        let (before, after) =
            (shown(self.before.as_deref().unwrap_or_default()), shown(&self.after));
        // A CR on every line is noise to a reader, unless the CRs are what changes.
        let plain = (before.replace("\r\n", "\n"), after.replace("\r\n", "\n"));
        let (before, after) = if plain.0 == plain.1 { (before, after) } else { plain };
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
        let side =
            |side| if name.starts_with('/') { name.into() } else { format!("{side}/{name}") };
        let from = if self.before.is_some() { side('a') } else { "/dev/null".into() };
        Some(format!("--- {from}\n+++ {}\n{}", side('b'), diff.unified_diff()))
    }

    fn erases_a_secret(&self, secrets: &Secrets) -> bool {
        let before = String::from_utf8_lossy(self.before.as_deref().unwrap_or_default());
        let masks = |text: &[u8]| memchr::memmem::find_iter(text, MASK).count();
        secrets.is_in(&before) && masks(&self.after) > masks(before.as_bytes())
    }

    /// Writes the file, and reports it as `done`.
    pub(super) fn make(self, job: &Job, done: String) -> Result<Observation, ToolError> {
        let Job { place, context, .. } = job;
        let Some(diff) = self.diff(&place.name) else {
            return Ok(format!("{} already has that content.", place.name).into());
        };
        if self.erases_a_secret(context.secrets()) {
            return Err(invalid(format!(
                "{} holds a secret that you saw as {MASK}, and this would write that word. Use \
                 edit_file on the other lines.",
                place.name
            )));
        }
        // The run may have gone on without this call by now.
        if context.is_cancelled() {
            return Err(cut_short());
        }
        // An edit can fit a file that has other changes, and those are still unseen after it.
        let was_stale = seen::is_stale(job);
        disk::replace(&place.real, &self.bytes, disk::ORDINARY)
            .map_err(|error| place.failure(error))?;
        if !was_stale {
            seen::keep(job, seen::stamp(&place.real));
        }
        let mut observation = Observation::new(done);
        observation.changed.push(place.name.clone());
        observation.diff = Some(diff);
        Ok(observation)
    }
}
