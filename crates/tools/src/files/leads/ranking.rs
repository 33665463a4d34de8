//! The passage of a workspace that best fits some words.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use windlass_core::text;
use windlass_runtime::Secrets;

use super::excerpt::{LINE_BYTES, LINES_EACH};
use crate::files::bounds::Bounds;
use crate::files::text_file::TextFile;
use crate::files::walk::Walk;
use crate::files::words::Word;
use crate::memory::terms;
use crate::{disk, lock};

/// For reading the files, and again for ranking them.
const TIME: Duration = Duration::from_secs(1);
const MOST_FILE_BYTES: u64 = 4 << 20;
const MOST_BYTES: usize = 32 << 20;
/// A file up to this size is one passage. In a larger one, each line is.
const WHOLE_BYTES: usize = 800;
/// How many files are looked into, by the words that they have anywhere.
const MOST_OPENED: usize = 12;
/// What a word must be worth to lead on from a result. One that only one file has is worth 1.
pub(super) const LINK: f64 = 0.85;
/// What a file gains when a result names it.
const NAMED: f64 = 1.6;
const MOST_NAMED: usize = 3;

struct File {
    name: String,
    folded_name: String,
    text: String,
    folded: String,
}

/// A word that is sought.
struct Sought {
    word: Word,
    worth: f64,
    /// It is from a result, and not from the task or a search.
    is_link: bool,
    files: Vec<usize>,
}

pub(super) struct Passage {
    pub(super) name: String,
    pub(super) is_whole: bool,
    pub(super) text: String,
    /// Its best word, with the number of the file's lines that have it, if they are many.
    pub(super) one_of: Option<(String, usize)>,
    pub(super) score: f64,
    /// Each word that it has, with its share of the score.
    pub(super) words: Vec<(Word, f64)>,
}

/// The workspace's text files as they are now, and what is sought in them.
pub(super) struct Ranking<'a> {
    files: Vec<File>,
    sought: Vec<Sought>,
    secrets: &'a Secrets,
    deadline: Instant,
}

impl<'a> Ranking<'a> {
    /// Of all files but those that are `known`.
    pub(super) fn new(bounds: &Bounds, secrets: &'a Secrets, known: &HashSet<String>) -> Self {
        let (files, bytes) = (&Mutex::new(Vec::new()), &AtomicUsize::new(0));
        let walked = Walk::outside_call(bounds, &bounds.root, TIME).run(|| {
            |entry| {
                // A link may lead to what is private, and reading a pipe empties it.
                let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                let name = bounds.name(entry.path());
                let is_wanted = !Secrets::is_env_file(entry.path()) && !known.contains(&name);
                if is_file && is_wanted && bytes.load(Relaxed) < MOST_BYTES {
                    let text = content(entry.path())?;
                    bytes.fetch_add(text.len(), Relaxed);
                    let (folded_name, folded) = (terms::folded(&name), terms::folded(&text));
                    lock(files).push(File { name, folded_name, text, folded });
                }
                Ok(())
            }
        });
        let mut files = std::mem::take(&mut *lock(files));
        files.retain(|_| walked.as_ref().is_ok_and(|walked| !walked.ignored_too));
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Self { files, sought: Vec::new(), secrets, deadline: Instant::now() + TIME }
    }

    /// Adds `word`, unless it is sought already. It is worth more the fewer files have it.
    pub(super) fn seek(&mut self, word: &Word, weight: f64, is_link: bool) {
        if self.sought.iter().any(|old| old.word.key == word.key) || Instant::now() > self.deadline
        {
            return;
        }
        let has = |file: &File| word.is_in(&file.folded_name) || word.is_in(&file.folded);
        let files: Vec<_> = (0..self.files.len()).filter(|&at| has(&self.files[at])).collect();
        // Among a handful of files, a word that two have is still rare.
        let total = self.files.len().max(30);
        let rarity = terms::rarity(files.len(), total) / terms::rarity(1, total);
        let worth = weight * rarity * word.distinctness();
        self.sought.push(Sought { word: word.clone(), worth, is_link, files });
    }

    /// Makes the words that led to `passage` count for less, so that the next is about another thing.
    pub(super) fn spend(&mut self, passage: &Passage) {
        let mut has_link = false;
        for (word, _) in &passage.words {
            let sought = self.sought.iter_mut().find(|sought| sought.word.key == word.key);
            if let Some(sought) = sought.filter(|sought| !(sought.is_link && has_link)) {
                has_link |= sought.is_link;
                sought.worth /= 2.0;
            }
        }
    }

    /// The files that `text` names: by their path, or else by a last part that few have. A text
    /// that names many is only a list, and points to none.
    pub(super) fn named_in(&self, text: &str) -> Vec<String> {
        let is_inside = |c: char| c.is_alphanumeric() || "._-/".contains(c);
        let paths = text.split(|c| !is_inside(c)).map(|path| path.trim_end_matches('.'));
        let mut named = Vec::new();
        for path in paths.filter(|path| !path.is_empty()).map(Path::new).collect::<HashSet<_>>() {
            let is_it = |file: &&File| {
                path.ends_with(&file.name)
                    || (path.extension().is_some() && Path::new(&file.name).ends_with(path))
            };
            named.extend(self.files.iter().filter(is_it).map(|file| file.name.clone()));
        }
        if named.len() > MOST_NAMED { Vec::new() } else { named }
    }

    /// If the file `name`, which has `text`, is one of several in its folder with the same keys: the
    /// only file that names just one of them, and that one, unless it is `name`. Each is small, and
    /// comes with its text.
    pub(super) fn chosen_among_likes(
        &self,
        name: &str,
        text: &str,
    ) -> Option<[(String, String); 2]> {
        fn keys(text: &str) -> HashSet<&str> {
            text.lines().filter_map(|line| Some(line.split_once(['=', ':'])?.0.trim())).collect()
        }
        let (own, folder) = (keys(text), Path::new(name).parent());
        let (likes, others): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| {
            Path::new(&file.name).parent() == folder
                && 2 * keys(&file.text).intersection(&own).count() > own.len()
        });
        if likes.len() > MOST_OPENED {
            return None;
        }
        let is_small = |file: &&File| file.text.len() <= WHOLE_BYTES;
        let mut choices = others.into_iter().filter(is_small).filter_map(|file| {
            let words = file.text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
            let names = |name| words.clone().any(|word| word == stem(name));
            let mut named = likes.iter().filter(|like| names(&like.name));
            let only = named.next().copied().filter(is_small)?;
            (named.next().is_none() && !file.text.contains(stem(name))).then_some([file, only])
        });
        let only = choices.next().filter(|_| choices.next().is_none())?;
        Some(only.map(|file| {
            let mut text = file.text.trim().to_owned();
            self.secrets.mask(&mut text);
            (file.name.clone(), text)
        }))
    }

    /// The first line of a file that `text` points to, as in `a.py:4` or `"a.py", line 4`, and
    /// does not show; with the file's name and the line's number.
    pub(super) fn pointed_to(&self, text: &str) -> Option<(&str, usize, String)> {
        self.files.iter().find_map(|file| {
            let mut mentions = text.match_indices(&file.name).filter(|(at, _)| {
                !text[..*at].ends_with(|c: char| c.is_alphanumeric() || "._-".contains(c))
            });
            let number = mentions.find_map(|(at, name)| {
                let rest = &text[at + name.len()..];
                let spelt = rest.trim_start_matches(['"', '\'', ',', ' ']).strip_prefix("line ");
                let digits = rest.strip_prefix(':').or(spelt)?;
                digits.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
            })?;
            let masked = masked_in_place(file.text.clone(), self.secrets)?;
            let line = masked.lines().nth(number.checked_sub(1)?)?;
            (!text.contains(line.trim()))
                .then(|| (&*file.name, number, text::ends(line, LINE_BYTES)))
        })
    }

    /// The best passage of each of the likeliest files, best first. It has lines that `is_new`. A
    /// file that has been `named` counts for more.
    pub(super) fn best(
        &self,
        named: &[String],
        is_new: impl Fn(&str, &str) -> bool,
    ) -> Vec<Passage> {
        let bonus = |file: &File| if named.contains(&file.name) { NAMED } else { 0.0 };
        let mut scores: Vec<_> =
            self.files.iter().map(|file| (bonus(file), Vec::new(), file)).collect();
        for sought in &self.sought {
            for &at in &sought.files {
                let (score, words, file) = &mut scores[at];
                // A long file has many words by chance.
                let is_sure = file.text.len() <= WHOLE_BYTES || sought.word.is_name;
                *score += if is_sure { sought.worth } else { sought.worth / 2.0 };
                words.push(sought);
            }
        }
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        let likely = scores.iter().take(MOST_OPENED).take_while(|_| Instant::now() < self.deadline);
        let mut best: Vec<_> = likely
            .filter_map(|(_, words, file)| self.passage(file, words, bonus(file), &is_new))
            .collect();
        best.sort_by(|a, b| b.score.total_cmp(&a.score));
        best
    }

    fn passage(
        &self,
        file: &File,
        words: &[&Sought],
        bonus: f64,
        is_new: impl Fn(&str, &str) -> bool,
    ) -> Option<Passage> {
        let mut masked = file.text.clone();
        self.secrets.mask(&mut masked);
        let (folded, is_whole) = (terms::folded(&masked), masked.len() <= WHOLE_BYTES);
        let units: Vec<_> = match is_whole {
            true => vec![(masked.trim(), folded.as_str())],
            false => masked.lines().zip(folded.lines()).collect(),
        };
        let counted = words.iter().map(|sought| {
            let count = units.iter().filter(|(_, folded)| sought.word.is_in(folded)).count();
            (*sought, count, sought.word.is_in(&file.folded_name))
        });
        let counted: Vec<_> = counted.collect();
        let scored = units.iter().filter_map(|(text, folded)| {
            let shares = counted.iter().map(|&(sought, count, is_in_name)| {
                let in_text = match (sought.word.is_in(folded), sought.word.distinctness() >= 2.0) {
                    (false, _) => 0.0,
                    (true, true) => 0.8 + 0.2 / count as f64,
                    (true, false) if text.len() > WHOLE_BYTES / 3 => 0.8 / count as f64,
                    (true, false) => 1.0 / count as f64,
                };
                let in_name = if is_whole { 1.3 } else { 0.5 } * f64::from(is_in_name);
                (sought, sought.worth * (in_text + in_name), count * usize::from(in_text > 0.0))
            });
            let mut shares: Vec<_> = shares.filter(|(_, share, _)| *share > 0.0).collect();
            shares.sort_by(|a, b| b.1.total_cmp(&a.1));
            // A result has many words, and some are bound to be in any file, so only one counts.
            let link = shares.iter().find(|(sought, ..)| sought.is_link).map(|it| it.1);
            let linked = link.filter(|link| *link >= LINK).unwrap_or(0.0);
            let own: f64 =
                shares.iter().filter(|(sought, ..)| !sought.is_link).map(|it| it.1).sum();
            let has_word = is_whole || shares.iter().any(|(.., count)| *count > 0);
            has_word.then_some((linked + own + if is_whole { bonus } else { 0.0 }, text, shares))
        });
        let (score, text, shares) = scored.reduce(|a, b| if b.0 > a.0 { b } else { a })?;
        let most_telling = shares.iter().find(|(.., count)| *count > 0);
        let text: String = if is_whole { (*text).into() } else { text::ends(text, LINE_BYTES) };
        text.lines().any(|line| !line.trim().is_empty() && is_new(&file.name, line)).then(|| {
            Passage {
                name: file.name.clone(),
                is_whole,
                one_of: most_telling
                    .filter(|(.., count)| *count > LINES_EACH)
                    .map(|(sought, _, count)| (sought.word.sought().into(), *count)),
                score,
                words: shares
                    .iter()
                    .map(|(sought, share, _)| (sought.word.clone(), *share))
                    .collect(),
                text: text.clone(),
            }
        })
    }
}

/// The text of a regular file that is neither binary nor large.
pub(super) fn content(path: &Path) -> io::Result<String> {
    let (file, mut text) = (disk::open_regular(path)?, String::new());
    let is_small = file.metadata()?.len() <= MOST_FILE_BYTES;
    let reader = TextFile::new(file, None, &|| false)?.filter(|_| is_small);
    reader.ok_or(io::ErrorKind::InvalidData)?.read_to_string(&mut text)?;
    Ok(text)
}

/// `text` without its secrets, unless one of several lines would move those after it.
pub(super) fn masked_in_place(mut text: String, secrets: &Secrets) -> Option<String> {
    let lines = text.lines().count();
    secrets.mask(&mut text);
    (text.lines().count() == lines).then_some(text)
}

/// The name of the file at `path`, without its extension.
pub(super) fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(path)
}
