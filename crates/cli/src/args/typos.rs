//! Tells a message from a mistyped command, which must not become a paid request.

use clap::Command;

/// Commands of other tools, and what does the like here.
const FOREIGN: [(&str, &str); 14] = [
    ("chat", "windlass"),
    ("init", "windlass"),
    ("exec", "windlass run"),
    ("continue", "windlass -c"),
    ("version", "windlass --version"),
    ("config", "windlass doctor"),
    ("status", "windlass doctor"),
    ("login", "windlass doctor"),
    ("logout", "windlass mcp logout"),
    ("update", "windlass models --update"),
    ("list", "windlass runs"),
    ("ls", "windlass runs"),
    ("undo", "windlass rewind"),
    ("diff", "windlass show last --diff"),
];

/// What is wrong with `words` as the message of a chat. With `is_meant`, one word is never a typo.
pub(super) fn fault(
    words: &[String],
    is_meant: bool,
    command: impl Fn() -> Command,
) -> Option<String> {
    let (first, is_alone) = (words.first()?, words.len() == 1);
    let is_word = !first.contains(char::is_whitespace);
    match (is_word && !is_meant).then(|| meant(first, &command())).flatten() {
        Some(meant) => Some(format!(
            "there is no command '{first}'; did you mean `{meant}`? To send it as a message, put `--` before it"
        )),
        None if is_alone => None,
        None => Some(format!(
            "unexpected argument '{}': '{first}' is no command, and a message goes in quotes as one argument",
            words[1]
        )),
    }
}

fn meant(word: &str, command: &Command) -> Option<String> {
    // Word processors and Chinese keyboards turn two hyphens into a dash.
    if let Some(flag) = word.strip_prefix(['—', '–', '－']) {
        let flag = flag.trim_start_matches(['—', '–', '－', '-']);
        return flag.is_ascii().then(|| format!("windlass --{flag}"));
    }
    let word = word.to_lowercase();
    if let Some((_, own)) = FOREIGN.iter().find(|(name, _)| *name == word) {
        return Some((*own).into());
    }
    let names = command.get_subcommands().map(Command::get_name).chain(["help"]);
    let distances = names.map(|name| (strsim::damerau_levenshtein(&word, name), name));
    let near = distances.filter(|(distance, name)| {
        *distance <= if name.len() < 6 { 1 } else { 2 }
            || word.len() >= 3 && name.starts_with(&word)
    });
    near.min_by_key(|(distance, _)| *distance).map(|(_, name)| format!("windlass {name}"))
}
