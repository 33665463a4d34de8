//! The variables of a program that must get no key.

use std::ffi::OsString;

const BASIC: [&str; 9] =
    ["PATH", "HOME", "USER", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"];

/// Those of this process's variables that any program needs, and those that `also` names.
pub fn inherited(also: &[&str]) -> Vec<(OsString, OsString)> {
    let names = BASIC.iter().chain(also);
    names.filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect()
}
