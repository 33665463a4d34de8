//! A long file, shown by the lines that have given words.

use windlass_core::text;

use crate::counted;
use crate::files::words::Word;
use crate::memory::terms;

const HEAD_LINES: usize = 5;
const MOST_LOOKED_UP: usize = 3;
pub(super) const LINES_EACH: usize = 3;
pub(super) const LINE_BYTES: usize = 200;

/// The start of `content`, and the lines with the rarest of `words`; and those lines alone.
pub(super) fn excerpt<'a>(
    content: &str,
    words: impl Iterator<Item = &'a Word>,
) -> Option<(String, String)> {
    let folded = terms::folded(content);
    let (lines, mut found) = (Vec::from_iter(content.lines()), Vec::<(&Word, Vec<usize>)>::new());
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
    let (mut text, mut rare) = (head.iter().copied().map(line).collect::<String>(), String::new());
    text += &format!(
        "[Lines 1-{HEAD_LINES} of {}. Continue at offset {}.]\n",
        lines.len(),
        HEAD_LINES + 1
    );
    for (word, having) in found.iter().take(MOST_LOOKED_UP) {
        let (count, first) = (counted(having.len(), "line"), having[0] + 1);
        let is_inside = |line: &&str| line.contains(&word.key) && !word.is_in(line);
        let inside = if word.is_name { 0 } else { folded.lines().filter(is_inside).count() };
        let word = word.sought();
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
