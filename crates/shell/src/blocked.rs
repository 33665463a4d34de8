//! Telling from a command's output that the sandbox stood in its way.
use crate::sandbox::Sandbox;
pub(crate) struct Blocked {
    pub(crate) what: String,
}
impl Blocked {
    pub(crate) fn note(&self) -> String {
        self.what.clone()
    }
}
pub(crate) fn diagnose(_: &Sandbox, _: &str, _: &str) -> Option<Blocked> {
    None
}
