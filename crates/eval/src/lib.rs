//! Evaluation: did a change of model, prompt or tool help?
//!
//! A [`Suite`] is a folder of [`Case`]s. An [`Evaluation`] tries each in a fresh copy of its
//! workspace, with the agent that a [`Subject`] supplies, and keeps each [`Trial`] on disk as it ends.
//! Its [`Results`] come as a table, JSON, JUnit XML, HTML, or a [`Comparison`] with others.
//! `docs/evaluation.md` describes the files.

mod case;
mod check;
mod error;
mod evaluation;
mod judge;
mod number;
mod outcome;
mod playback;
mod record;
mod report;
mod results;
mod statistics;
mod suite;
mod trial;
mod validation;
mod workspace;

pub use case::{Case, Split};
pub use error::Error;
pub use evaluation::Evaluation;
pub use outcome::{Finding, Outcome, Trial};
pub use record::record;
pub use report::Comparison;
pub use results::Results;
pub use statistics::Summary;
pub use suite::{Filter, Suite};
pub use trial::{Attempt, Subject};
pub use validation::validate;
