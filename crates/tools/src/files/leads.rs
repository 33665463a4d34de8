//! Cross-references for a small model, which seldom thinks of where else to look.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use windlass_core::{Access, Call, Observation, RunId, ToolKind, text};
use windlass_runtime::{Middleware, RunInfo, Secrets, async_trait};

use super::bounds::Bounds;
use super::text_file::TextFile;
use super::walk::Walk;
use super::words::Word;
use super::{notebook, page};
use crate::memory::terms;
use crate::{blocking, counted, disk, lock};

const TIME: Duration = Duration::from_secs(1);
/// Larger files are left out.
const MOST_BYTES: u64 = 4 << 20;
/// A word that is in more files than this leads nowhere.
const MOST_PLACES: usize = 4;
const MOST_LEADS: usize = 3;
/// Of a long file: the lines at its start, the words that are looked up, and the lines for each.
const HEAD_LINES: usize = 5;
const MOST_LOOKED_UP: usize = 3;
const LINES_EACH: usize = 3;
const LINE_BYTES: usize = 200;

/// Middleware that adds to a result the other files that have its rare words, and that shows a long
/// file by the lines that have the task's. [`Files::leads`](super::Files::leads) makes it.
#[derive(Clone)]
pub struct Leads {
    bounds: Arc<Bounds>,
    secrets: Secrets,
    task: Arc<[Word]>,
    trails: Arc<Mutex<HashMap<RunId, Trail>>>,
}

/// Where a run has been.
#[derive(Clone, Default)]
struct Trail {
    read: Vec<PathBuf>,
    /// The words that led from earlier results to other files, the latest first.
    followed: Vec<Word>,
}

impl Leads {
    pub(super) fn new(bounds: Bounds, task: &str, secrets: Secrets) -> Self {
        Self {
            bounds: Arc::new(bounds),
            secrets,
            task: Word::all_in(task).into(),
            trails: Arc::default(),
        }
    }

    /// Notes on the files that have the task's rare words. This blocks, for up to a second.
    pub fn of_task(&self) -> String {
        page::noted(String::new(), &self.elsewhere(&self.task, 0.5, |_| true).0)
    }

    /// A note for each of the best files that are `new`, and the words that lead there. A word
    /// counts more as a name and in a path, and less in many files; a file needs one of `least`.
    fn elsewhere(
        &self,
        words: &[Word],
        least: f64,
        is_new: impl Fn(&Path) -> bool,
    ) -> (Vec<String>, Vec<Word>) {
        let places = &Mutex::new(vec![Vec::new(); words.len()]);
        let _ = Walk::outside_call(&self.bounds, &self.bounds.root, TIME).run(|| {
            |entry| {
                // A link may lead to what is private, and reading a pipe empties it.
                if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                    return Ok(());
                }
                let content = terms::folded(&content(entry.path()).unwrap_or_default());
                let name = terms::folded(&self.bounds.name(entry.path()));
                for (at, word) in words.iter().enumerate() {
                    if word.is_in(&name) || word.is_in(&content) {
                        lock(places)[at].push((entry.path().to_owned(), word.is_in(&name)));
                    }
                }
                Ok(())
            }
        });
        let mut files: HashMap<PathBuf, Vec<(f64, &Word)>> = HashMap::new();
        for (word, places) in words.iter().zip(lock(places).iter()) {
            let worth = if word.is_name { 3.0 } else { 1.0 } / places.len() as f64;
            for (path, is_in_name) in places.iter().filter(|_| places.len() <= MOST_PLACES) {
                let worth = if *is_in_name { 2.0 * worth } else { worth };
                if worth >= least && is_new(path) {
                    files.entry(path.clone()).or_default().push((worth, word));
                }
            }
        }
        let total = |words: &[(f64, &Word)]| words.iter().map(|(worth, _)| worth).sum::<f64>();
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by(|a, b| total(&b.1).total_cmp(&total(&a.1)).then(a.0.cmp(&b.0)));
        let (mut notes, mut leading) = (Vec::new(), Vec::new());
        for (path, mut words) in files.into_iter().take(MOST_LEADS) {
            words.sort_by(|a, b| b.0.total_cmp(&a.0));
            words.truncate(2);
            let name = self.bounds.name(&path);
            let whole = terms::folded(&format!("{name}\n{}", content(&path).unwrap_or_default()));
            let shown: Vec<_> = words.iter().map(|(_, word)| word.as_in(&whole)).collect();
            notes.push(format!("{name} also mentions {}", shown.join(", ")));
            leading.extend(words.into_iter().map(|(_, word)| word.clone()));
        }
        (notes, leading)
    }

    /// The start of a long file, and the lines with the rarest of `words`; and those lines alone.
    fn excerpt<'a>(
        &self,
        path: &Path,
        words: impl Iterator<Item = &'a Word>,
    ) -> Option<(String, String)> {
        let mut content = content(path).ok()?;
        self.secrets.mask(&mut content);
        let folded = terms::folded(&content);
        let (lines, mut found) =
            (Vec::from_iter(content.lines()), Vec::<(&Word, Vec<usize>)>::new());
        for word in words {
            let having = folded.lines().enumerate().filter(|(_, line)| word.is_in(line));
            let having: Vec<usize> = having.map(|(at, _)| at).collect();
            if (1..lines.len() / 3).contains(&having.len())
                && !found.iter().any(|(_, known)| *known == having)
            {
                found.push((word, having));
            }
        }
        found.sort_by_key(|(_, having)| having.len());
        let head = lines.get(..HEAD_LINES).filter(|_| !found.is_empty())?;
        let line = |line: &str| text::ends(line, LINE_BYTES) + "\n";
        let (mut text, mut rare) =
            (head.iter().copied().map(line).collect::<String>(), String::new());
        text += &format!(
            "[Lines 1-{HEAD_LINES} of {}. Continue at offset {}.]\n",
            lines.len(),
            HEAD_LINES + 1
        );
        for (word, having) in found.iter().take(MOST_LOOKED_UP) {
            let (count, first) = (counted(having.len(), "line"), having[0] + 1);
            let is_inside = |line: &&str| line.contains(&word.key) && !word.is_in(line);
            let inside = if word.is_name { 0 } else { folded.lines().filter(is_inside).count() };
            let word = if word.is_name { &word.text } else { &word.key };
            if having.len() <= LINES_EACH {
                let shown: String = having.iter().map(|&at| line(lines[at])).collect();
                text += &format!(
                    "[In the whole file, \"{word}\" is in {count}, from line {first} on:]\n{shown}"
                );
                rare += &shown;
            } else {
                // Shown several, a small model counts those.
                let (sample, total) = (line(lines[first - 1]), having.len());
                text += &format!("[The first with \"{word}\" is line {first}:]\n{sample}");
                text += &format!("[The whole file has {total} lines with \"{word}\".]\n");
            }
            if inside > 0 {
                let others = counted(inside, "line");
                text += &format!("[Not counted: {others} with \"{word}\" inside a word.]\n");
            }
        }
        Some((text, rare))
    }

    fn add_to(&self, call: &Call, observation: &mut Observation, trail: &mut Trail) {
        let mut source = Some(observation.text.clone()).filter(|_| !observation.facts.cut);
        let path = call.args["path"].as_str().filter(|_| call.kind == ToolKind::Read);
        if let Some(place) = path.and_then(|path| self.bounds.locate(path, Access::Read).ok()) {
            let is_plain = call.args.as_object().is_some_and(|arguments| arguments.len() == 1);
            let words = trail.followed.iter().chain(&*self.task);
            // A notebook is read as cells, whose lines are not those of its file.
            let is_long = source.is_none() && is_plain && !notebook::is_named(&place.real);
            let excerpt = is_long.then(|| self.excerpt(&place.real, words));
            if let Some((text, rare)) = excerpt.flatten() {
                (observation.text, source) = (text, Some(rare));
            }
            trail.read.push(place.real);
        }
        let Some(source) = source else { return };
        // What a search has just shown is no news, and its paths are no part of what it found.
        let is_hit = |path: &Path| {
            call.kind == ToolKind::Search
                && source.contains(&format!("{}:", self.bounds.name(path)))
        };
        let found = source.lines().map(|line| match call.kind {
            ToolKind::Search => line.splitn(3, ':').nth(2).unwrap_or_default(),
            _ => line,
        });
        let words = Word::all_in(&found.collect::<Vec<_>>().join("\n"));
        let is_new = |path: &Path| !is_hit(path) && !trail.read.iter().any(|read| read == path);
        let (notes, leading) = self.elsewhere(&words, 1.0, is_new);
        trail.followed.splice(..0, leading);
        observation.text = page::noted(std::mem::take(&mut observation.text), &notes);
    }
}

#[async_trait]
impl Middleware for Leads {
    fn name(&self) -> &str {
        "leads"
    }

    async fn after(&self, call: &Call, observation: &mut Observation, run: &RunInfo) {
        let shows_files =
            matches!(call.kind, ToolKind::Read | ToolKind::Search | ToolKind::Command);
        let has_run = observation.error.is_none() || observation.facts.exit_code.is_some();
        if !shows_files || !has_run || observation.facts.silent {
            return;
        }
        let (leads, call, mut seen) = (self.clone(), call.clone(), observation.clone());
        let mut trail = lock(&self.trails).get(&run.id).cloned().unwrap_or_default();
        (*observation, trail) = blocking(move || {
            leads.add_to(&call, &mut seen, &mut trail);
            (seen, trail)
        })
        .await;
        lock(&self.trails).insert(run.id.clone(), trail);
    }
}

/// The text of a regular file that is neither binary nor large.
fn content(path: &Path) -> io::Result<String> {
    let (file, mut text) = (disk::open_regular(path)?, String::new());
    let is_small = file.metadata()?.len() <= MOST_BYTES;
    let reader = TextFile::new(file, None, &|| false)?.filter(|_| is_small);
    reader.ok_or(io::ErrorKind::InvalidData)?.read_to_string(&mut text)?;
    Ok(text)
}
