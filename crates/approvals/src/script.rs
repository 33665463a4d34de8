//! A shell command, parsed into the simple commands that it would run.

use std::path::PathBuf;

use tree_sitter::{Node, Parser};

use crate::syntax;
use crate::word::Word;

/// Deeper than any real command, and shallow enough for any stack.
const DEEPEST: usize = 150;
/// A longer text is not parsed, which bounds the time that a decision takes.
const LONGEST: usize = 1 << 20;

/// Whether `word` is among the space-separated words of `list`.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// A program and its arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub(crate) words: Vec<Word>,
    /// The text of its here-document or here-string.
    pub(crate) input: Option<String>,
    /// The programs whose output reaches it, through a pipe or a substitution.
    pub(crate) fed_by: Vec<String>,
    /// Where the `cd`s before it lead from the workspace, if that can be told.
    pub(crate) dir: Option<PathBuf>,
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
}

pub(crate) struct Script {
    pub(crate) commands: Vec<Command>,
    /// Whether running `commands` is all that it does: it sets no variable and writes no file.
    pub(crate) is_plain: bool,
    /// Whether bash is sure to read it as the parser did.
    pub(crate) is_understood: bool,
}

impl Script {
    /// Parses `source`, which starts in `dir`.
    pub(crate) fn parse(source: &str, dir: Option<PathBuf>) -> Self {
        let script = Self { commands: vec![], is_plain: true, is_understood: true };
        let mut reader = Reader { source, script, dir: dir.clone(), piped: vec![], depth: 0 };
        let mut parser = Parser::new();
        let is_ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        // The parser loses the dash in `python3 - <<END`. Words are taken from `source` by their
        // place, so another character can stand in for it.
        let parse = || parser.parse(source.replace(" - <<", " x <<").replace(" -<<", " x<<"), None);
        match (is_ready && source.len() <= LONGEST).then(parse).flatten() {
            Some(tree) => {
                let root = tree.root_node();
                let end = root.children(&mut root.walk()).last().map_or(0, |last| last.end_byte());
                let ends = [source.get(..root.start_byte()), source.get(end..)];
                reader.doubt_if(
                    root.has_error() || !ends.into_iter().flatten().all(syntax::is_blank),
                );
                reader.read(root);
            }
            None => reader.doubt_if(true),
        }
        let mut script = reader.script;
        if !script.is_understood {
            script.is_plain = false;
            script.commands.extend(guess(source, dir));
        }
        script
    }
}

/// A rough reading of text that the parser may have got wrong. It only ever adds objections.
fn guess(source: &str, dir: Option<PathBuf>) -> Vec<Command> {
    let bare = source.replace("\\\n", "").replace(['\\', '"', '\''], "");
    let command = |part: &str| {
        let words = part.split_whitespace().skip_while(|word| {
            listed("if then else elif do while until { !", word) || word.contains('=')
        });
        Command { words: words.map(Word::plain).collect(), dir: dir.clone(), ..Command::default() }
    };
    let parts = bare.split([';', '&', '|', '\n', '(', ')', '`']);
    parts.map(command).filter(|command| !command.words.is_empty()).collect()
}

struct Reader<'a> {
    source: &'a str,
    script: Script,
    dir: Option<PathBuf>,
    /// The programs earlier in the pipeline that is being read.
    piped: Vec<String>,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn doubt_if(&mut self, doubt: bool) {
        self.script.is_understood &= !doubt;
    }

    fn programs_since(&self, first: usize) -> Vec<String> {
        // A wrapper such as `sudo` may come first, so the first few words all count.
        let commands = self.script.commands[first..].iter().take(32);
        let words = commands.flat_map(|command| command.words.iter().take(3));
        words.filter_map(|word| word.text.rsplit('/').next()).map(str::to_owned).collect()
    }

    /// Reads a node, and returns the place of the simple command that it ends with.
    fn read(&mut self, node: Node<'_>) -> Option<usize> {
        self.script.is_plain &= syntax::is_plain(node, self.source);
        self.doubt_if(syntax::is_doubtful(node, self.source));
        if self.depth >= DEEPEST {
            self.doubt_if(true);
            return None;
        }
        self.depth += 1;
        let (kind, first) = (node.kind(), self.script.commands.len());
        let (dir, piped) = (self.dir.clone(), self.piped.len());
        let mut last = (kind == "command").then(|| {
            let (fed_by, dir) = (self.piped.clone(), dir.clone());
            self.script.commands.push(Command { fed_by, dir, ..Command::default() });
            first
        });
        for child in node.named_children(&mut node.walk()) {
            let inner = self.script.commands.len();
            let ended = self.read(child);
            match (kind, last) {
                ("command" | "redirected_statement", Some(place)) => {
                    self.attach(place, child, inner)
                }
                ("heredoc_redirect", _) => {}
                _ => last = ended,
            }
            if kind == "pipeline" {
                self.piped.truncate(piped);
                self.piped.extend(self.programs_since(first));
            }
        }
        self.piped.truncate(piped);
        self.depth -= 1;
        match kind {
            "command" => self.follow_cd(first),
            "subshell" | "command_substitution" | "process_substitution" => self.dir = dir,
            _ => {}
        }
        last.filter(|_| listed("command list pipeline negated_command redirected_statement", kind))
    }

    /// Gives a command one of its parts, in which the commands from `inner` on were found.
    fn attach(&mut self, place: usize, part: Node<'_>, inner: usize) {
        let (source, fed_by) = (self.source, self.programs_since(inner));
        let mut cursor = part.walk();
        let children: Vec<Node<'_>> = part.named_children(&mut cursor).collect();
        let words: Vec<Node<'_>> = match part.kind() {
            "variable_assignment" | "comment" | "subshell" => vec![],
            // The parser takes the arguments that follow a redirection for part of it.
            "file_redirect" => {
                let skip = usize::from(!self.text(part).contains("&-"));
                part.children_by_field_name("destination", &mut cursor).skip(skip).collect()
            }
            "heredoc_redirect" => {
                let body = children.iter().find(|child| child.kind() == "heredoc_body");
                self.script.commands[place].input = body.map(|body| self.text(*body).to_owned());
                for redirect in children.iter().filter(|child| child.kind() == "file_redirect") {
                    self.attach(place, *redirect, self.script.commands.len());
                }
                part.children_by_field_name("argument", &mut cursor).collect()
            }
            "herestring_redirect" => {
                let mut word = Word::default();
                children.last().into_iter().for_each(|text| word.push(*text, source));
                self.script.commands[place].input = Some(word.text);
                vec![]
            }
            _ => vec![part],
        };
        let command = &mut self.script.commands[place];
        command.fed_by.extend(fed_by);
        for node in words {
            // The parser may split a word in two, as in `a"b"\c`.
            let before = source.get(..node.start_byte()).unwrap_or_default();
            if command.words.is_empty() || before.ends_with([' ', '\t', '\n']) {
                command.words.push(Word::default());
            }
            command.words.last_mut().into_iter().for_each(|word| word.push(node, source));
        }
    }

    fn follow_cd(&mut self, place: usize) {
        let command = &self.script.commands[place];
        match (command.program(), command.operands().next()) {
            ("cd" | "pushd", Some(to)) if to.text != "-" => {
                self.dir = crate::paths::from(self.dir.as_deref(), to);
            }
            ("cd", None) => self.dir = std::env::home_dir(),
            ("cd" | "pushd" | "popd", _) => self.dir = None,
            _ => {}
        }
    }
}
