//! `search_files`: ripgrep's engine over decoded text, with the same result whatever the threads do.

mod hits;
mod nearest;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Observation, ToolKind, text};
use windlass_runtime::{Secrets, ToolError};
use windlass_text::Encoding;

use self::hits::{Found, Hits, MAX_HITS};
use self::nearest::Loose;
use super::action::Action;
use super::failures::{check_length, invalid};
use super::file_call::FileCall;
use super::text_file::TextFile;
use super::walk::{Walk, Walked};
use super::{page, seen};
use crate::{counted, disk, lock};

const TIME: Duration = Duration::from_secs(60);
/// In a tree, one file must not crowd out the others.
const MAX_HITS_IN_A_FILE: usize = 50;
const SHOWN_LINE_BYTES: usize = 240;
const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Regex; prefix (?i) to ignore case
    pattern: String,
    /// File, directory or saved output
    path: Option<String>,
    /// Such as *.py
    glob: Option<String>,
}

impl Action for Search {
    const NAME: &str = "search_files";
    const DESCRIPTION: &str = "Search inside files. Gives path:line:text.";
    const KIND: ToolKind = ToolKind::Search;

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }

    fn run(&self, call: &FileCall) -> Result<Observation, ToolError> {
        let FileCall { place, context, .. } = call;
        let (matcher, mut notes) = self.matcher()?;
        let single = !place.real.is_dir();
        if single {
            let file = disk::open(&place.real).map_err(|error| place.failure(error))?;
            if TextFile::new(file, seen::encoding(call), &|| false)?.is_none() {
                return Err(invalid(format!("{} is binary data, not text.", place.name)));
            }
        }
        let (Found { files, namesakes, .. }, walked) = self.find(call, &matcher)?;
        let kept: usize = files.values().map(Hits::rows).sum();
        if kept >= MAX_HITS {
            notes.push(format!("The search stopped at {MAX_HITS} lines."));
        }
        notes.extend(walked.notes());
        let partial = kept >= MAX_HITS || walked.is_partial();
        if kept > 0 {
            notes.extend(namesake(&namesakes, &self.pattern).filter(|_| !single));
            return Ok(hits::page(context, &files, notes, partial, !single));
        }
        let scope = match single {
            true => place.name.clone(),
            false => {
                let files = counted(walked.files(), "file");
                format!("{files}. One in .gitignore is searched only if path names it")
            }
        };
        let mut text = format!("No matches in {scope}.");
        if let Some(note) = namesake(&namesakes, &self.pattern).filter(|_| !single) {
            notes.push(note);
        } else if let Some(words) = Loose::of(&self.pattern).filter(|_| !partial) {
            text +=
                &words.nearest(&self.find(call, &words.matcher)?.0.files, page::room(context) / 2);
        }
        Ok(page::nothing(text, &notes, partial))
    }
}

/// A note for a model that searches for a file which it means to read.
fn namesake(names: &BTreeSet<String>, pattern: &str) -> Option<String> {
    let name = names.iter().find(|name| Path::new(name).ends_with(pattern))?;
    Some(format!("{name} is a file. To see what is in it, read it."))
}

impl Search {
    fn find(&self, call: &FileCall, matcher: &RegexMatcher) -> Result<(Found, Walked), ToolError> {
        let FileCall { bounds, place, context, .. } = call;
        let (single, named) = (!place.real.is_dir(), seen::encoding(call));
        let walk = Walk::new(call, &place.real, TIME).glob(self.glob.as_deref())?;
        let found = &Mutex::new(Found::default());
        let walked = walk.run(|| {
            let mut searcher = SearcherBuilder::new();
            searcher.bom_sniffing(false).heap_limit(Some(MAX_LINE_BYTES));
            let mut scanner = Scanner {
                searcher: searcher.build(),
                // A clone has scratch space of its own, so the threads don't contend.
                matcher: matcher.clone(),
                secrets: context.secrets(),
                walk: &walk,
                named,
                limit: if single { MAX_HITS } else { MAX_HITS_IN_A_FILE },
            };
            move |entry| {
                let name = if single { place.name.clone() } else { bounds.name(entry.path()) };
                if !entry.file_type().is_some_and(|kind| kind.is_file())
                    || !lock(found).wants(&name)
                {
                    return Ok(());
                }
                call.learn_secrets(entry.path());
                if scanner.matcher.is_match(name.as_bytes()) == Ok(true) {
                    lock(found).add_namesake(name.clone());
                }
                let mut hits = Hits::default();
                let outcome = scanner.scan(entry.path(), &name, &mut hits);
                if hits.count > 0 {
                    lock(found).add(name, hits);
                }
                outcome
            }
        })?;
        Ok((std::mem::take(&mut lock(found)), walked))
    }

    fn matcher(&self) -> Result<(RegexMatcher, Vec<String>), ToolError> {
        if self.pattern.is_empty() {
            return Err(invalid("pattern is empty. To find files by name, use list_files."));
        }
        check_length("pattern", &self.pattern)?;
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        let error = match builder.build(&self.pattern) {
            Ok(matcher) => return Ok((matcher, vec![])),
            Err(error) => error,
        };
        if matches!(error.kind(), grep_regex::ErrorKind::NotAllowed(_)) {
            return Err(invalid("a pattern can't span lines. Search for one line of it."));
        }
        // Models often mean `main(` as it stands.
        let literal = builder.fixed_strings(true).build(&self.pattern);
        let why = error.to_string();
        let why = why.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let note =
            format!("Searched as plain text, since it is no regex: {}.", text::head(why, 80));
        Ok((literal.map_err(|_| invalid(format!("pattern is no regex: {why}.")))?, vec![note]))
    }
}

/// One thread's means of searching a file.
struct Scanner<'a> {
    searcher: Searcher,
    matcher: RegexMatcher,
    secrets: &'a Secrets,
    walk: &'a Walk<'a>,
    named: Option<&'static Encoding>,
    limit: usize,
}

impl Scanner<'_> {
    fn scan(&mut self, path: &Path, name: &str, hits: &mut Hits) -> io::Result<()> {
        let Self { searcher, matcher, secrets, walk, named, limit } = self;
        let is_over = || walk.is_over();
        let Some(reader) = TextFile::new(disk::open_regular(path)?, *named, &is_over)? else {
            return Ok(());
        };
        let sink = sinks::Lossy(|number, line| {
            hits.count += 1;
            if hits.lines.len() < *limit {
                hits.lines.push(format!("{name}:{number}:{}", around_hit(line, matcher, secrets)));
            }
            Ok(true)
        });
        searcher.search_reader(&*matcher, reader, sink).map_err(|error| {
            let too_long = error.to_string().contains("allocation limit");
            if too_long { io::Error::other("it has a line of over 32 MiB") } else { error }
        })
    }
}

/// The line, or the part of a long one that holds the match.
fn around_hit(line: &str, matcher: &RegexMatcher, secrets: &Secrets) -> String {
    let mut line = line.trim_end_matches(['\r', '\n']).to_owned();
    // Half a secret would no longer be recognised.
    secrets.mask(&mut line);
    if line.len() <= SHOWN_LINE_BYTES {
        return line;
    }
    let hit = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |hit| hit.start());
    let start = line.floor_char_boundary(hit.saturating_sub(SHOWN_LINE_BYTES / 3));
    let shown = text::head(&line[start..], SHOWN_LINE_BYTES);
    let mark = |cut| if cut { "…" } else { "" };
    format!("{}{shown}{}", mark(start > 0), mark(start + shown.len() < line.len()))
}
