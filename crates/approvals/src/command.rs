//! A simple command: a program, its arguments and what reaches it.

use std::path::Path;
use std::rc::Rc;

use crate::word::Word;

/// What a command is given through a pipe or a substitution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum InputSource {
    #[default]
    Nothing,
    Output,
    Download,
}

/// A program and its arguments.
#[derive(Debug, Default)]
pub(crate) struct Command {
    pub(crate) words: Vec<Word>,
    /// The text of its here-document or here-string.
    pub(crate) input: Option<Rc<str>>,
    pub(crate) feed: InputSource,
    /// Where the `cd`s before it lead from the workspace, if that can be told.
    pub(crate) dir: Option<Rc<Path>>,
}

impl Command {
    /// The program's name, without its directory.
    pub(crate) fn program(&self) -> &str {
        self.words.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
    }

    pub(crate) fn args(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    pub(crate) fn has(&self, short: &str, long: &str) -> bool {
        self.args().iter().take_while(|word| word.text != "--").any(|word| word.is(short, long))
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = &Word> {
        self.args().iter().filter(|word| !word.is_option())
    }

    /// A wrapper such as `sudo` may come first, so the first few words all count.
    pub(crate) fn downloads(&self) -> bool {
        let names = |word: &Word, program| {
            word.text.strip_suffix(program).is_some_and(|dir| dir.is_empty() || dir.ends_with('/'))
        };
        self.words.iter().take(3).any(|word| names(word, "curl") || names(word, "wget"))
    }

    /// Another command in the same place, with the same input.
    pub(crate) fn running(&self, words: Vec<Word>) -> Self {
        Self { words, input: self.input.clone(), feed: self.feed, dir: self.dir.clone() }
    }
}
