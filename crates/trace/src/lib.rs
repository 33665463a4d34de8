//! Views of a Windlass run, all derived from its journal and the core's two folds.
//!
//! A [`Trace`] is a recorded run with its sub-agents. It can be [replayed](Trace::replay) offline,
//! or shown as [text](Trace::text).
//!
//! What a model or a tool wrote stays text in every view: it is never markup or an escape sequence.

mod error;
mod moment;
mod replay;
mod request;
mod story;
mod text;
mod trace;

pub use error::Error;
pub use replay::Replay;
pub use request::Request;
pub use trace::Trace;
