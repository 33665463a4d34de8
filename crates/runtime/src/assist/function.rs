//! The functions in a file's text, found by a keyword and by indentation.

use super::indent::margin;

const KEYWORDS: [&str; 4] = ["def", "fn", "func", "function"];
const QUOTES: [&str; 2] = ["\"\"\"", "'''"];

/// From its head to its last indented line.
#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    /// Its head, up to the parameters.
    pub(super) name: &'a str,
    pub(super) text: &'a str,
}

/// Each function whose end is plain to see.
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
    let is_deeper = |line: &str| margin(line).len() > margin(head).len();
    // A head of several lines closes at its own margin.
    let is_inside =
        |line: &&str| line.trim().is_empty() || line.trim().starts_with(')') || is_deeper(line);
    let body: usize = is_head.then(|| lines.take_while(is_inside).map(str::len).sum())?;
    let (text, rest) = text.split_at(head.len() + body);
    // A comment or a string at the margin does not end it.
    let is_code = |line: &&str| line.trim().starts_with(|c| c != '#' && c != '/');
    let goes_on = rest.lines().find(is_code).is_some_and(is_deeper)
        || QUOTES.iter().any(|quotes| text.matches(quotes).count() % 2 == 1);
    (!goes_on).then(|| Function { name, text: text.trim_end() })
}

impl<'a> Function<'a> {
    /// Where `words` first have its name. An everyday word counts only beside that of its file.
    pub(super) fn named_in(self, words: &str, path: &str) -> Option<usize> {
        let is_inside = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '/';
        let name = self.name.rsplit(' ').next()?;
        let is_special = name.contains(|c: char| c == '_' || c.is_uppercase());
        words.match_indices(name).map(|(at, _)| at).find(|&at| {
            let after = &words[at + name.len()..];
            !words[..at].ends_with(is_inside)
                && !after.strip_prefix('.').unwrap_or(after).starts_with(is_inside)
                && (is_special || after.starts_with(['`', '(']) || words.contains(path))
        })
    }

    /// Its text as it would stand in place of `old`: at that margin, and with that docstring if it
    /// has none. There is none if it is a sketch, or would not fit the lines around it.
    pub(super) fn in_place_of(self, old: Function) -> Option<String> {
        let moved = self.text.lines().map(|line| match line.strip_prefix(margin(self.text)) {
            Some(rest) if !rest.is_empty() => format!("{}{rest}", margin(old.text)),
            _ => line.to_owned(),
        });
        let text = Vec::from_iter(moved).join("\n");
        let new = Function { text: &text, ..self };
        let (head, body) = new.parts()?;
        let open = |text: &str| text.matches('{').count().checked_sub(text.matches('}').count());
        let is_sketch = body.lines().any(|line| {
            line.trim_start_matches([' ', '\t', '#', '/']).starts_with("...")
                && !old.text.contains(line.trim())
        });
        let fits = margin(body) == margin(old.parts()?.1) && open(&text) == open(old.text);
        let docstring = old.docstring().filter(|_| new.docstring().is_none());
        let docstring = docstring.map(|it| format!("{it}\n")).unwrap_or_default();
        (fits && !is_sketch).then(|| format!("{head}{docstring}{body}"))
    }

    /// Its head and its body, if it has both.
    fn parts(self) -> Option<(&'a str, &'a str)> {
        let mut end = 0;
        self.text.split_inclusive('\n').find(|line| {
            end += line.len();
            line.split('#').next().is_some_and(|code| code.trim_end().ends_with([':', '{']))
        })?;
        let (head, body) = self.text.split_at(end);
        (!body.is_empty()).then(|| (head, body.trim_start_matches('\n')))
    }

    fn docstring(self) -> Option<&'a str> {
        let (_, body) = self.parts()?;
        let start = body.trim_start().trim_start_matches(['r', 'u']);
        let quotes = QUOTES.into_iter().find(|it| start.starts_with(it))?;
        let (end, _) = body.match_indices(quotes).nth(1)?;
        Some(&body[..end + quotes.len()])
    }
}
