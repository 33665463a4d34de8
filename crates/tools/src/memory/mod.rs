//! Facts that outlast a run: keeping them, and choosing those for a prompt.

mod fact;
mod ranking;
mod recall;
mod remember;
mod sheet;
pub(crate) mod terms;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use windlass_core::{text, tokens};
use windlass_runtime::Store;

pub use self::fact::{Fact, Scope};
use self::sheet::Sheet;
use crate::{Error, counted, decode_text, disk, project};

const READ_BYTES: usize = 8 << 20;
/// What is kept for the line that counts the facts left out.
const NOTE_TOKENS: u64 = 20;
/// How much of a task is compared with the facts.
const TASK_BYTES: usize = 1 << 14;

/// Facts about one project and its user, in Markdown files that a person can edit.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// use windlass_tools::{Memory, Scope};
///
/// let memory = Memory::new(dir.path(), ".");
/// memory.add(Scope::Project, "The tests need `make db` first.")?;
/// assert!(memory.relevant("run the tests", 500).contains("make db"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Memory {
    dir: PathBuf,
    project: PathBuf,
    runs: Option<Store>,
}

impl Memory {
    /// The memory under `dir` for the project of `workspace`: its repository, or else itself.
    /// Nothing is made until a fact is stored.
    pub fn new(dir: impl Into<PathBuf>, workspace: impl AsRef<Path>) -> Self {
        Self { dir: dir.into(), project: project::root(workspace.as_ref()), runs: None }
    }

    /// Lets `recall` search this project's earlier runs in `store`: those whose
    /// [host data](windlass_runtime::AgentBuilder::host_data) has a `workspace` in the project.
    pub fn runs(self, store: Store) -> Self {
        Self { runs: Some(store), ..self }
    }

    /// The file of a scope's facts, which may not exist yet.
    pub fn path(&self, scope: Scope) -> PathBuf {
        if scope == Scope::User {
            return self.dir.join("user.md");
        }
        let name = self.project.file_name().unwrap_or_default().to_string_lossy();
        let hash = blake3::hash(self.project.as_os_str().as_encoded_bytes()).to_hex();
        let name = text::head(name.trim_start_matches('.'), 60);
        self.dir.join("projects").join(format!("{name}-{}.md", &hash[..12]))
    }

    /// The project's facts and then the user's, each the oldest first.
    pub fn list(&self) -> Result<Vec<Fact>, Error> {
        let mut facts = self.read(Scope::Project)?.facts();
        facts.extend(self.read(Scope::User)?.facts());
        Ok(facts)
    }

    /// Stores a fact of at most 600 bytes, unless it is there already.
    pub fn add(&self, scope: Scope, fact: &str) -> Result<Fact, Error> {
        self.change(scope, |sheet| sheet.add(fact, None))
    }

    /// Removes the fact whose id is `id`, or starts with it.
    pub fn remove(&self, id: &str) -> Result<Fact, Error> {
        let mut facts = self.list()?;
        facts.retain(|fact| !id.is_empty() && fact.id.starts_with(id));
        let fact = facts.pop().ok_or_else(|| Error::NoSuchFact(id.into()))?;
        if facts.iter().any(|other| other.id != fact.id) {
            return Err(Error::AmbiguousFact(id.into()));
        }
        self.change(fact.scope, |sheet| {
            sheet.remove(&fact);
            Ok(fact)
        })
    }

    /// Text for the system prompt, within `max_tokens`; empty if there is nothing to say.
    ///
    /// If not all facts fit, those that share rare words with `task` come first, then the newest.
    /// A file that can't be read is passed over here; [`list`](Self::list) reports it.
    pub fn relevant(&self, task: &str, max_tokens: u64) -> String {
        let sheets = [Scope::Project, Scope::User].map(|scope| self.read(scope));
        let facts: Vec<Fact> = sheets.iter().flatten().flat_map(Sheet::facts).collect();
        let heading = include_str!("prompt.txt");
        let lines: Vec<String> = facts.iter().map(|fact| format!("- {}\n", fact.text)).collect();
        let mut left = max_tokens.saturating_sub(tokens::estimate(heading) + NOTE_TOKENS);
        let mut chosen = by_relevance(&facts, task);
        chosen.retain(|index| {
            let after = left.checked_sub(tokens::estimate(&lines[*index]));
            left = after.unwrap_or(left);
            after.is_some()
        });
        if chosen.is_empty() {
            return String::new();
        }
        // In the files' order, the text stays the same from task to task, and caches hit.
        chosen.sort_unstable();
        let mut text = heading.to_owned();
        text.extend(chosen.iter().map(|index| lines[*index].as_str()));
        if let more @ 1.. = facts.len() - chosen.len() {
            text += &format!("[{}: use recall.]", counted(more, "more note"));
        }
        text.trim_end().to_owned()
    }

    fn read(&self, scope: Scope) -> Result<Sheet, Error> {
        let path = self.path(scope);
        let text = match disk::read(&path, READ_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(match scope {
                Scope::User => "# Memory for all projects\n\n".into(),
                Scope::Project => format!("# Memory for {:?}\n\n", self.project),
            }),
            bytes => bytes.and_then(|bytes| {
                decode_text(&bytes).ok_or_else(|| io::Error::other("it is not text"))
            }),
        };
        Ok(Sheet::new(scope, &text.map_err(Error::reading(&path))?))
    }

    /// Reads, changes and replaces a file, with every other writer kept waiting.
    fn change<T>(
        &self,
        scope: Scope,
        change: impl FnOnce(&mut Sheet) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _lock = disk::lock(&self.dir).map_err(Error::writing(&self.dir))?;
        let mut sheet = self.read(scope)?;
        let outcome = change(&mut sheet)?;
        // People link such files into their dotfiles.
        let path = self.path(scope).canonicalize().unwrap_or_else(|_| self.path(scope));
        disk::replace(&path, sheet.text().as_bytes(), disk::PRIVATE)
            .map_err(Error::writing(&path))?;
        Ok(outcome)
    }
}

/// The indexes of `facts`, the one that bears most on `task` first.
fn by_relevance(facts: &[Fact], task: &str) -> Vec<usize> {
    let wanted: BTreeSet<String> = terms::of(text::head(task, TASK_BYTES)).into_iter().collect();
    let shared = |fact: &Fact| -> BTreeSet<&String> {
        terms::of(&fact.text).iter().filter_map(|term| wanted.get(term)).collect()
    };
    let shared: Vec<_> = facts.iter().map(shared).collect();
    let mut counts = BTreeMap::new();
    shared.iter().flatten().for_each(|term| *counts.entry(*term).or_insert(0) += 1);
    let score = |terms: &BTreeSet<&String>| -> f64 {
        terms.iter().map(|term| terms::rarity(counts[term], facts.len())).sum()
    };
    let scores: Vec<f64> = shared.iter().map(score).collect();
    let mut order: Vec<usize> = (0..facts.len()).rev().collect();
    order.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
    order
}
