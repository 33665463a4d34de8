//! One file of memory: a fact a line, among whatever headings and comments a person has added.

use windlass_core::{RunId, text};

use super::{Fact, Scope};
use crate::Error;

const FACT_BYTES: usize = 600;
/// No fact is added to a file of this size, but a person may let it grow well beyond.
const FULL_BYTES: usize = 1 << 20;
const SOURCE: (&str, &str) = ("<!-- run ", "-->");

pub(super) struct Sheet {
    scope: Scope,
    lines: Vec<String>,
}

impl Sheet {
    pub(super) fn new(scope: Scope, text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Self { scope, lines: text.lines().map(Into::into).collect() }
    }

    pub(super) fn text(&self) -> String {
        self.lines.join("\n") + "\n"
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
