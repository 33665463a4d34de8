//! The sandbox of a system that has none.

use std::ffi::OsString;
use std::io;

use super::{Blocked, Confinement};
use crate::environment::Environment;
use crate::layout::Layout;
use crate::options::Options;
use crate::sys::Program;

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn confinement(_: &Options) -> Confinement {
    Confinement::None("the sandbox needs Linux".into())
}

pub(crate) enum Sandbox {}

impl Sandbox {
    pub(crate) fn prepare(_: &Options, _: &mut Layout, _: &mut Environment) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn litter(&self) -> Vec<OsString> {
        match *self {}
    }

    pub(crate) fn spawn(&self, _: &Program<'_>) -> io::Result<rustix::process::Pid> {
        match *self {}
    }

    pub(crate) fn renew(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn forward(&self, _: &[u16]) {
        match *self {}
    }

    pub(crate) fn sweep(&self) -> Option<String> {
        match *self {}
    }

    pub(crate) fn diagnose(&self, _: &str, _: &str, _: bool) -> Option<Blocked> {
        match *self {}
    }
}
