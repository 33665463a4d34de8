//! `write_file`: a new file, or new content for one that the model has read.

use std::io::ErrorKind;

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Observation, ToolKind};
use windlass_runtime::ToolError;
use windlass_text::{Encoding, UTF_8};

use super::action::Action;
use super::bounds::Place;
use super::change::{self, Change, MAX_BYTES, Version, unwritable};
use super::document::Document;
use super::failures::invalid;
use super::file_call::FileCall;
use super::{near, notebook, seen};
use crate::{counted, disk};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    path: String,
    content: String,
}

impl Action for Write {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create a file, or replace one that you read.";
    const KIND: ToolKind = ToolKind::Edit;

    fn path(&self) -> &str {
        &self.path
    }

    fn diff(&self, place: &Place) -> Option<String> {
        self.change(place, None).ok()?.diff(&place.name)
    }

    fn run(&self, call: &FileCall) -> Result<Observation, ToolError> {
        let place = &call.place;
        self.check_path()?;
        let twin = near::twin(call);
        disk::make_parents(&place.real).map_err(|error| place.failure(error))?;
        let _lock = change::lock(call)?;
        let mut change = self.change(place, seen::encoding(call))?;
        change.check_seen(call)?;
        change.report.extend(twin);
        change.make(call)
    }
}

impl Write {
    fn check_path(&self) -> Result<(), ToolError> {
        match self.path.ends_with('/') {
            true => Err(invalid("path must name a file. Its directories are made as needed.")),
            false => Ok(()),
        }
    }

    fn change(&self, place: &Place, named: Option<&'static Encoding>) -> Result<Change, ToolError> {
        self.check_path()?;
        let lines = counted(self.content.lines().count(), "line");
        let report = |verb| format!("{verb} {} ({lines}).", place.name);
        let plain = |before, verb| Change {
            before,
            after: Version { bytes: self.content.clone().into(), text: self.content.clone() },
            encoding: UTF_8,
            report: report(verb),
            removes: false,
            shows_lines: false,
        };
        let bytes = match disk::read(&place.real, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(plain(None, "Created")),
            old => old.map_err(|error| place.failure(error))?,
        };
        let Some(mut document) = Document::decode(&bytes, named) else {
            let text = format!("({} bytes of binary data)\n", bytes.len());
            return Ok(plain(Some(Version { bytes, text }), "Replaced"));
        };
        let text = document.text.clone();
        document.rewrite(&self.content).map_err(|error| unwritable(&place.name, error))?;
        notebook::check_whole(place, &text, &document.text)?;
        Ok(Change {
            before: Some(Version { bytes, text }),
            after: Version { bytes: document.bytes, text: document.text },
            encoding: document.encoding,
            report: report("Replaced"),
            removes: false,
            shows_lines: false,
        })
    }
}
