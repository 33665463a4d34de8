//! The paths that the run has come across, which are the only ones worth offering.

use std::collections::BTreeSet;

use windlass_core::{CallId, Context, Message};

use super::ask::calls;

/// More than this makes a slow grammar, and no longer narrows much.
const MOST_PATHS: usize = 1000;

pub(super) struct Paths(BTreeSet<String>);

impl Paths {
    /// `None` unless the whole workspace has been listed: in a big one, any path may be real.
    pub(super) fn seen(context: &Context) -> Option<Self> {
        let (mut paths, mut complete) = (BTreeSet::new(), false);
        // A listing leaves out ignored, new and outside files, so any mention counts too.
        for message in context.messages() {
            if let Message::User { text, .. } | Message::Notice { text } = message {
                paths.extend(mentions(text));
            }
        }
        for (call, seen) in calls(context.messages()) {
            let argument = |name| call.args.get(name).and_then(|value| value.as_str());
            match call.name.as_str() {
                "list_files" if seen.error.is_none() && !seen.facts.cut => {
                    complete |= argument("path").is_none_or(|path| path == ".")
                        && argument("glob").is_none();
                    paths
                        .extend(seen.text.lines().filter(|_| !seen.facts.silent).map(String::from));
                }
                // In source code, most words with a dot are not files, and absolute paths lead astray.
                "read_file" | "search_files" | "edit_file" if seen.error.is_none() => {
                    paths.extend(mentions(&seen.text).filter(|path| {
                        (path.contains('/') && !path.starts_with(['/', '~'])) || is_handle(path)
                    }));
                }
                _ => paths.extend(mentions(&seen.text)),
            }
            if seen.error.is_none() {
                paths.extend(argument("command").into_iter().flat_map(mentions));
                paths.extend(
                    argument("path").filter(|_| call.name == "write_file").map(String::from),
                );
            }
        }
        (complete && paths.len() <= MOST_PATHS).then_some(Self(paths))
    }

    /// What a tool's `path` may be, or `None` for anything: `write_file` makes new files.
    pub(super) fn for_tool(&self, tool: &str) -> Option<BTreeSet<&str>> {
        let files = self.0.iter().map(String::as_str);
        let parents =
            self.0.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
        let folders: BTreeSet<_> = parents.filter(|path| !path.is_empty()).chain(["."]).collect();
        match tool {
            "read_file" | "edit_file" => {
                Some(files.filter(|path| !folders.contains(path.trim_end_matches('/'))).collect())
            }
            "list_files" | "search_files" => Some(files.chain(folders.iter().copied()).collect()),
            _ => None,
        }
    }
}

fn is_handle(word: &str) -> bool {
    CallId::from_handle(word).is_some()
}

/// The words of `text` that look like a path, or like the handle of a saved output.
pub(super) fn mentions(text: &str) -> impl Iterator<Item = String> {
    // Chinese has no spaces, so a name with Chinese in it counts only between quotes.
    let bare = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-/~".contains(c));
    let quoted = text
        .split(['"', '`', '“', '”'])
        .skip(1)
        .step_by(2)
        .filter(|word| !word.contains(char::is_whitespace));
    let words = bare.chain(quoted).map(|word| word.trim_end_matches('.'));
    let is_path = |word: &str| {
        let extension = word
            .rsplit_once('.')
            .is_some_and(|(_, end)| end.starts_with(|c: char| c.is_ascii_alphabetic()));
        word.len() < 256
            && !word.contains("//")
            && word.contains(char::is_alphabetic)
            && (extension || word.contains('/'))
    };
    words.filter(move |word| is_path(word) || is_handle(word)).map(String::from)
}
