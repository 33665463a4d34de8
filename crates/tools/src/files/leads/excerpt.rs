//! A long file, shown by the lines that have given words and by those that are unlike the rest.

use std::collections::{HashMap, HashSet};

use windlass_core::text;

use crate::counted;
use crate::files::words::Word;
use crate::memory::terms;

const HEAD_LINES: usize = 5;
const MOST_LOOKED_UP: usize = 3;
const MOST_ODD_LINES: usize = 3;
/// In a file of fewer lines, the model is left to count.
const COUNTED_FROM: usize = 30;
pub(super) const LINES_EACH: usize = 3;
pub(super) const LINE_BYTES: usize = 200;

/// The lines that have some words.
struct Having {
    /// The words, quoted.
    words: String,
    lines: Vec<usize>,
    /// How many other lines have the word inside a longer one.
    inside: usize,
}

impl Having {
    /// For the rarest of `words` that are in fewer than `most` lines, and then for two together.
    fn all(folded: &str, words: &[&Word], most: usize) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for word in words {
            let having = folded.lines().enumerate().filter(|(_, line)| word.is_in(line));
            let lines: Vec<usize> = having.map(|(at, _)| at).collect();
            if (1..most).contains(&lines.len()) && !all.iter().any(|known| known.lines == lines) {
                let is_inside = |line: &&str| line.contains(&word.key) && !word.is_in(line);
                let inside =
                    if word.is_name { 0 } else { folded.lines().filter(is_inside).count() };
                all.push(Self { words: format!("\"{}\"", word.sought()), lines, inside });
            }
        }
        all.sort_by_key(|it| it.lines.len());
        all.truncate(MOST_LOOKED_UP);
        if let [.., one, other] = &all[..] {
            let mut lines = one.lines.clone();
            lines.retain(|at| other.lines.binary_search(at).is_ok());
            let words = format!("both {} and {}", one.words, other.words);
            if one.lines.len() > LINES_EACH && !lines.is_empty() {
                all.retain(|it| it.lines != lines);
                all.push(Self { words, lines, inside: 0 });
            }
        }
        all
    }

    fn total(&self, file: &str) -> String {
        format!("[{file} has {} with {}.]\n", counted(self.lines.len(), "line"), self.words)
    }

    fn left_out(&self) -> String {
        let others = counted(self.inside, "line");
        match self.inside {
            0 => String::new(),
            _ => format!("[Not counted: {others} with {} inside a word.]\n", self.words),
        }
    }
}

/// Notes on how many lines of `content` have each of `words`, if they are too many to count by eye.
pub(super) fn counts(name: &str, content: &str, words: &[&Word]) -> String {
    let (folded, length) = (terms::folded(content), content.lines().count());
    let all = Having::all(&folded, words, length);
    let many = all.iter().filter(|it| length >= COUNTED_FROM && it.lines.len() > LINES_EACH);
    let notes: String = many.map(|it| it.total(name) + &it.left_out()).collect();
    if notes.is_empty() { notes } else { format!("\n{notes}") }
}

/// The lines with words that hardly any other has, if they are few: in a log, what went wrong.
fn odd_lines(folded: &str) -> Vec<usize> {
    let is_word = |word: &&str| word.chars().count() > 2 && word.chars().all(char::is_alphabetic);
    let words =
        folded.lines().map(|line| line.split(|c: char| !c.is_alphanumeric()).filter(is_word));
    let words: Vec<HashSet<&str>> = words.map(Iterator::collect).collect();
    let mut uses = HashMap::<&str, usize>::new();
    words.iter().flatten().for_each(|word| *uses.entry(word).or_default() += 1);
    let oddness = |at: &usize| words[*at].iter().filter(|word| uses[*word] <= 2).count();
    let mut odd = Vec::from_iter((HEAD_LINES..words.len()).filter(|at| oddness(at) > 1));
    let most = if odd.len() > words.len() / 20 { 0 } else { MOST_ODD_LINES };
    odd.sort_by_key(|at| std::cmp::Reverse(oddness(at)));
    odd.truncate(most);
    odd.sort_unstable();
    odd
}

/// The start of `content`, its odd lines and those with the rarest of `words`; and those lines alone.
pub(super) fn excerpt(content: &str, words: &[&Word]) -> Option<(String, String)> {
    let (folded, lines) = (terms::folded(content), Vec::from_iter(content.lines()));
    let (found, mut odd) = (Having::all(&folded, words, lines.len() / 3), odd_lines(&folded));
    let head = lines.get(..HEAD_LINES).filter(|_| !found.is_empty() || !odd.is_empty())?;
    let line = |line: &str| text::ends(line, LINE_BYTES) + "\n";
    let quote = |numbers: &[usize]| numbers.iter().map(|&at| line(lines[at])).collect::<String>();
    let mut text: String = head.iter().copied().map(line).collect();
    text += &format!(
        "[Lines 1-{HEAD_LINES} of {}. Continue at offset {}.]\n",
        lines.len(),
        HEAD_LINES + 1
    );
    odd.retain(|at| !found.iter().any(|it| it.lines.len() <= LINES_EACH && it.lines.contains(at)));
    let mut rare = quote(&odd);
    if let Some(first) = odd.first() {
        text += &format!("[Unlike the other lines, from line {} on:]\n{rare}", first + 1);
    }
    // The first line may name the columns, and is no row to be counted.
    for having in found.iter().filter(|it| it.lines != [0]) {
        let (words, count) = (&having.words, counted(having.lines.len(), "line"));
        let first = having.lines[0] + 1;
        if having.lines.len() <= LINES_EACH {
            let shown = quote(&having.lines);
            text += &format!(
                "[The whole file has {count} with {words}, from line {first} on:]\n{shown}"
            );
            rare += &shown;
        } else {
            // Shown several, a small model counts those.
            let sample = quote(&having.lines[..1]);
            text += &format!(
                "[The first with {words} is line {first}:]\n{sample}{}",
                having.total("The whole file")
            );
        }
        text += &having.left_out();
    }
    Some((text, rare))
}
