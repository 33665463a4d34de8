//! The sandbox of a system that has none.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;

use windlass_runtime::CallContext;

use super::{Blocked, Confinement};
use crate::environment::Environment;
use crate::incidents::Incidents;
use crate::layout::Layout;
use crate::options::Options;
use crate::sys::Program;

pub(crate) fn is_available() -> bool {
    false
}

pub(crate) fn has_namespaces() -> bool {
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

    pub(crate) fn cleanup_paths(&self) -> Vec<OsString> {
        match *self {}
    }

    pub(crate) fn spawn(&self, _: &Program<'_>) -> io::Result<rustix::process::Pid> {
        match *self {}
    }

    pub(crate) fn renew(&self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn incidents(&self) -> Arc<Incidents> {
        match *self {}
    }

    pub(crate) fn forward(&self, _: &[u16]) {
        match *self {}
    }

    pub(crate) fn command_starts(&self) {
        match *self {}
    }

    pub(crate) async fn asking<T>(&self, _: &CallContext, _: impl Future<Output = T>) -> T {
        match *self {}
    }

    pub(crate) fn command_ends(&self, _: &str, _: &str) {
        match *self {}
    }

    pub(crate) fn diagnose(&self, _: &str, _: &str, _: bool) -> Option<Blocked> {
        match *self {}
    }
}
