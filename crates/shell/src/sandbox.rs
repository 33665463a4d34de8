//! What confines commands.
#![allow(dead_code)]

use std::io;
use std::path::PathBuf;

use crate::environment::Environment;
use crate::keeper::Layout;
use crate::shell::Options;
use crate::sys::Program;

/// How well a [`Shell`](crate::Shell)'s commands are confined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// Every protection holds.
    Full,
    /// Writes and the network are confined, but these protections are lost.
    Partial(String),
    /// Commands can do all that the user can, for this reason.
    None(String),
}

pub(crate) fn is_available() -> bool {
    false
}
pub(crate) fn confinement(_: &Options) -> Confinement {
    Confinement::None("this system has no sandbox".into())
}
pub(crate) enum Sandbox {}
impl Sandbox {
    pub(crate) fn prepare(_: &Options, _: &mut Layout, _: &mut Environment) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
    pub(crate) fn placeholders(&self) -> Vec<PathBuf> {
        match *self {}
    }
    pub(crate) fn spawn(&self, _: &Program<'_>) -> io::Result<rustix::process::Pid> {
        match *self {}
    }
    pub(crate) fn renew(&self) -> io::Result<()> {
        match *self {}
    }
    pub(crate) fn sweep(&self) -> Option<String> {
        match *self {}
    }
}
