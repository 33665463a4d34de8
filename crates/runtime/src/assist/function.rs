//! The functions in a file's text, found by a keyword and by indentation.

use super::indent::margin;

const KEYWORDS: [&str; 4] = ["def", "fn", "func", "function"];

/// From its head to its last indented line.
#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    /// Its head, up to the parameters.
    pub(super) name: &'a str,
    pub(super) text: &'a str,
}

/// Each function comes before those inside it.
pub(super) fn all_in(text: &str) -> impl Iterator<Item = Function<'_>> {
    let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.filter_map(|at| starting(&text[at..]))
}

fn starting(text: &str) -> Option<Function<'_>> {
    let mut lines = text.split_inclusive('\n');
    let head = lines.next()?;
    let name = head.split_once('(')?.0.trim();
    let is_head = name.starts_with(char::is_alphabetic)
        && name.rsplit(' ').nth(1).is_some_and(|word| KEYWORDS.contains(&word));
    let is_inside = |line: &&str| {
        let rest = line.trim();
        // A head of several lines closes at its own margin.
        rest.is_empty() || rest.starts_with(')') || margin(line).len() > margin(head).len()
    };
    let body: usize = is_head.then(|| lines.take_while(is_inside).map(str::len).sum())?;
    Some(Function { name, text: text[..head.len() + body].trim_end() })
}

impl Function<'_> {
    /// Where `words` first have its name.
    pub(super) fn named_in(&self, words: &str) -> Option<usize> {
        let is_inside = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let name = self.name.rsplit(' ').next()?;
        let mut places = words.match_indices(name).map(|(at, _)| at);
        places.find(|&at| {
            !words[..at].ends_with(is_inside) && !words[at + name.len()..].starts_with(is_inside)
        })
    }

    /// Its text as it would stand in place of `old`: at that margin, and with that docstring if it
    /// has left its own out.
    pub(super) fn in_place_of(self, old: Function) -> String {
        let moved = self.text.lines().map(|line| match line.strip_prefix(margin(self.text)) {
            Some(rest) if !rest.is_empty() => format!("{}{rest}", margin(old.text)),
            _ => line.to_owned(),
        });
        let text = Vec::from_iter(moved).join("\n");
        match old.docstring().filter(|_| self.docstring().is_none()) {
            Some(docstring) => text.replacen(":\n", &format!(":\n{docstring}\n"), 1),
            None => text,
        }
    }

    fn docstring(&self) -> Option<&str> {
        let (_, body) = self.text.split_once(":\n")?;
        let quotes = ["\"\"\"", "'''"].into_iter().find(|it| body.trim_start().starts_with(it))?;
        let (end, _) = body.match_indices(quotes).nth(1)?;
        Some(&body[..end + quotes.len()])
    }
}
