//! What each file of a patch is to become, worked out in memory.

use std::fs::{self, Permissions};
use std::io::ErrorKind;

use windlass_runtime::{Secrets, ToolError};
use windlass_text::{Encoding, UTF_8};

use super::hunk;
use super::parse::{Action, Section};
use crate::files::bounds::Place;
use crate::files::change::{Change, MAX_BYTES, Version, unwritable};
use crate::files::document::Document;
use crate::files::failures::invalid;
use crate::files::notebook;
use crate::{counted, disk};

/// A failure, and the index of the file that it is about.
pub(super) type Failure = (usize, ToolError);

/// A file as the sections so far have left it. Several may name the same one.
pub(super) struct Draft<'a> {
    place: &'a Place,
    before: Option<Version>,
    /// It outlasts a deletion, so that a file that is added again keeps its encoding.
    document: Option<Document>,
    exists: bool,
    /// Its content gave way to other content, and the patch did not quote or delete it.
    pub(super) is_overwritten: bool,
    is_updated: bool,
    /// The file that was moved here.
    source: Option<&'a Place>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(
        place: &'a Place,
        named: Option<&'static Encoding>,
    ) -> Result<Self, ToolError> {
        let bytes = match disk::read(&place.real, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.map_err(|error| place.failure(error))?),
        };
        let document = bytes.as_ref().and_then(|bytes| Document::decode(bytes, named));
        let before = bytes.map(|bytes| {
            let binary = || format!("({} bytes of binary data)\n", bytes.len());
            Version { text: document.as_ref().map_or_else(binary, |it| it.text.clone()), bytes }
        });
        let (exists, is_overwritten, is_updated) = (before.is_some(), false, false);
        Ok(Self { place, before, document, exists, is_overwritten, is_updated, source: None })
    }

    fn must_exist(&self) -> Result<(), ToolError> {
        if self.exists { Ok(()) } else { Err(self.place.failure(ErrorKind::NotFound.into())) }
    }

    fn apply(&mut self, action: &Action<'_>, secrets: &Secrets) -> Result<(), ToolError> {
        let name = &self.place.name;
        match action {
            Action::Add(content) => {
                match &mut self.document {
                    Some(old) => old.rewrite(content).map_err(|error| unwritable(name, error))?,
                    none => *none = Some(Document::plain(content)),
                }
                self.is_overwritten |= std::mem::replace(&mut self.exists, true);
            }
            Action::Delete => {
                self.must_exist()?;
                self.exists = false;
            }
            Action::Update { hunks, move_to } => {
                self.must_exist()?;
                if hunks.is_empty() && move_to.is_none() {
                    return Err(invalid(format!("the patch has no lines for {name}.")));
                }
                let binary = || invalid(format!("{name} is binary data, not text."));
                let document = self.document.as_mut().ok_or_else(binary)?;
                let places = hunk::replacements(hunks, &document.text, secrets);
                let places = places.map_err(|mut error| {
                    error.message.insert_str(0, &format!("in {name}, "));
                    error
                })?;
                document.replace(places).map_err(|error| unwritable(name, error))?;
                self.is_updated = true;
            }
        }
        Ok(())
    }

    /// The mode that it is to have, if that is another file's.
    pub(super) fn inherited_mode(&self) -> Option<Permissions> {
        Some(fs::metadata(&self.source?.real).ok()?.permissions())
    }

    /// Gives `None` if it ends as it began.
    pub(super) fn change(&self) -> Result<Option<Change>, ToolError> {
        let (name, before) = (&self.place.name, self.before.clone());
        let document = self.document.as_ref().filter(|_| self.exists);
        if before.as_ref().map(|it| &it.bytes) == document.map(|it| &it.bytes) {
            return Ok(None);
        }
        let after = document.map(|it| Version { bytes: it.bytes.clone(), text: it.text.clone() });
        if let Some((before, after)) = before.as_ref().zip(after.as_ref()) {
            notebook::check_whole(self.place, &before.text, &after.text)?;
        }
        let lines = |after: &Version| counted(after.text.lines().count(), "line");
        let report = match (&before, &after, self.source) {
            (_, None, _) => format!("Deleted {name}."),
            (_, Some(_), Some(source)) => format!("Moved {} to {name}.", source.name),
            (None, Some(after), _) => format!("Created {name} ({}).", lines(after)),
            _ if self.is_updated => format!("Edited {name}."),
            (_, Some(after), _) => format!("Replaced {name} ({}).", lines(after)),
        };
        Ok(Some(Change {
            shows_lines: self.is_updated && before.is_some() && self.exists,
            removes: !self.exists,
            encoding: document.map_or(UTF_8, |it| it.encoding),
            after: after.unwrap_or_default(),
            before,
            report,
        }))
    }
}

/// Applies the `sections` to the `drafts`, among which `index` finds a path's.
pub(super) fn apply(
    sections: &[Section<'_>],
    drafts: &mut [Draft<'_>],
    index: impl Fn(&str) -> usize,
    secrets: &Secrets,
) -> Result<(), Failure> {
    for Section { path, action } in sections {
        let at = index(path);
        drafts[at].apply(action, secrets).map_err(|error| (at, error))?;
        if let Action::Update { move_to: Some(to), .. } = action
            && index(to) != at
        {
            drafts[at].exists = false;
            let (document, source) = (drafts[at].document.clone(), drafts[at].place);
            let target = &mut drafts[index(to)];
            target.is_overwritten |= std::mem::replace(&mut target.exists, true);
            (target.document, target.source) = (document, Some(source));
        }
    }
    Ok(())
}
