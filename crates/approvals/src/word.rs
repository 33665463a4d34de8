//! A word of a command, as the program will see it after the shell has removed the quotes.

use tree_sitter::Node;

use crate::syntax::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Word {
    /// Expansions stay as they were written.
    pub(crate) text: String,
    /// Where in `text` the first expansion starts. From there on it could be anything.
    pub(crate) open_at: Option<usize>,
    /// Whether the shell may replace it by the names of files.
    pub(crate) globs: bool,
    /// Where the first bare `{` is, and whether a `,` or `..` has followed it.
    brace: Option<(usize, bool)>,
}

impl Word {
    pub(crate) fn plain(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// A word that only shows when the command runs.
    pub(crate) fn unknown() -> Self {
        Self { text: "$?".into(), open_at: Some(0), ..Self::default() }
    }

    pub(crate) fn is_literal(&self) -> bool {
        self.open_at.is_none() && !self.globs
    }

    pub(crate) fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// Whether this is the option `--long`, perhaps abbreviated, or has `short` among its letters.
    pub(crate) fn is(&self, short: &str, long: &str) -> bool {
        match self.text.strip_prefix("--") {
            Some(name) => {
                let name = name.split('=').next().unwrap_or(name);
                !name.is_empty() && long.starts_with(name)
            }
            None => self.is_option() && self.text[1..].contains(|c| short.contains(c)),
        }
    }

    /// Adds the text of `node`.
    pub(crate) fn push(&mut self, node: Node<'_>, source: &str) {
        let raw = text(node, source);
        let inner = |skip: usize| raw.get(skip..raw.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "command_name" | "concatenation" => {
                node.children(&mut node.walk()).for_each(|part| self.push(part, source));
            }
            "word" | "number" | "==" | "=~" if !raw.contains(['$', '`']) || raw.contains('\\') => {
                self.push_bare(raw);
            }
            "raw_string" => self.text += inner(1),
            "ansi_c_string" if !raw.contains('\\') => self.text += inner(2),
            "string" => {
                let mut from = node.start_byte() + 1;
                for part in node.named_children(&mut node.walk()) {
                    if part.kind() != "string_content" {
                        self.push_quoted(source.get(from..part.start_byte()).unwrap_or_default());
                        self.push(part, source);
                        from = part.end_byte();
                    }
                }
                self.push_quoted(source.get(from..node.end_byte() - 1).unwrap_or_default());
            }
            _ => {
                self.open_at.get_or_insert(self.text.len());
                self.text += raw;
            }
        }
    }

    fn push_bare(&mut self, raw: &str) {
        let mut chars = raw.chars();
        while let Some(c) = chars.next() {
            // `{a,b}` and `{a..c}` make several words, while `{}.bak` is only itself.
            match (c, &mut self.brace) {
                ('{', None) => self.brace = Some((self.text.len(), false)),
                (',', Some((_, is_list))) => *is_list = true,
                ('.', Some((_, is_list))) => *is_list |= self.text.ends_with('.'),
                ('}', Some((at, true))) => {
                    self.open_at = Some(self.open_at.unwrap_or(*at).min(*at))
                }
                _ => {}
            }
            self.globs |= matches!(c, '*' | '?' | '[');
            self.text.extend(if c == '\\' { chars.next().filter(|c| *c != '\n') } else { Some(c) });
        }
    }

    fn push_quoted(&mut self, raw: &str) {
        let mut chars = raw.chars().peekable();
        while let Some(c) = chars.next() {
            match chars.next_if(|next| c == '\\' && matches!(next, '$' | '`' | '"' | '\\' | '\n')) {
                Some('\n') => {}
                escaped => self.text.push(escaped.unwrap_or(c)),
            }
        }
    }
}
