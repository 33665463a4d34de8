//! The record of what `/undo` took back, and the note that tells the model.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use windlass::{RunId, Store};
use windlass_core::text::one_line;

/// How much of a list of paths the model is told.
const NOTE_BYTES: usize = 2000;

/// What `/undo` took back. It is kept in the run's directory, since the chat may end before the
/// model has heard of it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Undone {
    #[serde(skip)]
    file: PathBuf,
    pub(super) steps: Vec<u32>,
    pub(super) untold: Vec<String>,
}

impl Undone {
    pub(super) fn of(store: &Store, run: &RunId) -> Self {
        let file = store.dir(run).join("undone.json");
        let saved = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { file, ..saved.unwrap_or_default() }
    }

    /// What the model has yet to be told.
    pub(super) fn take_note(mut self) -> Result<Option<String>> {
        if self.untold.is_empty() {
            return Ok(None);
        }
        let paths = one_line(&std::mem::take(&mut self.untold).join(", "), NOTE_BYTES);
        self.save()?;
        Ok(Some(include_str!("prompts/undone.txt").trim_end().replace("{}", &paths)))
    }

    pub(super) fn save(&self) -> Result<()> {
        std::fs::write(&self.file, serde_json::to_vec(self)?)
            .with_context(|| format!("could not write {}", self.file.display()))
    }
}

/// A message without the note that `/undo` put before it.
pub(super) fn without_note(message: &str) -> &str {
    let end = include_str!("prompts/undone.txt").trim_end().rsplit("{}").next().unwrap_or_default();
    message.split_once(end).map_or(message, |(_, words)| words.trim_start())
}
