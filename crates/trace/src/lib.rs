//! Views of a Windlass run, all derived from its journal and the core's two folds.
//!
//! A [`Trace`] is a recorded run with its sub-agents. It can be [replayed](Trace::replay) offline,
//! or shown as [text](Trace::text), as [a page](Trace::html) or as [a trajectory](Trace::atif).
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `debugger` | `debug` for a recorded run, and `LiveDebugger` for a working one |
//! | `otel` | `Otel`, which exports spans while a run works |
//!
//! What a model or a tool wrote stays text in every view: it is never markup or an escape sequence.

mod atif;
#[cfg(feature = "debugger")]
mod debugger;
mod error;
mod html;
mod markdown;
mod moment;
#[cfg(feature = "otel")]
mod otel;
mod replay;
mod request;
mod text;
mod timeline;
mod trace;
mod wording;

#[cfg(any(feature = "debugger", feature = "otel"))]
use windlass_runtime::lock;

#[cfg(feature = "debugger")]
pub use debugger::{Breakpoint, LiveDebugger, debug};
pub use error::Error;
#[cfg(feature = "otel")]
pub use otel::Otel;
pub use replay::Replay;
pub use request::Request;
pub use trace::Trace;
