//! The words of a `bash(...)` rule, and how they are matched against one command.

use crate::budget::ParseBudget;
use crate::command::Command;
use crate::script::Script;
use crate::word::Word;

/// How well a command fits a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    No,
    /// It depends on something that only shows when the command runs.
    Maybe,
    Yes,
}

/// Whether `text` is `pattern` with anything in place of each `*`.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    let skip_past = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    let found =
        |rest| middle.split('*').try_fold(rest, |r: &str, part| Some(&r[skip_past(r, part)?..]));
    between.and_then(found).is_some()
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern(Vec<String>);

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let script = Script::parse(text, None, &ParseBudget::default());
        let [command] = &script.commands[..] else {
            return Err("a rule names one command; write a rule for each part");
        };
        if !script.is_plain || command.words.iter().any(|word| word.open_at.is_some()) {
            return Err(
                "a rule holds plain words and `*`, with no variable, redirection or open quote",
            );
        }
        if text.trim_end().ends_with(":*") && !text.contains('/') {
            return Err(
                "write ` *` for any arguments, as in `bash(npm test *)`, or quote the word",
            );
        }
        Ok(Self(command.words.iter().map(|word| word.text.clone()).collect()))
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.0.iter().any(|word| word.contains('*'))
    }

    /// Whether the rule itself speaks of this program.
    pub(crate) fn names(&self, command: &Command) -> bool {
        self.0.iter().any(|word| word == command.program())
    }

    /// The narrow reading, for allowing: word for word, with a lone `*` for any number of words.
    pub(crate) fn covers(&self, command: &Command) -> bool {
        let words = &command.words;
        let mut reached: Vec<bool> = (0..=words.len()).map(|at| at == 0).collect();
        for wanted in &self.0 {
            let fits = |word: &Word| word.open_at.is_none() && wildcard(wanted, &word.text);
            let first = reached.iter().position(|is| *is).unwrap_or(usize::MAX);
            let step = |at: usize| match wanted.as_str() {
                "*" => at >= first,
                _ => at > 0 && reached[at - 1] && fits(&words[at - 1]),
            };
            reached = (0..=words.len()).map(step).collect();
        }
        reached[words.len()]
    }

    /// The broad reading, for forbidding: the program in any directory, the rule's options in any
    /// place or cluster, and its operands at the start of the command's, whatever follows.
    pub(crate) fn catches(&self, command: &Command) -> Match {
        let (Some(first), Some((program, wanted))) = (command.words.first(), self.0.split_first())
        else {
            return Match::No;
        };
        let name = program.rsplit('/').next().unwrap_or(program);
        // In `$VENV/bin/python` the program is plain to see.
        let is_hidden = !first.is_literal()
            && command.program().contains(['$', '`', '*', '?', '[', '{', '}', ')']);
        if !wildcard(name, command.program()) {
            return if is_hidden { Match::Maybe } else { Match::No };
        }
        let (options, operands): (Vec<_>, Vec<_>) =
            wanted.iter().partition(|word| word.len() > 1 && word.starts_with('-'));
        let options = options.into_iter().map(|option| has_option(command, option));
        options.fold(has_operands(command.args(), &operands), Match::min)
    }
}

fn fit(wanted: &str, word: &Word) -> Match {
    let unknown_from = word.open_at.or(word.text.find(['*', '?', '[']).filter(|_| word.globs));
    let fixed = wanted.split('*').next().unwrap_or(wanted);
    match unknown_from.map(|at| &word.text[..at]) {
        _ if wildcard(wanted, &word.text) => Match::Yes,
        // A glob such as `*.txt` stays within its own pattern.
        Some(_) if word.open_at.is_none() && !word.text.contains(['?', '[']) => {
            if wildcard(&word.text, wanted) { Match::Maybe } else { Match::No }
        }
        Some(known)
            if fixed.starts_with(known) || (fixed != wanted && known.starts_with(fixed)) =>
        {
            Match::Maybe
        }
        _ => Match::No,
    }
}

fn has_option(command: &Command, option: &str) -> Match {
    let letters = option.strip_prefix('-').filter(|rest| rest.chars().all(char::is_alphanumeric));
    let in_clusters =
        letters.is_some_and(|all| all.chars().all(|one| command.has(&one.to_string(), "")));
    let with_value = format!("{option}=*");
    let fits = command.args().iter().map(|word| fit(option, word).max(fit(&with_value, word)));
    if in_clusters { Match::Yes } else { fits.max().unwrap_or(Match::No) }
}

/// Options may come between operands, and the word after an option may be its value.
fn has_operands(args: &[Word], wanted: &[&String]) -> Match {
    // How well each count of wanted operands has been found so far.
    let mut found = vec![Match::No; wanted.len() + 1];
    found[0] = Match::Yes;
    let pass_stars = |found: &mut [Match]| {
        for at in (0..wanted.len()).filter(|at| wanted[*at] == "*") {
            found[at + 1] = found[at + 1].max(found[at]);
        }
    };
    pass_stars(&mut found);
    let mut after_option = false;
    for word in args {
        let is_option = word.is_option() || word.text.starts_with('+');
        let mut next = vec![Match::No; found.len()];
        for (at, &so_far) in found.iter().enumerate() {
            let Some(operand) = wanted.get(at) else {
                next[at] = next[at].max(so_far);
                continue;
            };
            if is_option || after_option || *operand == "*" {
                next[at] = next[at].max(so_far);
            }
            let fit = fit(operand, word);
            // An expansion may hold all the words that are left.
            let to =
                if fit == Match::Maybe && word.open_at.is_some() { wanted.len() } else { at + 1 };
            next[to] = next[to].max(so_far.min(fit));
        }
        (found, after_option) = (next, is_option && !word.text.contains('='));
        pass_stars(&mut found);
    }
    found[wanted.len()]
}
