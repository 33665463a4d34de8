//! One file of memory: a fact a line, among whatever headings and comments a person has added.

use std::io::{self, ErrorKind};

use windlass_core::{RunId, text};

use super::{Fact, Memory, Scope};
use crate::{Error, decode_text, disk};

const FACT_BYTES: usize = 600;
/// No fact is added to a file of this size, but a person may let it grow well beyond.
const FULL_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 8 << 20;
const SOURCE: (&str, &str) = ("<!-- run ", "-->");

pub(super) struct Sheet {
    scope: Scope,
    lines: Vec<String>,
}

impl Sheet {
    pub(super) fn read(memory: &Memory, scope: Scope) -> Result<Self, Error> {
        let path = memory.path(scope);
        let text = match disk::read(&path, READ_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(match scope {
                Scope::User => "# Memory for all projects\n\n".into(),
                Scope::Project => format!("# Memory for {:?}\n\n", memory.project),
            }),
            bytes => bytes.and_then(|bytes| {
                decode_text(&bytes).ok_or_else(|| io::Error::other("it is not text"))
            }),
        };
        let text = text.map_err(Error::reading(&path))?.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { scope, lines: text.lines().map(Into::into).collect() })
    }

    /// Reads, changes and replaces a file, with every other writer kept waiting.
    pub(super) fn change<T>(
        memory: &Memory,
        scope: Scope,
        change: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _lock = disk::lock(&memory.dir).map_err(Error::writing(&memory.dir))?;
        let mut sheet = Self::read(memory, scope)?;
        let outcome = change(&mut sheet)?;
        // People link such files into their dotfiles.
        let path = memory.path(scope).canonicalize().unwrap_or_else(|_| memory.path(scope));
        let text = sheet.lines.join("\n") + "\n";
        disk::replace(&path, text.as_bytes(), disk::PRIVATE).map_err(Error::writing(&path))?;
        Ok(outcome)
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        self.lines.iter().filter_map(|line| parse(line, self.scope)).collect()
    }

    pub(super) fn add(&mut self, fact: &str, run: Option<&RunId>) -> Result<Fact, Error> {
        // A fact must not be able to pass itself off as another run's.
        let text = flattened(fact).replace(SOURCE.0, "<!--run ");
        if text.len() > FACT_BYTES {
            return Err(Error::Fact(format!("it is over {FACT_BYTES} bytes; shorten or split it")));
        }
        let source = run.map(|run| format!(" {}{run} {}", SOURCE.0, SOURCE.1));
        let line = format!("- {text}{}", source.unwrap_or_default());
        let fact = parse(&line, self.scope).ok_or_else(|| Error::Fact("it is empty".into()))?;
        if let Some(known) = self.facts().into_iter().find(|known| known.id == fact.id) {
            return Ok(known);
        }
        if self.lines.iter().map(String::len).sum::<usize>() > FULL_BYTES {
            return Err(Error::Fact("the memory is full; the user must remove some facts".into()));
        }
        self.lines.push(line);
        Ok(fact)
    }

    pub(super) fn remove(&mut self, fact: &Fact) {
        self.lines.retain(|line| parse(line, self.scope).is_none_or(|other| other.id != fact.id));
    }
}

/// On one line, and with nothing in it that a person can't see.
pub(super) fn flattened(text: &str) -> String {
    text::revealed(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn parse(line: &str, scope: Scope) -> Option<Fact> {
    let line = line.trim();
    if line.starts_with('#') || line.starts_with("<!--") || line.chars().all(|c| "-*".contains(c)) {
        return None;
    }
    let line = ["- ", "* "].iter().find_map(|mark| line.strip_prefix(mark)).unwrap_or(line);
    let sourced = line.strip_suffix(SOURCE.1).and_then(|rest| rest.rsplit_once(SOURCE.0));
    let text = flattened(sourced.map_or(line, |(text, _)| text));
    let id = blake3::hash(format!("{scope} {text}").as_bytes()).to_hex()[..8].to_owned();
    let run = sourced.map(|(_, run)| RunId::new(flattened(run)));
    (!text.is_empty()).then_some(Fact { id, scope, text, run })
}
