//! Middleware that decides which calls run, which wait for a person and which are refused.
//!
//! [`Approvals`] applies a [`Mode`] and the user's rules; a [`Hook`] hands the decision to the
//! user's own command. Add hooks first, so that the rules judge the arguments that will really run.
//!
//! ```
//! use windlass_approvals::{Approvals, Mode};
//!
//! let approvals = Approvals::new(Mode::Ask).allow("bash(cargo test *)")?.deny("bash(git push)")?;
//! # Ok::<(), windlass_approvals::BadRule>(())
//! ```
//!
//! Rules read a command's text. They are no sandbox: a script can do what its name does not say.

mod approvals;
mod budget;
mod command;
mod hook;
mod list;
mod parsed;
mod paths;
mod pattern;
mod reading;
mod risk;
mod routine;
mod rule;
mod script;
mod stopping;
mod subprocess;
mod syntax;
mod word;
mod wrappers;

pub use approvals::{Approvals, Mode};
pub use hook::{Hook, HookReply, When};
pub use rule::BadRule;
