//! Programs that run other commands, and the commands that they would run.

use crate::budget::ParseBudget;
use crate::command::{Command, InputSource};
use crate::list::listed;
use crate::script::Script;
use crate::word::Word;

const DEEPEST: usize = 8;
pub(crate) const SHELLS: &str = "sh bash dash zsh ksh ash fish";

/// A program, its options that take a value, and how many operands come before the command.
const PREFIXES: [(&str, &str, usize); 11] = [
    ("command builtin nohup setsid busybox coproc unbuffer", "", 0),
    ("env", "-u -C --unset --chdir", 0),
    ("sudo doas", "-u -g -h -p -C -D -R -T -U --user --group --host --chdir", 0),
    ("exec", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice ionice", "-n -c --adjustment --class", 0),
    ("stdbuf", "-i -o -e", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("flock taskset chroot", "-w -E --timeout", 1),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("strace watch", "-e -o -n -s", 0),
];

/// What a command would run in its turn.
#[derive(Default)]
pub(crate) struct Wrapped {
    pub(crate) commands: Vec<Command>,
    /// Whether it also sets variables or writes files on the way.
    pub(crate) does_more: bool,
}

impl Wrapped {
    pub(crate) fn by(command: &Command, budget: &ParseBudget) -> Self {
        let mut unwrapper = Unwrapper { wrapped: Self::default(), budget };
        unwrapper.open(command, 0);
        unwrapper.wrapped
    }
}

struct Unwrapper<'a> {
    wrapped: Wrapped,
    budget: &'a ParseBudget,
}

impl Unwrapper<'_> {
    fn open(&mut self, outer: &Command, depth: usize) {
        let (program, args) = (outer.program(), outer.args());
        let value_of = |short, long| {
            let mut after = args.iter().skip_while(|word| !word.is(short, long)).skip(1);
            after.find(|word| !word.is_option())
        };
        let joined = |words: &[Word]| {
            words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
        };
        if listed(SHELLS, program) || listed("su flock", program) {
            match (value_of("c", "command"), &outer.input) {
                (Some(text), _) => return self.script(outer, &text.text, depth),
                (None, Some(text)) => return self.script(outer, text, depth),
                _ if reads_code_from_input(outer) => self.add(outer, vec![Word::unknown()], depth),
                _ => {}
            }
        }
        match program {
            "eval" => self.script(outer, &joined(args), depth),
            "trap" => self.script(outer, outer.operands().next().map_or("", |w| &w.text), depth),
            "env" if outer.args().first().is_some_and(|word| word.text == "-S") => {
                self.script(outer, &joined(&args[1..]), depth);
            }
            "find" => {
                let actions = args.split(|word| listed("-exec -execdir -ok -okdir", &word.text));
                for action in actions.skip(1) {
                    let words = action.iter().take_while(|word| !listed("; +", &word.text));
                    let found =
                        |w: &Word| if w.text.contains("{}") { Word::unknown() } else { w.clone() };
                    self.add(outer, words.map(found).collect(), depth);
                }
            }
            "command" if args.first().is_some_and(|word| word.is("vV", "")) => {}
            _ => self.prefixed(outer, depth),
        }
    }

    fn prefixed(&mut self, outer: &Command, depth: usize) {
        let prefix = PREFIXES.iter().find(|(programs, ..)| listed(programs, outer.program()));
        let Some(&(_, valued, mut operands)) = prefix else { return };
        let mut rest = outer.args();
        while let Some(word) = rest.first() {
            let skip = match word.text.as_str() {
                text if listed(valued, text) => 2,
                text if text.starts_with('-') => 1,
                text if text.contains('=') => {
                    self.wrapped.does_more = true;
                    1
                }
                _ if operands == 0 => break,
                _ => {
                    operands -= 1;
                    1
                }
            };
            rest = rest.get(skip..).unwrap_or_default();
        }
        match rest {
            [] => {}
            [line] if outer.program() == "watch" => self.script(outer, &line.text, depth),
            _ => {
                let from_input = (outer.program() == "xargs").then(Word::unknown);
                self.add(outer, rest.iter().cloned().chain(from_input).collect(), depth);
            }
        }
    }

    fn script(&mut self, outer: &Command, text: &str, depth: usize) {
        if depth >= DEEPEST || self.budget.is_spent() {
            return self.add(outer, vec![Word::unknown()], depth);
        }
        let script = Script::parse(text, outer.dir.clone(), self.budget);
        self.wrapped.does_more |= !script.is_plain;
        script.commands.into_iter().for_each(|command| self.push(command, depth));
        if !script.is_understood {
            self.add(outer, vec![Word::unknown()], depth);
        }
    }

    fn add(&mut self, outer: &Command, words: Vec<Word>, depth: usize) {
        if self.budget.command() {
            self.push(outer.running(words), depth);
        }
    }

    fn push(&mut self, command: Command, depth: usize) {
        if depth >= DEEPEST {
            return self.wrapped.commands.push(command.running(vec![Word::unknown()]));
        }
        self.open(&command, depth + 1);
        self.wrapped.commands.push(command);
    }
}

/// Whether an interpreter takes its program from a pipe, and not from a file or an argument.
pub(crate) fn reads_code_from_input(command: &Command) -> bool {
    let is_shell = listed(SHELLS, command.program());
    let names_code = if is_shell { "c" } else { "cemprE" };
    let mut before_dash = command.args().iter().take_while(|word| word.text != "-");
    let from_pipe = (is_shell && command.has("s", ""))
        || before_dash.all(|word| word.is_option() && !word.is(names_code, "eval"));
    from_pipe && command.feed != InputSource::Nothing
}
