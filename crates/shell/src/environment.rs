//! The variables that commands get.

use std::collections::BTreeMap;
use std::ffi::OsString;

use windlass_runtime::Secrets;

use crate::shell::Options;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// Nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 11] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    // Or a command that is killed would take its last lines with it.
    ("PYTHONUNBUFFERED", "1"),
];
/// These would change how the keeper itself behaves.
const BASH_SETTINGS: [&str; 4] = ["SHELLOPTS", "BASHOPTS", "TMOUT", "POSIXLY_CORRECT"];

/// This process's variables, without those that are or hold a secret.
pub(crate) fn for_commands(options: &Options, secrets: &Secrets) -> Environment {
    let removed = || options.removed_env.iter().map(String::as_str).chain(BASH_SETTINGS);
    let mut environment: Environment = std::env::vars_os().collect();
    environment.retain(|name, value| {
        let value = value.to_string_lossy();
        !(removed().any(|removed| name == removed)
            || secrets.is_in(&value)
            || options.secrets.is_in(&value))
    });
    environment.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    environment.insert("PWD".into(), options.workspace.clone().into());
    environment
}
