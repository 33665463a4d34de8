//! What confines commands. Only Linux has a sandbox.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub(crate) use linux::{Sandbox, confinement, is_available};
#[cfg(not(target_os = "linux"))]
pub(crate) use unsupported::{Sandbox, confinement, is_available};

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
