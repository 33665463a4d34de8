//! Everyday commands: those that only look at the workspace, and those that one "always" can cover.

use std::path::Path;

use crate::command::Command;
use crate::list::listed;
use crate::script::Script;
use crate::word::Word;
use crate::{paths, reading};

/// Beside those that can't write at all. These could, so they need the read-only sandbox.
const LOOKING: &str = "file jq tree uniq";
const GIT_LOOKING: &str = "blame cat-file describe diff grep log ls-files ls-tree merge-base \
                           rev-list rev-parse shortlog show show-ref status";
/// These only list, unless they are given other arguments than the following.
const GIT_LISTING: &str = "branch reflog remote tag";
const GIT_LIST_OPTIONS: &str = "-a -l -r -v -vv --all --list --show-current";

/// Starts of commands whose further arguments choose what is built or checked, not what is done.
/// `*` is any one word.
const PREFIXES: [(&str, &str); 13] = [
    ("cargo", "bench, build, check, clippy, doc, fmt, nextest, run, test"),
    ("go", "build, fmt, test, vet"),
    ("git", "add, commit"),
    ("npm pnpm yarn bun", "run *, test"),
    ("npx", "eslint, jest, prettier, tsc, vitest"),
    ("python python3", "-m mypy, -m pytest, -m unittest"),
    ("uv poetry", "run mypy, run pytest, run ruff"),
    ("make just", "*"),
    ("mvn ./mvnw", "compile, package, test, verify"),
    ("gradle ./gradlew", "build, check, test"),
    ("dotnet swift", "build, test"),
    ("ruff", "check, format"),
    ("black ctest eslint gofmt jest mypy prettier pytest tox tsc vitest", ""),
];

/// Whether all that `text` does is to read in the workspace, as far as its words tell.
pub(crate) fn only_looks(text: &str, script: &Script, workspace: &Path) -> bool {
    is_simple(text, script) && script.commands.iter().all(|command| looks(command, workspace))
}

/// The start of the one command in `text` that does more than look, if it has a usual one.
pub(crate) fn prefix(text: &str, script: &Script, workspace: &Path) -> Option<String> {
    let mut acting = script.commands.iter().filter(|command| {
        !(reading::command_only_reads(command) && stays_inside(command, workspace))
    });
    let command = acting.next().filter(|_| is_simple(text, script))?;
    if acting.next().is_some() || !stays_inside(command, workspace) {
        return None;
    }
    let (program, args) = command.words.split_first()?;
    let (_, starts) = PREFIXES.iter().find(|(programs, _)| listed(programs, &program.text))?;
    let fits = |(wanted, word): (&str, &Word)| match wanted {
        "*" => word.is_literal() && !word.is_option() && !word.text.contains([' ', '=', '*']),
        wanted => wanted == word.text,
    };
    let start = starts
        .split(',')
        .map(str::split_whitespace)
        .find(|start| start.clone().count() <= args.len() && start.clone().zip(args).all(fits))?;
    let words = command.words.iter().take(1 + start.count());
    Some(words.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "))
}

/// The words of a command don't show what it is given through `<`.
fn is_simple(text: &str, script: &Script) -> bool {
    script.is_plain && !script.commands.is_empty() && !text.contains('<')
}

fn looks(command: &Command, workspace: &Path) -> bool {
    let words: Vec<&str> = command.words.iter().map(|word| word.text.as_str()).collect();
    let is_range = |script: &str| {
        let lines = script.strip_suffix('p').unwrap_or("none");
        lines.chars().all(|c| c.is_ascii_digit() || ",$".contains(c))
    };
    let only_reads = match &words[..] {
        ["git", "--no-pager", rest @ ..] | ["git", rest @ ..] => git_looks(rest),
        ["sed", "-n", script, files @ ..] => {
            is_range(script) && files.iter().all(|file| !file.starts_with('-'))
        }
        [program, ..] => listed(LOOKING, program) || reading::command_only_reads(command),
        [] => false,
    };
    only_reads && stays_inside(command, workspace)
}

fn git_looks(args: &[&str]) -> bool {
    match args {
        ["stash" | "worktree", "list"] => true,
        [verb, rest @ ..] if listed(GIT_LISTING, verb) => {
            rest.iter().all(|option| listed(GIT_LIST_OPTIONS, option))
        }
        [verb, rest @ ..] => {
            let acts =
                |arg: &&str| ["--output", "--open", "-O"].iter().any(|it| arg.starts_with(it));
            listed(GIT_LOOKING, verb) && !rest.iter().any(acts)
        }
        [] => false,
    }
}

/// Whether it runs in the workspace, and no word of it could name a path outside.
fn stays_inside(command: &Command, workspace: &Path) -> bool {
    let is_inside = |path: &Path| paths::real(path).starts_with(workspace);
    let names_inside = |word: &Word| match word.open_at {
        Some(_) => false,
        // A path may be joined to its option.
        None if word.is_option() => !word.text.contains(['/', '~']) && !word.text.contains(".."),
        None if word.text.starts_with('~') => false,
        None => command.dir.as_deref().is_some_and(|dir| is_inside(&dir.join(&word.text))),
    };
    command.dir.as_deref().is_some_and(is_inside) && command.args().iter().all(names_inside)
}
