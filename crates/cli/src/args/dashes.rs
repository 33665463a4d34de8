//! Lets a task start with a dash, as `- [ ] fix it` and front matter do, while flags stay checked.

use std::ffi::OsString;

use clap::{Arg, Command};

/// `words`, with each text that only looks like a flag put where clap takes it for a value.
pub(super) fn protect(words: Vec<OsString>, command: impl Fn() -> Command) -> Vec<OsString> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    if !words[..end].iter().any(is_text) {
        return words;
    }
    let (command, mut all, mut texts) = (command(), Vec::<OsString>::new(), vec![]);
    for word in &words[..end] {
        match all.last_mut() {
            Some(flag) if is_text(word) && takes_value(&command, &flag.to_string_lossy()) => {
                flag.extend(["=".as_ref(), word.as_os_str()]);
            }
            _ if is_text(word) => texts.push(word.clone()),
            _ => all.push(word.clone()),
        }
    }
    let rest = words.into_iter().skip(end + 1);
    all.into_iter().chain(["--".into()]).chain(texts).chain(rest).collect()
}

/// No flag's name has a space or a character outside ASCII.
fn is_text(word: &OsString) -> bool {
    let Some(rest) = word.to_str().and_then(|word| word.strip_prefix('-')) else { return false };
    let name = rest.split('=').next().unwrap_or_default();
    let is_directory = name.strip_prefix('C').is_some_and(|dir| !dir.starts_with(' '));
    let is_flag = name.starts_with('-') && name[1..].starts_with(|c: char| c.is_ascii_alphabetic());
    !is_directory && (name.contains(char::is_whitespace) || !name.is_ascii() && !is_flag)
}

fn takes_value(command: &Command, flag: &str) -> bool {
    let is_named = |arg: &&Arg| {
        arg.get_long().is_some_and(|long| flag == format!("--{long}"))
            || arg.get_short().is_some_and(|short| flag == format!("-{short}"))
    };
    let needs_one = |arg: &Arg| {
        arg.get_action().takes_values() && arg.get_num_args().is_none_or(|it| it.min_values() > 0)
    };
    command.get_arguments().filter(is_named).any(needs_one)
        || command.get_subcommands().any(|command| takes_value(command, flag))
}
