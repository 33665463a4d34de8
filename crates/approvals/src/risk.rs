//! The few actions that `auto` asks about, because no rewind can take them back.

use std::path::Path;

use crate::command::{Command, InputSource};
use crate::list::listed;
use crate::paths;
use crate::word::Word;
use crate::wrappers::{SHELLS, reads_code_from_input};

const INTERPRETERS: &str = "python python3 perl ruby node php";

/// Programs, and those of their subcommands that release something to the world.
const PUBLISHING: [(&str, &str); 6] = [
    ("cargo", "publish yank"),
    ("npm pnpm yarn bun", "publish unpublish"),
    ("poetry uv hatch flit pdm", "publish"),
    ("twine", "upload"),
    ("gem docker podman helm", "push"),
    ("mvn", "deploy"),
];

/// The same, for changes to other machines. They matter only where there is a network.
const REMOTE: [(&str, &str); 3] = [
    ("kubectl helm", "apply delete drain install upgrade uninstall"),
    ("terraform tofu pulumi", "apply destroy up"),
    ("gh", "merge delete create"),
];

/// Where commands run.
pub(crate) struct Reach<'a> {
    pub(crate) workspace: &'a Path,
    pub(crate) confined: bool,
    pub(crate) online: bool,
}

/// What makes `command` a high risk, as the end of the sentence "this command ...".
pub(crate) fn of(command: &Command, around: &Reach<'_>) -> Option<&'static str> {
    let program = command.program();
    let says = |text: &str| command.args().iter().any(|word| word.text == text);
    let is_in = |table: &[(&str, &str)]| {
        let mut rows = table.iter().filter(|(programs, _)| listed(programs, program));
        rows.any(|(_, actions)| command.operands().take(3).any(|word| listed(actions, &word.text)))
    };
    match program {
        "rm" if command.has("rR", "recursive") => {
            command.operands().find_map(|target| deletion(command, target, around))
        }
        "find" if says("-delete") => {
            let is_plain =
                |word: &Word| listed("-delete -depth -mindepth -maxdepth -type", &word.text);
            let takes_all = command.args().iter().filter(|word| word.is_option()).all(is_plain);
            let start = command.args().first().filter(|word| !word.is_option());
            deletion(command, start.unwrap_or(&Word::plain(".")), around).filter(|_| takes_all)
        }
        _ if says("--help") || says("--dry-run") => None,
        "git" => git(command),
        "sudo" | "doas" | "su" | "pkexec" => Some("runs as another user"),
        "shutdown" | "reboot" | "poweroff" | "halt" if !around.confined => {
            Some("stops the machine")
        }
        _ if !around.confined && writes_a_disk(command) => Some("overwrites a disk"),
        _ if runs_a_download(command) => Some("runs code straight from a download"),
        _ if is_in(&PUBLISHING) && !says("run") => Some("publishes a package"),
        _ if around.online && is_in(&REMOTE) => Some("changes a remote system"),
        _ => None,
    }
}

fn deletion(command: &Command, target: &Word, around: &Reach<'_>) -> Option<&'static str> {
    let mut path = paths::from(command.dir.as_deref(), target)?;
    let last = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if target.globs && listed("* ** .* .[!.]* .??*", last) {
        path.pop();
    }
    let is_temporary = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()]
        .iter()
        .any(|temporary| path.starts_with(temporary) && path != *temporary);
    if around.workspace.starts_with(&path) {
        Some("deletes the whole workspace")
    } else if std::env::home_dir().is_some_and(|home| home.starts_with(&path)) {
        Some("deletes the home directory")
    } else if path.ends_with(".git") || path.ends_with(".git/objects") || path.ends_with(".git*") {
        Some("deletes a repository's history")
    } else if !around.confined && !path.starts_with(around.workspace) && !is_temporary {
        Some("deletes a directory outside the workspace")
    } else {
        None
    }
}

fn git(command: &Command) -> Option<&'static str> {
    let mut words = command.args().iter();
    let subcommand = loop {
        match words.next()? {
            word if listed("-C -c --git-dir --work-tree --namespace", &word.text) => {
                words.next()?
            }
            word if word.is_option() => word,
            word => break word.text.as_str(),
        };
    };
    let has = |short, long| words.clone().any(|word| word.is(short, long));
    match subcommand {
        "push" if !has("n", "") => Some("pushes to another repository"),
        "reset" if has("", "hard") => Some("discards uncommitted work"),
        "clean" if has("f", "force") && !has("n", "") => Some("deletes untracked files"),
        _ => None,
    }
}

fn writes_a_disk(command: &Command) -> bool {
    let is_disk = |word: &Word| {
        let device = word.text.strip_prefix("of=/dev/");
        device.is_some_and(|device| !listed("null stdout stderr", device))
    };
    command.program().starts_with("mkfs")
        || (command.program() == "dd" && command.args().iter().any(is_disk))
}

fn runs_a_download(command: &Command) -> bool {
    let program = command.program();
    let runs_code = listed(SHELLS, program) || listed(INTERPRETERS, program);
    let is_substituted = command.operands().next().is_some_and(|word| word.open_at == Some(0));
    command.feed == InputSource::Download
        && ((runs_code && command.input.is_none() && reads_code_from_input(command))
            || (is_substituted && (runs_code || listed("eval source .", program))))
}
