//! The variables that commands get.

use std::collections::BTreeMap;
use std::ffi::OsString;

use windlass_runtime::Secrets;

use crate::options::Options;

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
/// These stand in for credential stores that are hidden. They go whatever their length, and
/// whether or not this run uses them.
const CREDENTIALS: [&str; 4] = ["PGPASSWORD", "MYSQL_PWD", "HF_TOKEN", "WINDLASS_SERVER_TOKEN"];

/// This process's variables, without those that are or hold a secret.
pub(crate) fn for_commands(options: &Options, secrets: &Secrets) -> Environment {
    adapt(std::env::vars_os().collect(), options, secrets)
}

fn adapt(mut environment: Environment, options: &Options, secrets: &Secrets) -> Environment {
    let removed =
        || options.removed_env.iter().map(String::as_str).chain(BASH_SETTINGS).chain(CREDENTIALS);
    environment.retain(|name, value| {
        let value = value.to_string_lossy();
        !(removed().any(|removed| name == removed)
            || secrets.withholds(&value)
            || options.secrets.withholds(&value))
    });
    for value in environment.values_mut() {
        if let Some((stand_in, text)) = options.stand_in.as_ref().zip(value.to_str()) {
            *value = stand_in.text(text).into();
        }
    }
    environment.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    environment.insert("PWD".into(), options.workspace.clone().into());
    environment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_password_is_removed_even_if_it_is_short_or_unused() {
        let given = [("PGPASSWORD", "abc"), ("MYSQL_PWD", "dummy-password"), ("PGHOST", "db")];
        let given = given.map(|(name, value)| (name.into(), value.into())).into();
        let kept = adapt(given, &Options::default(), &Secrets::default());
        let is_kept = |name: &str| kept.contains_key(&OsString::from(name));
        assert_eq!(["PGPASSWORD", "MYSQL_PWD", "PGHOST"].map(is_kept), [false, false, true]);
    }
}
