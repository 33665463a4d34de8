//! Earlier messages, kept from one chat to the next as a JSON string a line.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

const KEPT: usize = 1000;
const MOST_ENTRY_BYTES: usize = 1 << 14;

pub(super) struct History {
    file: PathBuf,
    entries: Vec<String>,
    /// The entry on show, and the draft that it displaced.
    browsing: Option<(usize, String)>,
}

impl History {
    pub(super) fn load(file: PathBuf) -> Self {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
        let entries = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let mut history = Self { file, entries, browsing: None };
        if history.entries.len() > 2 * KEPT {
            history.entries.drain(..history.entries.len() - KEPT);
            let _ = fs::remove_file(&history.file).and_then(|()| history.append(&history.entries));
        }
        history
    }

    /// As in shells, what starts with a space is not saved.
    pub(super) fn add(&mut self, text: &str) {
        self.browsing = None;
        if self.entries.last().is_some_and(|last| last == text) {
            return;
        }
        if !text.starts_with(' ') && text.len() <= MOST_ENTRY_BYTES {
            // A chat is still of use on a disk that can't keep its history.
            let _ = self.append(&[text.into()]);
        }
        self.entries.push(text.into());
    }

    fn append(&self, entries: &[String]) -> io::Result<()> {
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let line = |entry: &String| serde_json::Value::from(entry.as_str()).to_string() + "\n";
        let mut file =
            fs::File::options().append(true).create(true).mode(0o600).open(&self.file)?;
        file.write_all(entries.iter().map(line).collect::<String>().as_bytes())
    }

    pub(super) fn is_showing(&self, text: &str) -> bool {
        self.browsing.as_ref().is_some_and(|(at, _)| self.entries[*at] == text)
    }

    pub(super) fn older(&mut self, draft: &str) -> Option<String> {
        let at = self.browsing.as_ref().map_or(self.entries.len(), |(at, _)| *at).checked_sub(1)?;
        self.browsing.get_or_insert((at, draft.into())).0 = at;
        Some(self.entries[at].clone())
    }

    pub(super) fn newer(&mut self) -> Option<String> {
        let (at, draft) = self.browsing.take()?;
        let Some(entry) = self.entries.get(at + 1) else { return Some(draft) };
        self.browsing = Some((at + 1, draft));
        Some(entry.clone())
    }

    pub(super) fn rest(&mut self) {
        self.browsing = None;
    }
}
