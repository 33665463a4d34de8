//! The parts of the command that the client of `windlass-temporal` is built from, so that both take
//! the same options and print the same things.

mod request;

use windlass::{Person, Store};

pub use self::request::RunFlags;
pub use crate::args::Response;
pub use crate::exit::{code as exit_code, misuse, print, with as exit_with};
pub use crate::follow::Follower;
pub use crate::signals::Signals;

/// Says something of the harness's own on stderr.
pub fn warn(text: impl std::fmt::Display) {
    crate::display::warn(text);
}

/// The person at the terminal, if there is one.
pub fn terminal() -> Option<impl Person> {
    crate::prompt::Terminal::find()
}

/// This user's runs.
pub fn store() -> anyhow::Result<Store> {
    Ok(windlass::Host::new().store()?)
}
