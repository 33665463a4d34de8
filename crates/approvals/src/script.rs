//! A shell command, parsed into the simple commands that it would run.

use std::ops::ControlFlow;
use std::path::Path;
use std::rc::Rc;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use crate::budget::ParseBudget;
use crate::command::{Command, InputSource};
use crate::list::listed;
use crate::syntax::{self, text};
use crate::word::Word;

/// Deeper than any real command, and shallow enough for any stack.
const DEEPEST: usize = 150;
/// The parser is handed the text in pieces, so that each look at it can be counted.
const PIECE_BYTES: usize = 256;
/// The work of the hundred steps between two of the parser's reports.
const REPORT_BYTES: usize = 6400;

pub(crate) struct Script {
    pub(crate) commands: Vec<Command>,
    /// Whether running `commands` is all that it does: it sets no variable and writes no file.
    pub(crate) is_plain: bool,
    /// Whether bash is sure to read it as the parser did.
    pub(crate) is_understood: bool,
}

impl Script {
    /// Parses `source`, which starts in `dir`.
    pub(crate) fn parse(source: &str, dir: Option<Rc<Path>>, budget: &ParseBudget) -> Self {
        let script = Self { commands: vec![], is_plain: true, is_understood: true };
        let (piped, last_download, depth) = Default::default();
        let mut reader =
            Reader { source, budget, script, dir: dir.clone(), piped, last_download, depth };
        match tree(source, budget) {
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
            script.commands.extend(guess(source, dir, budget));
        }
        script
    }
}

fn tree(source: &str, budget: &ParseBudget) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let bytes = syntax::for_parser(source);
    let mut read = |at: usize, _| {
        let piece = bytes.get(at..bytes.len().min(at + PIECE_BYTES)).unwrap_or_default();
        if budget.work(piece.len()) { piece } else { &[] }
    };
    let mut report = |_: &_| match budget.work(REPORT_BYTES) {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut report);
    parser.parse_with_options(&mut read, None, Some(options))
}

/// A rough reading of text that the parser may have got wrong. It only ever adds objections.
fn guess(source: &str, dir: Option<Rc<Path>>, budget: &ParseBudget) -> Vec<Command> {
    let bare = source.replace("\\\n", "").replace(['\\', '"', '\''], "");
    let command = |part: &str| {
        let words = part.split_whitespace().skip_while(|word| {
            listed("if then else elif do while until { !", word) || word.contains('=')
        });
        Command { words: words.map(Word::plain).collect(), dir: dir.clone(), ..Command::default() }
    };
    let parts = bare.split([';', '&', '|', '\n', '(', ')', '`']);
    let commands = parts.map(command).filter(|command| !command.words.is_empty());
    commands.take_while(|_| budget.command()).collect()
}

struct Reader<'a> {
    source: &'a str,
    budget: &'a ParseBudget,
    script: Script,
    dir: Option<Rc<Path>>,
    /// What comes from earlier in the pipeline that is being read.
    piped: InputSource,
    /// The place of the last command that downloads.
    last_download: Option<usize>,
    depth: usize,
}

impl Reader<'_> {
    fn doubt_if(&mut self, doubt: bool) {
        self.script.is_understood &= !doubt;
    }

    /// What the commands from place `first` on put out.
    fn feed_since(&self, first: usize) -> InputSource {
        if self.last_download >= Some(first) {
            InputSource::Download
        } else if self.script.commands.len() > first {
            InputSource::Output
        } else {
            InputSource::Nothing
        }
    }

    /// Reads a node, and returns the place of the simple command that it ends with.
    fn read(&mut self, node: Node<'_>) -> Option<usize> {
        self.script.is_plain &= syntax::is_plain(node, self.source);
        self.doubt_if(syntax::is_doubtful(node, self.source));
        if self.depth >= DEEPEST || self.budget.is_spent() {
            self.doubt_if(true);
            return None;
        }
        self.depth += 1;
        let (kind, first) = (node.kind(), self.script.commands.len());
        let (dir, piped) = (self.dir.clone(), self.piped);
        let mut last = (kind == "command").then(|| {
            self.budget.command();
            let command = Command { feed: piped, dir: dir.clone(), ..Command::default() };
            self.script.commands.push(command);
            first
        });
        for child in node.named_children(&mut node.walk()) {
            let inner = self.script.commands.len();
            let ended = self.read(child);
            if self.budget.is_spent() {
                break;
            }
            match (kind, last) {
                ("command" | "redirected_statement", Some(place)) => {
                    self.attach(place, child, inner)
                }
                ("heredoc_redirect", _) => {}
                _ => last = ended,
            }
            if kind == "pipeline" {
                self.piped = piped.max(self.feed_since(first));
            }
        }
        self.piped = piped;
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
        let (source, feed) = (self.source, self.feed_since(inner));
        self.budget.work(part.byte_range().len());
        let mut cursor = part.walk();
        let children: Vec<Node<'_>> = part.named_children(&mut cursor).collect();
        let words: Vec<Node<'_>> = match part.kind() {
            "variable_assignment" | "comment" | "subshell" => vec![],
            // The parser takes the arguments that follow a redirection for part of it.
            "file_redirect" => {
                let skip = usize::from(!text(part, source).contains("&-"));
                part.children_by_field_name("destination", &mut cursor).skip(skip).collect()
            }
            "heredoc_redirect" => {
                let body = children.iter().find(|child| child.kind() == "heredoc_body");
                self.script.commands[place].input = body.map(|body| text(*body, source).into());
                for redirect in children.iter().filter(|child| child.kind() == "file_redirect") {
                    self.attach(place, *redirect, self.script.commands.len());
                }
                part.children_by_field_name("argument", &mut cursor).collect()
            }
            "herestring_redirect" => {
                let mut word = Word::default();
                children.last().into_iter().for_each(|last| word.push(*last, source));
                self.script.commands[place].input = Some(word.text.into());
                vec![]
            }
            _ => vec![part],
        };
        let command = &mut self.script.commands[place];
        command.feed = command.feed.max(feed);
        for node in words {
            // The parser may split a word in two, as in `a"b"\c`.
            let before = source.get(..node.start_byte()).unwrap_or_default();
            if command.words.is_empty() || before.ends_with([' ', '\t', '\n']) {
                command.words.push(Word::default());
            }
            command.words.last_mut().into_iter().for_each(|word| word.push(node, source));
        }
        self.last_download = self.last_download.max(command.downloads().then_some(place));
    }

    fn follow_cd(&mut self, place: usize) {
        let command = &self.script.commands[place];
        match (command.program(), command.operands().next()) {
            ("cd" | "pushd", Some(to)) if to.text != "-" => {
                self.dir = crate::paths::from(self.dir.as_deref(), to).map(Rc::from);
            }
            ("cd", None) => self.dir = std::env::home_dir().map(Rc::from),
            ("cd" | "pushd" | "popd", _) => self.dir = None,
            _ => {}
        }
    }
}
