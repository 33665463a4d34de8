//! Cross-references for a small model, which reads well but seldom thinks of where else to look.

mod excerpt;
mod ranking;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use windlass_core::{Access, Call, ErrorCode, Observation, RunId, ToolKind, text};
use windlass_runtime::{Middleware, RunInfo, Secrets, async_trait};

use self::excerpt::{counts, excerpt};
use self::ranking::{LINK, Passage, Ranking, content, masked_in_place, stem};
use super::bounds::{Bounds, Place};
use super::words::Word;
use super::{list, notebook};
use crate::memory::terms;
use crate::{blocking, counted, lock};

const MOST_LEADS: usize = 3;
/// What the leads may take, and what the result may take with them.
const LEAD_BYTES: usize = 1300;
const RESULT_BYTES: usize = 2200;
/// The score that a first lead needs, and each later one. See [`LINK`] for the unit.
const FIRST: f64 = 1.6;
const LATER: f64 = 1.9;
/// The weights of the task's words, and of those that the model searched for.
const OF_TASK: f64 = 0.9;
const OF_SEARCH: f64 = 1.4;

/// Middleware that adds to a result the passages of other files that have its rare words and the
/// task's, and that shows a long file by such lines. [`Files::leads`](super::Files::leads) makes it.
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
    /// The files that it has seen whole.
    whole: HashSet<String>,
    /// The lines of other files that it has been led to.
    quoted: HashSet<(String, String)>,
    /// The words that led from earlier results to other files, the latest first.
    followed: Vec<Word>,
    has_edited: bool,
}

/// What a call looked for, and what it showed.
#[derive(Default)]
struct Look {
    pattern: String,
    found: String,
    /// The file that it read whole.
    read: Option<String>,
    /// Those of a search's hits.
    paths: String,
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

    /// A line that names the files that best fit the task's words. It quotes nothing, since the
    /// first look is the model's. This blocks, for up to two seconds.
    pub fn of_task(&self) -> String {
        let mut ranking = Ranking::new(&self.bounds, &self.secrets, &HashSet::new());
        self.task.iter().for_each(|word| ranking.seek(word, 1.0, false));
        let best = ranking.best(&[], |_, _| true);
        let least = best.first().map_or(0.0, |first| first.score * 0.6).max(LINK);
        let names = best.iter().take(MOST_LEADS).filter(|it| it.score >= least).map(|it| &*it.name);
        match Vec::from_iter(names).join(", ") {
            names if names.is_empty() => names,
            names => format!("These files have words of the task: {names}"),
        }
    }

    /// Adds the leads from what a call showed.
    fn lead_on(&self, seen: &mut Observation, look: Look, trail: &mut Trail) {
        let Look { found, pattern, read, paths } = look;
        let mut ranking = Ranking::new(&self.bounds, &self.secrets, &trail.whole);
        // Small models search for a file that they mean to read.
        let mut named = ranking.named_in(&pattern);
        let searched = if named.is_empty() { Word::all_in(&pattern) } else { Vec::new() };
        // A hit says little without the lines around it.
        named.extend(ranking.named_in(&paths));
        let is_guess = |name: &String| {
            let stem = terms::folded(stem(name));
            !trail.followed.iter().chain(&*self.task).any(|word| word.is_in(&stem))
        };
        if let Some(own) = read.filter(is_guess)
            && let Some([(chooser, choice), (chosen, text)]) =
                ranking.chosen_among_likes(&own, &found)
        {
            let (named, own) = (stem(&chosen), stem(&own));
            let why = format!("names \"{named}\", and not \"{own}\"");
            seen.text = seen.text.trim_end().to_owned()
                + &fenced(&chooser, &why, &choice)
                + &fenced(&chosen, "is the one that it names", &text);
            trail.whole.extend([chooser, chosen]);
            return;
        }
        searched.iter().for_each(|word| ranking.seek(word, OF_SEARCH, false));
        self.task.iter().for_each(|word| ranking.seek(word, OF_TASK, false));
        let asked = [&searched[..], &self.task].concat();
        let mut latest = found.clone();
        let room = RESULT_BYTES.min(seen.text.len() + LEAD_BYTES);
        for least in [FIRST, LATER, LATER] {
            named.extend(ranking.named_in(&latest));
            links(&latest, &asked)
                .iter()
                .for_each(|(word, weight)| ranking.seek(word, *weight, true));
            let is_new = |name: &str, line: &str| {
                let is_quoted = trail.quoted.contains(&(name.into(), line.into()));
                !is_quoted && !trail.whole.contains(name) && !seen.text.contains(line)
            };
            // A search that found nothing stays a miss, unless a passage has one of its words.
            let is_apt = |passage: &Passage| {
                let is_searched = |word: &Word| searched.iter().any(|it| it.key == word.key);
                !seen.facts.silent
                    || named.contains(&passage.name)
                    || passage.words.iter().any(|(word, _)| is_searched(word))
            };
            let fits = |it: &Passage| seen.text.len() + quote(it).len() <= room;
            let mut best = ranking.best(&named, is_new).into_iter();
            let Some(passage) = best.find(|it| it.score >= least && is_apt(it) && fits(it)) else {
                break;
            };
            seen.text = seen.text.trim_end().to_owned() + &quote(&passage);
            seen.facts.silent = false;
            ranking.spend(&passage);
            let led = passage.words.iter().filter(|(_, share)| *share >= LINK);
            trail.followed.splice(..0, led.map(|(word, _)| word.clone()));
            latest = if passage.one_of.is_some() { String::new() } else { passage.text.clone() };
            match passage.is_whole {
                true => trail.whole.insert(passage.name),
                false => trail.quoted.insert((passage.name, passage.text)),
            };
        }
        // It can't count lines.
        if let Some((name, number, line)) = ranking.pointed_to(&found) {
            seen.text += &format!("\n\nLine {number} of {name} is:\n```\n{line}\n```");
        }
    }

    /// The directory that `call` tried to read.
    fn directory(&self, call: &Call) -> Option<Place> {
        let path = call.args["path"].as_str().filter(|_| call.kind == ToolKind::Read)?;
        self.bounds.locate(path, Access::Read).ok().filter(|place| place.real.is_dir())
    }

    fn add_to(&self, call: &Call, seen: &mut Observation, trail: &mut Trail) {
        // A small model has no tool that lists.
        if let Some(Place { name, real, .. }) = self.directory(call) {
            let (files, count) = list::overview(&self.bounds, &real, LEAD_BYTES);
            let count = count.map_or("many files".into(), |count| counted(count, "file"));
            *seen = Observation::new(format!("{name} is a directory with {count}:\n{files}"));
            return;
        }
        let (mut look, mut totals) = (Look::default(), String::new());
        if !seen.facts.cut && !seen.facts.silent {
            look.found.clone_from(&seen.text);
        }
        let argument = |kind, name| call.args[name].as_str().filter(|_| call.kind == kind);
        let command = argument(ToolKind::Command, "command");
        let is_plain = call.args.as_object().is_some_and(|arguments| arguments.len() == 1);
        let locate = |path| self.bounds.locate(path, Access::Read).ok();
        // Outside the workspace, a command's files may not be ours: it has its own `/tmp`.
        let printed = command.and_then(|it| locate(it.strip_prefix("cat ")?));
        let printed = printed.filter(|place| is_plain && seen.error.is_none() && !place.outside);
        let place = argument(ToolKind::Read, "path").and_then(locate).or(printed);
        if let Some(place) = place.filter(|place| place.real.is_file()) {
            let is_cut = seen.facts.cut;
            // A notebook is read as cells, whose lines are not those of its file.
            if is_plain
                && !notebook::is_named(&place.real)
                && let Ok(content) = content(&place.real)
                && let Some(content) = masked_in_place(content, &self.secrets)
            {
                let words = Vec::from_iter(trail.followed.iter().chain(&*self.task));
                match is_cut.then(|| excerpt(&content, &words)).flatten() {
                    Some(shown) => (seen.text, look.found) = shown,
                    None => totals = counts(&place.name, &content, &words),
                }
            }
            if !is_cut {
                trail.whole.insert(place.name.clone());
                look.read = Some(place.name);
            }
        }
        if let Some(pattern) = argument(ToolKind::Search, "pattern") {
            // Neither its paths nor its notes are part of what a search found.
            let hits =
                Vec::from_iter(look.found.lines().filter(|line| text::of_hit(line) != *line));
            let paths = hits.iter().filter_map(|hit| hit.split(':').next());
            look.paths = Vec::from_iter(paths).join("\n");
            look.found = Vec::from_iter(hits.into_iter().map(text::of_hit)).join("\n");
            look.pattern = pattern.into();
        }
        // A command that fails in silence has most often searched in vain.
        if let Some(command) = command.filter(|_| seen.facts.silent && seen.error.is_some()) {
            let words = command.split(' ').filter(|word| !word.contains(['/', '.'])).skip(1);
            look.pattern = Vec::from_iter(words).join(" ");
        }
        self.lead_on(seen, look, trail);
        // What comes last is what it heeds.
        seen.text += &totals;
    }
}

/// The words of `text`, the weightiest first. An id weighs much, and so does a word on a line that
/// has those that were `asked` for.
fn links(text: &str, asked: &[Word]) -> Vec<(Word, f64)> {
    let fit =
        |line: &str| asked.iter().filter(|word| word.is_in(&terms::folded(line))).count().min(2);
    let best = text.lines().map(fit).max().unwrap_or(0);
    let weighed = text.lines().flat_map(|line| {
        let weight = if best == 0 { 1.0 } else { 0.5 + 0.5 * fit(line) as f64 / best as f64 };
        Word::all_in(line).into_iter().map(move |word| {
            let weight = if word.distinctness() >= 2.0 { weight.max(0.9) } else { weight };
            (word, weight)
        })
    });
    let mut weighed: Vec<_> = weighed.collect();
    weighed.sort_by(|a, b| b.1.total_cmp(&a.1));
    weighed
}

fn quote(Passage { name, is_whole, text, one_of, .. }: &Passage) -> String {
    let what = match one_of {
        Some((word, count)) => format!("has {count} lines with \"{word}\", such as"),
        None if *is_whole => text::RELATED.into(),
        None => "has this line, which may be related".into(),
    };
    fenced(name, &what, text)
}

fn fenced(name: &str, what: &str, text: &str) -> String {
    format!("{}{name} {what}:\n```\n{text}\n```", text::QUOTING)
}

#[async_trait]
impl Middleware for Leads {
    fn name(&self) -> &str {
        "leads"
    }

    async fn after(&self, call: &Call, observation: &mut Observation, run: &RunInfo) {
        let mut trail = lock(&self.trails).get(&run.id).cloned().unwrap_or_default();
        let (has_failed, code) = (observation.error.is_some(), observation.facts.exit_code);
        let is_misused = observation.error == Some(ErrorCode::InvalidArguments);
        trail.has_edited |= call.kind == ToolKind::Edit;
        let leads_on = match call.kind {
            ToolKind::Read => !has_failed || (is_misused && self.directory(call).is_some()),
            ToolKind::Search => !has_failed,
            // After an edit, a command is a test of it.
            ToolKind::Command => code.is_some() && !trail.has_edited,
            _ => false,
        };
        if leads_on {
            let (leads, call, mut seen) = (self.clone(), call.clone(), observation.clone());
            (*observation, trail) = blocking(move || {
                leads.add_to(&call, &mut seen, &mut trail);
                (seen, trail)
            })
            .await;
        }
        lock(&self.trails).insert(run.id.clone(), trail);
    }
}
