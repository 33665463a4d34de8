//! The part of Windlass that does, and decides nothing.
//!
//! `the_loop.rs` asks the core for the next effect, carries it out and journals what happened.
//! Everything else plugs into it through a trait: a [`Model`] replies, a [`Tool`] acts,
//! [`Middleware`] stands between the two, a [`Verifier`] judges the answer, a [`Person`] approves
//! and an [`Observer`] watches.

mod agent;
mod ask_user;
mod assist;
mod call_context;
mod calls;
mod clock;
mod delegate;
mod driver;
mod effects;
mod error;
mod give_up;
mod hidden;
mod isolation;
mod journal;
mod json_protocol;
mod middleware;
mod model;
mod model_call;
mod observer;
mod outputs;
mod parts;
mod person;
mod progress;
mod protected;
mod race;
mod registry;
mod remote;
mod restoring;
mod run;
mod runner;
mod running;
mod scripted;
mod secrets;
mod stand_in;
mod store;
mod the_loop;
mod tool;
mod user_message;
mod verifier;

pub use agent::{Agent, AgentBuilder};
pub use ask_user::{AskUser, Inquiry, Respondent};
pub use assist::{Assist, Assisted};
pub use async_trait::async_trait;
pub use call_context::CallContext;
pub use delegate::SubAgent;
pub use error::Error;
pub use hidden::{GlobError, Hidden, PathGlob};
#[doc(hidden)]
pub use isolation::{Apart, Isolation};
pub use journal::Journal;
pub use json_protocol::JsonProtocol;
pub use middleware::Middleware;
pub use model::{Choice, Form, Model, Request};
pub use observer::{Observer, RunInfo, Snapshots};
pub use person::{Person, Stepper, Stepping};
pub use progress::{Delta, Progress};
pub use protected::Protected;
pub use remote::Remote;
pub use run::{Run, Update};
pub use scripted::Scripted;
pub use secrets::Secrets;
pub use stand_in::StandIn;
pub use store::{Listing, Store};
pub use tool::{FnTool, Tool, ToolError, schema_of};
pub use user_message::UserMessage;
pub use verifier::{Verifier, parse_answer};

/// For a driver of the loop in another crate. None of this is part of the `windlass` crate's API.
#[doc(hidden)]
pub mod driving {
    pub use crate::clock::last_alive;
    pub use crate::effects::{Effects, Outcome};
    pub use crate::runner::{
        Beginning, Opened, Operation, OperationRunner, Performed, RunnerError, stored_file,
    };
    pub use crate::the_loop::the_loop;
}

/// Locks a mutex whose data stays sound even if a holder panicked.
#[doc(hidden)]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
