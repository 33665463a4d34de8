//! What confines commands. Only Linux has a sandbox.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Sandbox, confinement, has_namespaces, is_available};
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::{Sandbox, confinement, has_namespaces, is_available};

use crate::options::Options;

/// How well a [`Shell`](crate::Shell)'s commands are confined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Confinement {
    /// Every protection holds.
    Full,
    /// Writes and the network are confined, but these protections are lost.
    Partial(String),
    /// Commands can do all that the user can, for this reason.
    None(String),
}

/// Something that the sandbox seems to have kept a command from.
pub(crate) struct Blocked {
    /// Such as "a write to /etc/hosts".
    pub(crate) what: String,
    /// What the user can do about it.
    pub(crate) remedy: String,
    /// Whether the signs are strong enough to trouble a person with.
    pub(crate) is_evident: bool,
}

impl Blocked {
    pub(crate) fn note(&self) -> String {
        let verb = if self.is_evident { "seems to have" } else { "may have" };
        format!("[The sandbox {verb} blocked {}. {}.]", self.what, self.remedy)
    }
}

/// What commands may do, in a few sentences for the model.
pub(crate) fn describe(options: &Options) -> String {
    if !options.sandbox || !is_available() {
        return "Commands run on the host, with no sandbox.".into();
    }
    let tmp = if has_namespaces() { "a private /tmp" } else { "$TMPDIR" };
    let more = options.writable.iter().map(|path| format!(", {}", path.display()));
    let writes = match options.read_only {
        true => tmp.into(),
        false => format!("the workspace{} and {tmp}", more.collect::<String>()),
    };
    let hosts = Vec::from_iter(options.domains.iter().map(ToString::to_string)).join(", ");
    let (reaches, sees) = match (options.network, has_namespaces()) {
        (true, true) => ("the network".into(), " They see only their own processes."),
        (true, false) => ("the network".into(), ""),
        (false, false) => ("no network".into(), ""),
        (false, true) => {
            let more = if hosts.is_empty() { hosts } else { format!(" and {hosts}") };
            (
                format!("only their own loopback{more}"),
                " They see only their own processes and ports.",
            )
        }
    };
    format!("Commands run in a sandbox: they write only to {writes}, and reach {reaches}.{sees}")
}
