//! The commands that can only read, for `read-only` mode where there is no sandbox.
//!
//! `git` is missing on purpose: a repository's own config can make it start any program.

use crate::command::Command;
use crate::list::listed;
use crate::script::Script;
use crate::word::Word;

/// No argument makes these write a file or start a program.
const ALWAYS: &str = "basename cat cd cmp cut df dirname du echo false grep head ls nl pwd \
                      readlink realpath stat tail tr true uname wc which whoami";
/// These have options that do.
const CHECKED: &str = "diff find rg sort";

/// The names, for telling the model what it may use.
pub(crate) fn programs() -> String {
    ALWAYS.split(' ').chain(CHECKED.split(' ')).collect::<Vec<_>>().join(", ")
}

pub(crate) fn only_reads(script: &Script) -> bool {
    script.is_plain && script.commands.iter().all(command_only_reads)
}

pub(crate) fn command_only_reads(command: &Command) -> bool {
    let Some(program) = command.words.first().filter(|word| word.is_literal()) else {
        return false;
    };
    let acts = |word: &Word| match program.text.as_str() {
        "diff" => word.is("l", "paginate"),
        "find" => {
            ["-exec", "-ok", "-delete", "-fprint", "-fls"].iter().any(|a| word.text.starts_with(a))
        }
        "rg" => word.is("z", "search-zip") || word.is("", "pre") || word.is("", "hostname-bin"),
        "sort" => {
            word.is("oT", "output")
                || word.is("", "compress-program")
                || word.is("", "temporary-directory")
        }
        _ => true,
    };
    // A variable, or a glob that finds a file named `-o`, could turn into one of those options.
    let is_fixed = |word: &Word| {
        word.open_at.is_none() && (!word.globs || !word.text.starts_with(['*', '?', '[', '-']))
    };
    listed(ALWAYS, &program.text)
        || (listed(CHECKED, &program.text)
            && command.args().iter().all(|word| is_fixed(word) && !acts(word)))
}
